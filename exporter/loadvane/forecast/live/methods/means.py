"""The five simple methods of Izquierdo and Curiel. Each forecasts one level for every target."""

from functools import lru_cache

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.forecast.live.block import Block, Shape
from loadvane.forecast.live.buffers import lags_of

_TIE = 1e-9  # errors closer than this share of the value are equal, so that rounding decides nothing


@lru_cache(maxsize=1)
def _every_mean(block: Block) -> Floats:
    """[plain or weighted, row, length - 1, signal]. Worked out once for all four methods."""
    present = block.values[:, None]
    # As distances from the newest sample, so that a constant series is forecast exactly.
    distances = lags_of(block.lately, len(block), len(block.lately) - len(block) + 1) - present
    known = distances == distances
    running = np.array((np.where(known, distances, 0), known)).cumsum(axis=2)
    # Summing the running sums counts the newest h times, the next h - 1 times, and so on.
    totals, counts = np.array((running, running.cumsum(axis=2))).swapaxes(0, 1)
    means: Floats = present + totals / np.maximum(counts, 1)
    return means


class Last:
    def __init__(self, shape: Shape) -> None:
        self._targets = shape.targets

    def forecast(self, block: Block) -> Floats:
        return block.values[:, :, None].repeat(self._targets, axis=2)


class Mean:
    """The mean of the last `history` samples. A missed one carries no weight."""

    weighted = False

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self.seen = np.zeros(shape.signals, np.int64)  # counted only until there are enough

    def forecast(self, block: Block) -> Floats:
        level = self._choose(_every_mean(block)[int(self.weighted)])
        if min(self.seen.tolist()) < self._shape.history:
            seen = self.seen + (block.values == block.values).cumsum(axis=0)
            level = np.where(seen < self._shape.history, np.nan, level)
            self.seen[:] = np.minimum(seen[-1], self._shape.history)
        return level[:, :, None].repeat(self._shape.targets, axis=2)

    def _choose(self, means: Floats) -> Floats:
        """From [row, length - 1, signal] to [row, signal]."""
        return means[:, self._shape.history - 1]


class WeightedMean(Mean):
    """The last h samples with weights h, h - 1, ..., 1, newest first."""

    weighted = True


class AdaptiveMean(Mean):
    """A mean whose length keeps moving the same way while the one-step error falls, and turns when it rises."""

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
