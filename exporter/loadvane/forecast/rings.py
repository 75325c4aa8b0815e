"""Fixed memories of the recent past."""

import numpy as np

from loadvane.forecast.block import Floats, Ints


def carried_forward(values: Floats) -> Floats:
    """[signal, row], with each NaN replaced by the last number before it."""
    missed = np.isnan(values)
    if not missed.any():
        return values
    return np.take_along_axis(values, np.maximum.accumulate(~missed * np.arange(values.shape[1]), axis=1), axis=1)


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
            due: Floats = self.held.take(places, axis=-1)[None]
            self.held[..., places] = said[0]
            return due
        due = np.empty_like(said)
        ticks, rows_last = tick + np.arange(len(said)), (*range(1, said.ndim), 0)
        given, taken = said.transpose(rows_last), due.transpose(rows_last)
        all_places = self._starts[:, None] + ticks % self._reach[:, None]
        for target, reach in enumerate(self._reach.tolist()):
            places, count = all_places[target], min(reach, len(said))
            taken[..., target, :count] = self.held.take(places[:count], axis=-1)
            taken[..., target, count:] = given[..., target, :-count]
            self.held[..., places[-count:]] = given[..., target, -count:]
        return due
