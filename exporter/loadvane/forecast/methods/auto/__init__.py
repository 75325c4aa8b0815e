"""The learned forecaster, which is shown by default. docs/auto.md explains it.

A panel of simple forecasts and a regression learned on this host each say how the signal will change. A gate that was
trained beforehand mixes them, and gives way to the regression or the last value where those have done better here.
Inside this package the row is the last axis, so that numpy's inner loops are long.
"""

import numpy as np

from loadvane.forecast.block import Block, Floats, Shape
from loadvane.forecast.methods.auto.gate import mix, shipped_layers
from loadvane.forecast.methods.auto.panel import FALLBACKS, LOSS_SPANS, Panel
from loadvane.forecast.methods.auto.record import Record
from loadvane.forecast.smoothing import STRIDE

_READY = 4  # samples
_FALLBACK_TRUST = np.array((0.03, 0.08, 0.08))[:, None, None, None]  # beside the gate's 1, at equal errors
_SHARPNESS = 8


class Auto:
    def __init__(self, shape: Shape) -> None:
        self.panel = Panel(shape)
        self.gate_record = Record(shape, 1, LOSS_SPANS[-1:])
        self._layers = shipped_layers()

    def forecast(self, block: Block) -> Floats:
        young = max(_READY - 1 - int(self.panel.age), 0)
        changes = np.concatenate([self._changes(part) for part in block.split(STRIDE)], axis=-1)
        changes[..., :young] = np.nan
        return block.values[..., None] + changes.transpose(2, 0, 1)

    def _changes(self, block: Block) -> Floats:
        advice = self.panel.consult(block)
        gated = mix(self._layers, advice)
        loss = self.gate_record.add(block, gated[None])[1][0]
        ratios = loss / (advice.losses[-1, :FALLBACKS] + (0.01 * loss + 1e-300))
        trust = _FALLBACK_TRUST * ratios**_SHARPNESS
        changes: Floats = (gated + (trust * advice.changes[:FALLBACKS]).sum(axis=0)) / (1 + trust.sum(axis=0))
        return changes
