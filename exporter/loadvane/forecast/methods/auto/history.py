"""The last few hours of each signal, without holes."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from loadvane.forecast.block import Floats, Ints, Shape
from loadvane.forecast.rings import carried_forward
from loadvane.forecast.smoothing import STRIDE

RECENT = 61  # samples
_SECONDS = 5.2 * 3600
_FEWEST, _MOST = 1024, 8192  # samples


class History:
    """`length` old rows, then the present stride. A missed sample repeats the one before.

    Values count from the signal's first sample, so that the time before it reads as flat.
    """

    def __init__(self, shape: Shape) -> None:
        self.length = int(np.clip(max(_SECONDS / shape.interval, 2 * shape.reach.max()), _FEWEST, _MOST))
        self.origin = np.full((shape.signals, 1), np.nan)
        self.values = np.zeros((shape.signals, self.length + STRIDE))
        self.totals = np.zeros_like(self.values)
        self._strides = sliding_window_view(self.totals.ravel(), STRIDE)
        self._latest = sliding_window_view(self.values, RECENT, axis=1)[:, -STRIDE:, ::-1]

    def add(self, rows: slice, samples: Floats) -> Floats:
        """Take [signal, row] for these rows of the stride, and return it as stored."""
        start, stop = self.length + rows.start, self.length + rows.stop
        values: Floats = samples - self.origin
        if np.isnan(values).any():
            values = self._filled(samples, self.values[:, start - 1 : start])
        self.values[:, start:stop] = self.totals[:, start:stop] = values
        running = self.totals[:, start - 1 : stop]
        running.cumsum(axis=1, out=running)
        return values

    def latest(self, rows: slice) -> Floats:
        """[signal, row, RECENT]: at each row the last samples, newest first."""
        return self._latest[:, rows]

    def places(self, back: Ints) -> Ints:
        """For `sums`: the places that lie [..., signal, target] rows back."""
        signals, size = self.totals.shape
        return self.length - back + size * np.arange(signals)[:, None]

    def sums(self, rows: slice, places: Ints) -> Floats:
        """[..., signal, target, row]: running totals, whose differences give the mean of any stretch."""
        return self._strides[places, rows]

    def shift(self) -> None:
        self.values[:, :-STRIDE] = self.values[:, STRIDE:]
        self.values.cumsum(axis=1, out=self.totals)

    def _filled(self, samples: Floats, before: Floats) -> Floats:
        first = np.take_along_axis(samples, np.isnan(samples).argmin(axis=1, keepdims=True), axis=1)
        np.copyto(self.origin, first, where=np.isnan(self.origin))
        return carried_forward(np.hstack((before, samples - self.origin)))[:, 1:]
