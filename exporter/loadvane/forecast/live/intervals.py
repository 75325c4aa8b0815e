"""The 90% interval around each forecast, and each window's standard deviation, lowest and highest value.

Each is a margin from the forecast: margin = weights @ measures, where the measures tell how noisy the signal is at
present. The weights are learned online, by quantile regression (Koenker and Bassett, Econometrica 1978).
"""

import numpy as np

from loadvane.common.arrays import Floats, clamp
from loadvane.forecast.live.block import REFIT_ROWS, Block, Shape
from loadvane.forecast.live.buffers import DelayLine, carried_forward
from loadvane.forecast.live.smoothing import AverageOfKnown

_SPANS = (4, 40, 1500)  # samples
# The measures, in their order, with their first weights: in an interval, and in a window's standard deviation.
_MEASURES = {
    "mean_step_4": (0.2, 0.05),
    "mean_error_4": (0.2, 0.05),
    "mean_step_40": (0.3, 0.2),
    "mean_error_40": (0.5, 0.1),
    "mean_step_1500": (0.3, 0.2),
    "mean_error_1500": (0.5, 0.1),
    "forecast_fall": (0.2, 0.05),
    "forecast_rise": (0.2, 0.05),
}
_FIRST_EXTREME = 4.5  # standard deviations from a window's mean
_INTERVAL_MISSES, _EXTREME_MISSES = 0.05, 0.1  # the share of outcomes that should lie beyond, on each side
_SIDES = np.array((-1.0, 1.0))[:, None]
_ERROR_GROWTH = 0.3  # until errors are known, they are taken to grow with this power of the lead
_FEWEST_STEPS = 8
_TRIED = 2  # refits' worth of outcomes; with fewer, a target's margins are still a guess
_RATE, _EARLY_RATE = 0.03, 0.5  # learning rates per refit; the second fades as outcomes come in
_LEAST_WEIGHT, _MOST_WEIGHT = 1e-3, 100
_SMALL_SHARE = 0.1  # the weight of a measure that makes up less of the margin than this changes more slowly


class Intervals:
    def __init__(self, shape: Shape) -> None:
        self._lengths, self._windows = shape.windows, slice(len(shape.horizons), None)
        # Per target: the last horizon that is nearer, or -1.
        self._nearer = np.searchsorted(shape.horizons, shape.reach) - 1
        interval, deviation = np.array(list(_MEASURES.values())).T
        self.noise = NoiseMeasures(shape)
        self.bands = Margins([interval] * 2, _INTERVAL_MISSES, shape.signals, shape.targets)
        self.deviations = Margins([deviation], None, shape.signals, len(shape.windows))
        self.extremes = Margins([_FIRST_EXTREME * deviation] * 2, _EXTREME_MISSES, shape.signals, len(shape.windows))
        # For the next refit: this period's errors, the measures when those forecasts were made, and the samples.
        self.errors = np.full((shape.signals, shape.targets, REFIT_ROWS), np.nan)
        self.measures = np.full((shape.signals, shape.targets, len(_MEASURES), REFIT_ROWS), np.nan)
        self.values = np.full((shape.signals, max(shape.windows, default=0) + REFIT_ROWS), np.nan)

    def around(self, block: Block, forecast: Floats, errors: Floats) -> tuple[Floats, Floats]:
        """[row, 2, signal, target]: lower and upper. [row, 3, signal, window]: deviation, lowest and highest.

        `errors` is outcome minus forecast, for the forecasts whose outcome came at each row.
        """
        forecast, errors = forecast.transpose(1, 2, 0), errors.transpose(1, 2, 0)
        present, due = self.noise.measure(block, forecast, errors)
        band = np.empty((*forecast.shape[:2], 2, len(block)))
        within = np.empty((len(forecast), len(self._lengths), 3, len(block)))
        for segment in block.segments:
            rows, stored = segment.in_block, segment.in_period
            self.errors[..., stored], self.measures[..., stored] = errors[..., rows], due[..., rows]
            self.values[:, -REFIT_ROWS:][:, stored] = block.values[rows].T
            centre, measures, windows = forecast[:, :, None, rows], present[..., rows], self._windows
            band[..., rows] = centre + _SIDES * self.bands.of(measures)
            within[:, :, :1, rows] = self.deviations.of(measures[:, windows])
            within[:, :, 1:, rows] = centre[:, windows] + _SIDES * self.extremes.of(measures[:, windows])
            self._widen_untried(band[..., rows], within[:, :, 1:, rows])
            if segment.refit_due:
                self._refit()
        return band.transpose(3, 2, 0, 1), within.transpose(3, 2, 0, 1)

    def _widen_untried(self, band: Floats, extremes: Floats) -> None:
        """Make each untried horizon's interval, and each untried window's extremes, enclose the nearer intervals.

        A near horizon has learned from its errors long before a far one has had any.
        """
        untried = self.bands.refits[:, :, 0] < _TRIED
        if not untried.any():
            return
        bounds = [*band[:, : self._windows.start].swapaxes(0, 1), *extremes.swapaxes(0, 1)]  # [signal, side, row] each
        for target, (own, nearer) in enumerate(zip(bounds, self._nearer, strict=True)):
            if nearer >= 0:
                enclosing = _SIDES * (_SIDES * band[:, : nearer + 1]).max(axis=1)
                np.copyto(own, enclosing, where=untried[:, target, None] & (_SIDES * enclosing > _SIDES * own))

    def _refit(self) -> None:
        self.bands.refit(self.measures, self.errors[:, :, None] * _SIDES)
        if not self._lengths:
            return
        measures, errors = self.measures[:, self._windows], self.errors[:, self._windows]
        observed = [_window_statistics(self.values, length) for length in self._lengths]
        means, deviations, lowest, highest = np.array(observed).transpose(1, 2, 0, 3)
        forecast = means - errors
        self.deviations.refit(measures, np.where(np.isnan(errors), np.nan, deviations)[:, :, None])
        self.extremes.refit(measures, np.stack((forecast - lowest, highest - forecast), axis=2))
        self.values[:, :-REFIT_ROWS] = self.values[:, REFIT_ROWS:]


