"""90% intervals around a forecast."""

import numpy as np

from loadvane.forecast.block import Block, Floats, Shape

REFIT = 16


class Bands:
    def __init__(self, shape: Shape) -> None:
        self.totals = np.zeros((2, shape.signals, shape.targets))  # absolute errors, and their count
        self.width = np.full((shape.signals, shape.targets), np.nan)

    def around(self, block: Block, forecast: Floats, errors: Floats) -> tuple[Floats, Floats]:
        """Lower and upper, NaN until known. `errors` is outcome minus forecast for what fell due at each row."""
        width = np.empty_like(forecast)
        for part in block.split(REFIT):
            rows = slice(part.tick - block.tick, part.tick - block.tick + len(part))
            width[rows] = self.width
            self.totals += np.nansum(np.abs(errors[rows]), axis=0), (~np.isnan(errors[rows])).sum(axis=0)
            if part.completes(REFIT):
                np.divide(2.2 * self.totals[0], self.totals[1], out=self.width, where=self.totals[1] > 0)
                self.totals *= 0.95
        return forecast - width, forecast + width
