"""Seasonal profiles: the usual value at each time of the hour, the day and the week, in fixed bins of the wall clock.

Of each profile, `_change` is its change from now to the target. `_return` is its distance from the present value (day)
or the way from its present value to its mean (hour). `day_seen` is whether the last week has this time of the day.
"""

import numpy as np

from loadvane.common.arrays import Floats, Ints, clamp
from loadvane.common.units import DAY, HOUR
from loadvane.forecast.live.block import REFIT_ROWS, Block, Segment, Shape, join_segments
from loadvane.forecast.live.methods.auto.features import FeatureSource, FeatureTable, SampleBuffer
from loadvane.forecast.live.smoothing import ExponentialAverage

_DAYS = np.arange(14)  # 0 is yesterday
# The weight of each past day in four means: recent days, yesterday, this weekday, and the last week.
_DAY_WEIGHTS = np.column_stack((0.85**_DAYS, 0.05**_DAYS, (_DAYS % 7 == 6) + 1e-3, _DAYS < 7))
_BLURS, _WEEKDAY_BLUR_SECONDS = (2, 8), 600  # half-widths of the smooth mean and median (in bins), and of the weekday
_HOURS_KEPT = np.array((0.72, 0.97))[:, None, None]  # per refit
_ONE_OFF = 15  # in usual departures; a larger one is cut down, or it would be expected every hour
_OFF_EDGE = 0.123  # samples: keeps times that are round numbers off the bins' edges, where rounding would decide

HOUR_PROFILES = ("hour_fast", "hour_slow")  # by how fast they forget
DAY_PROFILES = ("day_mean", "yesterday", "day_median", "day_smooth_mean", "day_smooth_median", "weekday")
PROFILE_CHANGES = tuple(f"{name}_change" for name in DAY_PROFILES + HOUR_PROFILES)
PROFILE_RETURNS = tuple(f"{name}_return" for name in DAY_PROFILES + HOUR_PROFILES)


class Seasons(FeatureSource):
    candidates = ("day_mean", "day_median", "day_smooth_median", "day_mean_shifted", "day_median_shifted", "hour_fast")

    def __init__(self, shape: Shape, samples: SampleBuffer) -> None:
        super().__init__(shape, samples)
        self.hours, self.days = HourProfiles(shape), DayProfiles(shape)
        self.offsets = ExponentialAverage([4], 2, shape.signals, 1)  # of the day's mean and median from the signal
        self.times = np.zeros(REFIT_ROWS)  # of the present refit period
        self.seen = np.full((2, shape.signals, REFIT_ROWS), np.nan)  # its values, and their departures from the median
        self._start_time = -np.inf

    def update(self, block: Block, features: FeatureTable) -> None:
        present = self._samples.present()
        seen = np.where(np.isnan(block.values.T), np.nan, np.array((present, -features["median_61"]))[:, :, 0])
        day, day_change, hour, hour_change = join_segments([self._read(part, seen) for part in block.segments])
        features.add(PROFILE_CHANGES, (*day_change, *hour_change))
        features["day_seen"] = day_seen = day[0] == day[0]
        features.add(PROFILE_RETURNS, (*np.where(day_seen, day - present, 0), *-hour))
        for name in "day_mean", "day_median", "day_smooth_median":
            features[name] = features[f"{name}_change"] + features[f"{name}_return"]
        # The shifted profiles keep the distance that the signal has had from them in the last few samples.
        offsets = self.offsets.run(np.array((features["day_mean_return"], features["day_median_return"])))[0]
        features["day_mean_shifted"] = features["day_mean"] - offsets[0]
        features["day_median_shifted"] = features["day_median"] - offsets[1]
        features["hour_fast"] = features["hour_fast_change"] + features["hour_fast_return"] + features["median_61"]

    def _read(self, segment: Segment, seen: Floats) -> list[Floats]:
        start, rows, interval = segment.start_time, segment.in_period, self._shape.interval
        if abs(start - self._start_time) > interval / 2:  # a new period, or the time has jumped
            self._start_time, self._profiles = start, (*self.days.expect(start), *self.hours.expect(start))
        self.times[rows] = start + interval * np.arange(rows.start, rows.stop)
        self.seen[..., rows] = seen[..., segment.in_block]
        if segment.refit_due:
            self.days.learn(self.times, self.seen[0])
            self.hours.learn(self.times, self.seen[1])
            self._start_time = -np.inf
        return [profile[..., rows] for profile in self._profiles]


