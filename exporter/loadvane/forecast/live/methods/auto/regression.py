"""Ridge regression of the coming change on other features, learned on this host for each signal and target.

    weights = inverse(X'X + ridge * diag(X'X)) @ X'y           (Hoerl and Kennard, Technometrics 1970)
    candidate = weights @ x / (1 + caution * leverage)

The leverage, x' @ inverse(...) @ x, is near 0 for familiar inputs and far above 1 for new ones. Old rows fade, and rows
with a large error get Huber's weights.
"""

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.forecast.live.block import REFIT_ROWS, Block, Segment, Shape, join_segments
from loadvane.forecast.live.buffers import DelayLine
from loadvane.forecast.live.methods.auto.features import FeatureSource, FeatureTable, SampleBuffer
from loadvane.forecast.live.methods.auto.levels import LAGS, LEVELS
from loadvane.forecast.live.methods.auto.seasons import PROFILE_CHANGES

_INPUTS = (
    *(*LEVELS, *LAGS, *PROFILE_CHANGES),
    *("day_mean_return", "day_median_return", "day_smooth_median_return", "hour_fast_return", "hour_slow_return"),
    *(f"{cycle}_{part}" for cycle in ("hour_cycle", "found_cycle") for part in ("last_change", "change", "return")),
)
_UNSIGNED_INPUTS = ("lag_1", "average_2.5", "average_16", "average_128")  # let rises and falls fade at different rates
_NEIGHBOUR_INPUTS, _MOST_NEIGHBOURS = ("average_2.5", "average_45"), 2  # taken from related signals
_ROUNDING = 1e-6  # of a value; samples are stored to seven digits
_MEMORY = 16_000  # samples
_RIDGE, _EARLY_RIDGE, _FAR_RIDGE = 0.01, 15, 7  # the last two are divided by the number of samples seen
_SETTLED, _SETTLED_REFITS = 4096, 4  # after this many samples, the weights are solved for only at every fourth refit
_OUTLIER = 3  # in usual errors; a larger one counts only linearly
_MOST_WAITING = 256  # rows; of a target further ahead, only some rows are learned from
_CAUTION = np.array((0.02, 0.5))[:, None, None, None]  # of each candidate


