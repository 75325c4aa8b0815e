"""A straight line through the recent past, believed only as far as every part of that past agrees with it."""

from typing import NamedTuple

import numpy as np

from loadvane.forecast.block import Floats, Shape
from loadvane.forecast.methods.auto.history import History

_PARTS = 4
_PART_OF_REACH, _SHORTEST_PART = 0.45, 6


class Line(NamedTuple):
    """[signal, target, row]"""

    change: Floats
    straightness: Floats  # 1 if all parts rise alike; 0 if one does not, as around a step
    offset: Floats  # 0 if the present value is on the line, and towards 1 if it has left it


class Trend:
    def __init__(self, shape: Shape, history: History) -> None:
        part = np.clip(shape.reach * _PART_OF_REACH, _SHORTEST_PART, history.length // _PARTS - 1).astype(int)
        self._places = history.places(np.arange(_PARTS + 1)[:, None, None] * part)
        self._part = part[:, None]
        self._to_now, self._to_target = (self._part - 1) / 2 / self._part, shape.lead[:, None] / self._part

    def at(self, history: History, rows: slice, values: Floats) -> Line:
        sums = history.sums(rows, self._places)
        means = (sums[:-1] - sums[1:]) / self._part
        rises = means[:-1] - means[1:]
        rise = (means[0] - means[-1]) / (_PARTS - 1)
        offset = means[0] + rise * self._to_now - values[:, None]
        # The added term keeps rounding in the sums from passing for a slope.
        steepness, distance = np.abs(rise) + (1e-9 * np.abs(means[0]) + 1e-300), np.abs(offset)
        straightness = np.maximum((rises * np.sign(rise)).min(axis=0), 0) / steepness
        change = np.minimum(2 * straightness, 1) * (offset + rise * self._to_target)
        return Line(change, straightness, distance / (distance + steepness))
