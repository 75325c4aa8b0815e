"""From histories to all that is published about them: paths, peaks, times to a limit and the expected band.

The cost of a path grows with its number of steps. So it is joined from three runs of the paths forecaster, each on
fewer samples and reaching further than the one before. In all arrays the first axis is the series, and the last is the
quantile or the chance.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from loadvane.common.arrays import Floats
from loadvane.common.units import DAY
from loadvane.forecast.baselines import BAND
from loadvane.forecast.far_chance import is_baseless
from loadvane.forecast.paths import Forecast, forecast_paths, forecast_with_peaks

STEP = 300  # seconds between the samples of a history
HOUR_STEPS, DAY_STEPS = 3600 // STEP, DAY // STEP
FARTHEST = 30 * DAY
EXPECTED_QUANTILES = (0.001, 0.1, 0.5, 0.9, 0.999)
EXPECTED_OFFSETS = np.arange(HOUR_STEPS + 4.0) * STEP  # seconds after the origin
_BAND = slice(1, -1)  # where BAND is among EXPECTED_QUANTILES


class _Resolution(NamedTuple):
    step: int  # seconds
    start: int  # it gives the times after this one
    end: int


_RESOLUTIONS = (
    _Resolution(STEP, 0, 4 * 3600),
    _Resolution(3600, 4 * 3600, 7 * DAY),
    _Resolution(6 * 3600, 7 * DAY, FARTHEST),
)
# The seconds after the origin of each point of a path. The first point is the latest sample.
OFFSETS = np.concatenate([[0.0], *(np.arange(start + step, end + 1, step) for step, start, end in _RESOLUTIONS)])


class JoinedPaths(NamedTuple):
    paths: Floats  # [series, OFFSETS, BAND]
    peaks: Floats  # the same, of the worst value up to each offset
    soon: Floats  # [series, EXPECTED_OFFSETS, EXPECTED_QUANTILES]


def joined_paths(history: Floats, above: bool, ceiling: float) -> JoinedPaths:
    """Peaks are not cut at the ceiling: the time to a limit is interpolated between peaks on both sides of it."""
    sign = 1 if above else -1
    latest = history[np.arange(len(history)), -1 - np.isnan(history[:, ::-1]).argmin(axis=1)]
    now = np.repeat(latest[:, None, None], len(EXPECTED_QUANTILES), axis=2)
    paths, peaks = [now[..., _BAND]], [now[..., _BAND]]
    for step, start, end in _RESOLUTIONS:
        every = step // STEP
        thinned = history[:, (history.shape[1] - 1) % every :: every].copy()
        thinned[:, -1] = latest
        found = forecast_with_peaks(thinned, step, end // step, BAND if start else EXPECTED_QUANTILES)
        if not start:
            soon = np.concatenate([now, found.paths[:, : len(EXPECTED_OFFSETS) - 1]], axis=1)
            found = Forecast(found.paths[..., _BAND], found.highest[..., _BAND], found.lowest[..., _BAND], [])
        worst = (found.highest if above else found.lowest) + sign * _missed_peak(history, every, sign)[:, None, None]
        paths.append(found.paths[:, start // step :])
        peaks.append(worst[:, start // step :])
    worst = sign * np.maximum.accumulate(sign * np.concatenate(peaks, axis=1), axis=1)
    floor = np.where(np.fmin.reduce(history, axis=1) >= 0, 0, -np.inf)[:, None, None]
    return JoinedPaths(np.minimum(np.concatenate(paths, axis=1), ceiling), np.maximum(worst, floor), soon)


def _missed_peak(history: Floats, every: int, sign: int) -> Floats:
    """By how much a day's peak is beyond the peak of its thinned samples: the lower median of the last seven days."""
    if every == 1:
        return np.zeros(len(history))
    week = sign * history[:, -7 * DAY_STEPS - 1 :]
    # Each day has both its ends, so that a steady trend misses nothing.
    days = np.lib.stride_tricks.sliding_window_view(week, DAY_STEPS + 1, axis=1)[:, ::DAY_STEPS]
    missed = np.sort(np.fmax.reduce(days, axis=2) - np.fmax.reduce(days[:, :, ::every], axis=2), axis=1)
    middle = np.maximum((~np.isnan(missed)).sum(axis=1) - 1, 0) // 2
    typical: Floats = np.nan_to_num(missed[np.arange(len(history)), middle])
    return typical


def expected_band(history: Floats, soon: Floats, earlier: Floats, ceiling: float) -> Floats:
    """Like `soon`, with each step as it was forecast at least an hour before. NaN with under a day of samples.

    `earlier` has the first hour of it from earlier forecasts. Where that is NaN, it is forecast without the last hour.
    """
    band: Floats = np.concatenate([earlier, soon[:, HOUR_STEPS:]], axis=1)
    before = history[:, :-HOUR_STEPS]
    long_enough = (~np.isnan(before)).sum(axis=1) >= DAY_STEPS
    if (lacking := long_enough & np.isnan(earlier).any(axis=(1, 2))).any():
        paths = forecast_paths(before[lacking], STEP, 2 * HOUR_STEPS - 1, EXPECTED_QUANTILES)
        band[lacking, :HOUR_STEPS] = paths[:, -HOUR_STEPS:]
    band[~long_enough] = np.nan
    band[band > ceiling] = ceiling
    return band


def at_offsets(values: Floats, wanted: ArrayLike, offsets: Floats = OFFSETS) -> Floats:
    """Interpolates the second axis."""
    places = np.interp(np.asarray(wanted, float), offsets, np.arange(len(offsets)))
    before = np.minimum(places.astype(int), len(offsets) - 2)
    low, high = values[:, before].astype(float), values[:, before + 1]
    found: Floats = low + (places - before)[:, None] * (high - low)
    return found


def time_to_limit(peaks: Floats, limits: Floats, above: bool) -> Floats:
    """[series, chance]: the seconds after the origin by which the limit is reached. NaN if beyond the last offset."""
    beyond = (peaks[..., ::-1] - limits[:, None, None]) if above else (limits[:, None, None] - peaks)
    after = (beyond >= 0).argmax(axis=1)
    before = np.maximum(after - 1, 0)
    short, over = (np.take_along_axis(beyond, place[:, None], axis=1)[:, 0] for place in (before, after))
    share = -short / np.where(over > short, over - short, 1)
    seconds = np.where(over >= 0, OFFSETS[before] + share * (OFFSETS[after] - OFFSETS[before]), np.nan)
    halfway, end = at_offsets(-beyond, [FARTHEST / 2, FARTHEST])[..., 1].T
    seconds[is_baseless(seconds[:, 0], halfway, end), 0] = np.nan
    return seconds
