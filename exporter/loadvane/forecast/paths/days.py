"""One signal's kinds of day, after the usage patterns of InteGrade's LUPA.

Past days are clustered by their hourly means, with Ward's method. For a given date, a past day at a distance of d days
has the weight 2^(-d / HALF_LIFE), multiplied by 1 + w if it is the same weekday (w is the best of SAME_WEEKDAY) and by
2 if it is the day before. A kind's prior chance is its members' share of the weights. Today's values then update it:

    chance ~ prior * exp(-squared error / (2 * variance * CORRELATED_STEPS))
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from loadvane.common.arrays import Floats, Ints

STEP = 300  # seconds
DAY = 86_400 // STEP
Steps = NDArray[np.int32]  # Unix time of each step's start, over STEP

KINDS = 3  # at most, and at most one for every two days
DISTINCT = 4  # kinds stay apart if they differ this many times more than the days within one
HALF_LIFE = 10  # days
SAME_WEEKDAY = (2, 20, 200)  # candidates for the extra weight of the same weekday
POOLED = 0.3  # days' worth of all other days in each kind, which steadies a kind with few members
CORRELATED_STEPS = 4  # this many neighbouring steps count as one independent observation
TINY = 1e-20


class TypicalDay(NamedTuple):
    curve: Floats  # [step of the day]
    days: Ints  # its members, as days since 1970


class TypicalDays:
    """Days are UTC. A shape is a day less its median, so that a change of level does not make a new kind of day."""

    def __init__(self, steps: Steps, values: Floats) -> None:
        self._numbers, self._levels, shapes = _whole_days(steps, values)
        self._gains, self._variance, self._weekly = np.zeros(2), TINY, SAME_WEEKDAY[0]
        self._shapes = shapes
        self._members: Floats = np.ones((len(shapes), 1))  # [day, kind]
        if len(shapes):
            hours = _clip_outliers(shapes).reshape(len(shapes), 24, -1).mean(axis=2)
            self._members = _cluster(hours - hours.mean(axis=1, keepdims=True))
            for own in self._members.T > 0:
                shapes[own] = _clip_outliers(shapes[own])
            self._weekly = min(SAME_WEEKDAY, key=lambda own: np.abs(shapes - self._blend(self._numbers, own)).sum())
            self._learn_gains()

    def expected(self, days: Ints | Steps) -> Floats:
        """[day, step]: the shape of each day, from the other days alone, so that its errors are out of sample."""
        return self._shrink(self._blend(days, self._weekly))

    def candidates(self, day: int) -> tuple[Floats, Floats]:
        """[kind, step] and [kind]: the shapes that this day may take, and the chance of each before it begins."""
        weights, chances = self._weights(np.array([day]), self._weekly)
        return self._shrink(weights[0] @ self._shapes), chances[0]

    def match(self, shapes: Floats, chances: Floats, values: Floats) -> Floats:
        """The chances once today's `values` are seen, given [kind, value] of what each kind has at those steps."""
        if len(values) < 2:
            return chances
        errors = values - shapes
        squares = np.square(errors - errors.sum(axis=1, keepdims=True) / len(values)).sum(axis=1)
        least = squares.min()
        likely: Floats = chances * np.exp(
            (least - squares) / (self._variance + least / len(values)) / 2 / CORRELATED_STEPS
        )
        return likely / float(likely.sum())

    def typical(self) -> list[TypicalDay]:
        kinds = self._members.T > 0 if len(self._numbers) else ()
        return [
            TypicalDay(self._shapes[own].mean(axis=0) + self._levels[own].mean(), self._numbers[own]) for own in kinds
        ]

    def _weights(self, days: Ints | Steps, weekly: int) -> tuple[Floats, Floats]:
        """[day, kind, past day] that make up each kind's shape, and [day, kind] of chances."""
        apart = days[:, None] - self._numbers
        near = 0.5 ** np.minimum(np.abs(apart) / HALF_LIFE, 10) * (apart != 0)
        votes = (near * (1 + weekly * (apart % 7 == 0) + (apart == 1))) @ self._members + TINY
        weights = near[:, None] * (self._members.T + POOLED / max(len(self._numbers), 1))
        weights /= weights.sum(axis=2, keepdims=True) + TINY
        return weights.astype(np.float32), votes / votes.sum(axis=1, keepdims=True)

    def _blend(self, days: Ints | Steps, weekly: int) -> Floats:
        weights, chances = self._weights(days, weekly)
        blend: Floats = (chances[:, :, None] * weights).sum(axis=1, dtype=np.float32) @ self._shapes
        return blend

    def _learn_gains(self) -> None:
        """Least-squares factors from 0 to 1 for the smooth part and the detail. They shrink what does not repeat."""
        blend = self._blend(self._numbers, self._weekly)
        for band, (predicted, actual) in enumerate(zip(_bands(blend), _bands(self._shapes), strict=True)):
            predicted -= predicted.mean(axis=1, keepdims=True)
            self._gains[band] = np.clip(np.vdot(predicted, actual) / (np.vdot(predicted, predicted) + TINY), 0, 1)
        self._variance += float((self._shapes - self._shrink(blend)).var(axis=1).mean())

    def _shrink(self, shapes: Floats) -> Floats:
        smooth, detail = _bands(shapes)
        return float(self._gains[0]) * smooth + float(self._gains[1]) * detail


