"""Exponential averages of many rows at once."""

from collections.abc import Sequence

import numpy as np

from loadvane.forecast.block import Block, Floats

STRIDE = 128  # rows between refits, and so the most that are smoothed at once


class Smoother:
    """One average for each span, in samples (at least 1), of arrays whose last axis is the row."""

    def __init__(self, spans: Sequence[float], *axes: int) -> None:
        self.level = np.zeros((len(spans), *axes, 1))
        rate = 1 / (1 + np.reshape(spans, (-1, *[1] * len(axes), 1)))
        self._fading = (1 - rate) ** np.arange(1, STRIDE + 1)
        self._gain, self._rate = rate / self._fading, rate + np.zeros_like(self.level)

    def run(self, values: Floats) -> Floats:
        """[span, *axes, row]: the averages after each row."""
        rows = values.shape[-1]
        if rows == 1:  # the live tick, where each call to numpy counts
            self.level += (values - self.level) * self._rate
            return self.level.copy()
        levels: Floats = values * self._gain[..., :rows]
        levels.cumsum(axis=-1, out=levels)
        levels += self.level
        levels *= self._fading[..., :rows]
        self.level[:] = levels[..., -1:]
        return levels


class KnownSmoother:
    """Averages of only what is known. The first axis holds `count` amounts, never negative and all NaN together."""

    def __init__(self, spans: Sequence[float], count: int, *axes: int) -> None:
        self.sums = Smoother(spans, count + 1, *axes)

    def run(self, amounts: Floats) -> Floats:
        """[span, amount, *axes, row], 0 until anything is known."""
        counted = np.empty((len(amounts) + 1, *amounts.shape[1:]))
        np.fmax(amounts, 0, out=counted[1:])
        counted[0] = amounts[0] >= 0
        sums = self.sums.run(counted)
        sums *= 1 / (sums[:, :1] + 1e-200)
        return sums[:, 1:]


def stride_rows(block: Block) -> slice:
    """Where the rows of a block that `split(STRIDE)` gave lie within their stride."""
    first = block.tick % STRIDE
    return slice(first, first + len(block))
