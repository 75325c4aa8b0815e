"""What a signal does within a window, beside its mean: its standard deviation and its extremes."""

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.forecast.live.block import Shape
from loadvane.forecast.live.margins import Margins
from loadvane.forecast.live.strides import STRIDE

_MISSES = 0.1  # of windows go beyond the likely lowest value, and as many beyond the highest
_FIRST_WEIGHTS = np.array((0.05, 0.05, 0.2, 0.1, 0.2, 0.1, 0.05, 0.05))
_EXTREME = 4.5  # standard deviations, to begin with


class Windows:
    def __init__(self, shape: Shape) -> None:
        self._lengths = shape.windows
        self.values = np.full((shape.signals, max(shape.windows) + STRIDE), np.nan)  # ending in the present stride
        self.deviations = Margins(_FIRST_WEIGHTS[None], None, shape, len(shape.windows))
        self.extremes = Margins(np.array((_EXTREME * _FIRST_WEIGHTS,) * 2), _MISSES, shape, len(shape.windows))

    def describe(self, rows: slice, values: Floats, means: Floats, measures: Floats) -> tuple[Floats, Floats, Floats]:
        """[signal, window, row]: the standard deviation, and the likely lowest and highest value."""
        self.values[:, -STRIDE:][:, rows] = values
        margins = self.extremes.of(measures)
        return self.deviations.of(measures)[:, :, 0], means - margins[:, :, 0], means + margins[:, :, 1]

    def refit(self, measures: Floats, errors: Floats) -> None:
        """`errors` are those of the windows' means, at each row of the stride."""
        observed = [self._observed(length) for length in self._lengths]
        means, deviations, lowest, highest = np.array(observed).transpose(1, 2, 0, 3)
        forecast = means - errors
        self.deviations.refit(measures, (deviations + 0 * errors)[:, :, None])
        self.extremes.refit(measures, np.stack((forecast - lowest, highest - forecast), axis=2))
        self.values[:, :-STRIDE] = self.values[:, STRIDE:]

    def _observed(self, length: int) -> Floats:
        """[4, signal, row]: the mean, standard deviation, lowest and highest of the window that ends at each row."""
        values = self.values[:, -STRIDE - length :]
        known, anchor = values == values, np.fmax.reduce(values, axis=1, keepdims=True)
        offsets = np.where(known, values - anchor, 0)
        running = np.array((known, offsets, offsets * offsets)).cumsum(axis=-1)
        count, total, squares = running[..., length:] - running[..., :STRIDE]
        mean = total / np.maximum(count, 1)
        deviation = np.sqrt(np.maximum(squares / np.maximum(count, 1) - mean * mean, 0))
        peaks, covered = np.array((-values[:, 1:], values[:, 1:])), 1
        while covered < length:  # each pass doubles the stretch that a place is the peak of
            shift = min(covered, length - covered)
            peaks, covered = np.fmax(peaks[..., shift:], peaks[..., :-shift]), covered + shift
        return np.array((anchor + mean, deviation, -peaks[0], peaks[1]))
