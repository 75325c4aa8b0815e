"""A few weeks of a node's usage, at 5-minute steps."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from loadvane.common.arrays import Floats
from loadvane.forecast.paths.days import DAY, STEP, Steps
from loadvane.host.signals import SIGNALS

KEPT = 28 * DAY
CPU, MEMORY = (list(SIGNALS).index(name) for name in ("cpu_idle", "free_mem"))


class Usage(NamedTuple):
    """Steps in the order in which they came, without those that were missed. A change makes a new Usage."""

    steps: Steps = np.zeros(0, np.int32)  # Unix time of the step's start, over STEP
    means: Floats = np.zeros((0, len(SIGNALS)), np.float32)  # [step, signal]
    dips: Floats = np.zeros(0, np.float32)  # how far free memory fell below its mean: a job dies of one bad moment

    @classmethod
    def of(cls, times: Floats, values: Floats, interval: float) -> "Usage":
        """From the samples of whole steps."""
        steps = _steps(times)
        starts = np.flatnonzero(np.diff(steps, prepend=steps[:1] - 1))
        known = values == values
        counts = np.add.reduceat(known, starts, dtype=np.float32)
        means = np.add.reduceat(np.where(known, values, 0), starts) / np.where(counts > 0, counts, np.nan)
        dips = np.fmax(means[:, MEMORY] - np.fmin.reduceat(values[:, MEMORY], starts), 0)
        # With over 5 minutes between samples, each stands for the steps before it too.
        covered = np.clip(np.diff(steps[starts], prepend=-KEPT), 1, math.ceil(interval / STEP))
        rows = np.arange(len(starts)).repeat(covered)
        back = covered.cumsum()[rows] - 1 - np.arange(len(rows))
        numbers = (steps[starts][rows] - back).astype(np.int32)
        return cls(numbers, means[rows].astype(np.float32), dips[rows].astype(np.float32))

    def followed_by(self, later: "Usage") -> "Usage":
        """With those of the later steps that are not here yet."""
        fresh = ~(later.steps[:, None] == self.steps[-DAY:]).any(axis=1)
        return _joined(self, later.select(fresh)) if fresh.any() else self

    def preceded_by(self, earlier: "Usage") -> "Usage":
        return _joined(earlier.select(earlier.steps < self.steps[0]) if len(self.steps) else earlier, self)

    def select(self, rows: slice | NDArray[np.bool_]) -> "Usage":
        return Usage(self.steps[rows], self.means[rows], self.dips[rows])


def unfinished(times: Floats) -> int:
    """How many of the last samples belong to a step that is still running."""
    if not len(times) or times[-1] % STEP == 0:
        return 0
    steps = _steps(times)
    return len(times) - 1 - int(np.flatnonzero(steps != steps[-1]).max(initial=-1))


def _steps(times: Floats) -> Steps:
    """A sample tells of the interval that ends with it."""
    return np.ceil(times / STEP).astype(np.int32) - 1


def _joined(first: Usage, second: Usage) -> Usage:
    return Usage._make(np.concatenate(parts)[-KEPT:] for parts in zip(first, second, strict=True))
