"""Statistics over each job's row of neighbours, newest first."""

import numpy as np

from loadvane.jobs.estimator.runs import Array


def stacked(shape: tuple[int, ...], *features: Array) -> Array:
    """Laid out (job, feature, neighbour). A feature may be one value for each job, or a stack already."""
    widths = [feature.shape[1] if feature.ndim == 3 else 1 for feature in features]
    stack, start = np.empty((shape[0], sum(widths), shape[1]), np.float32), 0
    for feature, width in zip(features, widths, strict=True):
        stack[:, slice(start, start + width) if feature.ndim == 3 else start] = feature
        start += width
    return stack


def agreement(same: Array, known: Array) -> Array:
    """1 for the same, -1 for different, and 0 where the job does not say."""
    signs: Array = (same * np.float32(2) - 1) * known
    return signs


def known(values: Array) -> Array:
    return np.where(np.isnan(values), 0, values)


def first_of(among: Array) -> Array:
    first: Array = among & (np.arange(among.shape[1]) == among.argmax(axis=1)[:, None])
    return first


def recency(among: Array) -> Array:
    """1 for the newest of some neighbours, falling slowly for older ones, and 0 for the rest."""
    weights: Array = among / np.sqrt(np.maximum(among.cumsum(axis=-1, dtype=np.uint8), 1, dtype=np.float32))
    return weights


def weighted_mean(values: Array, weights: Array) -> Array:
    mean: Array = (np.vecdot(values, weights) / (np.add.reduce(weights, axis=-1) + 1e-9))[..., None]
    return mean


def weighted_spread(values: Array, weights: Array) -> Array:
    return weighted_mean(np.abs(values - weighted_mean(values, weights)), weights)


def fit_line(x: Array, y: Array, among: Array) -> tuple[Array, Array]:
    """The least-squares slope through some neighbours, and whether five or more of them keep close to that line."""
    x, y = x - weighted_mean(x, among), y - weighted_mean(y, among)
    xx, xy, yy = (weighted_mean(product, among) for product in (x * x, x * y, y * y))
    plain = (among.sum(axis=1, keepdims=True) >= 5) & (xx > 0.01) & (xy > 0.9 * np.sqrt(xx * yy))
    return (xy / (xx + 1e-9)).clip(0, 3), plain


def predecessors(values: Array, series: Array) -> tuple[Array, Array]:
    """The value that came before each neighbour's in a series, and the series' latest. The oldest has its own."""
    places = np.arange(values.shape[1], dtype=np.int8)
    marked = np.where(series, places, len(places))
    onward = np.minimum.accumulate(marked[:, ::-1], axis=1)[:, ::-1]
    older = np.column_stack([onward[:, 1:], np.full(len(values), len(places))])
    starts = np.arange(len(values))[:, None] * len(places)
    before = values.take(np.where(older < len(places), older, places) + starts)
    return before, values.take(series.argmax(axis=1)[:, None] + starts)


def crowding(values: Array, weights: Array) -> Array:
    """How much weight lies within about 10% of each value."""
    bins = (values * 12).astype(np.intp).clip(1, 254) + np.arange(len(values))[:, None] * 256
    totals = np.bincount(bins.ravel(), weights.ravel(), len(values) * 256).astype(np.float32)
    nearby: Array = totals.take(bins) + 0.5 * (totals.take(bins - 1) + totals.take(bins + 1))
    return nearby
