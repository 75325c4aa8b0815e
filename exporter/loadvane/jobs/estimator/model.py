"""From a job's neighbours to quantiles of its need, in two learned steps.

The first network weighs each neighbour, and scales its value by how much larger the job is. That gives a
distribution. The second looks at that distribution and at how much stands behind it, and places each quantile.
"""

import numpy as np

from loadvane.common.arrays import softmax
from loadvane.jobs.estimator.features import PAIR_FEATURES, SCALINGS, Case
from loadvane.jobs.estimator.network import Network
from loadvane.jobs.estimator.runs import Array

MISS_RATES = np.array([0.5, 0.15, 0.05, 0.01])
_ANCHORS = np.array([0.15, 0.35, 0.5, 0.65, 0.8, 0.9, 0.96, 0.99])
_MEDIAN = 2
_CHOICES = len(_ANCHORS) + 1  # the job's own request is one more
WEIGHER = Network(PAIR_FEATURES, 32, 16, 1 + SCALINGS)
PLACER = Network(PAIR_FEATURES + _CHOICES + 4, 32, len(MISS_RATES) * (_CHOICES + 1))
WEIGHTS = WEIGHER.size + PLACER.size
# Errors are weighed on a scale between the logarithm of an amount (power 0) and the amount itself (power 1).
_POWER = 0.85
_QUANTILE_POWERS = np.array([_POWER, 0.2, 0.2, 0.2])


