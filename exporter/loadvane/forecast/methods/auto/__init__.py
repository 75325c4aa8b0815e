"""The learned forecaster, which is shown by default. docs/auto.md explains it.

A panel of simple forecasts and a regression learned on this host each say how the signal will change. A gate that was
trained beforehand mixes them, and gives way to the regression or the last value where those have done better here.
Inside this package the row is the last axis, so that numpy's inner loops are long.
"""

import numpy as np

from loadvane.forecast.block import Block, Floats, Shape
from loadvane.forecast.methods.auto.gate import mix, shipped_layers
from loadvane.forecast.methods.auto.leaks import Leaks
from loadvane.forecast.methods.auto.panel import FALLBACKS, LOSS_SPANS, Advice, Panel
from loadvane.forecast.methods.auto.record import Record
from loadvane.forecast.smoothing import STRIDE

_READY = 4  # samples
_FALLBACK_TRUST = np.array((0.15, 0.1, 0.15))[:, None, None, None]  # beside the gate's 1, at equal errors
_FLOOR = np.array((0, 0.1, 0.15))[:, None, None, None]
_SHARPNESS = 12


class Auto:
    def __init__(self, shape: Shape) -> None:
        self.panel = Panel(shape)
        self.gate_record = Record(shape, 2, LOSS_SPANS[-1:])  # as it is, and pulled towards the line
        self.leaks = Leaks(shape)
        self._layers = shipped_layers()

    def forecast(self, block: Block) -> Floats:
        young = max(_READY - 1 - int(self.panel.age), 0)
        changes = np.concatenate([self._changes(part) for part in block.split(STRIDE)], axis=-1)
        changes[..., :young] = np.nan
        return block.values[..., None] + changes.transpose(2, 0, 1)

    def _changes(self, block: Block) -> Floats:
        advice = self.panel.consult(block)
        gated = mix(self._layers, advice)
        errors, losses = self.gate_record.add(block, np.array((gated, gated + self.leaks.pull(advice.line, gated))))
        change = _with_fallbacks(gated, losses[0, 0], advice)
        return change + self.leaks.faith(advice.line, errors) * self.leaks.pull(advice.line, change)


def _with_fallbacks(gated: Floats, loss: Floats, advice: Advice) -> Floats:
    ratios = loss / (advice.losses[-1, :FALLBACKS] + (0.01 * loss + 1e-300))
    trust = np.maximum(_FALLBACK_TRUST * ratios**_SHARPNESS - _FLOOR, 0)
    change: Floats = (gated + (trust * advice.changes[:FALLBACKS]).sum(axis=0)) / (1 + trust.sum(axis=0))
    return change
