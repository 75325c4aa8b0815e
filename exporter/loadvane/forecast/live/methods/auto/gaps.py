"""Sets the gate aside while a signal stays at a level that it reached unseen.

After a gap, such as a reboot, a new level may be hours old. To the gate it looks like a spike that has just begun.
"""

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.forecast.live.block import Block, Shape
from loadvane.forecast.live.methods.auto.panel import SLOWEST_AVERAGE, Advice
from loadvane.forecast.live.smoothing import Smoother

_GAP_SPAN, _GAP_SHARE = 2, 0.5  # a gap is when this share of late is missing: four samples in a row
_MEMORY = 1000  # samples
_ORDINARY = 4  # times the usual change over the furthest target


class Gaps:
    def __init__(self, shape: Shape) -> None:
        self.missing = Smoother((_GAP_SPAN,), shape.signals)
        self.jumps = Smoother((_MEMORY,), shape.signals)

    def bridge(self, block: Block, gated: Floats, advice: Advice) -> Floats:
        """The gate's forecast of the change, shrunk towards none as far as it cannot be trusted."""
        after_gap = self.missing.run(np.isnan(block.values.T).astype(float))[0] > _GAP_SHARE
        jumped = _MEMORY * self.jumps.run(after_gap * advice.step)[0]
        if not jumped.any():
            return gated
        away = np.minimum(jumped**2, advice.changes[SLOWEST_AVERAGE, :, 0] ** 2)
        oddness = np.square(away / (_ORDINARY**2 * advice.losses[-1, 0].max(axis=1) + 1e-3 * away + 1e-300))[:, None]
        bridged: Floats = gated / (1 + oddness)
        return bridged
