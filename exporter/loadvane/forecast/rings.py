"""Fixed memories of the recent past."""

import numpy as np

from loadvane.forecast.block import Floats, Ints


class Tail:
    """The last `length` rows of the signals."""

    def __init__(self, length: int, signals: int) -> None:
        self.rows = np.full((length, signals), np.nan)
        self._newest_first = np.arange(length, 0, -1)

    def extend(self, rows: Floats) -> Floats:
        """The remembered rows, followed by the new ones."""
        joined = np.concatenate((self.rows, rows))
        self.rows[:] = joined[len(rows) :]
        return joined

    def lags(self, rows: Floats) -> Floats:
        """Extend, and return [row, lag, signal]: each new row and those before it."""
        places: Ints = np.arange(len(rows))[:, None] + self._newest_first
        return self.extend(rows).take(places, axis=0)


class Delay:
    """Holds what was said of each target until that target falls due."""

    def __init__(self, reach: Ints, *axes: int) -> None:
        self.held = np.full((*axes, int(reach.sum())), np.nan)  # one ring per target, end to end
        self._reach, self._starts = reach, reach.cumsum() - reach

    def exchange(self, tick: int, said: Floats) -> Floats:
        """Take [row, *axes, target] from `tick` on, and return the same of `reach` rows earlier."""
        if len(said) == 1:
            places = self._starts + tick % self._reach
            due = self.held[None, ..., places]
            self.held[..., places] = said[0]
            return due
        due = np.empty_like(said)
        for target, (start, reach) in enumerate(zip(self._starts, self._reach, strict=True)):
            ring, count = np.moveaxis(self.held[..., start : start + reach], -1, 0), min(reach, len(said))
            places = (tick + np.arange(len(said))) % reach
            due[:count, ..., target] = ring[places[:count]]
            due[count:, ..., target] = said[:-count, ..., target]
            ring[places[-count:]] = said[-count:, ..., target]
        return due