class Prediction:
    """`quantiles` has a level for each job and each of MISS_RATES. `weights` is one row, or a row for each job."""

    def __init__(self, weights: Array, case: Case) -> None:
        self._case = case
        self._weights = weights[..., : WEIGHER.size], weights[..., WEIGHER.size :]
        self._weigh()
        self._place()

    def _weigh(self) -> None:
        case = self._case
        self._weighed = WEIGHER.forward(self._weights[0], case.pairs)
        outputs = self._weighed[-1]
        self._shares = softmax(np.where(case.usable, outputs[:, 0], -1e9))
        levels = (case.levels + (outputs[:, 1:] * case.scalings).sum(axis=1)).clip(0, 50)
        self._order = np.argsort(levels, axis=1) + np.arange(len(levels))[:, None] * levels.shape[1]
        self._sorted_levels, self._sorted_shares = levels.take(self._order), self._shares.take(self._order)
        self._below = np.cumsum(self._sorted_shares, axis=1)

    def _place(self) -> None:
        case, shares = self._case, self._shares
        places = (self._below[:, None, :] >= _ANCHORS[:, None].astype(np.float32)).argmax(axis=2)
        anchors = np.take_along_axis(self._sorted_levels, places, axis=1)
        median = anchors[:, _MEDIAN, None]
        self._anchors = np.column_stack([anchors, np.where(np.isnan(case.request), anchors[:, -1], case.request)])
        gaps = self._anchors - median
        inputs = np.column_stack(
            [
                (case.pairs @ shares[..., None])[..., 0],
                np.arcsinh(gaps * 4) / 2,
                np.log((shares**2).sum(axis=1)) / 2 + 1,
                np.tanh((self._anchors[:, -1] - anchors[:, -2]) * 4),
                (median - 6) / 3,
                np.log(anchors[:, -3] - anchors[:, 0] + 0.01) / 2,
            ]
        ).astype(np.float32)
        # With one row of weights, all jobs make one block.
        self._placed = PLACER.forward(
            self._weights[1], inputs.T[None] if self._weights[1].ndim == 1 else inputs[..., None]
        )
        outputs = self._placed[-1].swapaxes(1, 2).reshape(len(inputs), len(MISS_RATES), -1)
        self._mix = softmax(outputs[..., :-1])
        self._mixed = median + (self._mix * gaps[:, None]).sum(axis=2)
        self._headroom = np.logaddexp(0, outputs[..., -1]) * (MISS_RATES < 0.5)
        self.quantiles = self._mixed + self._headroom
        # The estimate stays among the likely values, so that runs which are all alike give exactly their own.
        self.quantiles[:, 0] = self.quantiles[:, 0].clip(anchors[:, 0], anchors[:, _MEDIAN + 2])
        # Where jobs keep to their requests, a bound far above both the request and the likely values is plain waste.
        self._ceiling = np.maximum(case.request + case.overrun, anchors[:, -3]) + 0.1

    def stretched(self, stretch: Array, unproven: Array) -> Array:
        """The quantiles in order, each raised by a share of its height above the estimate, or of 1 if that is less."""
        raised = self.quantiles + stretch * np.tanh(self.quantiles - self.quantiles[:, :1])
        # Many jobs run right up to their limit, so a bound from few runs does not stop just short of it.
        limit = self._case.request[:, None] + 0.02
        near = unproven[:, None] & (raised > limit - 0.5) & (MISS_RATES < 0.1)
        raised = np.where(near, np.maximum(raised, limit), raised)
        raised[:, :-1] = np.fmin(raised[:, :-1], self._ceiling[:, None])
        return np.maximum.accumulate(raised, axis=1)

    def gradient(self, actual: Array, importance: Array, usual: float) -> Array:
        """The slope of the loss by the weights. `actual` and `usual` are levels."""
        weigher = WEIGHER.gradient(self._weights[0], self._weighed, self._weigher_slope(actual, importance, usual))
        placer = PLACER.gradient(self._weights[1], self._placed, self._placer_slope(actual, importance, usual))
        return np.concatenate([weigher, placer])

    def _weigher_slope(self, actual: Array, importance: Array, usual: float) -> Array:
        """Of the continuous ranked probability score of the weighed neighbours."""
        values = np.exp(_POWER * (self._sorted_levels - usual).clip(max=6)).astype(np.float32)
        error = values - np.exp(_POWER * (actual - usual).clip(max=6)).astype(np.float32)[:, None]
        shares, below = self._sorted_shares, self._below
        mass = np.cumsum(shares * values, axis=1)
        cost = np.abs(error) - (values * (2 * below - 1) + mass[:, -1:] - 2 * mass)
        by_score, by_level = np.empty((2, *values.shape), np.float32)
        by_score.put(self._order, shares * (cost - (shares * cost).sum(axis=1, keepdims=True)))
        by_level.put(self._order, shares * (np.sign(error) - (2 * below - shares - 1)) * values * _POWER)
        slope = np.concatenate([by_score[:, None], by_level[:, None] * self._case.scalings], axis=1)
        slope *= importance[:, None, None]
        return slope

    def _placer_slope(self, actual: Array, importance: Array, usual: float) -> Array:
        """Of each quantile's pinball loss."""
        slope = (
            (MISS_RATES - (actual[:, None] > self._mixed + self._headroom)) / np.sqrt(MISS_RATES) * importance[:, None]
        )
        slope *= np.exp(_QUANTILE_POWERS * (self.quantiles - usual).clip(max=3))
        by_mix = self._mix * (self._anchors[:, None] - self._mixed[..., None])
        by_headroom = -np.expm1(-self._headroom)
        outputs: Array = np.dstack([by_mix, by_headroom]) * slope[..., None]
        return outputs.reshape(len(slope), -1).T[None]


def bound_for(quantiles: Array, miss_rate: float) -> Array:
    """The level at any miss rate: straight lines through the quantiles, against the logarithm of the rate."""
    rarities, rarity = -np.log(MISS_RATES), -np.log(miss_rate)
    above = int(np.searchsorted(rarities, rarity).clip(1, len(rarities) - 1))
    along = (rarity - rarities[above - 1]) / (rarities[above] - rarities[above - 1])
    bound: Array = quantiles[:, above - 1] + along * (quantiles[:, above] - quantiles[:, above - 1])
    return bound
