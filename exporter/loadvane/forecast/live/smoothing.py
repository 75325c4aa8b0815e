"""Exponential averages of many rows at once."""

from collections.abc import Sequence

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.forecast.live.block import MAX_BLOCK


class ExponentialAverage:
    """level += (value - level) / (1 + span), for each span (in samples, at least 1). The row is the last axis."""

    def __init__(self, spans: Sequence[float], *axes: int) -> None:
        self.level: Floats = np.zeros((len(spans), *axes, 1))
        rate = 1 / (1 + np.reshape(spans, (-1, *[1] * len(axes), 1)))
        self._fading = (1 - rate) ** np.arange(1, MAX_BLOCK + 1)
        self._gain, self._rate = rate / self._fading, rate + np.zeros_like(self.level)

    def run(self, values: Floats) -> Floats:
        """[span, *axes, row]: the averages after each row."""
        rows = values.shape[-1]
        if rows == 1:  # the live tick, where each call to numpy counts
            level: Floats = self.level + (values - self.level) * self._rate
            self.level = level
            return level
        levels: Floats = values * self._gain[..., :rows]
        levels[..., :1] += self.level
        levels.cumsum(axis=-1, out=levels)
        levels *= self._fading[..., :rows]
        self.level = levels[..., -1:].copy()
        return levels


class AverageOfKnown:
    """Exponential averages that skip NaN. The first axis holds `count` amounts, never negative and all NaN together."""

    def __init__(self, spans: Sequence[float], count: int, *axes: int) -> None:
        self.sums = ExponentialAverage(spans, count + 1, *axes)

    def run(self, amounts: Floats) -> Floats:
        """[span, amount, *axes, row], 0 until anything is known."""
        counted = np.empty((len(amounts) + 1, *amounts.shape[1:]))
        np.fmax(amounts, 0, out=counted[1:])
        counted[0] = amounts[0] >= 0
        sums = self.sums.run(counted)
        return sums[:, 1:] * (1 / (sums[:, :1] + 1e-200))
