"""Candidates from the same point of earlier cycles, and how well each would have done lately."""

from typing import Literal, NamedTuple

import numpy as np

from loadvane.common.arrays import Floats, Ints
from loadvane.common.units import DAY, WEEK
from loadvane.forecast.paths.arrays import (
    FIVE,
    THREE,
    Named,
    log_ratio,
    mean,
    median,
    otherwise,
    quantiles,
    spread,
    squash,
)
from loadvane.forecast.paths.similar_days import SimilarDays
from loadvane.forecast.paths.window import Window


class Profile(NamedTuple):
    period: str
    cycles: int
    levels: tuple[float, ...]
    reach: int = 0  # seconds either side of the point
    points: int = 1  # samples within that reach
    form: Literal["plain", "detrended", "smoothed"] = "plain"  # less the mean of one cycle, or the mean of an hour
    like: Literal["", "last day", "weekday"] = ""  # takes the days most like this one, in place of the latest


# One that lacks history takes the values of the one before it.
PROFILES = {
    "hour": Profile("hour", 6, (0.5,)),
    "hour, detrended": Profile("hour", 24, FIVE, form="detrended"),
    "short": Profile("short", 8, THREE),
    "yesterday": Profile("day", 1, (0.5,)),
    "day, smoothed": Profile("day", 5, (0.5,), form="smoothed"),
    "day, wide": Profile("day", 6, FIVE, reach=2000, points=5),
    "day, recent": Profile("day", 3, (0.5,), reach=300, points=3),
    "day": Profile("day", 7, FIVE),
    "day, detrended": Profile("day", 16, FIVE, form="detrended"),
    "like the last day": Profile("day", 5, THREE, like="last day"),
    "like the weekday": Profile("day", 5, THREE, like="weekday"),
    "last week": Profile("week", 1, (0.5,)),
    "week": Profile("week", 4, FIVE, reach=600, points=3),
    "week, detrended": Profile("week", 8, THREE, reach=300, points=3, form="detrended"),
    "week, smoothed": Profile("week", 3, (0.5,), form="smoothed"),
    "long": Profile("long", 3, THREE),
}
# The profiles that are also moved by the median of their latest misses.
_SHIFTED = {
    "the last miss": ("hour, detrended", "yesterday", "day, detrended", "day and week"),
    "4 misses": ("hour, detrended", "yesterday", "day, detrended", "week", "day and hour", "like the weekday"),
    "16 misses": ("hour, detrended", "day", "day, detrended", "week", "long", "day and hour", "like the last day"),
    "the day's misses": ("day", "week", "week, smoothed", "day and hour", "like the weekday"),
}
_NOT_CANDIDATES = ("hour", "day, smoothed", "day, recent", "week, smoothed")  # they serve as inputs and as parts
_STRETCHED = ("day and hour", "day, detrended", "week", "like the weekday")
_RECENT, _SPREAD = 16, 24  # checks of the last steps, and of the last day and week


