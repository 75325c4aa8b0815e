"""The public functions. Each is pure: a series' result depends only on its own history.

`history` is [series, time] at even steps, oldest first. NaN (or an infinity) is a gap, so shorter series are padded
with NaN at the start. Its last column is now, and step 0 of a result is one step later. A series with no sample in
its last `history_steps(step_seconds)` gets NaN.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from loadvane.common.arrays import Floats, Ints
from loadvane.common.units import DAY, WEEK
from loadvane.forecast.paths.features import KNOTS, Features, between_knots, interpolated, joined
from loadvane.forecast.paths.network import LEVELS, MIDDLE, Mix, Network, shipped
from loadvane.forecast.paths.window import Window, history_steps

_SERIES, _SAMPLES, _STEPS = 64, 600_000, 320  # the most that are worked on at one time, which bounds the memory
_PEAK_WIDENING = 1.2  # without it, limits with a 10% chance were reached 15% of the time on real series
# Days ahead, the network is too sure. These factors grow from 1 at the first of these times, and stay after the second.
_FAR = (3 * DAY, WEEK)
_FAR_PATHS, _FAR_PEAKS = 1.1, 1.6  # on a quantile's distance from the median
_CACHED = 800  # series times steps in one pass through the step layers


class Limit(NamedTuple):
    level: ArrayLike  # one for all series, or one for each. NaN is no limit
    above: bool  # whether it is reached by rising to it
    chances: Sequence[float] = (0.1, 0.5, 0.9)


class Forecast(NamedTuple):
    """The arrays are [series, step, quantile]."""

    paths: Floats
    highest: Floats  # of the maximum over the steps up to and with this one
    lowest: Floats  # of the minimum
    seconds_to_limit: list[list[float | None]]  # [series][chance]; empty without a limit


def forecast_paths(history: ArrayLike, step_seconds: float, steps_ahead: int, quantiles: Sequence[float]) -> Floats:
    """[series, step, quantile]. A series that has never been negative stays at 0 or above."""
    values, blend = _checked(history, step_seconds, steps_ahead), _blend(quantiles)
    paths = np.empty((len(values), steps_ahead, len(quantiles)))
    for rows, window in _windows(values, step_seconds):
        for steps, block in _Run(window, steps_ahead).paths():
            paths[rows, steps] = _floored(window, _in_units(window, block, blend))
    return paths


def forecast_with_peaks(
    history: ArrayLike, step_seconds: float, steps_ahead: int, quantiles: Sequence[float], limit: Limit | None = None
) -> Forecast:
    """The paths, the peaks and the time to a limit, in one pass."""
    values, blend = _checked(history, step_seconds, steps_ahead), _blend(quantiles)
    results = np.empty((3, len(values), steps_ahead, len(quantiles)))
    levels = np.broadcast_to(np.asarray(limit.level if limit else np.nan, float), len(values))
    reached = np.full((len(values), len(limit.chances) if limit else 0), np.inf)
    for rows, window in _windows(values, step_seconds):
        for steps, blocks in _Run(window, steps_ahead).paths_and_peaks():
            for result, block in zip(results, blocks, strict=True):
                result[rows, steps] = _floored(window, _in_units(window, block, blend))
            if limit:
                first = _first_step(window, blocks[1 if limit.above else 2], steps, limit._replace(level=levels[rows]))
                reached[rows] = np.minimum(reached[rows], first)
    seconds = [[None if step == np.inf else step * step_seconds for step in row] for row in reached.tolist()]
    return Forecast(results[0], results[1], results[2], seconds if limit else [])


def seconds_to_limit(
    history: ArrayLike, step_seconds: float, steps_ahead: int, limit: Limit
) -> list[list[float | None]]:
    """[series][chance]: the time by which the limit has been reached with that chance.

    It is 0 if the latest sample is at the limit or past it, and None if the time is beyond `steps_ahead`.
    """
    return forecast_with_peaks(history, step_seconds, steps_ahead, (), limit).seconds_to_limit


class _Run:
    """The network's pass over one window. It yields blocks of [series, step, level], in the window's unit."""

    def __init__(self, window: Window, steps_ahead: int) -> None:
        self._network: Network = shipped()
        self._steps_ahead = steps_ahead
        self._features = features = Features(window, steps_ahead, without_jumps=True)
        self._mix: Mix = self._network.mix(joined(features.series_inputs), joined(features.knot_inputs()).mT)

    def paths(self) -> Iterator[tuple[slice, Floats]]:
        for start in range(0, self._steps_ahead, _STEPS):
            steps = slice(start, min(start + _STEPS, self._steps_ahead))
            yield steps, self._quantiles(np.arange(steps.start, steps.stop) + 1)

    def paths_and_peaks(self) -> Iterator[tuple[slice, tuple[Floats, Floats, Floats]]]:
        at_knots = self._peaks_at_knots()
        highest, lowest = np.array(-np.inf, np.float32), np.array(np.inf, np.float32)
        for steps, paths in self.paths():
            ahead = np.arange(steps.start, steps.stop) + 1
            peaks = interpolated(at_knots, ahead).mT
            # A peak is at least as far out as each step before it, and the peak of one step is that step.
            peaks[:, :, ahead == 1] = paths[:, None, ahead == 1]
            highs = np.maximum(np.maximum.accumulate(np.maximum(peaks[:, 0], paths), axis=1), highest)
            lows = np.minimum(np.minimum.accumulate(np.minimum(peaks[:, 1], paths), axis=1), lowest)
            highest, lowest = highs[:, -1:], lows[:, -1:]
            yield steps, (paths, highs, lows)

    def _quantiles(self, ahead: Ints) -> Floats:
        candidates = joined(self._features.candidates(ahead))
        knots, shares = between_knots(ahead)
        # Each piece lies between two knots, and is small enough for the CPU's cache.
        size = _CACHED // len(candidates)
        starts = np.flatnonzero(((ahead - KNOTS[knots]) % size == 0) | (ahead == ahead[0]))
        pieces = [slice(*ends) for ends in pairwise([*starts, len(ahead)])]
        found = [self._piece(candidates[..., steps].mT.copy(), knots[steps.start], shares[steps]) for steps in pieces]
        paths: Floats = np.sort(np.concatenate(found, axis=1), axis=-1)
        paths += self._far_widening(ahead, _FAR_PATHS) * (paths - paths[..., MIDDLE, None])
        return paths

    def _far_widening(self, ahead: Ints, factor: float) -> Floats:
        """[step, 1]: the share that is added to a quantile's distance from the median."""
        shares: Floats = np.interp(ahead * self._features.window.step_seconds, _FAR, (0, factor - 1))
        return shares.astype(np.float32)[:, None]

    def _piece(self, candidates: Floats, knot: int, shares: Floats) -> Floats:
        """The weights pass linearly from those of one knot to those of the next."""
        pair = slice(knot, knot + 2)  # the last knot has no next one, and needs none
        weights = self._mix.weights[:, pair].reshape(len(candidates), -1, candidates.shape[-1]).mT

        def blended(both: Floats, size: int) -> Floats:
            return both[..., :size] + shares[:, None] * (both[..., -size:] - both[..., :size])

        context = self._mix.context[:, pair]
        context = blended(context.reshape(len(context), 1, -1), context.shape[-1])
        gates, shifts = self._network.gates(candidates, blended(candidates @ weights, len(LEVELS)), context)
        candidates *= gates
        found: Floats = blended(candidates @ weights, len(LEVELS)) / blended(gates @ weights, len(LEVELS)) + shifts
        return found

    def _peaks_at_knots(self) -> Floats:
        """[series, maximum or minimum, level, knot]"""
        features = self._features
        draft = self._mix.weights @ joined(features.candidates(features.knots)).mT[..., None]
        own = joined(features.peak_candidates()).transpose(0, 3, 2, 1)
        candidates = np.concatenate([own, np.repeat(draft.mT, 2, axis=2)], axis=-1)
        peaks = np.sort(self._network.peaks(self._mix.state, candidates), axis=-1)
        peaks = _between_levels(peaks, _blend(LEVELS.tolist(), _PEAK_WIDENING))
        # Only the outer sides are too near: high maxima and low minima.
        outer = (peaks - peaks[..., MIDDLE, None]) * np.array([LEVELS > 0.5, LEVELS < 0.5])
        peaks += self._far_widening(features.knots, _FAR_PEAKS)[..., None] * outer
        return peaks.transpose(0, 2, 3, 1)


