"""Made-up series through an engine that runs `auto`."""

import numpy as np

from loadvane.forecast.live.block import Shape
from loadvane.forecast.live.engine import Engine, Forecasts

START = 1_700_006_400  # a midnight


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(size=count)


def forecast(values, horizons, interval=60, windows=(), slots=None, related=False):
    """The forecasts of the first signal, so that `shown` is [sample, target]."""
    values = np.reshape(values, (len(values), -1)).astype(float)
    engine = Engine(Shape(interval, values.shape[1], horizons, windows, related=related), ["auto"])
    parts = engine.replay(START // interval + (np.arange(len(values)) if slots is None else slots), values)
    return Forecasts._make(np.concatenate(part)[..., 0, :] for part in zip(*parts, strict=True))


def against_last(values, horizons, first=0, **how):
    """Per horizon: the squared error from sample `first` on, over the last value's."""
    shown, series = forecast(values, horizons, **how).shown[first:], np.reshape(values, (len(values), -1))[first:, 0]
    ratios = []
    for target, ahead in enumerate(horizons):
        now, actual = series[:-ahead], series[ahead:]
        ratios.append(np.nansum((shown[:-ahead, target] - actual) ** 2) / np.nansum((now - actual) ** 2))
    return np.array(ratios)