class SeasonalCandidates:
    def __init__(self, window: Window, periods: Named, slopes: Named) -> None:
        self._window, self._periods, self._slopes = window, periods, slopes
        self._similar = SimilarDays(window)
        self._detrended, self._means = {}, {}
        for period in ("hour", "day", "week"):
            means = window.moving_mean(round(periods[period].item()))
            self._detrended[period] = window.values - means
            self._means[period] = otherwise(means[:, :1], window.last)[..., None]

        day, week = round(max(window.steps(DAY), 24)), round(max(window.steps(WEEK), 96))
        checks = np.concatenate([np.arange(_RECENT), spread(day, _SPREAD), spread(week, _SPREAD)])
        seen = window.at(checks[None])[:, None]
        fitted = {name: median(self._samples(profile, -checks)) for name, profile in PROFILES.items()}
        fitted |= self._combined(fitted, -checks)
        self._order = list(fitted)
        misses = seen - np.stack([*fitted.values(), np.zeros_like(seen[:, 0])], axis=1)  # the last has no cycle

        parts = np.split(misses, [_RECENT, _RECENT + _SPREAD], axis=-1)
        middles = [median(part) for part in parts]
        shifts = np.stack([misses[..., 0], median(misses[..., :4]), *middles[:2]], axis=-1)[:, :-1]
        self._shifts = otherwise(shifts, 0)
        errors = np.stack(
            [
                mean(np.abs(error))
                for part, middle in zip(parts, middles, strict=True)
                for error in (part, part - middle[..., None], np.diff(part))
            ],
            axis=-1,
        )
        share = (misses == misses).mean(axis=-1, dtype=np.float32)
        # Each part has three errors: plain, less their median, and of the changes. They are given as ratios to the
        # errors of having no cycle, whose plain error means nothing.
        gains = log_ratio(errors[:, :-1], errors[:, -1:, [1, 1, 2, 4, 4, 5, 7, 7, 8]]).clip(-4, 3)
        self.inputs = {"errors without a cycle": squash(errors[:, -1]), "share of checks made": share}
        self.inputs |= self._similar.inputs
        for index, name in enumerate(fitted):
            self.inputs[f"{name}: errors"] = gains[:, index] * (share[:, index, None] > 0)
            self.inputs[f"{name}: shifts"] = squash(self._shifts[:, index])
        self._stretches = {}
        for name in _STRETCHED:
            self._stretches[name] = _regression(fitted[name][:, :-_SPREAD], seen[:, 0, :-_SPREAD])
            self.inputs[f"{name}: stretch"] = self._stretches[name][1] - 1
        self._usual_misses = otherwise(quantiles(misses[..., _RECENT:], THREE[::2]), 0)

    def candidates(self, ahead: Ints) -> Named:
        found, middles = {}, {}
        fallback = self._window.last
        for name, profile in PROFILES.items():
            found[name] = otherwise(self._quantiles(profile, ahead), fallback[:, None])
            fallback = middles[name] = found[name][:, len(profile.levels) // 2]
        for name, values in self._combined(middles, ahead).items():
            middles[name] = otherwise(values, middles["day"])
            found[name] = middles[name][:, None]
        for index, (misses, names) in enumerate(_SHIFTED.items()):
            shifts = self._shifts[:, [self._order.index(name) for name in names], index, None]
            found[f"profiles plus {misses}"] = np.stack([middles[name] for name in names], axis=1) + shifts
        for name, (offset, factor) in self._stretches.items():
            found[f"{name}, stretched"] = (offset + factor * middles[name])[:, None]
        for name in ("day and hour", "week, detrended"):
            index = self._order.index(name)
            found[f"{name} plus usual misses"] = middles[name][:, None] + self._usual_misses[:, :, index, None]
        for period, cycles in (("day", 7), ("week", 3)):
            growth = self._slopes[period][..., None] * ahead.astype(np.float32)
            found[f"{period}, growing"] = middles[f"{period}, detrended"][:, None] + growth
            found[f"{period}, same moves"] = self._same_moves(period, cycles, ahead, growth)
        return {name: values for name, values in found.items() if name not in _NOT_CANDIDATES}

    def _combined(self, middles: Named, ahead: Ints) -> Named:
        """Two cycles at once. "Day and week" is an earlier week, plus how the last days differed from that week."""
        window, day = self._window, self._periods["day"].item()
        days = np.rint((np.maximum(np.ceil(ahead / day), 1)[:, None] + np.arange(3)) * day)
        weeks = np.rint((np.maximum(np.ceil(ahead / day / 7), 1)[:, None] + np.arange(2)) * day * 7)
        days, weeks = days.astype(np.intp)[None, :, None], weeks.astype(np.intp)[None, :, :, None]
        now = ahead[:, None, None]
        sums = window.at(weeks - now) + window.at(days - now) - window.at(weeks + days - now)
        return {
            "day and hour": middles["day, smoothed"] + middles["hour, detrended"] - self._means["hour"][:, 0],
            "day and week": median(sums.reshape(len(sums), len(ahead), -1)),
        }

    def _quantiles(self, profile: Profile, ahead: Ints) -> Floats:
        period = self._periods[profile.period]
        repeats = profile.period in ("hour", "day") and profile.like != "weekday"
        if repeats and period.item().is_integer() and period.item() < len(ahead):
            cycle = np.arange(1, int(period.item()) + 1)  # the later cycles are the same
            return quantiles(self._samples(profile, cycle), profile.levels).take((ahead - 1) % len(cycle), axis=2)
        return quantiles(self._samples(profile, ahead), profile.levels)

    def _samples(self, profile: Profile, ahead: Ints) -> Floats:
        """[series, step, sample]. A step of 0 or less is in the past, and gets only the cycles before its own."""
        window, period = self._window, self._periods[profile.period][..., None]
        if profile.like:
            return window.at(self._similar.back(profile.like, ahead))
        cycles = min(profile.cycles, window.span // int(period.min()) if profile.period == "week" else profile.cycles)
        first = np.maximum(np.ceil(ahead[:, None] / period), 1)
        back = np.rint((first + np.arange(cycles)) * period).astype(np.intp) - ahead[:, None]
        if profile.points > 1:
            near = np.rint(np.linspace(-1, 1, profile.points) * profile.reach / window.step_seconds).astype(np.intp)
            back = (back[..., None] + sorted(set(near))).reshape(len(back), len(ahead), -1)
        if profile.form == "smoothed":
            hour = round(self._periods["hour"].item())
            return window.at(back - hour // 2, window.moving_mean(hour))
        if profile.form == "detrended":
            return window.at(back, self._detrended[profile.period]) + self._means[profile.period]
        return window.at(back)

    def _same_moves(self, name: str, cycles: int, ahead: Ints, growth: Floats) -> Floats:
        """The last value, plus what the series did from this point of earlier cycles, plus whole cycles of growth."""
        window, period = self._window, self._periods[name].item()
        whole = (np.ceil(ahead / period) - 1) * period
        starts = np.rint(np.arange(1, cycles + 1) * period).astype(np.intp)
        ends = starts - np.rint(ahead - whole).astype(np.intp)[:, None]
        moves = quantiles(window.at(ends[None]) - window.at(starts[None, None]), THREE)
        paths: Floats = window.last[..., None] + otherwise(moves + growth * (whole / ahead).astype(np.float32), growth)
        return paths


def _regression(profile: Floats, seen: Floats) -> tuple[Floats, Floats]:
    """The offset and factor that fit a profile to what was seen. The factor is drawn towards 1."""
    profile, seen = profile + 0 * seen, seen + 0 * profile
    usual, level = mean(profile)[:, None], mean(seen)[:, None]
    shape, misses = profile - usual, seen - level - (profile - usual)
    factor = (1 + mean(shape * misses) / (mean(shape**2) + 0.3 * mean(misses**2) + 1e-4))[:, None].clip(0.2, 3)
    return level - factor * usual, factor
