"""Follows a steady climb or fall in full, unless doing so has not paid on this host.

The gate alone hedges, since most climbs end. But a leak is what the forecast of free memory is read for.
"""

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.forecast.live.block import Shape
from loadvane.forecast.live.methods.auto.trend import Line
from loadvane.forecast.live.smoothing import Smoother

_FULL_SECONDS = 900  # nearer targets depend less on the slope than on what the gate knows
_MEMORY = 16_000  # samples


class Leaks:
    def __init__(self, shape: Shape) -> None:
        self._share = np.minimum(shape.lead * shape.interval / _FULL_SECONDS, 1)[:, None]
        self._doubt = shape.reach[:, None] / _MEMORY  # one target's worth of rows at which the line was right
        self.payoff = Smoother((_MEMORY,), 2, shape.signals, shape.targets)

    def pull(self, line: Line, change: Floats) -> Floats:
        """What to add to a forecast of the change, to put it on the line."""
        return self._share * (line.change - line.certainty * change)

    def faith(self, line: Line, errors: Floats) -> Floats:
        """From 0 to 1: the best share of the pull so far. `errors` are those just due, without it and with it.

        A line steeper than those that failed before is believed afresh.
        """
        pulled = errors[0] - errors[1]
        products = np.array((errors[0], pulled)) * pulled
        products[np.isnan(products)] = 0
        gained, staked = self.payoff.run(products)[0]
        prior = self._doubt * line.change * line.change + 1e-300
        faith: Floats = np.minimum(np.maximum(gained + prior, 0) / (staked + prior), 1)
        return faith
