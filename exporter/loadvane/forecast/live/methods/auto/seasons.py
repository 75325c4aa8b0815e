"""The hourly and daily curves, as distances from the present value."""

from typing import NamedTuple

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.forecast.live.block import Block, Shape
from loadvane.forecast.live.methods.auto.clock import Days, Hours
from loadvane.forecast.live.smoothing import Smoother
from loadvane.forecast.live.strides import STRIDE, Stride, joined


class Usual(NamedTuple):
    hour_change: Floats  # [curve, signal, target, row]
    day_change: Floats
    hour_return: Floats  # [curve, signal, row]: back to the running median
    day_return: Floats  # to the mean, the median and the blurred median
    day_surprise: Floats  # the part of the first two that is new in the last few samples


class Seasons:
    def __init__(self, shape: Shape) -> None:
        self.hours, self.days = Hours(shape), Days(shape)
        self.day_return = Smoother((4,), 2, shape.signals)
        self.times = np.zeros(STRIDE)  # of the present stride
        self.seen = np.full((2, shape.signals, STRIDE), np.nan)  # its values, and their departures from the median
        self._interval, self._offsets, self._start = shape.interval, shape.interval * np.arange(STRIDE), -np.inf

    def at(self, block: Block, strides: list[Stride], values: Floats, to_median: Floats) -> Usual:
        seen = np.array((values, -to_median)) + 0 * block.values.T  # NaN where missed
        hour, hour_change, day, day_change = joined([self._read(stride, seen) for stride in strides])
        day = day - values
        day[np.isnan(day)] = 0
        return Usual(hour_change, day_change, -hour, day, day[:2] - self.day_return.run(day[:2])[0])

    def _read(self, stride: Stride, seen: Floats) -> tuple[Floats, ...]:
        if abs(stride.time - self._start) > self._interval / 2:  # a new stride, or the time has jumped
            self._start, hour, day = stride.time, self.hours.expect(stride.time), self.days.expect(stride.time)
            self._curves = hour.present, hour.change, day.present[::2], day.change
        rows = stride.rows
        self.times[rows], self.seen[..., rows] = stride.time + self._offsets[rows], seen[..., stride.given]
        if stride.complete:
            self.days.learn(self.times, self.seen[0])
            self.hours.learn(self.times, self.seen[1])
            self._start = -np.inf
        return tuple(curve[..., rows] for curve in self._curves)
