"""A batch of histories in a common unit."""

import numpy as np

from loadvane.common.arrays import Floats, Ints
from loadvane.forecast.paths.arrays import mean, median, otherwise

HOUR, DAY, WEEK = 3600, 86400, 7 * 86400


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
        self._sums = np.zeros((2, len(history), self.length + 2))
        self._sums[0, :, 1:], self._sums[1, :, 1:] = otherwise(self.values, 0), known
        np.cumsum(self._sums, axis=2, out=self._sums)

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
        sums = np.diff(self._sums.take(np.arange(count + 1) * size, axis=2, mode="clip"))
        return _ratio(sums[0], sums[1])

    def moving_mean(self, size: int) -> Floats:
        """For each sample, the mean of the `size` steps that end with it."""
        if size not in self._moving_means:
            sums = np.empty((2, *self.values.shape), np.float32)
            whole = max(self.length + 2 - size, 0)
            np.subtract(self._sums[..., size:], self._sums[..., :whole], out=sums[..., :whole])
            np.subtract(self._sums[..., -1:], self._sums[..., whole:-1], out=sums[..., whole:])
            self._moving_means[size] = _ratio(sums[0], sums[1])
        return self._moving_means[size]


def _ratio(total: Floats, count: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        return (total / count).astype(np.float32, copy=False)
