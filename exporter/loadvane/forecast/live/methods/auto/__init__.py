"""The learned forecaster, which is shown by default. docs/auto.md explains it.

A panel of simple forecasts and a regression learned on this host each say how the signal will change. A gate that was
trained beforehand mixes them, and gives way to the regression or the last value where those have done better here.
Inside this package the row is the last axis, so that numpy's inner loops are long.
"""

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.forecast.live.block import Block, Shape
from loadvane.forecast.live.methods.auto.gaps import Gaps
from loadvane.forecast.live.methods.auto.gate import mix, shipped_layers
from loadvane.forecast.live.methods.auto.guard import Guard
from loadvane.forecast.live.methods.auto.leaks import Leaks
from loadvane.forecast.live.methods.auto.panel import LOSS_SPANS, Panel
from loadvane.forecast.live.methods.auto.record import Record

_READY = 4  # samples


class Auto:
    def __init__(self, shape: Shape) -> None:
        self.panel = Panel(shape)
        self.gate_record = Record(shape, 2, LOSS_SPANS[-1:])  # as it is, and pulled towards the line
        self.gaps, self.guard, self.leaks = Gaps(shape), Guard(shape), Leaks(shape)
        self._layers = shipped_layers()

    def forecast(self, block: Block) -> Floats:
        young = _READY - 1 - block.tick
        advice = self.panel.consult(block)
        gated = self.gaps.bridge(block, mix(self._layers, advice), advice)
        errors, losses = self.gate_record.add(block, np.array((gated, gated + self.leaks.pull(advice.line, gated))))
        change = self.guard.limit(gated, losses[0, 0], advice)
        change += self.leaks.faith(advice.line, errors) * self.leaks.pull(advice.line, change)
        if young > 0:
            change[..., :young] = np.nan
        return block.values[..., None] + change.transpose(2, 0, 1)
