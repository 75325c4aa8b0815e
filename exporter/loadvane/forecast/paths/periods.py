"""Periods other than the hour, day and week, found by autocorrelation."""

import numpy as np

from loadvane.common.arrays import Floats, Ints
from loadvane.common.units import DAY, HOUR, WEEK
from loadvane.forecast.paths.arrays import Named, mean, otherwise, quantiles, spread
from loadvane.forecast.paths.window import Window

_BLOCKS = 1024


def find_periods(window: Window) -> tuple[Named, Named]:
    """Each period in steps, as [series or 1, 1], and the network's inputs on how strong it is."""
    periods = {
        name: np.array([[window.steps(seconds)]]) for name, seconds in (("hour", HOUR), ("day", DAY), ("week", WEEK))
    }
    inputs = {}
    for name, size, longest in (("short", 1, 160), ("long", -(-window.span // _BLOCKS), _BLOCKS // 2)):
        levels, changes = _autocorrelations(window.block_means(size, _BLOCKS))
        # A smooth cycle shows as a rise after a dip. A sharp one shows in the changes.
        strength = (levels - np.minimum.accumulate(levels, axis=1)) / 2 + changes
        lag = 2 + strength[:, 2:longest].round(4).argmax(axis=1)
        periods[name] = size * _refined(strength, lag)[:, None]
        fixed = [1, 2, 3, 6, 12, *(round(window.steps(seconds) / size) for seconds in (HOUR, DAY, WEEK))]
        lags = np.column_stack([np.tile(np.minimum(fixed, _BLOCKS - 2), (len(lag), 1)), lag])
        inputs[f"{name} autocorrelation"] = 2 * np.take_along_axis(levels, lags, axis=1)
        inputs[f"{name} autocorrelation of changes"] = 3 * np.take_along_axis(changes, lags, axis=1)
        inputs[f"{name} period"] = np.log(periods[name] / 50) / 2
    return periods, inputs


def _autocorrelations(values: Floats) -> tuple[Floats, Floats]:
    """Of the values less their trend, and of their changes, by lag. Outliers are clipped."""
    time = np.arange(_BLOCKS, dtype=np.float32) + 0 * values
    time, values = time - mean(time)[:, None], values - mean(values)[:, None]
    slope = mean(time * values) / (mean(time * time) + 1e-9)
    both = np.stack([values - slope[:, None] * time, np.diff(values, append=values[:, -1:])], axis=1)
    bounds = quantiles(both[..., spread(_BLOCKS, 256)], (0.01, 0.99))[..., None]
    margin = mean(np.abs(both))[..., None]
    both = np.clip(both, bounds[:, 0] - margin, bounds[:, 1] + margin)
    spectrum = np.fft.rfft(otherwise(both - mean(both)[..., None], 0), 2 * _BLOCKS)
    sums = np.fft.irfft(spectrum * spectrum.conj())[..., :_BLOCKS]
    correlations = sums / (sums[..., :1] + 1e-4)
    return correlations[:, 0], correlations[:, 1]


def _refined(strength: Floats, lag: Ints) -> Floats:
    """A period is seldom a whole number of steps. Its fourth multiple, if that is a clear peak, gives the fraction."""
    near = np.minimum(4 * lag[:, None] + np.array([0, -1, 1, -2, 2]), strength.shape[1] - 1)
    heights = np.take_along_axis(strength, near, axis=1).round(4)
    rows = np.arange(len(lag))
    clear = (heights.max(axis=1) > strength[rows, lag] / 3) & (4 * lag + 2 < strength.shape[1])
    return np.where(clear, near[rows, heights.argmax(axis=1)] / 4, lag)
