"""A batch of histories in a common unit."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from loadvane.common.arrays import Floats, Ints
from loadvane.common.units import WEEK
from loadvane.forecast.paths.arrays import mean, median


def history_steps(step_seconds: float) -> int:
    """How many of the latest samples a forecast reads: four weeks, or 2,048 samples if that is more."""
    return max(round(4 * WEEK / step_seconds), 2048)


class Window:
    """Values are (sample - centre) / scale, newest first. So an index, called `back`, counts steps before now."""

    def __init__(self, history: Floats, step_seconds: float) -> None:
        self.step_seconds = step_seconds
        self.span = history_steps(step_seconds)
        self.length = min(history.shape[1], self.span)
        self.rows = np.arange(len(history))

        past = np.full((len(history), self.length + 1), np.nan)  # the extra column answers for all that is unknown
        past[:, :-1] = history[:, : -self.length - 1 : -1]
        known = np.isfinite(past)
        np.copyto(past, np.nan, where=~known)
        self.gap = known.argmax(axis=1)
        self.age = self.length + 1 - known[:, ::-1].argmax(axis=1)
        self.latest = past[self.rows, self.gap]
        self.floor = np.where(np.fmin.reduce(past, axis=1) >= 0, 0, -np.inf)

        newest = np.minimum(self.gap[:, None] + np.arange(9), self.length)
        self.centre = median(past[self.rows[:, None], newest])
        past -= self.centre[:, None]
        largest = np.fmax.reduce(np.abs(past), axis=1)
        values = (past / np.where(largest > 0, largest, 1)[:, None]).astype(np.float32)
        # Roots keep one huge spike from setting the scale.
        distance = np.abs(values)
        plain, root = ((mean(each) + mean(each[:, :256])) / 2 for each in (distance, np.sqrt(distance)))
        unit = np.sqrt(plain) * root
        self.scale = largest * unit
        self.values: Floats = values / np.where(unit > 0, unit, 1)[:, None]
        self.last = np.nan_to_num(self.values[self.rows, self.gap])[:, None]
        self._moving_means: dict[int, Floats] = {}
        self._sums = np.zeros((len(history), self.length + 2))
        self._counts = np.zeros(self._sums.shape, np.int32)
        np.cumsum(np.where(known, self.values, 0), axis=1, dtype=float, out=self._sums[:, 1:])
        np.cumsum(known, axis=1, dtype=np.int32, out=self._counts[:, 1:])

    def steps(self, seconds: float) -> float:
        return max(seconds / self.step_seconds, 1.0)

    def at(self, back: Ints, values: Floats | None = None) -> Floats:
        """The samples at `back`, whose first axis is the series or has length 1. NaN outside the history."""
        values = self.values if values is None else values
        back = np.minimum(back.view(np.uintp), self.length).view(np.intp)  # unsigned, so that the future is far too
        if len(back) == 1:
            found: Floats = values.take(back[0], axis=1)
            return found
        return values.take(back + (self.rows * (self.length + 1)).reshape(-1, *[1] * (back.ndim - 1)))

    def block_means(self, size: int, count: int) -> Floats:
        edges = np.arange(count + 1) * size
        return _ratio(*(np.diff(sums.take(edges, axis=1, mode="clip")) for sums in (self._sums, self._counts)))

    def moving_mean(self, size: int) -> Floats:
        """For each sample, the mean of the `size` steps that end with it."""
        if size not in self._moving_means:
            self._moving_means[size] = _ratio(_moving_sum(self._sums, size), _moving_sum(self._counts, size))
        return self._moving_means[size]


def _moving_sum(running: NDArray[np.number[Any]], size: int) -> Floats:
    sums, whole = np.empty((len(running), running.shape[1] - 1), np.float32), max(running.shape[1] - size, 0)
    np.subtract(running[:, size:], running[:, :whole], out=sums[:, :whole], casting="unsafe")
    np.subtract(running[:, -1:], running[:, whole:-1], out=sums[:, whole:], casting="unsafe")
    return sums


def _ratio(total: Floats, count: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        return (total / count).astype(np.float32, copy=False)
