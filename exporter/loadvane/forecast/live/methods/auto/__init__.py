"""The default method. docs/auto.md explains it.

Simple candidates each forecast the change from the present value (candidates.py), and a network that was trained
beforehand mixes them (gate.py). The mix is corrected by what has worked on this host (fallbacks.py), and moved towards
a steady trend (trend.py) or a leak (leaks.py). In this package the row is the last axis of arrays, so that numpy's
inner loops are long.
"""

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.forecast.live.block import Block, Shape
from loadvane.forecast.live.methods.auto.candidates import LONG_SPAN, CandidatePool, ErrorTracker, candidate_names
from loadvane.forecast.live.methods.auto.fallbacks import Fallbacks, GapDamper
from loadvane.forecast.live.methods.auto.gate import shipped_gate
from loadvane.forecast.live.methods.auto.leaks import LeakFollower
from loadvane.forecast.live.methods.auto.trend import TrendFollower

_FIRST_READY_TICK = 3


class AutoMethod:
    def __init__(self, shape: Shape) -> None:
        self._gate = shipped_gate()
        # A candidate that is newer than the gate's weights takes part as a fallback.
        untrained = [name for name in candidate_names() if name not in self._gate.candidates]
        self.pool, self.fallbacks = CandidatePool(shape, untrained), Fallbacks(shape, untrained)
        self.gaps, self.trend = GapDamper(shape), TrendFollower(shape)
        self.leaks = LeakFollower(shape, self.pool.samples)
        self.mix_errors = ErrorTracker(shape, 2, [LONG_SPAN])  # of the mix as it is, and moved onto the trend

    def forecast(self, block: Block) -> Floats:
        features = self.pool.update(block)
        mix = self.gaps.damp(block, features, self._gate.mix(features))
        errors, mse = self.mix_errors.update(block, np.array((mix, mix + self.trend.correction(features, mix))))
        change = self.fallbacks.blend(features, mix, mse[0, 0])
        change += self.trend.weight(features, *errors) * self.trend.correction(features, change)
        change = self.leaks.follow(features, change)
        change[..., : max(_FIRST_READY_TICK - block.tick, 0)] = np.nan
        return block.values[..., None] + change.transpose(2, 0, 1)
