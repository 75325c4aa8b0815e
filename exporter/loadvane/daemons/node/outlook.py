"""The next two days on one node. The gauges, the API and the page all read one Outlook, so they agree.

The paths forecaster forecasts the 5-minute usage. At each tick, that forecast's first hour is blended with `auto`'s,
which has seen the latest samples. Signals are multiplied by SIGNS here, so that low is always bad.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from loadvane.common.arrays import Floats, Ints
from loadvane.daemons.node.history import CPU, MEMORY
from loadvane.daemons.node.leak import FURTHEST, lowest_plausible
from loadvane.forecast.live.block import Shape
from loadvane.forecast.paths import forecast_with_peaks
from loadvane.forecast.paths.days import DAY, STEP
from loadvane.host.signals import SIGNALS, Sample
from loadvane.placement.room import CHANCES, LONGEST, WINDOWS, WORST, Room, Supply

SIGNS = np.array([-1 if signal.high_is_bad else 1 for signal in SIGNALS.values()], np.float32)
AHEAD, HOUR = LONGEST // STEP, 3600 // STEP  # steps
FEWEST_STEPS = 6
SPANS_OF_HISTORY = 4  # a span is answered once the history is this many times as long
# Steps for which a forecast is used: as a rule, and if the CPU or load is far from it. A new one costs ten ticks.
KEPT_FOR, _KEPT_AFTER_A_MOVE = 3, 2
LIMIT_CHANCES = (0.1, 0.5, 0.9)

_MEDIAN = CHANCES.index(0.5)
_LIMIT_COLUMNS = [CHANCES.index(round(1 - chance, 1)) for chance in LIMIT_CHANCES]
_PROBABILITIES = np.diff([0, *np.convolve(CHANCES, [0.5, 0.5], "valid"), 1])  # that each quantile stands for
_ENDS = (np.arange(AHEAD) + 1.0) * STEP  # of the steps, in seconds from now
_GAUGED_STEPS = [seconds // STEP - 1 for seconds in (900, *WINDOWS)]  # a longer span is never given more than these
_MIDDLES = _ENDS - STEP / 2

# `auto` is used for three stretches: the first step, the rest of 15 minutes, and the rest of the hour.
_LENGTHS = np.array([1, 2, 9])
_STRETCH_MEANS = np.eye(3).repeat(_LENGTHS, axis=0) / _LENGTHS  # [step, stretch]
_WEIGHTS = np.array([0.9, 0.6, 0.4])  # of `auto`
_SUDDEN = 4  # usual changes: a larger difference from the forecast is a real move, and no noise
_AFTER_THE_HOUR = np.maximum(np.arange(AHEAD) - HOUR + 1, 0) / HOUR
_STRETCHES = np.eye(3).repeat([1, 2, AHEAD - 3], axis=1)  # [stretch, step]
# How the difference from `auto` fades: as a rule, and after a real move. Memory's is in between.
_PASSING, _LASTING = (_STRETCHES * np.exp(-_AFTER_THE_HOUR / hours) for hours in (1 / 3, 6))
_FADING = np.exp(-_AFTER_THE_HOUR[HOUR:])

# By CHANCES: a leak goes on at no more than this many times its rate. It may also stop.
LEAK_SPEEDS = np.interp(CHANCES, (0.1, 0.2, 0.5, 0.9, 0.995), (0, 0.6, 1, 1.4, 3))


class UsageForecast(NamedTuple):
    """By the paths forecaster alone. NaN for a series with under FEWEST_STEPS of history."""

    path: Floats  # [series, step]: the expected value
    median: Floats  # [series, step]
    margins: Floats  # [series, step, chance]: from the path's lowest value so far to what the series stays above
    usual_change: Floats  # [series]: from one step to the next, over the last day
    known: Ints  # [series]: steps of history
    age: Ints  # [series]: steps since it was made

    @classmethod
    def of(cls, history: Floats) -> "UsageForecast":
        """`history` is [series, step]."""
        known = np.isfinite(history).sum(axis=1)
        # Negated, free memory has no floor at 0. A floor would hide how far a forecast goes below it.
        forecast = forecast_with_peaks(np.where(known[:, None] < FEWEST_STEPS, np.nan, -history), STEP, AHEAD, CHANCES)
        path, median = -forecast.paths @ _PROBABILITIES, -forecast.paths[..., _MEDIAN]
        margins = -forecast.highest - np.minimum.accumulate(path, axis=1)[..., None]
        changes = np.abs(np.diff(history[:, -DAY:]))
        usual_change = np.nansum(changes, axis=1) / np.maximum(np.isfinite(changes).sum(axis=1), 1)
        return cls(path, median, margins, usual_change, known, np.zeros_like(known))

    def corrected(self, history: Floats) -> "UsageForecast":
        """By what is known of hosts, which the forecaster of any series lacks."""
        return self._within_record(history)._for_memory(lowest_plausible(history[MEMORY], AHEAD))

    def _within_record(self, history: Floats) -> "UsageForecast":
        """A span that is a small share of the history is unlikely to be worse than all of it.

        That does not hold where the forecast itself expects a new record.
        """
        lowest, record = np.minimum.accumulate(self.path, axis=1)[..., None], np.fmin.reduce(history, axis=1)
        to_record = record[:, None, None] - lowest
        new_record = SPANS_OF_HISTORY * np.arange(1, AHEAD + 1) / np.maximum(self.known, 1)[:, None]  # its chance
        holds = (np.array(CHANCES) <= 1 - new_record[..., None]) & (self.margins[..., [_MEDIAN]] > to_record)
        holds[MEMORY] = False
        return self._replace(margins=np.where(holds, np.maximum(self.margins, to_record), self.margins))

    def _for_memory(self, floor: Floats) -> "UsageForecast":
        """Memory's path becomes its median, and is at least as likely as not to stay above `floor` at each step."""
        path, margins = self.path.copy(), self.margins.copy()
        bounds = np.minimum.accumulate(path[MEMORY])[:, None] + margins[MEMORY]
        bounds[:, : _MEDIAN + 1] = np.maximum(bounds[:, : _MEDIAN + 1], floor[:, None])
        path[MEMORY] = np.maximum(self.median[MEMORY], floor)
        margins[MEMORY] = bounds - np.minimum.accumulate(path[MEMORY])[:, None]
        return self._replace(path=path, margins=margins)

    @property
    def memory_at_risk(self) -> bool:
        """Whether it may run out within the hour."""
        return bool(self.path[MEMORY, :HOUR].min() + self.margins[MEMORY, HOUR - 1, WORST] <= 0)

    def select(self, rows: list[int]) -> "UsageForecast":
        return UsageForecast._make(part[rows] for part in self)

    def after(self, latest: Floats) -> "UsageForecast | None":
        """The same forecast one step later, or None if a new one is due. `latest` is that step's values."""
        came_true = np.abs(latest - self.path[:, 0]) <= _SUDDEN * self.usual_change
        # Memory cannot wait: an outdated forecast would give a wrong time until it runs out.
        if not came_true[MEMORY] or self.age[0] + 1 >= (KEPT_FOR if came_true.all() else _KEPT_AFTER_A_MOVE):
            return None
        path, median, margins = (np.hstack([part[:, 1:], part[:, -1:]]) for part in self[:3])
        return UsageForecast(path, median, margins, self.usual_change, self.known + np.isfinite(latest), self.age + 1)


