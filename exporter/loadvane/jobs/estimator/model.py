"""The model of `auto`: quantile regression on attention-weighted nearest neighbours, in two small networks.

1. The weighing network reads the features of the job and of neighbour i, and gives a score a_i and slopes b_i. The
   neighbour gets the weight softmax(a)_i and the level l_i + b_i · s_i, where s_i is how much larger the job is
   (SCALINGS). This is Nadaraya-Watson regression (1964) with a learned kernel. Its loss is the continuous ranked
   probability score, CRPS = E|X - y| - E|X - X'| / 2 (Gneiting and Raftery, 2007).
2. The quantile network reads that distribution's quantiles, the job's request and the weighted mean features. For
   each miss rate m it gives q = softmax(c) · anchors + softplus(h), where the anchors are those quantiles and the
   request. The median has no h. Its loss is the pinball loss, (m - [y > q]) (q - y) / √m (Koenker and Bassett, 1978).

Each loss trains only its own network. Sites learn without an autograd library, so the gradients are written out.
"""

from functools import cache
from pathlib import Path

import numpy as np

from loadvane.common.arrays import softmax
from loadvane.common.errors import InputError
from loadvane.jobs.estimator.features import SCALINGS, ModelInputs, feature_names
from loadvane.jobs.estimator.network import DenseNetwork
from loadvane.jobs.estimator.runs import RESOURCE_AT, Array

PRIOR = Path(__file__).with_name("prior.npz")
MISS_RATES = np.array([0.5, 0.15, 0.05, 0.01])
_ANCHORS = np.array([0.15, 0.35, 0.5, 0.65, 0.8, 0.9, 0.96, 0.99])
_P15, _P50, _P80, _P90, _P99 = map(_ANCHORS.tolist().index, (0.15, 0.5, 0.8, 0.9, 0.99))
_OF_NEIGHBOURS, _OF_JOB = feature_names()
_WEIGHING_INPUTS = *_OF_NEIGHBOURS, *_OF_JOB
_QUANTILE_INPUTS = (
    *(f"mean_{name}" for name in _OF_NEIGHBOURS),
    *_OF_JOB,
    *(f"{anchor}_over_median" for anchor in (*_ANCHORS, "request")),
    *(_SUMMARY := ("concentration", "request_over_0.96", "median", "spread")),
)
WEIGHING = DenseNetwork(len(_WEIGHING_INPUTS), 32, 16, 1 + len(SCALINGS))
QUANTILE = DenseNetwork(len(_QUANTILE_INPUTS), 32, len(MISS_RATES) * (len(_ANCHORS) + 2))
WEIGHTS = WEIGHING.size + QUANTILE.size
INPUT_NAMES = {"weighing.inputs": _WEIGHING_INPUTS, "quantile.inputs": _QUANTILE_INPUTS}
# Losses are measured on amounts raised to a power: near 0 that is like their logarithm, and 1 is the amount itself.
_POWER = 0.85
_QUANTILE_POWERS = np.array([_POWER, 0.2, 0.2, 0.2])


def named_weights(weights: Array) -> dict[str, Array]:
    """Views of each layer, in an array whose last axis holds all weights."""
    parts = {
        "weighing": WEIGHING.layers(weights[..., : WEIGHING.size]),
        "quantile": QUANTILE.layers(weights[..., WEIGHING.size :]),
    }
    return {
        f"{network}.layer{number}.{kind}": view
        for network, layers in parts.items()
        for number, (matrix, bias) in enumerate(layers, 1)
        for kind, view in (("weight", matrix), ("bias", bias[..., 0]))
    }


@cache
def load_prior(path: Path = PRIOR) -> Array:
    """Laid out (resource, 2, weight): the fitted weights, and then Adam's second moments."""
    prior = np.empty((len(RESOURCE_AT), 2, WEIGHTS), np.float32)
    with np.load(path) as stored:
        if any(tuple(stored[key]) != names for key, names in INPUT_NAMES.items()):
            raise InputError(f"{path} was fitted to other features: fit it again with training/job_prior")
        rows = [stored["resources"].tolist().index(resource.prior) for resource in RESOURCE_AT]
        for name, view in named_weights(prior).items():
            view[:] = stored[name][rows]
    return prior


