"""The hourly and daily curves, as distances from the present value."""

from typing import NamedTuple

import numpy as np

from loadvane.forecast.block import Block, Floats, Shape
from loadvane.forecast.methods.auto.clock import Days, Hours
from loadvane.forecast.smoothing import STRIDE, Smoother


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
        self.times = np.zeros(STRIDE)  # these three are of the present stride
        self.values, self.departures = np.full((2, shape.signals, STRIDE), np.nan)
        self._offsets, self._start = shape.interval * np.arange(STRIDE), -np.inf

    def at(self, block: Block, rows: slice, values: Floats, to_median: Floats) -> Usual:
        start = block.time - rows.start * block.interval
        if abs(start - self._start) > block.interval / 2:  # a new stride, or the time has jumped
            self._start, self._hour, self._day = start, self.hours.expect(start), self.days.expect(start)
        missed = block.values.T * 0
        self.times[rows] = start + self._offsets[rows]
        self.values[:, rows], self.departures[:, rows] = missed + values, missed - to_median
        day = self._day.present[::2, :, rows] - values
        day[np.isnan(day)] = 0
        surprise = day[:2] - self.day_return.run(day[:2])[0]
        hour_change, day_change = self._hour.change[..., rows], self._day.change[..., rows]
        return Usual(hour_change, day_change, -self._hour.present[..., rows], day, surprise)

    def refit(self) -> None:
        self.days.learn(self.times, self.values)
        self.hours.learn(self.times, self.departures)
        self._start = -np.inf
