"""What people use in place of the paths forecaster, and how each did on a series' own past.

`history` is [series, step], oldest first, with NaN for a gap. A forecast is [series, step ahead].
"""

from collections.abc import Callable

import msgspec
import numpy as np

from loadvane.common.arrays import Floats
from loadvane.common.units import DAY
from loadvane.forecast.paths import forecast_paths

BAND = (0.1, 0.5, 0.9)
_TRIALS = 3
_LEAST_SAMPLES = 12
_RANGES = (0.25, 1, 4)  # of predict_linear, as multiples of the time ahead


class TrackRecord(msgspec.Struct):
    """Mean absolute errors, in the series' unit, of forecasts that were made within its history."""

    ahead: float  # seconds; at most a third of the history
    error: float  # of the median
    last_day_error: float
    predict_linear_error: float  # with the range that turned out best
    predict_linear_range: float  # seconds
    coverage: float  # the share of values from the 10% to the 90% quantile


def filled(history: Floats) -> Floats:
    """Each gap takes the value before it."""
    latest = np.maximum.accumulate(np.where(np.isnan(history), 0, np.arange(history.shape[1])), axis=1)
    return np.take_along_axis(history, latest, axis=1)


def repeat_last_day(history: Floats, step: float, steps_ahead: int) -> Floats:
    """The last value stands in where the history is shorter than a day."""
    day = filled(history)[:, -(length := max(round(DAY / step), 1)) :]
    day = np.pad(day, ((0, 0), (length - day.shape[1], 0)), constant_values=np.nan)
    return np.where(np.isnan(day), day[:, -1:], day)[:, np.arange(steps_ahead) % length]


def least_squares(values: Floats, total: Callable[[Floats, int], Floats]) -> tuple[Floats, Floats]:
    """A line's value at time 0, and its slope. NaN with under two samples.

    `total(terms, power)` adds up each term times its time to that power, over the range of each line.
    """
    known, values = (~np.isnan(values)).astype(float), np.nan_to_num(values)
    n, x, xx, y, xy = total(known, 0), total(known, 1), total(known, 2), total(values, 0), total(values, 1)
    n[n < 2] = np.nan
    slope = (n * xy - x * y) / (n * xx - x * x)
    return (y - slope * x) / n, slope


def predict_linear(history: Floats, range_steps: int, steps_ahead: int) -> Floats:
    """The least-squares line through the last `range_steps` steps, as in PromQL.

    Where samples span under a quarter of the range, nobody would trust the line, and the last value stands in.
    """
    recent = history[:, -max(range_steps, 2) :]
    last, times = filled(history)[:, -1:], np.arange(1.0 - recent.shape[1], 1)
    # From the last value, so that the sums of a large, steady series lose no digits.
    level, slope = least_squares(recent - last, lambda terms, power: terms @ times[:, None] ** power)
    sampled = np.where(np.isnan(recent), np.nan, times)
    span = np.fmax.reduce(sampled, axis=1, keepdims=True) - np.fmin.reduce(sampled, axis=1, keepdims=True)
    return last + np.where(span >= max(range_steps / 4, 0.5), level + slope * np.arange(1, steps_ahead + 1), 0)


def track_record(values: Floats, step: float, steps_ahead: int) -> TrackRecord | None:
    """Of one series, from three origins across the later half of its history. None if that is too short."""
    known = np.flatnonzero(~np.isnan(values))
    if len(known) < _LEAST_SAMPLES:
        return None
    values = values[known[0] : known[-1] + 1]
    steps = min(steps_ahead, len(values) // 3)
    cuts = np.linspace(len(values) // 2, len(values) - steps, _TRIALS).astype(int)
    pasts = np.full((_TRIALS, cuts[-1]), np.nan)
    for past, cut in zip(pasts, cuts, strict=True):
        past[-cut:] = values[:cut]
    actual = values[cuts[:, None] + np.arange(steps)]
    low, median, high = np.moveaxis(forecast_paths(pasts, step, steps, BAND), -1, 0)
    scored = ~np.isnan(actual + median)
    if not scored.any():
        return None

    def error(forecast: Floats) -> float:
        return float(np.abs(forecast - actual)[scored].mean())

    ranges = {max(round(max(share * steps, 3600 / step)), 2) for share in _RANGES}
    linear, best = min((error(predict_linear(pasts, length, steps)), length) for length in ranges)
    slack = 1e-6 * np.abs(actual)  # the network computes in float32
    held = ((low - slack <= actual) & (actual <= high + slack))[scored].mean()
    last_day = error(repeat_last_day(pasts, step, steps))
    return TrackRecord(steps * step, error(median), last_day, linear, best * step, float(held))
