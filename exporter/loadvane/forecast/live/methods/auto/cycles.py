"""Forecasts from the same point of earlier cycles: of the hour, and of a period that is found by autocorrelation.

Each value is taken relative to its cycle's mean, and the median over the last five cycles is the usual one:

    hour_cycle = hour_cycle_change + hour_cycle_return, and likewise for found_cycle

`_change` is the usual change from now to the target, and `_return` the way from the usual value now to the cycle's
mean. `_last_change` is the change in the latest cycle alone.
"""

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.forecast.live.block import REFIT_ROWS, Block, Segment, Shape, join_segments
from loadvane.forecast.live.methods.auto.features import FeatureSource, FeatureTable, SampleBuffer

_CYCLES = 5
_SHORTEST_BASE = 8  # samples
_CORRELATION_KEPT = 0.8  # per refit


class Cycles(FeatureSource):
    candidates = ("hour_cycle", "found_cycle")

    def __init__(self, shape: Shape, samples: SampleBuffer) -> None:
        super().__init__(shape, samples)
        self._hour = max(round(3600 / shape.interval), 2)
        self.correlation = np.zeros((shape.signals, min(samples.length // _CYCLES, 512)))  # of the changes, by lag
        lags = np.arange(self.correlation.shape[1])
        self._eligible = (lags > 1) & (lags % self._hour > 0)
        # Three runs of samples are averaged in each cycle: the target, the present and the whole cycle before.
        axes = (3, _CYCLES, 2, shape.signals, shape.targets)
        self.places, self.widths = np.zeros((2, *axes), int), np.ones((*axes, 1))
        self.found = np.full(shape.signals, 2)  # each signal's own period
        self.strength = np.zeros((shape.signals, 1))  # the correlation at that period
        self._locate_cycles()

    def update(self, block: Block, features: FeatureTable) -> None:
        means, strength = join_segments([self._read(segment) for segment in block.segments])
        target, present, whole = means
        usual_target, usual_present = _median_of_five(*np.stack((target - whole, present - whole), axis=1))
        change = usual_target - usual_present
        features.add(("hour_cycle_last_change", "found_cycle_last_change"), target[0] - present[0])
        features.add(("hour_cycle_change", "found_cycle_change"), change)
        features.add(("hour_cycle_return", "found_cycle_return"), -usual_present)
        features.add(self.candidates, change - usual_present)
        features["found_cycle_strength"] = strength[:, None]

    def _read(self, segment: Segment) -> tuple[Floats, Floats]:
        sums = self._samples.sums(self.places, segment.in_block)
        read = (sums[0] - sums[1]) / self.widths, self.strength.repeat(segment.size, axis=1)
        if segment.refit_due:
            self._choose_periods(segment)
        return read

    def _choose_periods(self, segment: Segment) -> None:
        values = self._samples.ending(segment, REFIT_ROWS + len(self._eligible) + 1)
        changes = values[:, 1:] - values[:, :-1]
        changes = np.copysign(np.sqrt(np.abs(changes)), changes)  # so that two spikes alone do not make a period
        self.correlation *= _CORRELATION_KEPT
        for correlation, series in zip(self.correlation, changes, strict=True):
            correlation += np.correlate(series, series[-REFIT_ROWS:])[:0:-1] / (series @ series + 1e-300)
        scores = self.correlation * self._eligible
        self.strength[:, 0] = scores.max(axis=1) / (self.correlation[:, 0] + 1e-300)
        found = np.maximum(scores.argmax(axis=1), 2)
        if (found != self.found).any():
            self.found[:] = found
            self._locate_cycles()

    def _locate_cycles(self) -> None:
        reach = self._shape.reach
        periods = np.array((np.full_like(self.found, self._hour), self.found))[..., None]
        back = periods * (-(-reach // periods) + np.arange(_CYCLES)[:, None, None, None])
        widths = np.ones((3, *back.shape), int)
        widths[0], widths[2] = self._shape.width, np.maximum(periods, _SHORTEST_BASE)
        remembered = back + widths[2] < self._samples.length  # any other cycle reads as flat
        ends, widths = np.array((back - reach, back, back)) * remembered, np.where(remembered, widths, 1)
        self.places[:], self.widths[:] = self._samples.places(np.array((ends, ends + widths))), widths[..., None]


def _median_of_five(a: Floats, b: Floats, c: Floats, d: Floats, e: Floats) -> Floats:
    """Several times faster than sorting."""
    low, high = np.maximum(np.minimum(a, b), np.minimum(c, d)), np.minimum(np.maximum(a, b), np.maximum(c, d))
    middle: Floats = np.maximum(np.minimum(low, high), np.minimum(np.maximum(low, high), e))
    return middle
