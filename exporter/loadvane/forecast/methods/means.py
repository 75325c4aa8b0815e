"""The five simple methods of Izquierdo and Curiel. Each forecasts one level for every target."""

import numpy as np

from loadvane.forecast.block import Block, Floats, Shape
from loadvane.forecast.rings import Tail

LONGEST = 3  # an adaptive mean's length stays between 1 and this many times the history setting
_TIE = 1e-9  # errors closer than this share of the value are equal, so that rounding decides nothing


class Last:
    def __init__(self, shape: Shape) -> None:
        self._targets = shape.targets

    def forecast(self, block: Block) -> Floats:
        return block.values[:, :, None].repeat(self._targets, axis=2)


class Mean:
    """The mean of the last `history` samples. A missed one carries no weight."""

    weighted = False
    span = 1  # in units of `history`

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self.recent = Tail(shape.history * self.span, shape.signals)
        self.seen = np.zeros(shape.signals, np.int64)  # counted only until there are enough

    def forecast(self, block: Block) -> Floats:
        # As distances from the newest sample, so that a constant series is forecast exactly.
        distances = self.recent.lags(block.values) - block.values[:, None]
        known = distances == distances
        running = np.array((np.where(known, distances, 0), known)).cumsum(axis=2)
        if self.weighted:  # summing the running sums counts the newest h times, the next h - 1 times, and so on
            running = running.cumsum(axis=2)
        level = self._choose(block.values[:, None] + running[0] / np.maximum(running[1], 1))
        if min(self.seen.tolist()) < self._shape.history:
            seen = self.seen + known[:, 0].cumsum(axis=0)
            level = np.where(seen < self._shape.history, np.nan, level)
            self.seen[:] = np.minimum(seen[-1], self._shape.history)
        return level[:, :, None].repeat(self._shape.targets, axis=2)

    def _choose(self, means: Floats) -> Floats:
        """From [row, length - 1, signal] to [row, signal]."""
        return means[:, -1]


class WeightedMean(Mean):
    """The last h samples with weights h, h - 1, ..., 1, newest first."""

    weighted = True


class AdaptiveMean(Mean):
    """A mean whose length keeps moving the same way while the one-step error falls, and turns when it rises."""

    span = LONGEST

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        # Per signal: the length, its direction, the last forecast and its predecessor's error.
        self.walks = np.tile([shape.history, 1, np.nan, np.nan], (shape.signals, 1))

    def _choose(self, means: Floats) -> Floats:
        levels, walks = np.empty((len(means), means.shape[2])), self.walks.tolist()
        longest = means.shape[1]
        for signal, (length, direction, level, last_error) in enumerate(walks):
            for row, value in enumerate(means[:, 0, signal].tolist()):
                error = abs(value - level)
                if abs(error - last_error) > _TIE * abs(value):  # false across a gap, where one is NaN
                    direction = direction if error < last_error else -direction
                    length = min(max(length + direction, 1), longest)
                levels[row, signal] = level = means.item(row, int(length) - 1, signal)
                last_error = error
            walks[signal] = length, direction, level, last_error
        self.walks[:] = walks
        return levels


class AdaptiveWeightedMean(AdaptiveMean):
    weighted = True