class RidgeRegression(FeatureSource):
    candidates = ("regression", "cautious_regression")

    def __init__(self, shape: Shape, samples: SampleBuffer) -> None:
        super().__init__(shape, samples)
        # [neighbour, signal]: each of related signals is informed by the next ones in order.
        offsets = np.arange(1, min(shape.signals, 1 + _MOST_NEIGHBOURS) if shape.related else 1)
        self._neighbours = (offsets[:, None] + np.arange(shape.signals)) % shape.signals
        own = len(_INPUTS) + len(_UNSIGNED_INPUTS)  # these are in the signal's unit
        axes, inputs = (shape.signals, shape.targets), own + len(_NEIGHBOUR_INPUTS) * len(offsets) + 1
        self._negligible = 1e-10 * (np.arange(inputs) < own)  # an input this far below the outcome is only rounding
        self._reach = shape.reach
        # Per target, one row in this many is learned from: a power of 2.
        self._thinning = [min(1 << ((int(n) - 1) // _MOST_WAITING).bit_length(), REFIT_ROWS) for n in shape.reach]
        self._row_weights = np.array([every * (np.arange(REFIT_ROWS) % every == 0) for every in self._thinning], float)
        self.inputs = np.zeros((*axes, inputs, REFIT_ROWS), np.float32)
        self.present = DelayLine(shape.reach, shape.signals)  # the values that the changes count from
        self.outcomes = np.full((*axes, REFIT_ROWS), np.nan)
        self.waiting = [
            np.zeros((shape.signals, inputs, -(-reach // every)), np.float32)
            for reach, every in zip(shape.reach, self._thinning, strict=True)
        ]
        self.moments = np.zeros((*axes, inputs + 1, inputs + 1))  # of the inputs and the outcome
        self.solution = np.zeros((*axes, inputs + 1, inputs))  # the inverse, then the weights
        self.usual_square = np.zeros((*axes, 1))  # of the error

    def update(self, block: Block, features: FeatureTable) -> None:
        before = self.present.exchange(block.tick, block.values.T[:, None].repeat(len(self._reach), axis=1))
        inputs, outcomes = self._inputs(features).transpose(1, 2, 0, 3), block.outcomes.transpose(1, 2, 0) - before
        change, leverage = join_segments([self._predict(segment, inputs, outcomes) for segment in block.segments])
        features.add(self.candidates, change / (1 + _CAUTION * leverage))
        features.update(novelty=leverage / (leverage + 1), extreme_novelty=leverage / (leverage + 20))

    def _inputs(self, features: FeatureTable) -> Floats:
        """[input, signal, target, row]. The last is the constant 1."""
        moves, value = features.stack(_NEIGHBOUR_INPUTS), self._samples.present() + self._samples.origin[:, None]
        # In a constant signal the moves are rounding, which a neighbour's regression would magnify.
        moves = np.where(np.abs(moves) > _ROUNDING * np.abs(value), moves, 0)
        neighbours = moves[:, self._neighbours].reshape(-1, *features.axes)
        inputs = np.empty((len(self._negligible), *features.axes))
        own = features.stack(_INPUTS + _UNSIGNED_INPUTS, out=inputs[: -len(neighbours) - 1])
        np.abs(own[len(_INPUTS) :], out=own[len(_INPUTS) :])
        inputs[len(own) : -1], inputs[-1] = neighbours, 1
        return inputs

    def _predict(self, segment: Segment, inputs: Floats, outcomes: Floats) -> tuple[Floats, Floats]:
        self.inputs[..., segment.in_period] = inputs = inputs[..., segment.in_block]
        self.outcomes[..., segment.in_period] = outcomes[..., segment.in_block]
        products = self.solution @ inputs
        if segment.refit_due:
            self._refit(segment.end_tick)
        return products[:, :, -1], np.abs(np.einsum("stfr,stfr->str", products[:, :, :-1], inputs))

    def _refit(self, age: int) -> None:
        self._learn()
        if age > _SETTLED and age // REFIT_ROWS % _SETTLED_REFITS:
            return
        # Rows whose targets overlap add little information, so further targets keep a large ridge for longer.
        ridge = _RIDGE + (_EARLY_RIDGE * np.sqrt(self._reach) + _FAR_RIDGE * self._reach) / min(age, _MEMORY)
        gram = self.moments[..., :-1, :-1].copy()
        diagonal = np.einsum("stii->sti", gram)
        diagonal += diagonal * ridge[:, None] + self._negligible * self.moments[..., -1, -1:] + 1e-100
        self.solution[:, :, :-1] = inverse = np.linalg.inv(gram)
        self.solution[:, :, -1:] = self.moments[..., -1:, :-1] @ inverse

    def _learn(self) -> None:
        known, cases = ~np.isnan(self.outcomes) * self._row_weights, self._due()
        errors = np.abs(cases[:, :, -1] - (self.solution[:, :, -1:] @ cases[:, :, :-1])[:, :, 0])
        square = (errors * errors * known).sum(axis=-1, keepdims=True) / REFIT_ROWS
        self.usual_square += (square - self.usual_square) * np.where(self.usual_square > 0, 0.1, 1)
        limit = _OUTLIER * np.sqrt(self.usual_square) + 1e-300
        cases *= np.sqrt(known * limit / np.maximum(errors, limit))[:, :, None]
        self.moments *= np.exp(-REFIT_ROWS / _MEMORY)
        self.moments += cases @ cases.mT

    def _due(self) -> Floats:
        """[signal, target, input, row]: the inputs for each outcome of this period, then that outcome."""
        cases = np.zeros((*self.moments.shape[:-1], REFIT_ROWS))
        np.copyto(cases[:, :, -1], self.outcomes, where=~np.isnan(self.outcomes))
        for target, (every, waiting) in enumerate(zip(self._thinning, self.waiting, strict=True)):
            new = self.inputs[:, target, :, -self._reach[target] % every :: every]
            queue = np.concatenate((waiting, new), axis=-1)
            cases[:, target, :-1, ::every], waiting[:] = queue[..., : new.shape[-1]], queue[..., new.shape[-1] :]
        return cases
