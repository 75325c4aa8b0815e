"""The next two days on one node: each signal's seasonal forecast, with its first hour blended with `auto`'s."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.daemons.node.history import CPU, MEMORY, UsageHistory
from loadvane.forecast.live.block import Shape
from loadvane.forecast.paths.days import DAY, STEP
from loadvane.forecast.paths.drift import AHEAD
from loadvane.forecast.paths.habits import CHANCES, FEWEST_STEPS, SPANS, SeasonalModel
from loadvane.host.signals import SIGNALS, Sample
from loadvane.placement.room import WORST, Room, Supply

SIGNS = np.array([-1 if signal.high_is_bad else 1 for signal in SIGNALS.values()], np.float32)

# `auto` is used for three stretches: the first step, the rest of 15 minutes, and the rest of the hour.
_ENDS, _LENGTHS = np.array([1, 3, 12]), np.array([1, 2, 9])
_TRUST = np.array([0.9, 0.6, 0.4])
_NEWS = 4  # a difference of this many error scales means a change since the last step: `auto` gets more weight
_BEND = np.zeros((3, AHEAD))
_BEND[0, :1], _BEND[1, 1:3], _BEND[2, 3:] = 1, 1, np.exp(-np.maximum(np.arange(3, AHEAD) - 11, 0) / 12)
_LOG_SPANS = np.log(SPANS)


class SpanForecasts(NamedTuple):
    expected: Floats  # [signal, span]
    bounds: Floats  # [signal, span, chance]: what the signal stays on the good side of; NaN beyond the reach


class Outlook:
    """Made at each step and immutable, so any thread may read it. A signal without history is NaN."""

    def __init__(self, usage: UsageHistory, step: int, before: "Outlook | None" = None) -> None:
        """`step` is the one that runs now. `before` gives the models, for a day or until the history grows."""
        self.usage, self.step = usage, step
        self._learned_from: int = len(usage.steps)
        if before and before.step // DAY == step // DAY and len(usage.steps) <= 1.05 * before._learned_from:
            self.habits: list[SeasonalModel | None] = before.habits
            self._learned_from = before._learned_from
        else:
            self.habits = [self._learn(signal) for signal in range(len(SIGNALS))]

        latest = usage.select(slice(-DAY, None))
        self.today = latest.select(latest.steps // DAY == step // DAY)
        self._paths, self._unrest = np.full((len(SIGNALS), AHEAD), np.nan), np.full((len(SIGNALS), 1), np.nan)
        self._margins = np.full((len(SIGNALS), len(SPANS), len(CHANCES)), np.nan)
        self.reach = np.zeros(len(SIGNALS), int)  # steps
        self.matches: dict[int, Floats] = {}
        for signal, habits in enumerate(self.habits):
            if habits:
                values = self.today.means[:, signal] * SIGNS[signal]
                known = values == values
                course = habits.course(self.today.steps[known] % DAY, values[known], step % DAY)
                self._paths[signal], self._unrest[signal], self._margins[signal], self.matches[signal] = course
                self.reach[signal] = habits.reach
        self._stretches = np.add.reduceat(self._paths[:, : _ENDS[-1]], _ENDS - _LENGTHS, axis=1) / _LENGTHS

    def paths(self, near: Floats) -> Floats:
        """[signal, step ahead], negated where high is bad. `near` is from `near_means`."""
        apart = near * SIGNS[:, None] - self._stretches
        news = np.square(apart)
        news /= news + np.square(_NEWS * self._unrest) + 1e-300
        paths: Floats = self._paths + (apart * (_TRUST + (1 - _TRUST) * news)) @ _BEND
        return paths

    def over(self, seconds: Floats, near: Floats, sample: Sample) -> SpanForecasts:
        """For spans that begin now."""
        steps = np.minimum(np.ceil(seconds / STEP), AHEAD).astype(int)
        paths = self.paths(near)[:, : steps.max()]
        place = np.interp(np.log(steps), _LOG_SPANS, np.arange(len(SPANS)))
        low, high, share = np.floor(place).astype(int), np.ceil(place).astype(int), (place % 1)[:, None]
        margins = (1 - share) * self._margins[:, low] + share * self._margins[:, high]
        bounds = (np.minimum.accumulate(paths, axis=1)[:, steps - 1, None] + margins) * SIGNS[:, None, None]

        ceilings = np.array(sample.ceilings, float)[:, None]
        expected = np.minimum(np.maximum(paths * SIGNS[:, None], 0), ceilings).cumsum(axis=1)[:, steps - 1] / steps
        ceilings[MEMORY] = sample["free_mem"]  # the span includes this moment
        beyond = np.where(steps <= self.reach[:, None], 0, np.nan)
        return SpanForecasts(
            expected + beyond, np.minimum(np.maximum(bounds, 0), ceilings[:, None]) + beyond[:, :, None]
        )

    def room(self, duration: float, speed: float, near: Floats, sample: Sample) -> Room:
        """Over the duration, or as much of it as the history allows."""
        covered = min(duration, float(self.reach[[CPU, MEMORY]].min() * STEP))
        spans = self.over(np.array([covered or STEP]), near, sample)

        def supply(signal: int, unit: float, total: float) -> Supply:
            if not covered:
                return Supply(total=total, expected=float(near[signal, 0]) * unit)
            curve = (spans.bounds[signal, 0] * unit).tolist()
            expected = float(spans.expected[signal, 0]) * unit
            return Supply(total=total, expected=expected, worst=min(curve[WORST], expected), stays_free=curve)

        cpu, memory = supply(CPU, sample["cpus"], sample["cpus"]), supply(MEMORY, 1, sample["total_mem"])
        return Room(duration=duration, covered=covered, speed=speed, cpu=cpu, memory=memory)

    def _learn(self, signal: int) -> SeasonalModel | None:
        steps, means, dips = self.usage
        if (known := ~np.isnan(means[:, signal])).sum() < FEWEST_STEPS:
            return None
        values = means[known, signal] * SIGNS[signal]
        return SeasonalModel(steps[known], values, dips[known] * (signal == MEMORY), self.step // DAY)


@lru_cache(maxsize=1)
def near_means(shape: Shape) -> Floats:
    """[target, stretch]: a product with this turns `auto`'s forecasts into its means over the three stretches."""
    spans = np.array([*(2 * horizon for horizon in shape.horizons), *shape.windows]) * shape.interval
    # The value at a horizon is about the mean up to twice as far, but a window's own forecast is better.
    usable = [target for target in spans.argsort() if target >= len(shape.horizons) or spans[target] < 3 * STEP]
    totals = [np.interp(_ENDS * STEP, spans[usable], one[usable]) * _ENDS for one in np.eye(shape.targets)]
    means: Floats = np.diff(totals, prepend=0) / _LENGTHS
    return means
