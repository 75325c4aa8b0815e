"""One signal's kinds of day, after the usage patterns of InteGrade's LUPA.

Past days are clustered by their hourly means, with Ward's method. A past day that lies d days back has the weight
2^(-d / HALF_LIFE), multiplied by 1 + SAME_WEEKDAY if it is today's weekday and by 2 if it is yesterday. The prior
chance that today is of a kind is its members' share of the weights. Today's values then update it:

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
SAME_WEEKDAY = 20
CORRELATED_STEPS = 4  # this many neighbouring steps count as one independent observation
USUALLY = 0.75  # of a kind's days
TINY = 1e-20
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_GROUPS = {(0, 1, 2, 3, 4, 5, 6): "Any day", (0, 1, 2, 3, 4): "Weekdays", (5, 6): "Weekends"}


class TypicalDay(NamedTuple):
    name: str
    curve: Floats  # [step of the day]
    days: Ints  # its members, as days since 1970
    hourly: Floats  # [member, hour]: their means
    match: float  # the chance that today is of this kind

    def hours_above(self, level: float) -> list[tuple[int, int]]:
        """From which hour to which the signal is usually at this level or above. (18, 9) runs over midnight."""
        above = (self.hourly >= level).mean(axis=0) >= USUALLY
        edges = np.flatnonzero(np.diff(above, prepend=False, append=False)).tolist()
        if len(edges) > 2 and above[0] and above[-1]:
            edges = [*edges[2:-1], edges[1]]
        return list(zip(edges[::2], edges[1::2], strict=True))


def typical_days(steps: Steps, values: Floats, today: int) -> list[TypicalDay]:
    """Days are UTC. A shape is a day less its median, so that a change of level does not make a new kind of day."""
    is_today = steps // DAY == today
    numbers, levels, shapes = _whole_days(steps[~is_today], values[~is_today])
    if not len(numbers):
        return []
    hourly = _hourly(shapes) + levels[:, None]
    hours = _hourly(_clip_outliers(shapes))
    members = _cluster(hours - hours.mean(axis=1, keepdims=True))
    kinds = members.T > 0
    curves = np.array([_clip_outliers(shapes[own]).mean(axis=0) for own in kinds])

    back = np.abs(today - numbers)
    chances = (0.5 ** np.minimum(back / HALF_LIFE, 10) * (1 + SAME_WEEKDAY * (back % 7 == 0) + (back == 1))) @ members
    if (seen := is_today.sum()) > 1:
        squares = (values[is_today] - curves[:, steps[is_today] % DAY]).var(axis=1) * seen
        variance = (shapes - members @ curves).var(axis=1).mean() + squares.min() / seen + TINY
        chances *= np.exp((squares.min() - squares) / (2 * variance * CORRELATED_STEPS))
    names = _names([numbers[own] for own in kinds], np.array([hourly[own].mean() for own in kinds]))
    return [
        TypicalDay(name, curve + levels[own].mean(), numbers[own], hourly[own], float(chance))
        for name, own, curve, chance in zip(names, kinds, curves, chances / chances.sum(), strict=True)
    ]


def _names(members: list[Ints], means: Floats) -> list[str]:
    """Each kind's usual days of the week. Kinds with the same ones are told apart by their mean values."""
    names = []
    for days in members:
        counts = np.bincount((days + 3) % 7, minlength=7)
        usual = tuple(np.flatnonzero(3 * counts > counts.max()).tolist())  # without the odd holiday
        names.append(_GROUPS.get(usual) or ", ".join(_WEEKDAYS[day] for day in usual))
    for name in set(names):
        if len(alike := [kind for kind in means.argsort() if names[kind] == name]) > 1:
            for kind, word in zip(alike, ["lower", *["middle"] * (len(alike) - 2), "higher"], strict=True):
                names[kind] = f"{name} ({word})"
    return names


def _hourly(days: Floats) -> Floats:
    means: Floats = days.reshape(len(days), 24, -1).mean(axis=2)
    return means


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
    reach = 3 * _smoothed(np.abs(shapes - usual).mean(axis=0))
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


def _smoothed(day: Floats) -> Floats:
    """The mean over the hour around each step, with the day's ends joined."""
    return np.convolve(np.concatenate((day[-6:], day, day[:6])), np.full(13, 1 / 13), "valid")
