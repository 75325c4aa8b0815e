"""Steady climbs and falls, such as a memory leak: the `trend` candidate, and how far `auto` follows it."""

import numpy as np

from loadvane.common.arrays import Floats, clamp
from loadvane.forecast.live.block import Block, Shape
from loadvane.forecast.live.methods.auto.features import FeatureSource, FeatureTable, SampleBuffer
from loadvane.forecast.live.smoothing import ExponentialAverage

_PARTS, _SHORTEST_PART = 8, 3
_SECONDS, _SPAN_OF_REACH = 3600, 1.8  # the line spans this many times the reach, or the hour if that is longer
_PLACES = np.arange(0, -_PARTS, -1) + (_PARTS - 1) / 2  # of the parts, newest first
_SUM_OF_SQUARES = _PLACES @ _PLACES
_FIT = np.array((np.full(_PARTS, 1 / _PARTS), _PLACES / _SUM_OF_SQUARES))  # gives the level and the rise per part
_MEAN_STEP = 2 / np.sqrt(np.pi)  # of white noise, in standard deviations
_UNCLEAR, _CLEAR = 6, 9  # the slope in standard errors: where it begins to count, and where it counts in full
# The residual that is allowed for noise and for a slight bend. At twice the allowed residual, the certainty is 0.
_NOISE_ALLOWED, _BEND_ALLOWED = 3, 0.008
_MOST_ALLOWED = 0.08  # of what the line explains; a step leaves at least 0.3

_FULL_SECONDS = 900  # nearer targets are moved only part of the way to the trend
_WEIGHT_SPAN = 16_000  # samples


class LinearTrend(FeatureSource):
    """The least-squares line through the means of eight equal parts of the last two hours.

    trend = trend_certainty * (the line at the target - the present value). The certainty is 1 for a steady leak, and 0
    for noise, a step, a bend or a signal that has just left the line.
    """

    candidates = ("trend",)

    def __init__(self, shape: Shape, samples: SampleBuffer) -> None:
        super().__init__(shape, samples)
        span = _SPAN_OF_REACH * np.maximum(shape.reach, _SECONDS / shape.interval)
        part = np.clip(span / _PARTS, _SHORTEST_PART, samples.length // _PARTS - 1).astype(int)
        self._places = samples.places(np.arange(_PARTS + 1)[:, None, None] * part)
        self._part = part[:, None]
        self._noise_allowed = _NOISE_ALLOWED * (_PARTS - 2) / self._part
        self._to_now = _PLACES[0] + (self._part - 1) / 2 / self._part
        self._to_target = np.minimum(shape.lead[:, None] / self._part, _PARTS)  # no further ahead than it looks back

    def update(self, block: Block, features: FeatureTable) -> None:
        sums, present = self._samples.sums(self._places), self._samples.present()
        means = (sums[:-1] - sums[1:]) / self._part - present
        level, rise = (_FIT @ means.reshape(_PARTS, -1)).reshape(2, *features.axes)
        # The added terms keep rounding in the sums from passing for a slope.
        variance = (features["mean_step_30"] / _MEAN_STEP + 1e-6 * np.abs(present)) ** 2 + 1e-200
        explained = _SUM_OF_SQUARES * rise * rise
        standard_errors = np.sqrt(explained * self._part / variance)
        if standard_errors.max() <= _UNCLEAR:  # the usual case
            features.update(trend=np.zeros(1), trend_certainty=np.zeros(1))
            return
        offset, residual = level + rise * self._to_now, np.square(means - level).sum(axis=0) - explained
        allowed = self._noise_allowed * variance + _BEND_ALLOWED * explained
        residual /= np.minimum(allowed, _MOST_ALLOWED * explained + 1e-200)
        off_line = offset * offset / (12 * variance + rise * rise)
        clear = (standard_errors - _UNCLEAR) / (_CLEAR - _UNCLEAR)
        certainty = clamp(np.minimum(clear, 2 - np.maximum(residual, off_line)), 0, 1)
        features.update(trend=certainty * (offset + rise * self._to_target), trend_certainty=certainty)


def trend_share(shape: Shape) -> Floats:
    """[target, 1]: how much of the way to a trend each target's forecast is moved."""
    return np.minimum(shape.lead * shape.interval / _FULL_SECONDS, 1)[:, None]


class TrendFollower:
    """Moves a forecast onto the trend, unless that has made forecasts worse on this host.

    The gate follows a trend only in part, since most climbs end. But users read the forecast of free memory for leaks.
    """

    def __init__(self, shape: Shape) -> None:
        self._share = trend_share(shape)
        self._prior_share = shape.reach[:, None] / _WEIGHT_SPAN
        self.products = ExponentialAverage([_WEIGHT_SPAN], 2, shape.signals, shape.targets)

    def correction(self, features: FeatureTable, change: Floats) -> Floats:
        """What to add to a forecast of the change, to put it on the trend."""
        return self._share * (features["trend"] - features["trend_certainty"] * change)

    def weight(self, features: FeatureTable, errors: Floats, corrected_errors: Floats) -> Floats:
        """The share of the correction, from 0 to 1, that would have had the least squared error so far.

        The prior counts the present trend as right for `reach` rows, so one steeper than those that failed is followed.
        """
        corrections = errors - corrected_errors
        products = np.array((errors, corrections)) * corrections
        covariance, variance = self.products.run(np.where(np.isnan(products), 0, products))[0]
        prior = self._prior_share * np.square(features["trend"]) + 1e-300
        weight: Floats = np.minimum(np.maximum(covariance + prior, 0) / (variance + prior), 1)
        return weight
