"""What happened at this point of the last few cycles: of the hour, and of a period found in the signal itself."""

from typing import NamedTuple

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.forecast.live.block import Shape
from loadvane.forecast.live.methods.auto.history import History
from loadvane.forecast.live.strides import STRIDE, Stride, joined

_CYCLES = 5
_SHORTEST_BASE = 8  # samples
_CORRELATION_KEPT = 0.8  # per stride


class Repeats(NamedTuple):
    """[period, signal, target, row]"""

    last_change: Floats
    usual_change: Floats
    usual_return: Floats  # from this point of the cycle to the cycle's mean
    strength: Floats  # [signal, row]: the correlation at the period that was found


class Cycles:
    def __init__(self, shape: Shape, history: History) -> None:
        self._shape, self._hour = shape, max(round(3600 / shape.interval), 2)
        self.correlation = np.zeros((shape.signals, min(history.length // _CYCLES, 512)))  # of the changes, by lag
        lags = np.arange(self.correlation.shape[1])
        self._eligible = (lags > 1) & (lags % self._hour > 0)
        # Three stretches of each cycle: the target, the present and the whole cycle before.
        stretches = (3, _CYCLES, 2, shape.signals, shape.targets)
        self.places, self.widths = np.zeros((2, *stretches), int), np.ones((*stretches, 1))
        self.found = np.full(shape.signals, 2)  # each signal's own period
        self.strength = np.zeros((shape.signals, 1))
        self._aim(history)

    def at(self, history: History, strides: list[Stride]) -> Repeats:
        means, strength = joined([self._read(history, stride) for stride in strides])
        above_base = means[:2] - means[2]
        target, present = _middle_of_five(*above_base.swapaxes(0, 1))
        return Repeats(means[0, 0] - means[1, 0], target - present, -present, strength)

    def _read(self, history: History, stride: Stride) -> tuple[Floats, Floats]:
        sums = history.sums(self.places, stride.given)
        read = (sums[0] - sums[1]) / self.widths, self.strength.repeat(stride.size, axis=1)
        if stride.complete:
            self._choose_periods(history, stride)
        return read

    def _choose_periods(self, history: History, stride: Stride) -> None:
        values = history.ending(stride, STRIDE + len(self._eligible) + 1)
        changes = values[:, 1:] - values[:, :-1]
        changes = np.copysign(np.sqrt(np.abs(changes)), changes)  # so that two spikes alone do not make a period
        self.correlation *= _CORRELATION_KEPT
        for correlation, series in zip(self.correlation, changes, strict=True):
            correlation += np.correlate(series, series[-STRIDE:])[:0:-1] / (series @ series + 1e-300)
        scores = self.correlation * self._eligible
        self.strength[:, 0] = scores.max(axis=1) / (self.correlation[:, 0] + 1e-300)
        found = np.maximum(scores.argmax(axis=1), 2)
        if (found != self.found).any():
            self.found[:] = found
            self._aim(history)

    def _aim(self, history: History) -> None:
        reach = self._shape.reach
        periods = np.array((np.full_like(self.found, self._hour), self.found))[..., None]
        back = periods * (-(-reach // periods) + np.arange(_CYCLES)[:, None, None, None])
        widths = np.ones((3, *back.shape), int)
        widths[0], widths[2] = self._shape.width, np.maximum(periods, _SHORTEST_BASE)
        remembered = back + widths[2] < history.length  # any other cycle reads as flat
        ends, widths = np.array((back - reach, back, back)) * remembered, np.where(remembered, widths, 1)
        self.places[:], self.widths[:] = history.places(np.array((ends, ends + widths))), widths[..., None]


def _middle_of_five(a: Floats, b: Floats, c: Floats, d: Floats, e: Floats) -> Floats:
    """Several times faster than sorting."""
    low, high = np.maximum(np.minimum(a, b), np.minimum(c, d)), np.minimum(np.maximum(a, b), np.maximum(c, d))
    middle: Floats = np.maximum(np.minimum(low, high), np.minimum(np.maximum(low, high), e))
    return middle