class _ClockBins:
    def __init__(self, shape: Shape, period: int, narrowest: float) -> None:
        self.count = max(round(period / max(shape.interval, narrowest)), 1)
        self._seconds, self._interval = period / self.count, shape.interval
        self._ahead = np.append(0, shape.reach)[:, None] + np.arange(REFIT_ROWS)
        self._widths = np.maximum(np.round(shape.width * shape.interval / self._seconds), 1).astype(int)[:, None]

    def of(self, times: Floats) -> Ints:
        return np.floor((times + _OFF_EDGE * self._interval) / self._seconds).astype(int)

    def visited(self, start: float, margin: int) -> tuple[Ints, Ints]:
        """The bins that a refit period and its targets pass through, and each row and target's index in them."""
        bins = self.of(start + self._interval * self._ahead)
        first = bins[0, 0] - margin - 1
        return np.arange(first, bins.max() + margin + 1), bins - first

    def read(self, curves: Floats, places: Ints) -> tuple[Floats, Floats]:
        """[profile, signal, target, row] for a refit period: the present value, and the change to each target."""
        totals, present = curves.cumsum(axis=-1), curves.take(places[:1], axis=-1)
        sums = totals.take(places[1:], axis=-1) - totals.take(np.maximum(places[1:] - self._widths, 0), axis=-1)
        return present, sums / self._widths - present


class HourProfiles:
    """The mean departure from the running median at each time of the hour, for each of HOUR_PROFILES."""

    def __init__(self, shape: Shape) -> None:
        self._bins = _ClockBins(shape, HOUR, narrowest=15)
        self.sums = np.zeros((len(_HOURS_KEPT), shape.signals, self._bins.count))
        self.usual_size = np.zeros((shape.signals, 1))
        self.counts = np.zeros_like(self.sums)

    def learn(self, times: Floats, departures: Floats) -> None:
        bins, known = self._bins.of(times) % self._bins.count, ~np.isnan(departures)
        size = np.fmax(np.abs(departures), 0).sum(axis=1, keepdims=True) / REFIT_ROWS
        self.usual_size += (size - self.usual_size) * np.where(self.usual_size > 0, 0.1, 1)
        departures = clamp(departures, -_ONE_OFF * self.usual_size, _ONE_OFF * self.usual_size)
        cells = (bins + self._bins.count * np.arange(len(departures))[:, None])[known]
        for table, added in (self.sums, departures[known]), (self.counts, None):
            table *= _HOURS_KEPT
            table += np.bincount(cells, added, table[0].size).reshape(table[0].shape)

    def expect(self, start: float) -> tuple[Floats, Floats]:
        bins, places = self._bins.visited(start, margin=0)
        curves = self.sums / (self.counts + 0.5)
        curves -= curves.sum(axis=-1, keepdims=True) / self._bins.count
        return self._bins.read(curves.take(bins % self._bins.count, axis=-1), places)


class DayProfiles:
    """Keeps two weeks of each signal, for DAY_PROFILES. The median is over the last week."""

    def __init__(self, shape: Shape) -> None:
        self._bins = _ClockBins(shape, DAY, narrowest=60)
        self._blurs = *_BLURS, max(round(_WEEKDAY_BLUR_SECONDS * self._bins.count / DAY), 1)
        self.means = np.full((shape.signals, len(_DAYS) * self._bins.count), np.nan, np.float32)
        self.held = np.zeros(self.means.shape[1], int)  # the bin, counted from 1970, that each place holds

    def learn(self, times: Floats, values: Floats) -> None:
        bins, known = self._bins.of(times), ~np.isnan(values)
        starts = np.concatenate(([True], bins[1:] != bins[:-1])).nonzero()[0]
        sums, counts = np.add.reduceat(np.array((np.where(known, values, 0), known)), starts, axis=-1)
        places = bins[starts] % len(self.held)
        self.means[:, places], self.held[places] = sums / np.where(counts, counts, np.nan), bins[starts]

    def expect(self, start: float) -> tuple[Floats, Floats]:
        """The present value is NaN, and the change 0, at a time of day that the last week has not seen."""
        bins, places = self._bins.visited(start, max(self._blurs) + 1)
        wanted = bins[:, None] - self._bins.count * (_DAYS + 1)
        held = wanted % len(self.held)
        days = np.where(self.held.take(held) == wanted, self.means.take(held, axis=1), np.nan)
        known = days == days
        sums, weights = np.array((np.where(known, days, 0), known), float) @ _DAY_WEIGHTS
        mean, yesterday, weekday, _ = np.moveaxis(sums / (weights + 1e-300), -1, 0)
        week, count = np.sort(days[..., :7]).ravel(), weights[..., -1].astype(int)
        firsts = np.arange(0, len(week), 7).reshape(count.shape)
        median = (week.take(firsts + (count - 1) // 2).astype(float) + week.take(firsts + count // 2)) / 2
        seen = count > 0
        curves = np.array((mean, yesterday, median, mean, median, weekday))  # the last three are smoothed below
        if not seen.all():  # such a bin takes the value of the last one that was seen, or else of the first
            source = np.maximum.accumulate(np.where(seen, np.arange(len(bins)), seen.argmax(axis=1)[:, None]), axis=1)
            curves = np.nan_to_num(np.take_along_axis(curves, source[None], axis=-1))
        for curve, totals, blur in zip(curves[3:], curves[3:].cumsum(axis=-1), self._blurs, strict=True):
            curve[:, blur + 1 : -blur] = (totals[:, 2 * blur + 1 :] - totals[:, : -2 * blur - 1]) / (2 * blur + 1)
        present, change = self._bins.read(curves, places)
        seen = seen.take(places[:1], axis=1)
        return np.where(seen, present, np.nan), change * seen
