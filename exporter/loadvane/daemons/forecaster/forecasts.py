"""From histories to all that is published about them: paths, peaks, times to a limit and the expected band.

The cost of a path grows with its number of steps. So it is joined from three runs of the paths forecaster, each on
fewer samples and reaching further than the one before. In all arrays the first axis is the series, and the last is the
quantile or the chance.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from loadvane.common.arrays import Floats
from loadvane.forecast.baselines import BAND
from loadvane.forecast.history import DAY
from loadvane.forecast.paths import forecast_paths, forecast_with_peaks

STEP = 300  # seconds between the samples of a history
HOUR_STEPS, DAY_STEPS = 3600 // STEP, DAY // STEP
FARTHEST = 30 * DAY
EXPECTED_QUANTILES = (0.001, 0.1, 0.5, 0.9, 0.999)
EXPECTED_OFFSETS = np.arange(4.0) * STEP  # seconds after the origin


class _Resolution(NamedTuple):
    step: int  # seconds
    start: int  # it gives the times after this one
    end: int


_RESOLUTIONS = (
    _Resolution(STEP, 0, 6 * 3600),
    _Resolution(3600, 6 * 3600, 7 * DAY),
    _Resolution(6 * 3600, 7 * DAY, FARTHEST),
)
# The seconds after the origin of each point of a path. The first point is the latest sample.
OFFSETS = np.concatenate([[0.0], *(np.arange(start + step, end + 1, step) for step, start, end in _RESOLUTIONS)])


def paths_and_peaks(history: Floats, above: bool, ceiling: float) -> tuple[Floats, Floats]:
    """Both [series, offset, quantile]. A peak is the highest value up to that offset, or the lowest if not `above`.

    Only paths are cut at the ceiling: the time to a limit is interpolated between peaks on both sides of it.
    """
    sign = 1 if above else -1
    latest = history[np.arange(len(history)), -1 - np.isnan(history[:, ::-1]).argmin(axis=1)]
    now = np.repeat(latest[:, None, None], len(BAND), axis=2)
    paths, peaks = [now], [now]
    for step, start, end in _RESOLUTIONS:
        every = step // STEP
        thinned = history[:, (history.shape[1] - 1) % every :: every].copy()
        thinned[:, -1] = latest
        found = forecast_with_peaks(thinned, step, end // step, BAND)
        worst = (found.highest if above else found.lowest) + sign * _missed_peak(history, every, sign)[:, None, None]
        paths.append(found.paths[:, start // step :])
        peaks.append(worst[:, start // step :])
    worst = sign * np.maximum.accumulate(sign * np.concatenate(peaks, axis=1), axis=1)
    floor = np.where(np.fmin.reduce(history, axis=1) >= 0, 0, -np.inf)[:, None, None]
    return np.minimum(np.concatenate(paths, axis=1), ceiling), np.maximum(worst, floor)


def _missed_peak(history: Floats, every: int, sign: int) -> Floats:
    """By how much a day's peak is beyond the peak of its thinned samples: the lower median of the last seven days."""
    if every == 1:
        return np.zeros(len(history))
    week = sign * history[:, -7 * DAY_STEPS - 1 :]
    # Each day has both its ends, so that a steady trend misses nothing.
    days = np.lib.stride_tricks.sliding_window_view(week, DAY_STEPS + 1, axis=1)[:, ::DAY_STEPS]
    missed = np.sort(np.fmax.reduce(days, axis=2) - np.fmax.reduce(days[:, :, ::every], axis=2), axis=1)
    middle = np.maximum((~np.isnan(missed)).sum(axis=1) - 1, 0) // 2
    return np.nan_to_num(missed[np.arange(len(history)), middle])


def expected_band(history: Floats, ceiling: float) -> Floats:
    """[series, EXPECTED_OFFSETS, quantile], forecast without the last hour. NaN with under a day of samples."""
    earlier = history[:, :-HOUR_STEPS]
    band = forecast_paths(earlier, STEP, HOUR_STEPS + len(EXPECTED_OFFSETS) - 1, EXPECTED_QUANTILES)
    band[(~np.isnan(earlier)).sum(axis=1) < DAY_STEPS] = np.nan
    return np.minimum(band[:, HOUR_STEPS - 1 :], ceiling)


def at_offsets(values: Floats, wanted: ArrayLike, offsets: Floats = OFFSETS) -> Floats:
    """Interpolates the second axis."""
    places = np.interp(np.asarray(wanted, float), offsets, np.arange(len(offsets)))
    before = np.minimum(places.astype(int), len(offsets) - 2)
    low, high = values[:, before].astype(float), values[:, before + 1]
    found: Floats = low + (places - before)[:, None] * (high - low)
    return found


def time_to_limit(history: Floats, peaks: Floats, limits: Floats, above: bool) -> Floats:
    """[series, chance]: the seconds after the origin by which the limit is reached. NaN if beyond the last offset.

    Further ahead than the history is long, a band is wide for lack of data. So beyond that and beyond a week, the small
    chance counts only if the median reaches the limit too.
    """
    beyond = (peaks[..., ::-1] - limits[:, None, None]) if above else (limits[:, None, None] - peaks)
    after = (beyond >= 0).argmax(axis=1)
    before = np.maximum(after - 1, 0)
    short, over = (np.take_along_axis(beyond, place[:, None], axis=1)[:, 0] for place in (before, after))
    share = -short / np.where(over > short, over - short, 1)
    seconds = np.where(over >= 0, OFFSETS[before] + share * (OFFSETS[after] - OFFSETS[before]), np.nan)
    known = np.maximum((history.shape[1] - np.isnan(history).argmin(axis=1)) * STEP, 7 * DAY)
    seconds[np.isnan(seconds[:, 1]) & (seconds[:, 0] > known)] = np.nan
    return seconds
