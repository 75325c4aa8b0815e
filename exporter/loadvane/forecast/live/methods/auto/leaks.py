"""Follows a fall or climb that is new to this host, such as a memory leak, also where noise hides the line.

The gate expects a signal that is far from its usual values to return to them. A leak is the exception. To find one, the
last hour is cut into eight parts, and there are seven moves from one part's mean to the next:

    pace = min(the median move, the mean move), counted in the direction of the mean move

The median ignores a step, and the mean ignores the teeth of a sawtooth.
"""

import numpy as np

from loadvane.common.arrays import Floats, clamp
from loadvane.common.units import DAY
from loadvane.forecast.live.block import Shape
from loadvane.forecast.live.methods.auto.features import FeatureTable, SampleBuffer
from loadvane.forecast.live.methods.auto.trend import trend_share
from loadvane.forecast.live.smoothing import ExponentialAverage

_SECONDS, _PARTS, _EARLIER_PARTS = 3600, 8, 32
_MOVES = _PARTS - 1
_USUAL_SECONDS = 2 * DAY  # the memory of the usual pace
_FURTHEST = 2 * _PARTS  # parts ahead; no move is extended for longer
_ROUNDING = 1e-9

# Each test fails at its first number, and passes in full at its second. With these, no return is forecast:
_NEW = (0.1, 0.3)  # the distance beyond the range of the four hours before, over the hour's move
_NOT_DAILY = (0.3, 0.6)  # the distance from the usual value at this time of the day, over the hour's move
_FAST = (6, 11)  # the pace over the usual pace
_EVEN = (0.5, 0.6)  # the median move over the mean move
_NOT_UNDONE = (-3, -1.5)  # the last sample's distance from the last part, over the mean move
# To promise memory that will not come back is the worst mistake, so a fall of free memory needs less proof:
_MEMORY_NEW, _MEMORY_FAST, _MEMORY_EVEN = (0.05, 0.2), (3, 5), (0.2, 0.3)
_ALERT_SECONDS = 900  # up to the memory alert's horizon a return stays, or short jobs would raise false alerts
# With these as well as the first five, the forecast goes on at the same pace:
_VERY_NEW, _VERY_FAST, _VERY_EVEN = (0.3, 0.55), (8, 15), (0.6, 0.9)
_ONE_WAY = (0.55, 0.75)  # the mean move over the mean size of the moves
_STEADY = (0.1, 0.5)  # the third smallest move over the mean move
_ONGOING = (0, 0.5)  # the mean of the last two moves over the mean move


class LeakFollower:
    def __init__(self, shape: Shape, samples: SampleBuffer) -> None:
        parts = _PARTS + _EARLIER_PARTS
        self._part = int(np.clip(round(_SECONDS / shape.interval / _PARTS), 1, samples.length // parts - 1))
        self._samples, self._places = samples, samples.places(np.arange(parts + 1)[:, None, None] * self._part)
        self._parts_ahead, self._share = np.minimum(shape.lead / self._part, _FURTHEST)[:, None], trend_share(shape)
        span = max(_USUAL_SECONDS / shape.interval, parts * self._part)
        self._prior = self._part / span  # the present pace counts as usual for one part, so a new host needs calm hours
        self._is_memory = (np.arange(shape.signals) == shape.free_memory)[:, None, None]
        self._beyond_alert = (shape.lead * shape.interval > _ALERT_SECONDS)[:, None]
        self.usual = ExponentialAverage([span], 2, shape.signals, 1)  # the weighted pace, and its weight

    def follow(self, features: FeatureTable, change: Floats) -> Floats:
        """Take a forecast of the change, as [signal, target, row], and return it corrected for a leak."""
        sums = self._samples.sums(self._places)
        means = (sums[:-1] - sums[1:]) / self._part  # newest first
        direction = np.copysign(1, means[0] - means[_MOVES])
        means *= direction
        moves, rounding = means[:_MOVES] - means[1:_PARTS], _ROUNDING * np.abs(means).max(axis=0) + 1e-200
        ranked, whole = np.sort(moves, axis=0), means[0] - means[_MOVES] + rounding
        median, mean = ranked[_MOVES // 2], whole / _MOVES
        pace = clamp(median, 0, mean)

        beyond = (means[0] - means[_PARTS:].max(axis=0)) / whole
        from_daily = np.where(features["day_seen"], -direction * features["day_median_return"] / whole, 1)
        not_daily = _passes(from_daily, _NOT_DAILY)
        new = np.minimum(_passes(beyond, _NEW), not_daily)
        # A move into new values is left out of the usual pace, or a long leak would come to look usual.
        old = 1 - new
        total, weight = self.usual.run(np.array((pace * old, old)))[0]
        speed = pace * (weight + self._prior) / (total + self._prior * pace + rounding)
        if not ((beyond > _MEMORY_NEW[0]) & (speed > _MEMORY_FAST[0])).any():  # the usual case
            return change

        not_undone = _passes((direction * self._samples.present() - means[0]) / mean, _NOT_UNDONE)
        no_return = np.minimum.reduce((new, _passes(speed, _FAST), _passes(median / mean, _EVEN), not_undone))
        goes_on = np.minimum.reduce(
            (
                no_return,
                _passes(beyond, _VERY_NEW),
                _passes(speed, _VERY_FAST),
                _passes(median / mean, _VERY_EVEN),
                _passes(whole / (np.abs(moves).sum(axis=0) + rounding), _ONE_WAY),
                _passes(ranked[2] / mean, _STEADY),
                _passes(moves[:2].mean(axis=0) / mean, _ONGOING),
            )
        )
        memory_tests = _passes(beyond, _MEMORY_NEW), _passes(speed, _MEMORY_FAST), _passes(median / mean, _MEMORY_EVEN)
        memory_falls = np.minimum.reduce((*memory_tests, not_daily, not_undone))
        no_return = np.where(self._is_memory & (direction < 0), memory_falls * self._beyond_alert, no_return)
        coming_pace = np.maximum(pace, moves[:3].min(axis=0))  # a leak may have begun late in the hour, or sped up
        onward = direction * change
        onward -= self._share * no_return * np.minimum(onward, 0)
        onward += self._share * goes_on * (coming_pace * self._parts_ahead - onward)
        corrected: Floats = direction * onward
        return corrected


def _passes(value: Floats, test: tuple[float, float]) -> Floats:
    """From 0 to 1."""
    fails, passes = test
    return clamp((value - fails) / (passes - fails), 0, 1)