class SpanForecasts(NamedTuple):
    """In the signals' own units. NaN where the history is too short for the span."""

    expected: Floats  # [signal, span]
    worst: Floats  # [signal, span]
    bounds: Floats  # [signal, span, chance]: what the signal stays on the good side of


class Outlook:
    """Made at each tick and immutable, so any thread may read it."""

    def __init__(
        self, forecast: UsageForecast, shape: Shape, auto: Floats, sample: Sample, dip: float = 0, leak: float = 0
    ) -> None:
        """`auto` is [signal, target], and `leak` is in bytes a second.

        The forecast of memory is of each step's lowest sample, which is usually `dip` below the step's mean.
        """
        self.known, self.leak, self._sample, free = forecast.known, leak, sample, sample["free_mem"]
        self.reach = np.where(self.known < FEWEST_STEPS, 0, np.minimum(self.known // SPANS_OF_HISTORY, AHEAD))  # steps
        self.limit_reach = max(min(2 * int(self.known[MEMORY]), AHEAD), FURTHEST // STEP)
        self._near, self._ceilings = auto @ _near_means(shape), np.array(sample.ceilings, float)[:, None]

        apart = self._near * SIGNS[:, None] - forecast.path[:, :HOUR] @ _STRETCH_MEANS
        sudden = np.square(apart)
        sudden /= sudden + np.square(_SUDDEN * forecast.usual_change[:, None]) + 1e-300
        # After a real move `auto` counts in full. Otherwise it moves only the mean.
        lows = forecast.path + (apart * sudden) @ _LASTING
        means = lows + (apart * _WEIGHTS * (1 - sudden)) @ _PASSING
        if leak:
            means[MEMORY] = free - leak * _MIDDLES
        else:
            means[MEMORY, :HOUR] = _memory_line(shape, auto[MEMORY], free)
            later = forecast.path[MEMORY, HOUR - 1 :] + dip
            means[MEMORY, HOUR:] = later[1:] + (means[MEMORY, HOUR - 1] - later[0]) * _FADING
        lows[MEMORY] = means[MEMORY] - dip
        self.expected = np.minimum(np.maximum(means * SIGNS[:, None], 0), self._ceilings)  # [signal, step]
        self._lowest, self._margins = np.minimum.accumulate(lows, axis=1), forecast.margins

    def over(self, seconds: Floats) -> SpanForecasts:
        """For spans that begin now."""
        last, signs = np.minimum(np.ceil(seconds / STEP), AHEAD).astype(int) - 1, SIGNS[:, None]
        steps, free = np.array(sorted({*_GAUGED_STEPS, *last.tolist()})), self._sample["free_mem"]
        expected = self.expected.cumsum(axis=1)[:, steps] / (steps + 1)
        bounds = self._lowest[:, steps, None] + self._margins[:, steps]
        if self.leak:
            bounds[MEMORY] = free - self.leak * _ENDS[steps, None] * LEAK_SPEEDS
        bounds[MEMORY] = np.minimum(bounds[MEMORY], free)  # the span includes this moment
        # Rare bursts can take the mean beyond the bound. It is then the worst, in a last column.
        bounds = np.dstack([bounds, np.minimum(bounds[..., WORST], expected * signs)])
        asked, beyond = steps.searchsorted(last), np.where(last < self.reach[:, None], 0, np.nan)
        bounds = np.minimum.accumulate(bounds, axis=1)[:, asked] * signs[..., None]
        bounds = np.minimum(np.maximum(bounds, 0), self._ceilings[:, None]) + beyond[..., None]
        return SpanForecasts(expected[:, asked] + beyond, bounds[..., -1], bounds[..., :-1])

    def room(self, duration: float, speed: float) -> Room:
        """Over the duration, or as much of it as the history allows."""
        covered = min(duration, float(self.reach[[CPU, MEMORY]].min() * STEP))
        spans, cpus = self.over(np.array([covered or STEP])), self._sample["cpus"]

        def supply(signal: int, unit: float, total: float) -> Supply:
            if not covered:
                return Supply(total=total, expected=float(self._near[signal, 0]) * unit)
            expected, worst, curve = ((part[signal, 0] * unit).tolist() for part in spans)
            return Supply(total=total, expected=expected, worst=worst, stays_free=curve)

        cpu, memory = supply(CPU, cpus, cpus), supply(MEMORY, 1, self._sample["total_mem"])
        return Room(duration=duration, covered=covered, speed=speed, cpu=cpu, memory=memory)

    def seconds_to_no_memory(self) -> Floats:
        """By LIMIT_CHANCES: the time by which free memory has reached 0 with that chance, or NaN beyond the reach."""
        free = self._sample["free_mem"]
        if free == 0:
            return np.zeros(len(LIMIT_CHANCES))
        if self.leak:
            return np.array([free / self.leak / speed if speed else np.nan for speed in LEAK_SPEEDS[_LIMIT_COLUMNS]])
        margins = self._margins[MEMORY, : self.limit_reach][:, _LIMIT_COLUMNS]
        if self.known[MEMORY] < FEWEST_STEPS:  # only the median is known, and a lower chance is reached by then too
            margins = np.where(np.array(LIMIT_CHANCES) <= 0.5, 0, np.nan)
        lows, seconds = self._lowest[MEMORY, : self.limit_reach, None] + margins, np.full(len(LIMIT_CHANCES), np.nan)
        for chance in np.flatnonzero((lows <= 0).any(axis=0)):
            step = int((lows[:, chance] <= 0).argmax())
            before, time = (lows[step - 1, chance], _MIDDLES[step - 1]) if step else (free, 0)
            seconds[chance] = time + (_MIDDLES[step] - time) * before / (before - lows[step, chance])
        return seconds


def _memory_line(shape: Shape, auto: Floats, free: float) -> Floats:
    """[step]: straight lines through `auto`'s forecasts of the next hour."""
    seconds, targets = _points(shape)
    values = np.append(free, auto[targets])
    # A forecast stops at 0, and does not tell when it got there. The slope before it does.
    if values[-1] <= 0 and (last := int((values <= 0).argmax()) - 1) > 0:
        slope = min((values[last] - free) / seconds[last], -values[last] / (seconds[last + 1] - seconds[last]))
        values[last + 1 :] = values[last] + slope * (seconds[last + 1 :] - seconds[last])
    line: Floats = np.interp(_MIDDLES[:HOUR], seconds, values)
    return line


@lru_cache(maxsize=1)
def _points(shape: Shape) -> tuple[Floats, Ints]:
    """The seconds of now and of the targets that draw the next hour, and those targets."""
    seconds = shape.lead * shape.interval
    targets = [target for target in range(len(shape.horizons)) if seconds[target] < 3600 + shape.interval]
    if not targets or seconds[targets[-1]] < 3600:  # a window's mean stands in for the value at its middle
        reached = seconds[targets].max(initial=0)
        targets += [target for target in range(len(shape.horizons), shape.targets) if seconds[target] > reached]
    return np.append(0, seconds[targets]), np.array(targets)


@lru_cache(maxsize=1)
def _near_means(shape: Shape) -> Floats:
    """[target, stretch]: a product with this turns `auto`'s forecasts into its means over the three stretches."""
    spans = np.array([*(2 * horizon for horizon in shape.horizons), *shape.windows]) * shape.interval
    # The value at a horizon is about the mean up to twice as far, but a window's own forecast is better.
    usable = [target for target in spans.argsort() if target >= len(shape.horizons) or spans[target] < 3 * STEP]
    ends = _LENGTHS.cumsum()
    totals = [np.interp(ends * STEP, spans[usable], one[usable]) * ends for one in np.eye(shape.targets)]
    means: Floats = np.diff(totals, prepend=0) / _LENGTHS
    return means
