"""How unsettled each signal is at present, measured in several ways."""

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.forecast.live.block import Block, Shape
from loadvane.forecast.live.buffers import Delay, carried_forward
from loadvane.forecast.live.smoothing import KnownSmoother

_SPANS = (4, 40, 1500)  # samples
_GROWTH = 0.3  # until errors are known, they are taken to grow with this power of the lead
_FEWEST = 8  # steps
MEASURES = 2 * len(_SPANS) + 2


class Noise:
    """The measures are the mean step and the mean error over each span, and the forecast's fall and its rise."""

    def __init__(self, shape: Shape) -> None:
        self._growth = shape.lead[:, None] ** _GROWTH
        self.last = np.full((shape.signals, 1), np.nan)
        self.steps_seen = np.zeros((shape.signals, 1), int)
        self.means = KnownSmoother(_SPANS, 2, shape.signals, shape.targets)
        self.pending = Delay(shape.reach, MEASURES, shape.signals)

    def measure(self, block: Block, forecast: Floats, errors: Floats) -> tuple[Floats, Floats]:
        """From [signal, target, row] to [signal, target, measure, row]; NaN for the first few samples.

        Return the present measures, and those behind what falls due.
        """
        values = block.values.T
        known = carried_forward(np.concatenate((self.last, values), axis=1))
        self.last[:] = known[:, -1:]
        sizes = np.empty((2, *errors.shape))
        sizes[0] = np.abs(values - known[:, :-1])[:, None] * self._growth
        sizes[1] = np.where(np.isnan(errors), sizes[0], np.abs(errors))
        change = forecast - values[:, None]
        moves = np.maximum((-change, change), 0)
        measures = np.concatenate((self.means.run(sizes).reshape(-1, *errors.shape), moves))
        if self.steps_seen.min() < _FEWEST:
            seen = self.steps_seen + (sizes[0, :, 0] >= 0).cumsum(axis=1)
            self.steps_seen[:] = np.minimum(seen[:, -1:], _FEWEST)
            np.copyto(measures, np.nan, where=seen[:, None] < _FEWEST)
        return measures.transpose(1, 2, 0, 3), self.pending.exchange(block.tick, measures).transpose(1, 2, 0, 3)
