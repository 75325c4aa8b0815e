"""What a signal does within a window, beside its mean."""

import numpy as np

from loadvane.forecast.block import Block, Floats, Shape


class Windows:
    def __init__(self, shape: Shape) -> None:
        self._first = len(shape.horizons)

    def describe(self, block: Block, forecast: Floats, lower: Floats, upper: Floats) -> tuple[Floats, Floats, Floats]:
        """[row, signal, window]: the standard deviation, and the likely lowest and highest value."""
        lower, upper = lower[:, :, self._first :], upper[:, :, self._first :]
        return np.abs(upper - lower) / 3.3, lower, upper
