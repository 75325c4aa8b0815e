"""How far a signal may stray from its forecast: the intervals and the windows, from one measurement of its noise."""

import numpy as np

from loadvane.forecast.bands import Bands
from loadvane.forecast.block import Block, Floats, Shape
from loadvane.forecast.noise import Noise
from loadvane.forecast.smoothing import STRIDE, stride_rows
from loadvane.forecast.windows import Windows


class Spread:
    def __init__(self, shape: Shape) -> None:
        self._windows = slice(len(shape.horizons), None)
        self.noise, self.bands = Noise(shape), Bands(shape)
        self.windows = Windows(shape) if shape.windows else None
        self.errors = np.full((shape.signals, shape.targets, STRIDE), np.nan)  # of the present stride

    def around(self, block: Block, forecast: Floats, errors: Floats) -> tuple[Floats, Floats]:
        """[row, 2, signal, target]: lower and upper. [row, 3, signal, window]: deviation, lowest and highest.

        `errors` is outcome minus forecast for what fell due at each row.
        """
        band = np.empty((2, *forecast.shape[1:], len(block)))
        within = np.empty((3, *band[0, :, self._windows].shape))
        forecast, errors = forecast.transpose(1, 2, 0), errors.transpose(1, 2, 0)
        for part in block.split(STRIDE):
            rows, given = stride_rows(part), slice(part.tick - block.tick, part.tick - block.tick + len(part))
            self.errors[..., rows], said = errors[..., given], forecast[..., given]
            measures = self.noise.measure(part, rows, said, self.errors[..., rows])
            band[..., given] = self.bands.around(said, measures)
            if self.windows:
                means, measures = said[:, self._windows], measures[:, self._windows]
                within[..., given] = self.windows.describe(rows, part.values.T, means, measures)
            if part.completes(STRIDE):
                self._refit()
        return band.transpose(3, 0, 1, 2), within.transpose(3, 0, 1, 2)

    def _refit(self) -> None:
        self.bands.refit(self.noise.due, self.errors)
        if self.windows:
            self.windows.refit(self.noise.due[:, self._windows], self.errors[:, self._windows])
