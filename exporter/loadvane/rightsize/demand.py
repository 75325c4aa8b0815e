"""What a container will need in the coming week: the paths forecast of its usage, and a margin.

    memory request = the median forecast of the week's peak
    memory limit   = max(that, the past peak) * clip(exp(memory_gain * noise), 1.15, most_margin)
    CPU request    = max(the forecast's 80th percentile over the week, the past 95th) * exp(cpu_gain * min(noise, 0.5))

`noise` is the median change of the logarithm of the hourly peaks. The forecast sees growth and cycles, but its far tail
does not hold a rate: it is too wide for steady workloads and too narrow for noisy ones, which also have the largest
jumps. So the margin follows the noise. benchmarks/rightsize_accuracy.py checks the constants.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.common.units import DAY, HOUR, WEEK
from loadvane.forecast.paths import forecast_paths, forecast_with_peaks
from loadvane.rightsize.usage import Samples

LEAST_MARGIN = 1.15
_CPU_FORECAST_LEVEL, _CPU_PAST_LEVEL, _MOST_CPU_NOISE = 0.8, 0.95, 0.5
# Each step's distribution is cut at these levels, and a piece is stood for by the quantile in its middle.
_CUTS = np.array([0, 0.2, 0.4, 0.55, 0.7, 0.8, 0.86, 0.9, 0.93, 0.95, 0.97, 0.985, 1])
_FURTHEST = 7  # a forecast looks at most this many times as far ahead as its history is long
_JUST_NOW = 6  # samples
_BATCH = 32


class Calibration(NamedTuple):
    memory_gain: float = 20
    most_margin: float = 4.5
    cpu_gain: float = 0.8


CALIBRATION = Calibration()


class Demand(NamedTuple):
    """Of one resource."""

    peak: float  # of the past
    high: float  # the past's 95th percentile
    forecast: float
    noise: float

    def memory_limit(self, calibration: Calibration = CALIBRATION) -> float:
        exponent = min(calibration.memory_gain * self.noise, math.log(calibration.most_margin))
        return max(self.peak, self.forecast) * max(math.exp(exponent), LEAST_MARGIN)

    def cpu_request(self, calibration: Calibration = CALIBRATION) -> float:
        return max(self.high, self.forecast) * math.exp(calibration.cpu_gain * min(self.noise, _MOST_CPU_NOISE))


def memory_demands(series: Sequence[Samples]) -> list[Demand]:
    """Each series must have a known value."""
    return _demands(series, _median_peak)


def cpu_demands(series: Sequence[Samples]) -> list[Demand]:
    return _demands(series, _usual_high)


def _median_peak(history: Floats, step: float, ahead: int) -> Floats:
    """A jump just now can raise the forecast peak, and advice lasts. So a new record must show before it too."""

    def median_peak(rows: Floats) -> Floats:
        return forecast_with_peaks(rows, step, ahead, [0.5]).highest[:, -1, 0]

    peaks, past = median_peak(history), np.nanmax(history, axis=1)
    rising = peaks > LEAST_MARGIN * past
    before = history[rising, : history.shape[1] - min(_JUST_NOW, history.shape[1] // 3)]
    peaks[rising] = np.fmin(peaks[rising], np.maximum(median_peak(before), past[rising]))
    return peaks


def _usual_high(history: Floats, step: float, ahead: int) -> Floats:
    """The level that is exceeded in a fifth of the time ahead."""
    # Every fifth step is enough, and does not always meet the same minute of the hour.
    paths = forecast_paths(history, step, ahead, ((_CUTS[1:] + _CUTS[:-1]) / 2).tolist())[:, ::5]
    weights = np.tile(np.diff(_CUTS), paths.shape[1])
    values = paths.reshape(len(paths), -1)
    found: Floats = np.quantile(values, _CPU_FORECAST_LEVEL, axis=1, weights=weights, method="inverted_cdf")
    return found


def _demands(series: Sequence[Samples], forecast: Callable[[Floats, float, int], Floats]) -> list[Demand]:
    dense, forecasts = list(map(_without_pauses, series)), np.empty(len(series))
    alike = defaultdict(list)
    for index, (values, step) in enumerate(dense):
        alike[step, min(math.ceil(WEEK / step), _FURTHEST * len(values))].append(index)
    for (step, ahead), indexes in alike.items():
        for batch in (indexes[first : first + _BATCH] for first in range(0, len(indexes), _BATCH)):
            history = np.full((len(batch), max(len(dense[index].values) for index in batch)), np.nan)
            for row, index in zip(history, batch, strict=True):
                row[-len(dense[index].values) :] = dense[index].values
            forecasts[batch] = forecast(history, step, ahead)
    return [
        Demand(float(one.known.max()), float(np.quantile(one.known, _CPU_PAST_LEVEL)), float(expected), _noise(one))
        for one, expected in zip(dense, forecasts, strict=True)
    ]


def _without_pauses(series: Samples) -> Samples:
    """From the first known value on. What mostly does not run, such as a CronJob, becomes a series of its runs."""
    values, known = series.since_start().values, series.known
    if 2 * len(known) > len(values):
        return Samples(values, series.step)
    return Samples(known, series.step * round(len(values) / len(known)))


def _noise(series: Samples) -> float:
    """A daily cycle and a steady rise are no noise, so this is the least of three ways to take a change."""
    peaks = series.peaks(max(min(HOUR, series.span / 24), series.step))
    if not (top := peaks.known.max()):
        return 0
    logs, day = np.log(np.maximum(peaks.values, top / 100)), max(round(DAY / peaks.step), 1)
    changes = np.diff(logs), logs[day:] - logs[:-day], np.diff(logs, 2) / math.sqrt(3)
    sizes = [np.abs(change[~np.isnan(change)]) for change in changes]
    noise = min((float(np.median(size)) for size in sizes if len(size)), default=0)
    # Peaks that are further apart, such as those of nightly runs, differ more at the same risk.
    return noise / math.pow(max(peaks.step / HOUR, 1), 0.25)
