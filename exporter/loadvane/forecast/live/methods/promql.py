"""What PromQL offers, to compare with. Both functions look at the last hour, as `signal[1h]` does."""

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.forecast.live.block import MAX_BLOCK, Block, Shape
from loadvane.forecast.live.buffers import RecentRows

RANGE = 3600  # seconds
SMOOTHING, TREND = 0.5, 0.1  # Prometheus has no defaults for these factors


def _samples_in_range(shape: Shape) -> int:
    return min(max(round(RANGE / shape.interval), 2), MAX_BLOCK)


class PredictLinear:
    """The least-squares line, carried forward."""

    def __init__(self, shape: Shape) -> None:
        self._lead, length = shape.lead, _samples_in_range(shape)
        self._powers = (-np.arange(length, dtype=float)) ** np.arange(3)[:, None]  # of each lag's time
        self.recent = RecentRows(length, shape.signals)

    def forecast(self, block: Block) -> Floats:
        distances = self.recent.lags(block.values) - block.values[:, None]
        known = distances == distances
        count, time, square = (self._powers @ known).swapaxes(0, 1)
        total, product = (self._powers[:2] @ np.where(known, distances, 0)).swapaxes(0, 1)
        count[count < 2] = np.nan
        slope = (count * product - time * total) / (count * square - time * time)
        line: Floats = (block.values + (total - slope * time) / count)[..., None] + slope[..., None] * self._lead
        return line


class DoubleExponentialSmoothing:
    """Holt's smoothed level. Prometheus closes up gaps, starts from the two oldest samples, and does not look ahead."""

    def __init__(self, shape: Shape) -> None:
        self._targets, length = shape.targets, _samples_in_range(shape)
        self.recent = RecentRows(length, shape.signals)
        gain = np.array([SMOOTHING, SMOOTHING * TREND])  # of a sample on the level and the trend
        step = np.array([[1, 1], [0, 1]]) - gain[:, None]
        left = np.array([np.linalg.matrix_power(step, age)[0] for age in range(length)])  # of both, in a later level
        # By a sample's age: its weight if it is the oldest, the second oldest, or any other.
        self._weights = np.array([-np.roll(left[:, 1], 1), left.sum(axis=1), left @ gain])

    def forecast(self, block: Block) -> Floats:
        distances = self.recent.lags(block.values) - block.values[:, None]
        known = distances == distances
        ages = known.cumsum(axis=1) - 1
        weights = self._weights[np.minimum(ages[:, -1:] - ages, 2), ages]
        level = block.values + (weights * np.where(known, distances, 0)).sum(axis=1)
        return np.where(ages[:, -1] > 0, level, np.nan)[:, :, None].repeat(self._targets, axis=2)
