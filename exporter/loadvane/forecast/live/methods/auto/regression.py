"""Ridge regression of the coming change on the features, learned on this host for each signal and target."""

from typing import NamedTuple

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.forecast.live.block import Block, Shape
from loadvane.forecast.live.buffers import Delay
from loadvane.forecast.live.strides import STRIDE, Stride, joined

_MEMORY = 16_000  # samples
_RIDGE, _YOUNG_RIDGE, _FAR_RIDGE = 0.01, 15, 7
_SETTLED, _SETTLED_STRIDES = 4096, 4  # after so many samples, the weights are solved for only every so many strides
_OUTLIER = 3  # in usual errors; a larger one counts only linearly
_MOST_WAITING = 256  # rows; of a target further ahead, only some rows are learned from
_CAUTION = np.array((0.02, 0.5))[:, None, None, None]


class Fitted(NamedTuple):
    changes: Floats  # [2, signal, target, row]: one bold and one wary of unfamiliar features
    leverage: Floats  # [signal, target, row]: near 0 for familiar features, and far above 1 for unheard-of ones


class Regression:
    def __init__(self, shape: Shape, own: int, foreign: int) -> None:
        """The first `own` features are in the signal's unit, and the rest in any."""
        axes, features = (shape.signals, shape.targets), own + foreign
        self._negligible = 1e-10 * (np.arange(features) < own)  # beside the outcome; such a feature is mere rounding
        self._reach = shape.reach
        self._thinning = [min(1 << ((int(reach) - 1) // _MOST_WAITING).bit_length(), STRIDE) for reach in shape.reach]
        self._standing_for = np.array([every * (np.arange(STRIDE) % every == 0) for every in self._thinning], float)
        self.features = np.zeros((*axes, features, STRIDE), np.float32)
        self.present = Delay(shape.reach, shape.signals)  # the values that the changes count from
        self.outcomes = np.full((*axes, STRIDE), np.nan)
        self.waiting = [
            np.zeros((shape.signals, features, -(-reach // every)), np.float32)
            for reach, every in zip(shape.reach, self._thinning, strict=True)
        ]
        self.moments = np.zeros((*axes, features + 1, features + 1))  # of the features and the outcome
        self.solution = np.zeros((*axes, features + 1, features))  # the inverse, then the weights
        self.usual_square = np.zeros((*axes, 1))  # of the error

    def at(self, block: Block, strides: list[Stride], features: Floats) -> Fitted:
        """`features` is [feature, signal, target, row]."""
        before = self.present.exchange(block.tick, block.values.T[:, None].repeat(len(self._reach), axis=1))
        features, outcomes = features.transpose(1, 2, 0, 3), block.outcomes.transpose(1, 2, 0) - before
        change, leverage = joined([self._predict(stride, features, outcomes) for stride in strides])
        return Fitted(change / (1 + _CAUTION * leverage), leverage)

    def _predict(self, stride: Stride, features: Floats, outcomes: Floats) -> tuple[Floats, Floats]:
        self.features[..., stride.rows] = features = features[..., stride.given]
        self.outcomes[..., stride.rows] = outcomes[..., stride.given]
        products = self.solution @ features
        if stride.complete:
            self._refit(stride.end)
        return products[:, :, -1], np.abs(np.einsum("stfr,stfr->str", products[:, :, :-1], features))

    def _refit(self, age: int) -> None:
        self._learn()
        if age > _SETTLED and age // STRIDE % _SETTLED_STRIDES:
            return
        # Rows whose targets overlap say much the same, so further targets are held back for longer.
        ridge = _RIDGE + (_YOUNG_RIDGE * np.sqrt(self._reach) + _FAR_RIDGE * self._reach) / min(age, _MEMORY)
        gram = self.moments[..., :-1, :-1].copy()
        diagonal = np.einsum("stii->sti", gram)
        diagonal += diagonal * ridge[:, None] + self._negligible * self.moments[..., -1, -1:] + 1e-100
        self.solution[:, :, :-1] = inverse = np.linalg.inv(gram)
        self.solution[:, :, -1:] = self.moments[..., -1:, :-1] @ inverse

    def _learn(self) -> None:
        known, cases = ~np.isnan(self.outcomes) * self._standing_for, self._due()
        errors = np.abs(cases[:, :, -1] - (self.solution[:, :, -1:] @ cases[:, :, :-1])[:, :, 0])
        square = (errors * errors * known).sum(axis=-1, keepdims=True) / STRIDE
        self.usual_square += (square - self.usual_square) * np.where(self.usual_square > 0, 0.1, 1)
        limit = _OUTLIER * np.sqrt(self.usual_square) + 1e-300
        cases *= np.sqrt(known * limit / np.maximum(errors, limit))[:, :, None]
        self.moments *= np.exp(-STRIDE / _MEMORY)
        self.moments += cases @ cases.mT

    def _due(self) -> Floats:
        """[signal, target, feature, row]: the features behind each outcome of this stride, and last that outcome."""
        cases = np.zeros((*self.moments.shape[:-1], STRIDE))
        np.copyto(cases[:, :, -1], self.outcomes, where=~np.isnan(self.outcomes))
        for target, (every, waiting) in enumerate(zip(self._thinning, self.waiting, strict=True)):
            new = self.features[:, target, :, -self._reach[target] % every :: every]
            queue = np.concatenate((waiting, new), axis=-1)
            cases[:, target, :-1, ::every], waiting[:] = queue[..., : new.shape[-1]], queue[..., new.shape[-1] :]
        return cases