class NoiseMeasures:
    def __init__(self, shape: Shape) -> None:
        self._growth = shape.lead[:, None] ** _ERROR_GROWTH
        self.last = np.full((shape.signals, 1), np.nan)
        self.steps_seen = np.zeros((shape.signals, 1), int)
        self.means = AverageOfKnown(_SPANS, 2, shape.signals, shape.targets)
        self.pending = DelayLine(shape.reach, len(_MEASURES), shape.signals)

    def measure(self, block: Block, forecast: Floats, errors: Floats) -> tuple[Floats, Floats]:
        """From [signal, target, row] to [signal, target, measure, row]; NaN for the first few samples.

        Return the present measures, and those of `reach` rows earlier.
        """
        values = block.values.T
        known = carried_forward(np.concatenate((self.last, values), axis=1))
        self.last[:] = known[:, -1:]
        steps = np.abs(values - known[:, :-1])[:, None] * self._growth
        means = self.means.run(np.array((steps, np.where(np.isnan(errors), steps, np.abs(errors)))))
        change = forecast - values[:, None]
        measures = np.concatenate((means.reshape(-1, *errors.shape), np.maximum((-change, change), 0)))
        if self.steps_seen.min() < _FEWEST_STEPS:
            seen = self.steps_seen + (steps[:, 0] >= 0).cumsum(axis=1)
            self.steps_seen[:] = np.minimum(seen[:, -1:], _FEWEST_STEPS)
            np.copyto(measures, np.nan, where=seen[:, None] < _FEWEST_STEPS)
        return measures.transpose(1, 2, 0, 3), self.pending.exchange(block.tick, measures).transpose(1, 2, 0, 3)


class Margins:
    """`misses` is the share of outcomes that should exceed each margin. With None, the margin is their mean."""

    def __init__(self, first_weights: list[Floats], misses: float | None, signals: int, targets: int) -> None:
        self._misses = misses
        self.weights = np.tile(first_weights, (signals, targets, 1, 1))
        self.refits = np.zeros((signals, targets, 1, 1))

    def of(self, measures: Floats) -> Floats:
        """From [signal, target, measure, row] to [signal, target, margin, row]."""
        return self.weights @ measures

    def refit(self, measures: Floats, distances: Floats) -> None:
        """One step of gradient descent on the pinball loss, in the logarithms of the weights."""
        measures = np.fmax(measures, 0)
        margins = self.of(measures)
        known = (distances == distances) & (margins > 0)
        margins += 1e-300
        if self._misses:
            excess = ((distances > margins) / self._misses - 1) * known
        else:
            excess = 2 * np.where(known, np.fmin(distances, 20 * margins) / margins - 1, 0)
        descent, share = np.array((excess / margins, known / margins)) @ measures.mT * (self.weights / known.shape[-1])
        self.refits += known[:, :, :1].sum(axis=-1, keepdims=True) / known.shape[-1]
        steps = (_RATE + _EARLY_RATE / (1 + self.refits / 3)) * descent / (share + _SMALL_SHARE)
        self.weights[:] = clamp(self.weights * np.exp(np.minimum(steps, 1)), _LEAST_WEIGHT, _MOST_WEIGHT)


def _window_statistics(values: Floats, length: int) -> Floats:
    """[4, signal, row]: mean, deviation, lowest and highest of the window that ends at each row of a period."""
    values = values[:, -REFIT_ROWS - length :]
    known, anchor = values == values, np.fmax.reduce(values, axis=1, keepdims=True)
    offsets = np.where(known, values - anchor, 0)
    running = np.array((known, offsets, offsets * offsets)).cumsum(axis=-1)
    count, total, squares = running[..., length:] - running[..., :REFIT_ROWS]
    mean = total / np.maximum(count, 1)
    deviation = np.sqrt(np.maximum(squares / np.maximum(count, 1) - mean * mean, 0))
    peaks, covered = np.array((-values[:, 1:], values[:, 1:])), 1
    while covered < length:  # a sliding maximum: each pass doubles the number of samples that it covers
        shift = min(covered, length - covered)
        peaks, covered = np.fmax(peaks[..., shift:], peaks[..., :-shift]), covered + shift
    return np.array((anchor + mean, deviation, -peaks[0], peaks[1]))
