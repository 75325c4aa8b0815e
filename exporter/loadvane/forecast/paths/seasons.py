"""Candidates from the same point of earlier cycles, and how well each would have done lately."""

from typing import NamedTuple

import numpy as np

from .window import (
    DAY,
    FIVE,
    THREE,
    WEEK,
    Floats,
    Ints,
    Named,
    Window,
    log_ratio,
    mean,
    median,
    otherwise,
    quantiles,
    spread,
    squash,
)


class Profile(NamedTuple):
    period: str
    cycles: int
    levels: tuple[float, ...]
    reach: int = 0  # seconds either side of the point
    points: int = 1  # samples within that reach
    detrended: bool = False  # less the mean of one cycle


# One that lacks history takes the values of the one before it.
PROFILES = {
    "hour": Profile("hour", 6, THREE),
    "hour, detrended": Profile("hour", 32, FIVE, detrended=True),
    "short": Profile("short", 8, THREE),
    "yesterday": Profile("day", 1, (0.5,)),
    "day, smooth": Profile("day", 6, FIVE, reach=2000, points=5),
    "day, recent": Profile("day", 3, THREE, reach=300, points=3),
    "day": Profile("day", 7, FIVE),
    "day, detrended": Profile("day", 21, FIVE, detrended=True),
    "last week": Profile("week", 1, (0.5,)),
    "week": Profile("week", 4, FIVE, reach=600, points=5),
    "week, detrended": Profile("week", 8, THREE, reach=300, points=3, detrended=True),
    "long": Profile("long", 3, THREE),
}
_RECENT, _SPREAD = 16, 24  # checks of the last steps, and of the last day and week


class Seasons:
    def __init__(self, window: Window, periods: Named, slopes: Named) -> None:
        self._window, self._periods, self._slopes = window, periods, slopes
        self._detrended, self._means = {}, {}
        for period in ("hour", "day", "week"):
            means = window.moving_mean(round(periods[period].item()))
            self._detrended[period] = window.values - means
            self._means[period] = otherwise(means[:, :1], window.last)[..., None]

        day, week = round(max(window.steps(DAY), 24)), round(max(window.steps(WEEK), 96))
        checks = np.concatenate([np.arange(_RECENT), spread(day, _SPREAD), spread(week, _SPREAD)])
        seen = window.at(checks[None])[:, None]
        fitted = {name: median(self._samples(profile, -checks)) for name, profile in PROFILES.items()}
        fitted["day and hour"] = fitted["day, smooth"] + fitted["hour, detrended"] - self._means["hour"][:, 0]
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
        # The errors of each profile are given as ratios to those of having none.
        gains = log_ratio(errors[:, :-1], errors[:, -1:, [1, 1, 2, 4, 4, 5, 7, 7, 8]]).clip(-4, 3)
        self.inputs = {"errors without a cycle": squash(errors[:, -1]), "share of checks made": share}
        for index, name in enumerate(fitted):
            self.inputs[f"{name}: errors"] = gains[:, index] * (share[:, index, None] > 0)
            self.inputs[f"{name}: shifts"] = squash(self._shifts[:, index])
        self._usual_misses = otherwise(quantiles(misses[..., _RECENT:], THREE[::2]), 0)

    def candidates(self, ahead: Ints) -> Named:
        found, middles = {}, {}
        fallback = self._window.last
        for name, profile in PROFILES.items():
            found[name] = otherwise(quantiles(self._samples(profile, ahead), profile.levels), fallback[:, None])
            fallback = middles[name] = found[name][:, len(profile.levels) // 2]
        middles["day and hour"] = middles["day, smooth"] + middles["hour, detrended"] - self._means["hour"][:, 0]
        stacked = np.stack(list(middles.values()), axis=1)
        found["day and hour"] = stacked[:, -1:]
        for shift, name in ((0, "last miss"), (2, "recent misses"), (3, "the day's misses")):
            found[f"profiles plus {name}"] = stacked + self._shifts[:, :, shift, None]
        for name in ("day and hour", "week, detrended"):
            index = list(middles).index(name)
            found[f"{name} plus usual misses"] = middles[name][:, None] + self._usual_misses[:, :, index, None]
        for period, cycles in (("day", 7), ("week", 3)):
            growth = self._slopes[period][..., None] * ahead.astype(np.float32)
            found[f"{period}, growing"] = middles[f"{period}, detrended"][:, None] + growth
            found[f"{period}, same moves"] = self._same_moves(period, cycles, ahead, growth)
        return found

    def _samples(self, profile: Profile, ahead: Ints) -> Floats:
        """[series, step, sample]. A step of 0 or less is in the past, and gets only the cycles before its own."""
        window, period = self._window, self._periods[profile.period][..., None]
        cycles = min(profile.cycles, window.span // int(period.min()) if profile.period == "week" else profile.cycles)
        first = np.maximum(np.ceil(ahead[:, None] / period), 1)
        back = np.rint((first + np.arange(cycles)) * period).astype(np.intp) - ahead[:, None]
        if profile.points > 1:
            near = np.rint(np.linspace(-1, 1, profile.points) * profile.reach / window.step_seconds).astype(np.intp)
            back = (back[..., None] + sorted(set(near))).reshape(len(back), len(ahead), -1)
        if profile.detrended:
            return window.at(back, self._detrended[profile.period]) + self._means[profile.period]
        return window.at(back)

    def _same_moves(self, name: str, cycles: int, ahead: Ints, growth: Floats) -> Floats:
        """The last value, plus what the series did from this point of earlier cycles, plus whole cycles of growth."""
        window, period = self._window, self._periods[name].item()
        whole = (np.ceil(ahead / period) - 1) * period
        starts = np.rint(np.arange(1, cycles + 1) * period).astype(np.intp)
        ends = starts - np.rint(ahead - whole).astype(np.intp)[:, None]
        moves = quantiles(window.at(ends[None]) - window.at(starts[None, None]), THREE)
        return window.last[..., None] + otherwise(moves + growth * (whole / ahead).astype(np.float32), growth)
