"""Keeps the gate, which was trained on other hosts, from doing much worse than the last value on this one."""

from collections.abc import Sequence

import numpy as np

from loadvane.common.arrays import Floats, clamp
from loadvane.forecast.live.block import Block, Shape
from loadvane.forecast.live.methods.auto.candidates import LONG_SPAN, mse_name
from loadvane.forecast.live.methods.auto.features import FeatureTable
from loadvane.forecast.live.smoothing import ExponentialAverage

# Candidates, each with its scale and threshold. With a threshold of 1 it has no weight until it has beaten the gate.
FALLBACKS = {"last": (0.15, 0), "regression": (0.1, 1), "cautious_regression": (0.15, 1)}
_UNTRAINED = (0.1, 1)
_RISK = 0.005  # the share of all remembered squared steps that one forecast may risk, for each sample of reach

_GAP_SPAN, _GAP_SHARE = 2, 0.5  # a gap is when this share of recent samples is missing: four in a row
_JUMP_SPAN = 1000  # samples
_ORDINARY_JUMP = 4  # times the usual change over the furthest target


class Fallbacks:
    """A weighted mean of the gate's mix, with weight 1, and the fallbacks:

    weight = scale * max((the mix's MSE / the fallback's MSE) ** 12 - threshold, 0)
    """

    def __init__(self, shape: Shape, untrained: Sequence[str]) -> None:
        fallbacks = dict.fromkeys(untrained, _UNTRAINED) | FALLBACKS
        self._names, self._mse_names = list(fallbacks), [mse_name(name) for name in fallbacks]
        self._scale, self._threshold = np.array(list(fallbacks.values())).T[..., None, None, None]
        self._risk = _RISK * shape.reach[:, None]
        self.steps = ExponentialAverage([LONG_SPAN], 2, shape.signals, 1)  # the squared step, and 1 to count the rows

    def blend(self, features: FeatureTable, mix: Floats, mix_mse: Floats) -> Floats:
        mse = features.stack(self._mse_names)
        ratio = mix_mse / (mse + (0.01 * mix_mse + 1e-300))
        weights = self._scale * np.maximum(ratio**12 - self._threshold, 0)
        change = (mix + (weights * features.stack(self._names)).sum(axis=0)) / (1 + weights.sum(axis=0))

        # A step larger than all before it together may be a spike or the start of a collapse. So limit the squared
        # change to little more than the squared error that has been saved so far, compared with the last value.
        squares = np.square(features["lag_1"])
        mean_square, filled = self.steps.run(np.array((squares, squares >= 0)))[0]
        saved = features[mse_name("last")] - np.minimum(mix_mse, mse.min(axis=0))
        limit = np.sqrt(LONG_SPAN * (self._risk * mean_square + saved * filled))
        return clamp(change, -limit, limit)


class GapDamper:
    """Shrinks the mix towards no change while a signal stays at a level that it reached during a gap.

    After a gap, such as a reboot, a new level may be hours old. The gate would take it for a spike that has just begun.
    """

    def __init__(self, shape: Shape) -> None:
        self.missing = ExponentialAverage([_GAP_SPAN], shape.signals, 1)
        self.jumps = ExponentialAverage([_JUMP_SPAN], shape.signals, 1)

    def damp(self, block: Block, features: FeatureTable, mix: Floats) -> Floats:
        after_gap = self.missing.run(np.isnan(block.values.T[:, None]).astype(float))[0] > _GAP_SHARE
        jump = _JUMP_SPAN * self.jumps.run(after_gap * features["lag_1"])[0]
        if not jump.any():
            return mix
        remaining = np.minimum(jump**2, features["average_2000"] ** 2)
        ordinary = _ORDINARY_JUMP**2 * features[mse_name("last")].max(axis=1, keepdims=True)
        damped: Floats = mix / (1 + np.square(remaining / (ordinary + 1e-3 * remaining + 1e-300)))
        return damped
