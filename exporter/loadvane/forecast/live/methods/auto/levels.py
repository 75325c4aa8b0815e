"""Levels that a signal may return to: its last samples, their averages and their medians."""

from typing import NamedTuple

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.forecast.live.block import Shape
from loadvane.forecast.live.methods.auto.history import RECENT, History
from loadvane.forecast.live.smoothing import Smoother
from loadvane.forecast.live.strides import STRIDE, Stride, joined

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
    skew: Floats  # [signal, row]: from -1 for a signal that only dips, to 1 for one that only spikes


class Levels:
    def __init__(self, shape: Shape) -> None:
        self.averages = Smoother(SPANS, shape.signals)
        self.fitted = np.zeros((2, shape.signals, 1))  # the longest median, and the skew
        self.swings = np.zeros((2, shape.signals))  # around the median: with their sign, and without

    def at(self, history: History, strides: list[Stride], values: Floats) -> Distances:
        longest, skew = joined([self._read(history, stride) for stride in strides])
        latest = history.latest()
        short, middle, long = np.sort(latest[..., :_SHORT]), np.sort(latest[..., :_MIDDLE]), np.sort(latest)
        medians = short[..., _SHORT // 2], middle[..., _MIDDLE // 2], long[..., _LONG // 2], longest
        extremes = middle[..., 0], middle[..., -1], long[..., _LONG // 10], long[..., -1 - _LONG // 10]
        ranked = np.array((*medians, *extremes)) - values
        lags = latest[..., 1 : LAGS + 1].transpose(2, 0, 1) - values
        return Distances(self.averages.run(values) - values, ranked[:4], lags, ranked[4:], skew)

    def _read(self, history: History, stride: Stride) -> tuple[Floats, Floats]:
        fitted = self.fitted.repeat(stride.size, axis=2)
        if stride.complete:
            self._refit(history.ending(stride, min(stride.end, _LONGEST)))
        return fitted[0], fitted[1]

    def _refit(self, values: Floats) -> None:
        swings = values[:, -STRIDE:] - _median(values[:, -STRIDE:])[:, None]
        signed = swings * np.abs(swings)
        sums = np.array((signed, np.abs(signed))).sum(axis=2)
        self.swings[:] = _SKEW_KEPT * self.swings + sums / np.sqrt(sums[1] + 1e-300)
        self.fitted[..., 0] = _median(values), self.swings[0] / (self.swings[1] + 1e-300)


def _median(values: Floats) -> Floats:
    return np.sort(values)[:, values.shape[1] // 2]
