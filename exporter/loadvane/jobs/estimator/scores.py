"""Running totals of how right each method and each bound has been."""

from typing import Literal

import msgspec
import numpy as np

from loadvane.jobs.estimator.runs import Array
from loadvane.jobs.resources import RESOURCES
from loadvane.jobs.settings import METHODS, Method

_SOURCES: tuple[Literal["auto", "user"], ...] = "auto", "user"
# Closer than this to what was used, a figure is neither too high nor too low.
_TIE = 1e-5


class ErrorScore(msgspec.Struct):
    """The paper's four measures."""

    resource: str
    method: Method
    jobs: int
    error_sum: float
    used_sum: float
    too_high: int
    too_low: int

    @property
    def absolute_error(self) -> float:
        return self.error_sum / self.jobs

    @property
    def relative_error(self) -> float | None:
        return self.error_sum / self.used_sum if self.used_sum else None

    @property
    def share_too_high(self) -> float:
        return self.too_high / self.jobs

    @property
    def share_too_low(self) -> float:
        return self.too_low / self.jobs


class BoundScore(msgspec.Struct):
    """Our upper bound, or the users' own."""

    resource: str
    source: Literal["auto", "user"]
    jobs: int
    missed: int
    excess_sum: float
    used_sum: float

    @property
    def miss_rate(self) -> float:
        return self.missed / self.jobs

    @property
    def waste(self) -> float | None:
        return self.excess_sum / self.used_sum if self.used_sum else None


class ScoreTotals:
    # Columns: each method on the jobs that all of them answered, `auto` on every job, then each source of bounds.
    SHAPE = len(RESOURCES), len(METHODS) + 1 + len(_SOURCES), 6

    def __init__(self, totals: Array | None = None) -> None:
        self.totals = np.zeros(self.SHAPE) if totals is None else totals

    def add(self, used: Array, comparable: Array, estimates: Array, upper: Array, requested: Array) -> None:
        """`used` is NaN where a job is not to be scored, and `comparable` marks those that the paper would count."""
        common = comparable[:, None] & ~np.isnan(estimates).any(axis=2)
        figures = np.dstack([np.where(common[..., None], estimates, np.nan), estimates[..., 0], upper, requested])
        actual = used[..., None]
        excess = figures - actual
        scored = ~np.isnan(excess)
        excess[~scored] = 0
        measures = (
            scored,
            np.where(scored, actual, 0),
            excess.clip(min=0),
            -excess.clip(max=0),
            excess > _TIE * actual,
            excess < -_TIE * actual,
        )
        self.totals = self.totals + np.stack([measure.sum(axis=0) for measure in measures], axis=-1)

    def errors(self, every_job: bool = False) -> list[ErrorScore]:
        """All methods on the same jobs, or else `auto` on every job that it answered."""
        columns = {METHODS[0]: len(METHODS)} if every_job else {method: i for i, method in enumerate(METHODS)}
        return [
            ErrorScore(resource, method, int(jobs), over + under, used, int(high), int(low))
            for resource, totals in zip(RESOURCES, self.totals.tolist(), strict=True)
            for method, column in columns.items()
            for jobs, used, over, under, high, low in [totals[column]]
            if jobs
        ]

    def bounds(self) -> list[BoundScore]:
        return [
            BoundScore(resource, source, int(jobs), int(low), over, used)
            for resource, totals in zip(RESOURCES, self.totals.tolist(), strict=True)
            for source, (jobs, used, over, _, _, low) in zip(_SOURCES, totals[-len(_SOURCES) :], strict=True)
            if jobs
        ]
