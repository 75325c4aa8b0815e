"""What usually happens at this time of the hour, the day and the week, in fixed bins of the wall clock."""

from typing import NamedTuple

import numpy as np

from loadvane.common.arrays import Floats, Ints, clamp
from loadvane.forecast.live.block import Shape
from loadvane.forecast.live.strides import STRIDE

_HOUR, _DAY = 3600, 86400
_DAYS = np.arange(14)  # 0 is yesterday
# Of late, yesterday, this weekday, and the last week.
_DAY_WEIGHTS = np.column_stack((0.85**_DAYS, 0.05**_DAYS, (_DAYS % 7 == 6) + 1e-3, _DAYS < 7))
_BLURS, _WEEKDAY_BLUR_SECONDS = (2, 8), 600  # on either side; the first two in bins
_HOURS_KEPT = np.array((0.72, 0.97))[:, None, None]  # per stride
_ONE_OFF = 15  # in usual departures; a larger one is cut down, or it would be expected every hour
_OFF_EDGE = 0.123  # samples: keeps times that are round numbers off the bins' edges, where rounding would decide


class Expected(NamedTuple):
    """Curves of the usual value, read at each row of a stride."""

    present: Floats  # [curve, signal, row]
    change: Floats  # [curve, signal, target, row]


class _Bins:
    def __init__(self, shape: Shape, period: int, narrowest: float) -> None:
        self.count = max(round(period / max(shape.interval, narrowest)), 1)
        self._seconds, self._interval = period / self.count, shape.interval
        self._ahead = np.append(0, shape.reach)[:, None] + np.arange(STRIDE)
        self._widths = np.maximum(np.round(shape.width * shape.interval / self._seconds), 1).astype(int)[:, None]

    def of(self, times: Floats) -> Ints:
        return np.floor((times + _OFF_EDGE * self._interval) / self._seconds).astype(int)

    def visited(self, start: float, margin: int) -> tuple[Ints, Ints]:
        """The bins that a stride and its targets pass through, and the place among them of each row and target."""
        bins = self.of(start + self._interval * self._ahead)
        first = bins[0, 0] - margin - 1
        return np.arange(first, bins.max() + margin + 1), bins - first

    def read(self, curves: Floats, places: Ints) -> Expected:
        totals, present = curves.cumsum(axis=-1), curves.take(places[0], axis=-1)
        sums = totals.take(places[1:], axis=-1) - totals.take(np.maximum(places[1:] - self._widths, 0), axis=-1)
        return Expected(present, sums / self._widths - present[:, :, None])


class Hours:
    """The mean departure from the running median at each time of the hour: of late, and for long."""

    def __init__(self, shape: Shape) -> None:
        self._bins = _Bins(shape, _HOUR, narrowest=15)
        self.sums = np.zeros((len(_HOURS_KEPT), shape.signals, self._bins.count))
        self.usual_size = np.zeros((shape.signals, 1))
        self.counts = np.zeros_like(self.sums)

    def learn(self, times: Floats, departures: Floats) -> None:
        bins, known = self._bins.of(times) % self._bins.count, ~np.isnan(departures)
        size = np.fmax(np.abs(departures), 0).sum(axis=1, keepdims=True) / STRIDE
        self.usual_size += (size - self.usual_size) * np.where(self.usual_size > 0, 0.1, 1)
        departures = clamp(departures, -_ONE_OFF * self.usual_size, _ONE_OFF * self.usual_size)
        cells = (bins + self._bins.count * np.arange(len(departures))[:, None])[known]
        for table, added in (self.sums, departures[known]), (self.counts, None):
            table *= _HOURS_KEPT
            table += np.bincount(cells, added, table[0].size).reshape(table[0].shape)

    def expect(self, start: float) -> Expected:
        bins, places = self._bins.visited(start, margin=0)
        curves = self.sums / (self.counts + 0.5)
        curves -= curves.sum(axis=-1, keepdims=True) / self._bins.count
        return self._bins.read(curves.take(bins % self._bins.count, axis=-1), places)


class Days:
    """Two weeks of each signal. The curves are the recent mean, yesterday and the week's median, and then, blurred,
    that mean, that median and this weekday."""

    def __init__(self, shape: Shape) -> None:
        self._bins = _Bins(shape, _DAY, narrowest=60)
        self._blurs = *_BLURS, max(round(_WEEKDAY_BLUR_SECONDS * self._bins.count / _DAY), 1)
        self.means = np.full((shape.signals, len(_DAYS) * self._bins.count), np.nan, np.float32)
        self.held = np.zeros(self.means.shape[1], int)  # the bin, counted from 1970, that each place holds

    def learn(self, times: Floats, values: Floats) -> None:
        bins, known = self._bins.of(times), ~np.isnan(values)
        starts = np.concatenate(([True], bins[1:] != bins[:-1])).nonzero()[0]
        sums, counts = np.add.reduceat(np.array((np.where(known, values, 0), known)), starts, axis=-1)
        places = bins[starts] % len(self.held)
        self.means[:, places], self.held[places] = sums / np.where(counts, counts, np.nan), bins[starts]

    def expect(self, start: float) -> Expected:
        """`present` is NaN, and `change` 0, at a time of day that the last week has not seen."""
        bins, places = self._bins.visited(start, max(self._blurs) + 1)
        wanted = bins[:, None] - self._bins.count * (_DAYS + 1)
        held = wanted % len(self.held)
        days = np.where(self.held.take(held) == wanted, self.means.take(held, axis=1), np.nan)
        known = days == days
        sums, weights = np.array((np.where(known, days, 0), known), float) @ _DAY_WEIGHTS
        means = sums / (weights + 1e-300)
        week, count = np.sort(days[..., :7]).ravel(), weights[..., -1].astype(int)
        firsts = np.arange(0, len(week), 7).reshape(count.shape)
        median = (week.take(firsts + (count - 1) // 2).astype(float) + week.take(firsts + count // 2)) / 2
        seen = count > 0
        curves = np.array((means[..., 0], means[..., 1], median, means[..., 0], median, means[..., 2]))
        if not seen.all():  # such a bin takes the value of the last one that was seen, or else of the first
            source = np.maximum.accumulate(np.where(seen, np.arange(len(bins)), seen.argmax(axis=1)[:, None]), axis=1)
            curves = np.nan_to_num(np.take_along_axis(curves, source[None], axis=-1))
        for curve, totals, blur in zip(curves[3:], curves[3:].cumsum(axis=-1), self._blurs, strict=True):
            curve[:, blur + 1 : -blur] = (totals[:, 2 * blur + 1 :] - totals[:, : -2 * blur - 1]) / (2 * blur + 1)
        present, change = self._bins.read(curves, places)
        seen = seen.take(places[0], axis=1)
        return Expected(np.where(seen, present, np.nan), change * seen[:, None])
