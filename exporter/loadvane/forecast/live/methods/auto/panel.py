"""The candidate forecasts, and all that is known of which to believe.

The gate's weights are tied to what is said here, and to its order: after a change, run tools/train_gate.py.
"""

from typing import NamedTuple

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.forecast.live.block import Block, Shape
from loadvane.forecast.live.methods.auto.cycles import Cycles
from loadvane.forecast.live.methods.auto.history import History
from loadvane.forecast.live.methods.auto.levels import Levels
from loadvane.forecast.live.methods.auto.record import Record
from loadvane.forecast.live.methods.auto.regression import Regression
from loadvane.forecast.live.methods.auto.seasons import Seasons
from loadvane.forecast.live.methods.auto.trend import Line, Trend
from loadvane.forecast.live.smoothing import Smoother
from loadvane.forecast.live.strides import strides_of

CANDIDATES = 24
FALLBACKS = 3  # the first candidates: the last value and the two regressions
SLOWEST_AVERAGE = 11  # its place among the candidates
LOSS_SPANS = (12, 200, 6000)  # samples
_RECORDED = np.array((0, 1, 2, 3, 5, 8, 14, 17, 21, 22))  # the fallbacks, and one or two candidates of each kind
_NOISE_SPANS = (4, 30, 500)
_NOVELTY_SCALES = np.array((1.0, 20.0))[:, None, None, None]  # of leverage
_OWN_FEATURES, _MOST_OTHERS = 40, 2
_ROUNDING = 1e-6  # of a value; samples are stored to seven digits
_ZERO, _ONE = np.zeros((1, 1, 1, 1)), np.ones((1, 1, 1, 1))


class Advice(NamedTuple):
    """Each part ends in [signal, target, row], or broadcasts to it."""

    changes: Floats  # [change, ...] from the present value: the candidates, and then further clues
    losses: Floats  # [span, recorded candidate, ...]: mean squared errors
    noise: Floats  # [span, ...]: mean steps from one sample to the next
    upright: Floats  # -1 for a signal that dips rather than spikes, and otherwise 1
    context: Floats  # [item, ...]: without unit or sign
    line: Line
    step: Floats  # [signal, row]: from the present sample to the one before


class Panel:
    def __init__(self, shape: Shape) -> None:
        self._interval, signals = shape.interval, shape.signals
        self._others = (np.arange(1, min(signals, 1 + _MOST_OTHERS))[:, None] + np.arange(signals)) % signals
        self._targets: Floats = np.array((np.log(shape.lead) / 3, shape.width > 1), dtype=float)[:, None, :, None]
        self.history = History(shape)
        self.levels, self.seasons = Levels(shape), Seasons(shape)
        self.trend, self.cycles = Trend(shape, self.history), Cycles(shape, self.history)
        self.regression = Regression(shape, _OWN_FEATURES, 2 * len(self._others) + 1)
        self.record = Record(shape, len(_RECORDED), LOSS_SPANS)
        self.noise = Smoother(_NOISE_SPANS, signals)

    def consult(self, block: Block) -> Advice:
        strides, axes = strides_of(block), (*block.outcomes.shape[1:], len(block))
        values = self.history.add(block)
        averages, medians, lags, extremes, skew = self.levels.at(self.history, strides, values)
        noise = self.noise.run(np.abs(lags[0]))[:, :, None]
        line, repeats = self.trend.at(self.history, values, noise[1]), self.cycles.at(self.history, strides)
        usual = self.seasons.at(block, strides, values, medians[2])

        sizes = np.abs(np.concatenate((lags[:1], averages[1:6:2])))  # let rises and falls fade at different rates
        moves = averages[1:5:3]  # of a constant signal they are rounding, which another's regression would magnify
        moves = np.where(np.abs(moves) > _ROUNDING * np.abs(values + self.history.origin), moves, 0)
        others = moves[:, self._others].reshape(-1, len(values), 1, len(block))
        shared = np.concatenate((averages, medians, lags, usual.day_return, usual.hour_return, sizes))
        features = _stack(axes, shared[:, :, None], *repeats[:3], usual.day_change, usual.hour_change, others, _ONE)
        fitted = self.regression.at(block, strides, features)

        candidates = (
            _ZERO,
            fitted.changes,
            line.change[None],
            features[: len(averages) + len(medians)],
            usual.day_change[::2] + usual.day_return[:, :, None],
            usual.day_change[:3:2] + usual.day_surprise[:, :, None],
            repeats.usual_change + repeats.usual_return,
            usual.hour_change[:1] + (usual.hour_return[:1] + medians[2])[:, :, None],
        )
        clues = lags[:, :, None], extremes[:, :, None], usual.day_change[1:4], *repeats[:2], usual.hour_change[1:]
        changes = _stack(axes, *candidates, *clues, spare=2)
        errors, losses = self.record.add(block, changes.take(_RECORDED, axis=0))
        changes[-2:] = np.where(np.isnan(errors[0]), 0, errors[:FALLBACKS:2])

        novelty = fitted.leverage / (fitted.leverage + _NOVELTY_SCALES)
        traits = np.array((np.abs(skew), repeats.strength))[:, :, None]
        context = _stack(axes, line.certainty[None], novelty, traits, self._targets, self._seen(block))
        return Advice(changes, losses, noise, np.where(skew < 0, -1.0, 1.0)[:, None], context, line, lags[0])

    def _seen(self, block: Block) -> Floats:
        """How much has been seen by each row: in samples, and in days."""
        ages = np.arange(block.tick + 1.0, block.tick + len(block) + 1)
        seen = np.log(np.minimum(ages, 8000)) / 4 - 1.5, np.minimum(ages * (self._interval / (4 * 86400)), 1)
        return np.array(seen)[:, None, None]


def _stack(axes: tuple[int, ...], *parts: Floats, spare: int = 0) -> Floats:
    """Concatenate, broadcasting each part to [item, *axes]."""
    stacked, start = np.empty((sum(map(len, parts)) + spare, *axes)), 0
    for part in parts:
        stacked[start : start + len(part)] = part
        start += len(part)
    return stacked
