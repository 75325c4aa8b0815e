"""The input of the paths forecaster: samples at even steps, and the choice of that step."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from loadvane.common.arrays import Floats, Ints
from loadvane.common.units import DAY
from loadvane.forecast.paths import history_steps
from loadvane.forecast.trace import Trace

MAX_AHEAD = 90 * DAY
_SHORTEST_STEP, _MOST_STEPS_AHEAD = 15, 10_080
_STEP_SAMPLES = 1000  # the latest samples, which decide a trace's step


class EvenHistory(NamedTuple):
    values: Floats  # [series, step], oldest first; NaN is a gap
    step: float  # seconds
    end: float  # the Unix time of the last step


def step_for(ahead: float) -> float:
    """The step at which to ask a server for history."""
    return 60 if ahead <= 6 * 3600 else 300 if ahead <= 14 * DAY else 3600


def steps_to_fetch(step: float) -> int:
    """All that the forecaster reads, except at steps under 5 minutes: eight days still show a weekly cycle."""
    return history_steps(step) if step >= 300 else round(8 * DAY / step)


def even_histories(trace: Trace, origin: float, ahead: float, size: int) -> Iterator[EvenHistory]:
    """The trace's signals, `size` at a time. No sample after `origin` has any effect, and two must be up to it."""
    count = int(np.searchsorted(trace.times, origin, "right"))
    interval = replace(trace, times=trace.times[max(count - _STEP_SAMPLES, 0) : count]).interval()
    wanted = step_for(ahead) if ahead / max(interval, _SHORTEST_STEP) > _MOST_STEPS_AHEAD else _SHORTEST_STEP
    every = max(math.ceil(wanted / interval - 1e-9), 1)
    step, latest = every * interval, float(trace.times[count - 1])
    empty = int((origin - latest) / step + 1e-9)  # whole steps from the last sample to the origin
    first = int(np.searchsorted(trace.times, latest - (history_steps(step) - 1) * step))
    slots = replace(trace, times=trace.times[first:count] - latest).slots(interval)
    backs = (slots[-1] - slots) // every + min(empty, history_steps(step))
    for part in trace.in_groups(size):
        values = on_grid(part.values[first:count], backs[0] - backs, int(backs[0]) + 1)
        yield EvenHistory(values, step, latest + empty * step)


def on_grid(samples: Floats, places: Ints, length: int) -> Floats:
    """[signal, place] from [sample, signal]. `places` never fall, and each takes the last value that it is given."""
    starts = np.flatnonzero(np.diff(places, prepend=-1))
    if len(starts) < len(samples):
        rows = np.where(np.isnan(samples), -1, np.arange(len(samples))[:, None])
        latest = np.maximum.reduceat(rows, starts)
        samples = np.where(latest < 0, np.nan, np.take_along_axis(samples, latest, axis=0))
    values = np.full((samples.shape[1], length), np.nan)
    values[:, np.take(places, starts)] = samples.T
    return values
