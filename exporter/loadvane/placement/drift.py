"""How a signal's departure from its typical day fades, or lasts."""

from itertools import pairwise

import numpy as np

from loadvane.forecast.block import Floats, Ints
from loadvane.placement.days import TINY, median
from loadvane.placement.usage import DAY, KEPT

AHEAD = 2 * DAY  # steps
MEMORY = 3 * DAY  # steps that `levels` and `unrest` look back
_TRAILING = np.array([1, 3, 12, 48, DAY, MEMORY])
_RESTLESS = np.array([24, DAY])
_LEADS = np.array([0, 1, 3, 6, 12, 24, 48, 96, 144, DAY, AHEAD])  # a regression for the steps between each two


class Drift:
    """The departure at each lead is a weighted mean of its levels over the last minutes, hours, days and weeks."""

    def __init__(self, departures: Floats) -> None:
        self._centre = float(median(departures))
        self._usual_change = float(np.abs(np.diff(departures)).mean())
        ends = np.arange(1, len(departures), (len(departures) // 1000) | 1)
        levels, sums = self.levels(departures, ends), _running(departures)
        fitted = []
        for start, stop in pairwise(_LEADS):
            known = ends + stop <= len(departures)
            came = (sums[ends[known] + stop] - sums[ends[known] + start]) / (stop - start)
            fitted.append(_fit(levels[known], came, (start + stop) / 2))
        middles = (_LEADS[:-1] + _LEADS[1:] - 1) / 2
        self.weights: Floats = np.array(  # [level, step ahead]
            [np.interp(np.arange(AHEAD), middles, level) for level in np.transpose(fitted)], np.float32
        )

    def levels(self, departures: Floats, ends: Ints) -> Floats:
        """[end, level], from the departures before each end."""
        levels = np.full((len(ends), len(_TRAILING) + 1), self._centre, np.float32)
        levels[:, :-1] = _trailing_means(departures, ends, _TRAILING)
        return levels

    def unrest(self, departures: Floats, ends: Ints) -> Floats:
        """[end]: the scale of the errors to come. It is larger after jumpy hours, and far from the usual level."""
        changes = np.abs(departures - np.concatenate((departures[:1], departures[:-1])))
        lately = _trailing_means(changes, ends, _RESTLESS).sum(axis=1) / len(_RESTLESS)
        scale: Floats = lately + 0.1 * np.abs(departures[ends - 1] - self._centre) + 0.3 * self._usual_change
        return scale


def _fit(levels: Floats, came: Floats, lead: float) -> Floats:
    """Weights that sum to 1. Until the data says otherwise, look about as far back as ahead."""
    usual: Floats = np.exp(-0.5 * np.square(np.log(np.append(_TRAILING, KEPT) / lead) / 1.5))
    usual /= usual.sum()
    if not len(came):
        return usual
    inputs, errors = levels[:, 1:] - levels[:, :1], came - levels @ usual
    limit = 0.8 * np.abs(errors).mean() + TINY  # Huber's weights, so that one incident does not set the rule
    weighted = inputs.T * (limit / np.maximum(np.abs(errors), limit))
    gram = weighted @ inputs
    ridge = gram.diagonal() * 7 * np.sqrt(lead + 0.5) / len(came) + TINY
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
