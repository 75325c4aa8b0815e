"""Tells a memory leak from a step.

Neither forecaster tells in time when a fast leak will end. `auto` needs most of an hour of the leak and calm hours
before it, so it misses one on a new node, and it forecasts only an hour ahead. The paths forecaster sees only 5-minute
steps, and expects a fall of an hour or two to slow down. So a fast leak is looked for in the latest samples.

Spans of 5 to 100 minutes are each cut into six parts. A span shows a leak if memory fell at about the same rate from
each part to the next, and at that rate will soon be gone. The longest such span gives the rate.
"""

import math
from functools import lru_cache

import numpy as np

from loadvane.common.arrays import Floats, Ints
from loadvane.daemons.node.history import MEMORY, SampleHistory
from loadvane.forecast.paths.days import DAY, STEP

FURTHEST = 4 * 3600  # seconds; a slower leak is left to the forecasters
_SPANS = np.array([5, 8, 13, 20, 30, 45, 70, 100]) * 60
_PARTS, _SAMPLES = 6, 4  # in a span, and read from each part
_BLOCKS = np.array([1, 4, 16, 64, DAY])  # steps
_SLOWEST, _FASTEST = 0.4, 2.5  # a part's rate over the median rate
_SPANS_AHEAD = 10  # a fall is extended by at most this many times its own length
_ALIKE = 0.7  # an earlier fall of this share of the present one is like it
_RUN_OUT = 0.05  # of what is free now


def leak_rate(history: SampleHistory, interval: float, earlier: Floats) -> float:
    """Bytes lost a second, or 0 if there is no fast leak. `earlier` is free memory at 5-minute steps, up to now."""
    times, values = history.back(_places(interval), MEMORY)  # [span, part, sample], newest first
    free = values[0, 0, 0]
    if not (values[:, -1, -1] * _SPANS_AHEAD > free * (_SPANS_AHEAD + 1)).any():  # the usual case
        return 0
    lengths, falls = times[:, 0, 0] - times[:, -1, -1], values[:, -1, -1] - free
    seconds, means = -np.diff(times.mean(axis=2)), values.mean(axis=2)
    rates = np.diff(means) / np.where(seconds > 0, seconds, np.nan)
    rate = np.sort(rates)[:, _PARTS // 2 - 1]
    steady = (rates.min(axis=1) > _SLOWEST * rate) & (rates.max(axis=1) < _FASTEST * rate)
    ongoing = free < means[:, 1]
    soon = free < rate * np.minimum(_SPANS_AHEAD * lengths, FURTHEST)
    for span in np.flatnonzero(steady & ongoing & soon)[-1:]:
        return 0 if _is_routine(earlier, math.ceil(lengths[span] / STEP), falls[span], free) else float(rate[span])
    return 0


def lowest_plausible(memory: Floats, ahead: int) -> Floats:
    """[step]: from free memory at 5-minute steps. It gets no lower than it has been, unless it is still falling.

    The rate of a fall is the median of the moves between six blocks, so one step down, however large, has none.
    Without this floor, the paths forecaster takes a fall that ended 20 minutes ago to go on until memory runs out.
    """
    steps, falls = np.arange(1, ahead + 1), np.zeros(ahead)
    for size in _BLOCKS[len(memory) >= _BLOCKS * _PARTS]:
        lows = np.fmin.reduce(memory[-size * _PARTS :].reshape(_PARTS, size), axis=1)
        rate = np.sort(-np.diff(lows))[_PARTS // 2 - 1] / size
        back = max(size - 1, 1)
        ongoing = memory[-1 - back] - memory[-1] > _SLOWEST * rate * back
        if ongoing or size * _PARTS * STEP >= FURTHEST:  # a short fall must still go on, but a long one may pause
            falls = np.fmax(falls, _FASTEST * rate * np.minimum(steps, _SPANS_AHEAD * _PARTS * size))
    lowest: Floats = np.fmin.reduce(memory) - falls
    return lowest


def _is_routine(earlier: Floats, steps: int, fall: float, free: float) -> bool:
    """Whether memory has fallen this fast and this low in the last week, and has not run out. A nightly job does so."""
    week = earlier[-8 * DAY : -FURTHEST // STEP]
    lowest = np.fmin.reduce(week, initial=np.inf)
    return bool(_RUN_OUT * free < lowest < free and (week[:-steps] - week[steps:] > _ALIKE * fall).any())


@lru_cache(maxsize=1)
def _places(interval: float) -> Ints:
    """[span, part, sample]: how many samples before the latest."""
    part = np.maximum(_SPANS / _PARTS // interval, 1)[:, None, None]
    places: Ints = (part * np.arange(_PARTS * _SAMPLES).reshape(_PARTS, _SAMPLES) / _SAMPLES).astype(np.int64)
    return places