def _median(values: Floats) -> Floats:
    """Along the first axis. numpy's own would load its masked arrays, which cost the exporter a megabyte."""
    ordered = np.sort(values, axis=0)
    middle: Floats = (ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2
    return middle


def _whole_days(steps: Steps, values: Floats) -> tuple[Ints, Floats, Floats]:
    """The numbers, medians and shapes of the days that are at least half known. One such day makes no pattern."""
    numbers, levels, shapes = [], [], []
    dates = steps // DAY
    for number in sorted(set(dates[np.diff(dates, prepend=-1) != 0].tolist())):
        own = dates == number
        if own.sum() >= DAY / 2:
            numbers.append(number)
            levels.append(_median(values[own]))
            shapes.append(np.full(DAY, np.nan, np.float32))
            shapes[-1][steps[own] % DAY] = values[own] - levels[-1]
    if len(shapes) < 2:
        return np.zeros(0, np.int64), np.zeros(0), np.zeros((0, DAY), np.float32)
    missing = np.isnan(days := np.array(shapes))
    days[missing] = 0
    for day in np.flatnonzero(missing.any(axis=1)):  # its gaps are filled from the day that is most like it
        unlike = np.abs(days - days[day])[:, ~missing[day]].sum(axis=1)
        unlike[missing[:, missing[day]].mean(axis=1) > 0.5] = np.inf
        days[day, missing[day]] = days[unlike.argmin(), missing[day]]
    return np.array(numbers), np.array(levels), days


def _clip_outliers(shapes: Floats) -> Floats:
    usual = _median(shapes)
    reach = 3 * _bands(np.abs(shapes - usual).mean(axis=0, keepdims=True))[0]
    return np.minimum(np.maximum(shapes, usual - reach), usual + reach)


def _cluster(days: Floats) -> Floats:
    """[day, kind] of ones and zeros, by Ward's method, which needs no random start."""
    members = np.eye(len(days))
    while len(members) > 1:
        sizes = members.sum(axis=1)
        centres = members @ days / sizes[:, None]
        products = centres @ centres.T
        cost = (products.diagonal() + products.diagonal()[:, None] - 2 * products) / (1 / sizes + 1 / sizes[:, None])
        np.fill_diagonal(cost, np.inf)
        kept, merged = divmod(int(cost.argmin()), len(cost))
        scatter = np.square(days - members.T @ centres).sum() / max(len(days) - len(members), 1)
        if len(members) <= min(KINDS, len(days) // 2) and cost[kept, merged] > DISTINCT * scatter:
            break
        members[kept] += members[merged]
        members = np.delete(members, merged, axis=0)
    return members.T


def _bands(shapes: Floats) -> tuple[Floats, Floats]:
    """The mean over the hour around each step, with the day's ends joined, and the rest."""
    sums = np.concatenate((shapes[:, -7:], shapes, shapes[:, :6]), axis=1).cumsum(axis=1)
    smooth = (sums[:, 13:] - sums[:, :-13]) / 13
    return smooth, shapes - smooth