class QuantilePrediction:
    """`quantiles` has a level for each job and each of MISS_RATES. `weights` is one row, or a row for each job."""

    def __init__(self, weights: Array, inputs: ModelInputs) -> None:
        self._inputs = inputs
        self._weighing, self._quantile = weights[..., : WEIGHING.size], weights[..., WEIGHING.size :]
        self._weigh_neighbours()
        self._place_quantiles()

    def _weigh_neighbours(self) -> None:
        inputs = self._inputs
        self._weighing_layers = WEIGHING.forward(self._weighing, inputs.features, inputs.job_features)
        outputs = self._weighing_layers[-1]
        self._shares = softmax(np.where(inputs.usable, outputs[:, 0], -1e9))
        levels = (inputs.levels + (outputs[:, 1:] * inputs.scalings).sum(axis=1)).clip(0, 50)
        self._order = np.argsort(levels, axis=1) + np.arange(len(levels))[:, None] * levels.shape[1]
        self._sorted_levels, self._sorted_shares = levels.take(self._order), self._shares.take(self._order)
        self._cdf = np.cumsum(self._sorted_shares, axis=1)

    def _place_quantiles(self) -> None:
        inputs, shares = self._inputs, self._shares
        places = (self._cdf[:, None, :] >= _ANCHORS[:, None].astype(np.float32)).argmax(axis=2)
        anchors = np.take_along_axis(self._sorted_levels, places, axis=1)
        median, request = anchors[:, _P50, None], np.where(np.isnan(inputs.request), anchors[:, _P99], inputs.request)
        self._anchors = np.column_stack([anchors, request])
        gaps = self._anchors - median
        summary = {
            "concentration": np.log((shares**2).sum(axis=1)) / 2 + 1,
            "request_over_0.96": np.tanh((request - anchors[:, _P99 - 1]) * 4),
            "median": (median - 6) / 3,
            "spread": np.log(anchors[:, _P90] - anchors[:, _P15] + 0.01) / 2,
        }
        means = (inputs.features @ shares[..., None])[..., 0]
        given = np.column_stack(
            [means, inputs.job_features, np.arcsinh(gaps * 4) / 2, *(summary[name] for name in _SUMMARY)]
        )
        # With one row of weights, all jobs make one block.
        blocks = given.astype(np.float32).T[None] if self._quantile.ndim == 1 else given.astype(np.float32)[..., None]
        self._quantile_layers = QUANTILE.forward(self._quantile, blocks)
        outputs = self._quantile_layers[-1].swapaxes(1, 2).reshape(len(given), len(MISS_RATES), -1)
        self._mix = softmax(outputs[..., :-1])
        self._mixed = median + (self._mix * gaps[:, None]).sum(axis=2)
        self._headroom = np.logaddexp(0, outputs[..., -1]) * (MISS_RATES < 0.5)
        self.quantiles = self._mixed + self._headroom
        # The estimate stays among the likely values, so that runs which are all alike give exactly their own.
        self.quantiles[:, 0] = self.quantiles[:, 0].clip(anchors[:, _P15], anchors[:, _P80])
        # Where jobs keep to their requests, a bound far above both the request and the likely values is waste.
        self._ceiling = np.maximum(inputs.request + inputs.overrun, anchors[:, _P90]) + 0.1

    def calibrated(self, stretch: Array, few_runs: Array, ceiling: Array) -> Array:
        """The quantiles, each raised by a share of its height above the estimate, or of 1 if that is less.

        All but the rarest stay below `ceiling`, unless it is NaN. They may then be out of order.
        """
        raised: Array = self.quantiles + stretch * np.tanh(self.quantiles - self.quantiles[:, :1])
        # Many jobs run right up to their limit, so a bound from few runs does not stop just short of it.
        limit = self._inputs.request[:, None] + 0.02
        near = few_runs[:, None] & (raised > limit - 0.5) & (MISS_RATES < 0.1)
        raised = np.where(near, np.maximum(raised, limit), raised)
        raised[:, :-1] = np.fmin(raised[:, :-1], np.fmin(self._ceiling, ceiling)[:, None])
        return raised

    def crps(self, actual: Array, importance: Array, usual: Array) -> tuple[float, Array]:
        """The loss, and its gradient by the weighing network's weights. `actual` and `usual` are levels."""
        values = np.exp(_POWER * (self._sorted_levels - usual[:, None]).clip(max=6)).astype(np.float32)
        error = values - np.exp(_POWER * (actual - usual).clip(max=6)).astype(np.float32)[:, None]
        shares, cdf = self._sorted_shares, self._cdf
        mass = np.cumsum(shares * values, axis=1)
        by_share = np.abs(error) - (values * (2 * cdf - 1) + mass[:, -1:] - 2 * mass)  # |x - y| - E|x - X|
        by_score, by_level = np.empty((2, *values.shape), np.float32)
        by_score.put(self._order, shares * (by_share - (shares * by_share).sum(axis=1, keepdims=True)))
        by_level.put(self._order, shares * (np.sign(error) - (2 * cdf - shares - 1)) * values * _POWER)
        slope = np.concatenate([by_score[:, None], by_level[:, None] * self._inputs.scalings], axis=1)
        slope *= importance[:, None, None]
        loss = (shares * (np.abs(error) + by_share)).sum(axis=1) @ importance / 2
        return float(loss), WEIGHING.gradient(self._weighing, self._weighing_layers, slope, self._inputs.job_features)

    def pinball(self, actual: Array, importance: Array, usual: Array) -> tuple[float, Array]:
        """The same for the quantile network. The gradient passes through the clips, so that it never stops there."""
        missed = actual[:, None] > self._mixed + self._headroom
        side = (MISS_RATES - missed) / np.sqrt(MISS_RATES) * importance[:, None]
        over_usual = self.quantiles - usual[:, None], (actual - usual)[:, None]
        ours, theirs = (np.exp(_QUANTILE_POWERS * levels.clip(max=3)) for levels in over_usual)
        by_mix = self._mix * (self._anchors[:, None] - self._mixed[..., None])
        slope = np.dstack([by_mix, -np.expm1(-self._headroom)]) * (side * ours)[..., None]
        gradient = QUANTILE.gradient(self._quantile, self._quantile_layers, slope.reshape(len(side), -1).T[None])
        return float((side * (ours - theirs) / _QUANTILE_POWERS).sum()), gradient


def bound_for(quantiles: Array, miss_rate: float) -> Array:
    """The level at any miss rate: straight lines through the quantiles, against the logarithm of the rate."""
    rarities, rarity = -np.log(MISS_RATES), -np.log(miss_rate)
    above = int(np.searchsorted(rarities, rarity).clip(1, len(rarities) - 1))
    along = (rarity - rarities[above - 1]) / (rarities[above] - rarities[above - 1])
    bound: Array = quantiles[:, above - 1] + along * (quantiles[:, above] - quantiles[:, above - 1])
    return bound
