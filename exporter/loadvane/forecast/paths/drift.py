"""A Huber-weighted ridge regression of a signal's future departure from its typical day on its trailing means."""

from itertools import pairwise

import numpy as np

from loadvane.common.arrays import Floats, Ints
from loadvane.forecast.paths.days import DAY, TINY

AHEAD, LOOKS_BACK = 2 * DAY, 10 * DAY  # steps
_TRAILING = np.array([1, 3, 12, 48, DAY, 3 * DAY, LOOKS_BACK])
_RESTLESS = np.array([24, DAY])
_LEADS = np.array([0, 1, 3, 6, 12, 24, 48, 96, 144, DAY, AHEAD])  # a regression for the steps between each two


def situations(departures: Floats, ends: Ints, usual_change: float) -> tuple[Floats, Floats]:
    """[end, level] and [end], from the departures before each end.

    The levels are their means over the last minutes, hours and days. The unrest is the scale of the errors to come,
    which is larger after jumpy hours, and far from the usual level.
    """
    levels = _trailing_means(departures, ends, _TRAILING).astype(np.float32)
    changes = np.abs(departures - np.concatenate((departures[:1], departures[:-1])))
    lately = _trailing_means(changes, ends, _RESTLESS).sum(axis=1) / len(_RESTLESS)
    return levels, lately + 0.1 * np.abs(levels[:, 0] - levels[:, -1]) + 0.3 * usual_change


def fit_drift(departures: Floats, ends: Ints, levels: Floats) -> Floats:
    """[level, step ahead]: the departure at each lead is a weighted mean of the levels."""
    sums, fitted = _running(departures), []
    for start, stop in pairwise(_LEADS):
        known = ends + stop <= len(departures)
        came = (sums[ends[known] + stop] - sums[ends[known] + start]) / (stop - start)
        fitted.append(_fit(levels[known], came, (start + stop) / 2))
    middles = (_LEADS[:-1] + _LEADS[1:] - 1) / 2
    return np.array([np.interp(np.arange(AHEAD), middles, level) for level in np.transpose(fitted)], np.float32)


def _fit(levels: Floats, came: Floats, lead: float) -> Floats:
    """Weights that sum to 1. Until the data says otherwise, look about as far back as ahead."""
    usual: Floats = np.exp(-0.5 * np.square(np.log(_TRAILING / lead) / 1.5))
    usual /= usual.sum()
    if not len(came):
        return usual
    inputs, errors = levels[:, 1:] - levels[:, :1], came - levels @ usual
    limit = 0.8 * np.abs(errors).mean() + TINY  # Huber's weights, so that one incident does not set the rule
    weighted = inputs.T * (limit / np.maximum(np.abs(errors), limit))
    gram = weighted @ inputs
    ridge = gram.diagonal() * 5 * np.sqrt(lead + 0.5) / len(came) + TINY
    change = np.linalg.solve(gram + np.diag(ridge), weighted @ errors)
    weights: Floats = usual + np.append(-change.sum(), change)
    return weights


def _running(values: Floats) -> Floats:
    sums = np.zeros(len(values) + 1)
    values.cumsum(dtype=float, out=sums[1:])
    return sums


def _trailing_means(values: Floats, ends: Ints, lengths: Ints) -> Floats:
    sums, counts = _running(values), np.minimum(ends[:, None], lengths)
    return (sums[ends[:, None]] - sums[ends[:, None] - counts]) / counts
