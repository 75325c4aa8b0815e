"""Buffers of a fixed size for recent samples, and for forecasts that wait to be scored."""

import numpy as np

from loadvane.common.arrays import Floats, Ints


def carried_forward(values: Floats) -> Floats:
    """[signal, row], with each NaN replaced by the last number before it."""
    missed = np.isnan(values)
    if not missed.any():
        return values
    return np.take_along_axis(values, np.maximum.accumulate(~missed * np.arange(values.shape[1]), axis=1), axis=1)


class RecentRows:
    """The last `length` rows of the signals."""

    def __init__(self, length: int, signals: int) -> None:
        self.rows = np.full((length, signals), np.nan)

    def extend(self, rows: Floats) -> Floats:
        """The remembered rows, followed by the new ones."""
        joined = np.concatenate((self.rows, rows))
        self.rows[:] = joined[len(rows) :]
        return joined

    def lags(self, rows: Floats) -> Floats:
        """Extend, and return [row, lag, signal]: each new row and those before it, newest first."""
        length = len(self.rows)
        return self.extend(rows).take(length + np.arange(len(rows))[:, None] - np.arange(length), axis=0)


class DelayLine:
    """Holds the forecasts for each target until its outcome is known, `reach` rows later."""

    def __init__(self, reach: Ints, *axes: int) -> None:
        self.held = np.full((*axes, int(reach.sum())), np.nan)  # one ring per target, end to end
        self._reach, self._starts = reach[:, None], (reach.cumsum() - reach)[:, None]

    def exchange(self, tick: int, new: Floats) -> Floats:
        """Take [*axes, target, row] from `tick` on, and return the same of `reach` rows earlier."""
        if new.shape[-1] == 1:  # the live tick
            places = self._starts + tick % self._reach
            due: Floats = self.held.take(places, axis=-1)
            self.held[..., places] = new
            return due
        rows, due = np.arange(new.shape[-1]), np.empty(new.shape)
        for target, reach in enumerate(self._reach.ravel().tolist()):
            due[..., target, reach:] = new[..., target, :-reach]
        places, first = self._starts + (tick + rows) % self._reach, rows < self._reach
        last = first[:, ::-1]
        due[..., first] = self.held.take(places[first], axis=-1)
        self.held[..., places[last]] = new[..., last]
        return due
