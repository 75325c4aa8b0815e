"""Keeps the gate, which learned on other hosts, from doing much worse than the last value on this one."""

import numpy as np

from loadvane.common.arrays import Floats, clamp
from loadvane.forecast.live.block import Shape
from loadvane.forecast.live.methods.auto.panel import FALLBACKS, LOSS_SPANS, Advice
from loadvane.forecast.live.smoothing import Smoother

_TRUST = np.array((0.15, 0.1, 0.15))[:, None, None, None]  # in each fallback, beside 1 in the gate
_TO_BEAT = np.array((0.0, 1.0, 1.0))[:, None, None, None]  # the regressions get none until they have done better
_STAKE = 0.005  # of all the squared steps in memory, for each sample of reach


class Guard:
    def __init__(self, shape: Shape) -> None:
        self._stake = _STAKE * shape.reach[:, None]
        self.moves = Smoother(LOSS_SPANS[-1:], 2, shape.signals)  # the squared step, and 1 to count the rows

    def limit(self, gated: Floats, loss: Floats, advice: Advice) -> Floats:
        """The change to forecast, given the gate's and its mean squared error so far."""
        rivals = advice.losses[-1, :FALLBACKS]
        lead = loss / (rivals + (0.01 * loss + 1e-300))
        sharpened = np.square(np.square(lead * lead * lead))  # far quicker than `** 12`
        trust = _TRUST * np.maximum(sharpened - _TO_BEAT, 0)
        change = (gated + (trust * advice.changes[:FALLBACKS]).sum(axis=0)) / (1 + trust.sum(axis=0))

        # A move larger than all before it together may be a spike or the start of a collapse. So stake little more
        # on any one forecast than has been won against the last value.
        squares = advice.step * advice.step
        moved, rows = self.moves.run(np.array((squares, squares >= 0)))[0, :, :, None]
        won = rivals[0] - np.minimum(loss, rivals.min(axis=0))
        most = np.sqrt(LOSS_SPANS[-1] * (self._stake * moved + won * rows))
        return clamp(change, -most, most)
