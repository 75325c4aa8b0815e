"""How far a signal may stray from its forecast: the intervals and the windows, from one measurement of its noise."""

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.forecast.live.bands import Bands
from loadvane.forecast.live.block import Block, Shape
from loadvane.forecast.live.noise import MEASURES, Noise
from loadvane.forecast.live.strides import STRIDE, strides_of
from loadvane.forecast.live.windows import Windows


class Spread:
    def __init__(self, shape: Shape) -> None:
        self._windows = slice(len(shape.horizons), None)
        self.noise, self.bands = Noise(shape), Bands(shape)
        self.windows = Windows(shape) if shape.windows else None
        self.errors = np.full((shape.signals, shape.targets, STRIDE), np.nan)  # of the present stride
        self.measures = np.full((shape.signals, shape.targets, MEASURES, STRIDE), np.nan)  # behind those errors

    def around(self, block: Block, forecast: Floats, errors: Floats) -> tuple[Floats, Floats]:
        """[row, 2, signal, target]: lower and upper. [row, 3, signal, window]: deviation, lowest and highest.

        `errors` is outcome minus forecast for what fell due at each row.
        """
        forecast, errors = forecast.transpose(1, 2, 0), errors.transpose(1, 2, 0)
        band = np.empty((*forecast.shape[:2], 2, len(block)))
        within = np.empty((3, *forecast[:, self._windows].shape))
        present, due = self.noise.measure(block, forecast, errors)
        for stride in strides_of(block):
            rows, given = stride.rows, stride.given
            self.errors[..., rows], self.measures[..., rows] = errors[..., given], due[..., given]
            said, measures = forecast[..., given], present[..., given]
            band[..., given] = self.bands.around(said, measures)
            if self.windows:
                means, measures = said[:, self._windows], measures[:, self._windows]
                within[..., given] = self.windows.describe(rows, block.values[given].T, means, measures)
            if stride.complete:
                self._refit()
        return band.transpose(3, 2, 0, 1), within.transpose(3, 0, 1, 2)

    def _refit(self) -> None:
        self.bands.refit(self.measures, self.errors)
        if self.windows:
            self.windows.refit(self.measures[:, self._windows], self.errors[:, self._windows])
