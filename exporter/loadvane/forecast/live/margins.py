"""Distances from a forecast, each learned as a weighted sum of the measures of present noise."""

import numpy as np

from loadvane.common.arrays import Floats, clamp
from loadvane.forecast.live.block import Shape

_RATE, _YOUNG_RATE = 0.03, 0.5  # per refit; the second fades as outcomes come in
_LEAST_WEIGHT, _MOST_WEIGHT = 1e-3, 100
_FAIR_SHARE = 0.1  # of a margin; a measure with less than this moves more slowly


class Margins:
    """`misses` is, for each margin, the share of outcomes that should exceed it; None asks for their mean."""

    def __init__(self, first_weights: Floats, misses: float | None, shape: Shape, targets: int) -> None:
        self._misses = misses
        self.weights = np.broadcast_to(first_weights, (shape.signals, targets, *first_weights.shape[-2:])).copy()
        self.refits = np.zeros((shape.signals, targets, 1, 1))

    def of(self, measures: Floats) -> Floats:
        """From [signal, target, measure, row] to [signal, target, margin, row]."""
        return self.weights @ measures

    def refit(self, measures: Floats, distances: Floats) -> None:
        """A step down the pinball loss, in the weights' logarithms. It rests only when the misses are as asked."""
        measures = np.fmax(measures, 0)
        margins = self.of(measures)
        known = (distances == distances) & (margins > 0)
        margins += 1e-300
        if self._misses:
            pulls = ((distances > margins) / self._misses - 1) * known
        else:
            pulls = 2 * np.where(known, np.fmin(distances, 20 * margins) / margins - 1, 0)
        pull, share = np.array((pulls / margins, known / margins)) @ measures.mT * (self.weights / known.shape[-1])
        self.refits += known[:, :, :1].sum(axis=-1, keepdims=True) / known.shape[-1]
        rate = _RATE + _YOUNG_RATE / (1 + self.refits / 3)
        steps = rate * pull / (share + _FAIR_SHARE)
        self.weights[:] = clamp(self.weights * np.exp(np.minimum(steps, 1)), _LEAST_WEIGHT, _MOST_WEIGHT)
