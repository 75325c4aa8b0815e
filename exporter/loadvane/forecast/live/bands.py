"""90% intervals around a forecast."""

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.forecast.live.block import Shape
from loadvane.forecast.live.margins import Margins

_MISSES = 0.05  # on each side
_SIDES = np.array((-1.0, 1.0))[:, None]
_FIRST_WEIGHTS = np.array(((0.2, 0.2, 0.3, 0.5, 0.3, 0.5, 0.2, 0.2),) * 2)


class Bands:
    def __init__(self, shape: Shape) -> None:
        self.margins = Margins(_FIRST_WEIGHTS, _MISSES, shape, shape.targets)

    def around(self, forecast: Floats, measures: Floats) -> Floats:
        """From [signal, target, row] to [signal, target, side, row]: lower and upper."""
        band: Floats = forecast[:, :, None] + _SIDES * self.margins.of(measures)
        return band

    def refit(self, measures: Floats, errors: Floats) -> None:
        self.margins.refit(measures, errors[:, :, None] * _SIDES)
