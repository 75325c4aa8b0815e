"""90% intervals around a forecast."""

import numpy as np

from loadvane.forecast.block import Floats, Shape
from loadvane.forecast.margins import Margins

_MISSES = 0.05  # on each side
_FIRST_WEIGHTS = np.array(((0.2, 0.2, 0.3, 0.5, 0.3, 0.5, 0.2, 0.2),) * 2)


class Bands:
    def __init__(self, shape: Shape) -> None:
        self.margins = Margins(_FIRST_WEIGHTS, _MISSES, shape, shape.targets)

    def around(self, forecast: Floats, measures: Floats) -> tuple[Floats, Floats]:
        """Lower and upper, as [signal, target, row]."""
        margins = self.margins.of(measures)
        return forecast - margins[:, :, 0], forecast + margins[:, :, 1]

    def refit(self, measures: Floats, errors: Floats) -> None:
        self.margins.refit(measures, np.stack((-errors, errors), axis=2))
