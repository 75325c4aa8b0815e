"""What came true of each target."""

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.forecast.live.block import Shape
from loadvane.forecast.live.buffers import Tail

_MOSTLY = 0.9  # the share of a window's samples without which its mean is unknown


class Outcomes:
    def __init__(self, shape: Shape) -> None:
        self._shape, self._windows = shape, np.array(shape.windows, dtype=int)
        self.recent = Tail(max(shape.windows, default=0), shape.signals)

    def at(self, values: Floats) -> Floats:
        """[row, signal, target]: the sample for a horizon, and the mean of the samples up to it for a window."""
        outcomes = values[:, :, None].repeat(self._shape.targets, axis=2)
        if self._shape.windows:
            rows = self.recent.extend(values)
            known = rows == rows
            # Counted from the highest value, the running sums lose no digits, and a constant stays exact.
            anchor = np.fmax.reduce(rows)
            running = np.array((np.where(known, rows - anchor, 0), known)).cumsum(axis=1)
            ends = np.arange(len(rows) - len(values), len(rows))[:, None]
            sums, counts = running[:, ends] - running[:, ends - self._windows]
            counts[counts < _MOSTLY * self._windows[:, None]] = np.nan
            outcomes[:, :, len(self._shape.horizons) :] = (anchor + sums / counts).mT
        return outcomes
