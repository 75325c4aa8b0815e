"""Levels that a signal may return to: its last samples, their averages and their medians."""

from typing import NamedTuple

import numpy as np

from loadvane.forecast.block import Floats, Shape
from loadvane.forecast.methods.auto.history import RECENT, History
from loadvane.forecast.smoothing import STRIDE, Smoother

SPANS = (1, 2.5, 6, 16, 45, 128, 400, 2000)  # samples: a ladder wide enough to serve any interval
LAGS = 5
_SHORT, _MIDDLE, _LONG, _LONGEST = 5, 15, RECENT, 1024  # samples in each median
_SKEW_KEPT = 0.98  # per stride


class Distances(NamedTuple):
    """[level, signal, row]: how far each level lies above the present value."""

    averages: Floats
    medians: Floats
    lags: Floats
    extremes: Floats


class Levels:
    def __init__(self, shape: Shape) -> None:
        self.averages = Smoother(SPANS, shape.signals)
        self.median = np.zeros((shape.signals, 1))
        self.swings = np.zeros((2, shape.signals))  # around the median: with their sign, and without

    def at(self, history: History, rows: slice, values: Floats) -> Distances:
        latest = history.latest(rows)
        short, middle, long = np.sort(latest[..., :_SHORT]), np.sort(latest[..., :_MIDDLE]), np.sort(latest)
        medians = short[..., _SHORT // 2], middle[..., _MIDDLE // 2], long[..., _LONG // 2]
        extremes = middle[..., 0], middle[..., -1], long[..., _LONG // 10], long[..., -1 - _LONG // 10]
        ranked = np.array((*medians, self.median.repeat(values.shape[1], axis=1), *extremes)) - values
        lags = latest[..., 1 : LAGS + 1].transpose(2, 0, 1) - values
        return Distances(self.averages.run(values) - values, ranked[:4], lags, ranked[4:])

    def refit(self, history: History, age: int) -> Floats:
        """Return each signal's skew: from -1 if it only dips, to 1 if it only spikes."""
        self.median[:] = _median(history.values[:, -min(age, _LONGEST) :])
        stride = history.values[:, -STRIDE:]
        swings = stride - _median(stride)
        signed = swings * np.abs(swings)
        sums = np.array((signed.sum(axis=1), np.abs(signed).sum(axis=1)))
        self.swings[:] = _SKEW_KEPT * self.swings + sums / np.sqrt(sums[1] + 1e-300)
        return self.swings[0, :] / (self.swings[1, :] + 1e-300)


def _median(values: Floats) -> Floats:
    return np.sort(values)[:, values.shape[1] // 2, None]
