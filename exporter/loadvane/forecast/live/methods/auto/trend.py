"""A straight line through the last two hours, and how sure it is that they were a steady climb or fall."""

from typing import NamedTuple

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.forecast.live.block import Shape
from loadvane.forecast.live.methods.auto.history import History

_PARTS, _SHORTEST_PART = 8, 3
_SECONDS, _SPAN_OF_REACH = 3600, 1.8  # the line spans this many times the reach, or the hour if that is longer
_PLACES = np.arange(0, -_PARTS, -1) + (_PARTS - 1) / 2  # of the parts, newest first
_SPREAD = _PLACES @ _PLACES
_FIT = np.array((np.full(_PARTS, 1 / _PARTS), _PLACES / _SPREAD))  # gives the level and the rise per part
_MEAN_STEP = 2 / np.sqrt(np.pi)  # of white noise, in standard deviations
_UNCLEAR, _CLEAR = 6, 9  # the slope in standard errors: where it begins to count, and where it counts in full
# The parts may miss the line by what noise and a slight bend explain. Twice that is no line at all.
_NOISE_EXCUSED, _BEND_EXCUSED = 3, 0.008
_MOST_EXCUSED = 0.08  # of what the line explains; a step leaves at least 0.3


class Line(NamedTuple):
    """[signal, target, row]"""

    change: Floats
    certainty: Floats  # 0 for noise, a step, a bend or a signal that has just left the line; 1 for a steady leak


class Trend:
    def __init__(self, shape: Shape, history: History) -> None:
        span = _SPAN_OF_REACH * np.maximum(shape.reach, _SECONDS / shape.interval)
        part = np.clip(span / _PARTS, _SHORTEST_PART, history.length // _PARTS - 1).astype(int)
        self._places = history.places(np.arange(_PARTS + 1)[:, None, None] * part)
        self._part = part[:, None]
        self._noise_excused = _NOISE_EXCUSED * (_PARTS - 2) / self._part
        self._to_now = _PLACES[0] + (self._part - 1) / 2 / self._part
        self._to_target = np.minimum(shape.lead[:, None] / self._part, _PARTS)  # no further on than it looks back

    def at(self, history: History, values: Floats, mean_step: Floats) -> Line:
        sums = history.sums(self._places)
        means = (sums[:-1] - sums[1:]) / self._part - values[:, None]
        level, rise = (_FIT @ means.reshape(_PARTS, -1)).reshape(2, *means.shape[1:])
        # The added terms keep rounding in the sums from passing for a slope.
        variance = (mean_step / _MEAN_STEP + 1e-6 * np.abs(values[:, None])) ** 2 + 1e-200
        explained = _SPREAD * rise * rise
        standard_errors = np.sqrt(explained * self._part / variance)
        if standard_errors.max() <= _UNCLEAR:
            return Line(*np.zeros((2, *rise.shape)))
        offset, misfit = level + rise * self._to_now, np.square(means - level).sum(axis=0) - explained
        excused = self._noise_excused * variance + _BEND_EXCUSED * explained
        misfit /= np.minimum(excused, _MOST_EXCUSED * explained + 1e-200)
        off_line = offset * offset / (12 * variance + rise * rise)
        clear = (standard_errors - _UNCLEAR) / (_CLEAR - _UNCLEAR)
        certainty = np.maximum(np.minimum(np.minimum(clear, 1), 2 - np.maximum(misfit, off_line)), 0)
        return Line(certainty * (offset + rise * self._to_target), certainty)
