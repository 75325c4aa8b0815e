"""A batch of histories in a common unit, and the statistics on them that skip gaps."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Named = dict[str, Floats]  # the arrays are [series, item] or [series, item, step]

HOUR, DAY, WEEK = 3600, 86400, 7 * 86400
THREE = (0.1, 0.5, 0.9)
FIVE = (0.05, 0.25, 0.5, 0.75, 0.95)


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
        past[~known] = np.nan
        self.gap = known.argmax(axis=1)
        self.age = self.length + 1 - known[:, ::-1].argmax(axis=1)
        self.latest = past[self.rows, self.gap]
        self.floor = np.where(np.fmin.reduce(past, axis=1) >= 0, 0, -np.inf)

        newest = np.minimum(self.gap[:, None] + np.arange(9), self.length)
        self.centre = median(past[self.rows[:, None], newest])
        past -= self.centre[:, None]
        distance = np.abs(past)
        self.scale = (mean(distance) + mean(distance[:, :256])) / 2
        self.values: Floats = (past / np.where(self.scale > 0, self.scale, 1)[:, None]).astype(np.float32)
        self.last = np.nan_to_num(self.values[self.rows, self.gap])[:, None]
        self._sums = np.zeros((2, len(history), self.length + 2))
        np.cumsum(np.where(known, self.values, 0), axis=1, dtype=float, out=self._sums[0, :, 1:])
        np.cumsum(known, axis=1, dtype=float, out=self._sums[1, :, 1:])

    def steps(self, seconds: float) -> float:
        return max(seconds / self.step_seconds, 1)

    def at(self, back: Ints, values: Floats | None = None) -> Floats:
        """The samples at `back`, whose first axis is the series or has length 1. NaN outside the history."""
        values = self.values if values is None else values
        back = np.where(back < 0, self.length, np.minimum(back, self.length))
        if len(back) == 1:
            return values.take(back[0], axis=1)
        return values.take(back + (self.rows * (self.length + 1)).reshape(-1, *[1] * (back.ndim - 1)))

    def block_means(self, size: int, count: int) -> Floats:
        sums = np.diff(self._sums.take(np.arange(count + 1) * size, axis=2, mode="clip"))
        return _ratio(sums[0], sums[1])

    def moving_mean(self, size: int) -> Floats:
        """For each sample, the mean of the `size` steps that end with it."""
        sums = np.empty((2, *self.values.shape), np.float32)
        whole = max(self.length + 2 - size, 0)
        np.subtract(self._sums[..., size:], self._sums[..., :whole], out=sums[..., :whole])
        np.subtract(self._sums[..., -1:], self._sums[..., whole:-1], out=sums[..., whole:])
        return _ratio(sums[0], sums[1])


def _ratio(total: Floats, count: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        return (total / count).astype(np.float32, copy=False)


@cache
def spread(span: int, count: int) -> Ints:
    """Up to `count` places in range(span), one in each equal part. They are uneven, so that no cycle hides."""
    if span <= count:
        return np.arange(span)
    parts = np.arange(count)
    return ((parts + parts**2 * 0.6180339887 % 1) * span / count).astype(np.intp)


def quantiles(samples: Floats, levels: Sequence[float]) -> Floats:
    """As np.nanquantile over the last axis, without its loop over rows. The levels become axis 1."""
    size = samples.shape[-1]
    ordered = np.sort(samples.reshape(-1, size), axis=1)
    counts = ((ordered == ordered).astype(np.float32) @ np.ones(size, np.float32)).astype(np.intp)
    lower, upper, share = (table.take(counts, axis=1) for table in _ranks(size, tuple(levels)))
    starts = np.arange(0, ordered.size, size)
    low = ordered.take(lower + starts)
    found: Floats = low + share * (ordered.take(upper + starts) - low)
    return found.reshape(len(levels), *samples.shape[:-1]).swapaxes(0, 1)


@cache
def _ranks(size: int, levels: tuple[float, ...]) -> tuple[Ints, Ints, Floats]:
    """For each level and count of samples: the two ranks around the quantile, and the upper one's share."""
    places = np.outer(levels, np.maximum(np.arange(size + 1) - 1, 0))
    return np.floor(places).astype(np.intp), np.ceil(places).astype(np.intp), (places % 1).astype(np.float32)


def median(samples: Floats) -> Floats:
    return quantiles(samples, (0.5,))[:, 0]


def mean(samples: Floats) -> Floats:
    """Over the last axis. It is 0 where there are no samples."""
    known = samples == samples
    total: Floats = np.where(known, samples, 0).sum(axis=-1)
    return total / np.maximum(np.count_nonzero(known, axis=-1), 1).astype(samples.dtype)


def otherwise(values: Floats, fallback: Floats | float) -> Floats:
    return np.where(values == values, values, fallback)


def squash(values: Floats) -> Floats:
    """A signed logarithm, so that the network sees both small and large values. Unknown values become 0."""
    return otherwise(np.copysign(np.log(1 + 20 * np.abs(values)) / 3, values), 0)


def log_ratio(size: Floats, other: Floats) -> Floats:
    return otherwise(np.log((size + 1e-3) / (other + 1e-3)), 0)
