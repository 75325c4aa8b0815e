"""The five simple methods of Izquierdo and Curiel. Each forecasts one level for every target."""

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.forecast.live.block import Block, Shape
from loadvane.forecast.live.buffers import RecentRows

_TIE = 1e-9  # errors closer than this share of the value are equal, so that rounding decides nothing


class Last:
    def __init__(self, shape: Shape) -> None:
        self._targets = shape.targets

    def forecast(self, block: Block) -> Floats:
        return block.values[:, :, None].repeat(self._targets, axis=2)


class Mean:
    """The mean of the last `history` samples. A missed one carries no weight."""

    weighted = adaptive = False

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self.recent = RecentRows(shape.longest_mean if self.adaptive else shape.history, shape.signals)
        self.seen = np.zeros(shape.signals, np.int64)  # counted only until there are enough

    def forecast(self, block: Block) -> Floats:
        level = self._choose(self._means_by_length(block.values))
        if min(self.seen.tolist()) < self._shape.history:
            seen = self.seen + (block.values == block.values).cumsum(axis=0)
            level = np.where(seen < self._shape.history, np.nan, level)
            self.seen[:] = np.minimum(seen[-1], self._shape.history)
        return level[:, :, None].repeat(self._shape.targets, axis=2)

    def _means_by_length(self, values: Floats) -> Floats:
        """[row, length - 1, signal]"""
        # As distances from the newest sample, so that a constant series is forecast exactly.
        distances = self.recent.lags(values) - values[:, None]
        known = distances == distances
        sums = np.array((np.where(known, distances, 0), known)).cumsum(axis=2)
        if self.weighted:  # summing the running sums counts the newest h times, the next h - 1 times, and so on
            sums = sums.cumsum(axis=2)
        means: Floats = values[:, None] + sums[0] / np.maximum(sums[1], 1)
        return means

    def _choose(self, means: Floats) -> Floats:
        """From [row, length - 1, signal] to [row, signal]."""
        return means[:, -1]


class WeightedMean(Mean):
    """The last h samples with weights h, h - 1, ..., 1, newest first."""

    weighted = True


class AdaptiveMean(Mean):
    """A mean whose length keeps moving the same way while the one-step error falls, and turns when it rises."""

    adaptive = True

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
