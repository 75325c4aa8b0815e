"""Statistics on arrays in which NaN is a gap. numpy's own are too slow on many short rows."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from loadvane.common.arrays import Floats, Ints

Named = dict[str, Floats]  # the arrays are [series, item] or [series, item, step]

THREE = (0.1, 0.5, 0.9)
FIVE = (0.05, 0.25, 0.5, 0.75, 0.95)


@cache
def spread(span: int, count: int) -> Ints:
    """Up to `count` places in range(span), one in each equal part. They are uneven, so that no cycle hides."""
    if span <= count:
        return np.arange(span)
    parts = np.arange(count)
    places: Ints = ((parts + parts**2 * 0.6180339887 % 1) * span / count).astype(np.intp)
    return places


def quantiles(samples: Floats, levels: Sequence[float]) -> Floats:
    """As np.nanquantile over the last axis. The levels become axis 1."""
    size = samples.shape[-1]
    ranked = _ranked(samples)
    lower, upper, share = _ranks(size, tuple(levels))
    # Most rows have as many samples as the fullest one, and so share their ranks.
    most = size
    while most > 1 and (gaps := np.isnan(ranked[most - 1])).all():
        most -= 1
    found: Floats = ranked[lower[:, most]]
    if share[:, most].any():
        found += share[:, most, None] * (ranked[upper[:, most]] - found)
    if most > 1 and gaps.any():
        rows = np.flatnonzero(gaps)
        counts = np.count_nonzero(~np.isnan(ranked[:most, rows]), axis=0)
        low = ranked[lower[:, counts], rows]
        found[:, rows] = low + share[:, counts] * (ranked[upper[:, counts], rows] - low)
    return found.reshape(len(levels), *samples.shape[:-1]).swapaxes(0, 1)


def _ranked(samples: Floats) -> Floats:
    """[rank, row], with gaps last."""
    size = samples.shape[-1]
    if size > 9 or samples.size < 200 * size**2:
        return np.sort(samples.reshape(-1, size), axis=1).T
    # Many short rows sort faster all at once, by swapping neighbours.
    ranked = np.moveaxis(samples, -1, 0).copy().reshape(size, -1)
    for turn in range(size):
        left, right = ranked[turn % 2 : size - 1 : 2], ranked[turn % 2 + 1 :: 2]
        smaller = np.fmin(left, right)
        np.maximum(left, right, out=right)
        left[:] = smaller
    return ranked


@cache
def _ranks(size: int, levels: tuple[float, ...]) -> tuple[Ints, Ints, Floats]:
    """For each level and count of samples: the two ranks around the quantile, and the upper one's share."""
    places = np.outer(levels, np.maximum(np.arange(size + 1) - 1, 0))
    return np.floor(places).astype(np.intp), np.ceil(places).astype(np.intp), (places % 1).astype(np.float32)


def median(samples: Floats) -> Floats:
    return quantiles(samples, (0.5,))[:, 0]


def mean(samples: Floats) -> Floats:
    """Over the last axis. It is 0 where there are no samples."""
    if not np.isnan(total := _total(samples)).any():
        means: Floats = total / samples.shape[-1]
        return means
    known = samples == samples
    return _total(np.where(known, samples, 0)) / np.maximum(_total(known.astype(samples.dtype)), 1)


def _total(values: Floats) -> Floats:
    total: Floats = np.einsum("...i->...", values)  # faster than sum() on short rows
    return total


def otherwise(values: Floats, fallback: Floats | float) -> Floats:
    gaps = np.isnan(values)
    return np.where(gaps, fallback, values) if gaps.any() else values


def squash(values: Floats) -> Floats:
    """A signed logarithm, so that the network sees both small and large values. Unknown values become 0."""
    return otherwise(np.copysign(np.log(1 + 20 * np.abs(values)) / 3, values), 0)


def log_ratio(size: Floats, other: Floats) -> Floats:
    return otherwise(np.log((size + 1e-3) / (other + 1e-3)), 0)
