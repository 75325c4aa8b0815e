"""The node's past: its latest samples, and four weeks of usage at 5-minute steps."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from loadvane.common.arrays import Floats, Ints
from loadvane.forecast.paths.days import DAY, STEP, Steps
from loadvane.host.signals import SIGNALS

CAPACITY = 14 * 5760  # two weeks at the default interval
KEPT = 28 * DAY
CPU, MEMORY = (list(SIGNALS).index(name) for name in ("cpu_idle", "free_mem"))


class SampleHistory:
    """A ring buffer. The page draws these samples, and a new engine learns from them."""

    def __init__(self, signals: int) -> None:
        self._times = np.zeros(CAPACITY)
        self._values = np.zeros((CAPACITY, signals), np.float32)  # seven digits are plenty to learn from
        self.count = 0  # ever added

    def extend(self, times: Floats, values: Floats) -> None:
        times, values = times[-CAPACITY:], values[-CAPACITY:]
        places = np.arange(self.count, self.count + len(times)) % CAPACITY
        self._times[places], self._values[places] = times, values
        self.count += len(times)

    @property
    def oldest(self) -> int:
        """The number of the first row that is still kept."""
        return max(self.count - CAPACITY, 0)

    @property
    def seconds(self) -> float:
        """From the oldest sample to the newest."""
        return float(np.ptp(self._times[: self.count])) if self.count else 0

    def rows(self, start: int = 0, stop: int | None = None) -> tuple[Floats, Floats]:
        """Times and values by their number, as far as they are still kept."""
        end = self.count if stop is None else min(stop, self.count)
        places = np.arange(max(start, self.oldest), end) % CAPACITY
        return self._times[places], self._values[places]

    def preceded_by(self, times: Floats, values: Floats) -> "SampleHistory":
        own_times, own_values = self.rows()
        earlier = times < own_times.min(initial=np.inf)
        joined = SampleHistory(self._values.shape[1])
        joined.extend(times[earlier], values[earlier])
        joined.extend(own_times, own_values)
        return joined


def on_grid(times: Floats, values: Floats, interval: float, last_slot: int) -> tuple[Ints, Floats]:
    """One sample per slot, for an interval that may not be the one that they were taken at."""
    slots = np.ceil(times / interval - 1e-3).astype(np.int64)
    first_in_slot = np.diff(slots, prepend=last_slot) != 0
    return slots[first_in_slot], values[first_in_slot].astype(float)


class UsageHistory(NamedTuple):
    """5-minute means in order of arrival, without the steps that were missed. Immutable."""

    steps: Steps = np.zeros(0, np.int32)  # Unix time of the step's start, over STEP
    means: Floats = np.zeros((0, len(SIGNALS)), np.float32)  # [step, signal]
    dips: Floats = np.zeros(0, np.float32)  # free memory's mean less its minimum: one shortage can kill a job

    @classmethod
    def of(cls, times: Floats, values: Floats, interval: float) -> "UsageHistory":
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

    def followed_by(self, later: "UsageHistory") -> "UsageHistory":
        """With those of the later steps that are not here yet."""
        fresh = ~(later.steps[:, None] == self.steps[-DAY:]).any(axis=1)
        return _joined(self, later.select(fresh)) if fresh.any() else self

    def preceded_by(self, earlier: "UsageHistory") -> "UsageHistory":
        return _joined(earlier.select(earlier.steps < self.steps[0]) if len(self.steps) else earlier, self)

    def select(self, rows: slice | NDArray[np.bool_]) -> "UsageHistory":
        return UsageHistory(self.steps[rows], self.means[rows], self.dips[rows])


def unfinished(times: Floats) -> int:
    """How many of the last samples belong to a step that is still running."""
    if not len(times) or times[-1] % STEP == 0:
        return 0
    steps = _steps(times)
    return len(times) - 1 - int(np.flatnonzero(steps != steps[-1]).max(initial=-1))


def _steps(times: Floats) -> Steps:
    """A sample describes the interval that ends with it."""
    return np.ceil(times / STEP).astype(np.int32) - 1


def _joined(first: UsageHistory, second: UsageHistory) -> UsageHistory:
    return UsageHistory._make(np.concatenate(parts)[-KEPT:] for parts in zip(first, second, strict=True))
