"""One signal's forecast for two days, and how far below it the signal may fall.

path = today's typical day + a weighted mean of the past departures from the typical days (drift.py). The margins are
quantiles of the past errors of each span's minimum, divided by an error scale (`unrest`) and multiplied by today's.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from loadvane.common.arrays import Floats, Ints
from loadvane.forecast.paths.days import DAY, TINY, Steps, TypicalDays
from loadvane.forecast.paths.drift import AHEAD, LOOKS_BACK, fit_drift, situations

CHANCES = (0.005, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 0.995)
SPANS = np.array([1, 2, 3, 6, 12, 24, 48, 96, 144, DAY, AHEAD])  # steps; others are interpolated
FEWEST_STEPS = 6
SPANS_OF_HISTORY = 4  # a span is answered once the history is this many times as long
_MOMENTS, _AT_ONCE = 1000, 12  # past moments to learn from; few at once, for the memory's sake
# After n spans of history, k in n + k of those to come are unlike any, and their errors have a long tail.
_SURPRISES, _SURPRISE_SIZE = np.minimum(2 * (SPANS / 144) ** 0.7, 2), 10
_TAIL = 2.0 ** np.arange(12)


class SeasonalForecast(NamedTuple):
    path: Floats  # [step ahead]
    unrest: float
    margins: Floats  # [span, chance]: to add to the lowest of the path
    match: Floats  # [kind of day]: the chance that today is of it


class SeasonalModel:
    """Fitted once a day, and immutable. Low values are the bad ones: negate a signal where they are not."""

    def __init__(self, steps: Steps, values: Floats, dips: Floats, today: int) -> None:
        self.days = TypicalDays(steps, values)
        self._kinds, self._chances = self.days.candidates(today)
        self._coming = self.days.expected(today + np.array([1, 2])).ravel()

        pattern = self._pattern(steps)
        departures = values - pattern
        self._usual_change = float(np.abs(np.diff(departures)).mean())
        moments = np.arange(1, len(steps), (len(steps) // _MOMENTS) | 1)
        levels, unrest = situations(departures, moments, self._usual_change)
        self._weights = fit_drift(departures, moments, levels)
        self._before_today = departures[steps // DAY != today][-LOOKS_BACK:].copy()
        self.reach = min(len(steps) // SPANS_OF_HISTORY, AHEAD)  # steps
        self._dip = float(dips[-DAY:].mean())
        self._errors = self._replay(pattern, values - dips + self._dip, moments, levels, unrest)

    def course(self, slots: Steps, values: Floats, now: int) -> SeasonalForecast:
        """From today's steps so far, by their place in the day, and the place of the step that runs now."""
        match = self.days.match(self._kinds[:, slots], self._chances, values)
        today = match @ self._kinds
        departures = np.concatenate((self._before_today, values - today[slots]))
        end = np.array([len(departures)])
        pattern = np.concatenate((today, self._coming))[now : now + AHEAD]
        (levels,), (unrest,) = situations(departures, end, self._usual_change)
        return SeasonalForecast(
            pattern + levels @ self._weights, float(unrest), self._errors * unrest - self._dip, match
        )

    def _pattern(self, steps: Steps) -> Floats:
        days = steps // DAY
        begins = np.diff(days, prepend=days[0] - 1) != 0
        pattern: Floats = self.days.expected(days[begins])[begins.cumsum() - 1, steps % DAY]
        return pattern

    def _replay(self, pattern: Floats, lows: Floats, moments: Ints, levels: Floats, unrest: Floats) -> Floats:
        """[span, chance]: how each span's lowest value differed from that of the path, in units of unrest."""
        unknown = np.full(AHEAD, np.nan, np.float32)
        patterns, came = (sliding_window_view(np.concatenate((past, unknown)), AHEAD) for past in (pattern, lows))
        errors = np.empty((len(moments), len(SPANS)))
        for start in range(0, len(moments), _AT_ONCE):
            some = slice(start, start + _AT_ONCE)
            paths = patterns[moments[some]] + levels[some] @ self._weights
            errors[some] = _lowest(came[moments[some]]) - _lowest(paths)
        errors /= np.where(unrest > 0, unrest, np.inf)[:, None]
        surprising = _SURPRISES / (len(lows) / SPANS + _SURPRISES)
        return np.array([_exceeded(own[own == own], share) for own, share in zip(errors.T, surprising, strict=True)])


def _lowest(paths: Floats) -> Floats:
    """[path, span]"""
    return np.minimum.accumulate(np.minimum.reduceat(paths, np.append(0, SPANS[:-1]), axis=1), axis=1)


def _exceeded(errors: Floats, surprising: float) -> Floats:
    """[chance]: the value that the next error will stay above."""
    if not len(errors):
        return np.full(len(CHANCES), np.nan)
    falling = np.sort(errors)[::-1]
    middle = falling[len(falling) // 2]
    spread = np.abs(falling - middle).mean() + TINY
    values = np.concatenate((falling, falling[-1] - spread * _TAIL))
    as_before = np.minimum((np.arange(len(values)) + 0.5) / len(falling), 1)
    distance = np.maximum(middle - values, 0) / spread
    chances = (1 - surprising) * as_before + surprising * distance / (distance + _SURPRISE_SIZE)
    exceeded: Floats = np.interp(CHANCES, chances, values)
    return exceeded
