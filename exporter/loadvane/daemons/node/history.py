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
    def latest(self) -> float:
        """The time of the last row, or 0."""
        return self._times.item((self.count - 1) % CAPACITY)

    def seconds_since(self, start: float, interval: float) -> float:
        """How much of the time after `start` the samples cover. Gaps do not count."""
        times = self._times[: self.count]
        between = np.diff(np.sort(times[times >= start]))
        return float(between[between <= max(interval, STEP)].sum())

    def rows(self, start: int = 0, stop: int | None = None) -> tuple[Floats, Floats]:
        """Times and values by their number, as far as they are still kept."""
        end = self.count if stop is None else min(stop, self.count)
        places = np.arange(max(start, self.oldest), end) % CAPACITY
        return self._times[places], self._values[places]

    def back(self, counts: Ints, signal: int) -> tuple[Floats, Floats]:
        """The times and values that lie so many rows before the latest. A value is NaN if its row is not kept."""
        rows = self.count - 1 - counts
        places = rows % CAPACITY
        return self._times[places], np.where(rows >= self.oldest, self._values[places, signal], np.nan)

    def filled_from(self, times: Floats, values: Floats, interval: float) -> "SampleHistory | None":
        """With the given samples wherever this history has a gap, or None if they fill none."""
        own_times, own_values = self.rows()
        fresh, places = _in_gaps(own_times, times, max(interval, STEP))
        if not fresh.any():
            return None
        joined = SampleHistory(self._values.shape[1])
        joined.extend(np.insert(own_times, places, times[fresh]), np.insert(own_values, places, values[fresh], axis=0))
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

    def filled_from(self, other: "UsageHistory") -> "UsageHistory":
        fresh, places = _in_gaps(self.steps, other.steps, 1)
        pairs = zip(self, other.select(fresh), strict=True)
        return UsageHistory._make(np.insert(own, places, new, axis=0)[-KEPT:] for own, new in pairs)

    def before(self, step: int) -> Floats:
        """[signal, step]: up to four weeks that end as this step begins. NaN is a gap. Memory is each step's lowest."""
        back = step - self.steps
        rows = (back > 0) & (back <= KEPT)
        series = np.full((len(SIGNALS), back[rows].max(initial=1)), np.nan, np.float32)
        series[:, -back[rows]] = self.means[rows].T
        series[MEMORY, -back[rows]] -= self.dips[rows]
        return series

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


def _in_gaps(own: Floats | Steps, other: Floats | Steps, spacing: float) -> tuple[NDArray[np.bool_], Ints]:
    """Which of the other times lie where the own ones are over `spacing` apart, and where to insert those."""
    edges = np.concatenate(([-np.inf], np.maximum.accumulate(own), [np.inf]))  # the clock may have been set back
    places = edges.searchsorted(other) - 1
    fresh = (np.diff(edges)[places] > spacing) & (other < edges[places + 1])
    return fresh, places[fresh]


def _joined(first: UsageHistory, second: UsageHistory) -> UsageHistory:
    return UsageHistory._make(np.concatenate(parts)[-KEPT:] for parts in zip(first, second, strict=True))
