"""Ridge regression of the coming change on the features, learned on this host for each signal and target."""

from typing import NamedTuple

import numpy as np

from loadvane.forecast.block import Floats, Shape
from loadvane.forecast.smoothing import STRIDE

_MEMORY = 16_000  # samples
_RIDGE, _YOUNG_RIDGE = 0.01, 25
_OUTLIER = 3  # in usual errors; a larger one counts only linearly
_MOST_WAITING = 256  # rows; of a target further ahead, only some rows are learned from
_CAUTION = np.array((0.02, 0.5))[:, None, None, None]


class Fitted(NamedTuple):
    changes: Floats  # [2, signal, target, row]: one bold and one wary of unfamiliar features
    leverage: Floats  # [signal, target, row]: near 0 for familiar features, and far above 1 for unheard-of ones


class Regression:
    def __init__(self, shape: Shape, features: int) -> None:
        axes = shape.signals, shape.targets
        self._reach = shape.reach
        self._thinning = [min(1 << ((int(reach) - 1) // _MOST_WAITING).bit_length(), STRIDE) for reach in shape.reach]
        self.features = np.zeros((*axes, features, STRIDE), np.float32)
        self.outcomes = np.full((*axes, STRIDE), np.nan)
        self.waiting = [
            np.zeros((shape.signals, features, -(-reach // every)), np.float32)
            for reach, every in zip(shape.reach, self._thinning, strict=True)
        ]
        self.moments = np.zeros((*axes, features, features + 1))  # of the features with themselves and the outcome
        self.solution = np.zeros((*axes, features + 1, features))  # the inverse, then the weights
        self.usual_square = np.zeros((*axes, 1))  # of the error

    def predict(self, rows: slice, features: Floats) -> Fitted:
        """`features` is [feature, signal, target, row]."""
        self.features[..., rows] = features = features.transpose(1, 2, 0, 3)
        products = self.solution @ features
        leverage = np.abs(np.einsum("stfr,stfr->str", products[:, :, :-1], features))
        return Fitted(products[:, :, -1] / (1 + _CAUTION * leverage), leverage)

    def note(self, rows: slice, changes: Floats) -> None:
        """[signal, target, row]: the changes that have just come true."""
        self.outcomes[..., rows] = changes

    def refit(self, age: int) -> None:
        self.moments *= np.exp(-STRIDE / _MEMORY)
        for target, every in enumerate(self._thinning):
            self._learn(target, every)
        # Rows whose targets overlap say much the same, so further targets are held back for longer.
        ridge = _RIDGE + _YOUNG_RIDGE * np.sqrt(self._reach) / min(age, _MEMORY)
        gram = self.moments[..., :-1].copy()
        diagonal = np.einsum("stii->sti", gram)
        diagonal += diagonal * ridge[:, None] + 1e-100
        self.solution[:, :, :-1] = inverse = np.linalg.inv(gram)
        self.solution[:, :, -1:] = (inverse @ self.moments[..., -1:]).mT

    def _learn(self, target: int, every: int) -> None:
        new = self.features[:, target, :, -self._reach[target] % every :: every]
        queue, count = np.concatenate((self.waiting[target], new), axis=-1), STRIDE // every
        self.waiting[target][:] = queue[..., count:]
        changes = self.outcomes[:, target, None, ::every]
        known = ~np.isnan(changes)
        due = np.concatenate((queue[..., :count], np.where(known, changes, 0)), axis=1)
        errors = np.abs(due[:, -1:] - self.solution[:, target, -1:] @ due[:, :-1]) * known
        usual = self.usual_square[:, target, None]
        usual += (errors @ errors.mT / count - usual) * np.where(usual > 0, 0.1, 1)
        limit = _OUTLIER * np.sqrt(usual) + 1e-300
        weights = every * known * limit / np.maximum(errors, limit)
        self.moments[:, target] += (due[:, :-1] * weights) @ due.mT