def _checked(history: ArrayLike, step_seconds: float, steps_ahead: int) -> Floats:
    values = np.asarray(history)
    if values.ndim != 2:
        raise ValueError(f"history must be [series, time], but its shape is {values.shape}")
    if not 0 < step_seconds < np.inf:
        raise ValueError(f"the step must be a positive number of seconds, not {step_seconds}")
    if not 1 <= steps_ahead < KNOTS[-1]:
        raise ValueError(f"steps ahead must be from 1 to {KNOTS[-1] - 1}, not {steps_ahead}")
    return values


def _windows(history: Floats, step_seconds: float) -> Iterator[tuple[slice, Window]]:
    samples = min(history.shape[1], history_steps(step_seconds)) + 1
    size = min(max(_SAMPLES // samples, 1), _SERIES)
    for start in range(0, len(history), size):
        yield slice(start, start + size), Window(history[start : start + size], step_seconds)


def _blend(quantiles: Sequence[float], widening: float = 1) -> Floats:
    """Each quantile's place among the network's levels. The scale is the normal one, on which tails are straighter."""
    if not all(LEVELS[0] - 1e-9 <= quantile <= LEVELS[-1] + 1e-9 for quantile in quantiles):
        raise ValueError(f"quantiles and chances must be from {LEVELS[0]} to {LEVELS[-1]}, not {list(quantiles)}")
    wanted, known = ([NormalDist().inv_cdf(level) for level in levels] for levels in (quantiles, LEVELS.tolist()))
    places: Floats = np.interp(widening * np.array(wanted), known, np.arange(len(LEVELS)))
    return places


def _between_levels(block: Floats, places: Floats) -> Floats:
    lower = places.astype(int)
    below, above = block[..., lower].astype(float), block[..., np.minimum(lower + 1, len(LEVELS) - 1)]
    values: Floats = below + places % 1 * (above - below)
    return values


def _in_units(window: Window, block: Floats, places: Floats) -> Floats:
    values: Floats = window.centre[:, None, None] + window.scale[:, None, None] * _between_levels(block, places)
    return values


def _floored(window: Window, values: Floats) -> Floats:
    return np.maximum(values, window.floor[:, None, None])


def _first_step(window: Window, peaks: Floats, steps: slice, limit: Limit) -> Floats:
    """[series, chance]: the steps until the limit is reached, or infinity if it is not reached in this block."""
    level, sign = np.asarray(limit.level)[:, None], 1 if limit.above else -1
    places = _blend(limit.chances)
    worst = _floored(window, _in_units(window, peaks, len(LEVELS) - 1 - places if limit.above else places))
    reached = sign * worst >= sign * level[..., None]
    first = np.where(reached.any(axis=1), steps.start + 1 + reached.argmax(axis=1), np.inf)
    return np.where(sign * window.latest[:, None] >= sign * level, 0, first)
