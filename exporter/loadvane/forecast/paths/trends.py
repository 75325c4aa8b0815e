"""Candidates that are flat or straight: quantiles of the past, and robust lines through it."""

import numpy as np

from loadvane.common.arrays import Floats, Ints
from loadvane.common.units import DAY, WEEK
from loadvane.forecast.paths.arrays import FIVE, THREE, log_ratio, mean, median, otherwise, quantiles, spread, squash
from loadvane.forecast.paths.jumps import LATEST, jumps_since
from loadvane.forecast.paths.window import Window

_FURTHEST = 100  # a line levels off at this many times the span that it was fitted to
_TRUSTED = 16  # for about this many samples after a jump, the network trusts the shortest lines


class LevelCandidates:
    def __init__(self, window: Window) -> None:
        self.values = {"last": window.last}
        self.inputs = {}
        found = window.last
        for span in (4, 12, 48, 192, 768, 3072):
            samples = window.at(spread(span, 256)[None])
            found = otherwise(quantiles(samples, THREE if span == 4 else FIVE), found if span > 12 else window.last)
            self.values[f"level of {span}"] = found
            deviation = np.abs(samples - found[:, found.shape[1] // 2, None])
            shape = [mean(np.sign(window.last - samples)), mean(np.sign(deviation)), squash(mean(deviation))]
            self.inputs[f"rank, variety and deviation of {span}"] = np.column_stack(shape)
        for name, span in (("256", 256), ("all", window.span)):
            extremes = [extreme.reduce(window.values[:, :span], axis=1) for extreme in (np.fmin, np.fmax)]
            self.values[f"range of {name}"] = otherwise(np.column_stack(extremes), window.last)
        whole = self.values["range of all"]
        self.values["beyond the range"] = whole + 3 * (whole - whole[:, ::-1])
        self.inputs |= {name: squash(values) for name, values in self.values.items()}
        for size, count in ((1, 16), (4, 12), (16, 12), (64, 12)):
            self.inputs[f"means of {size}"] = squash(window.block_means(size, count))
        self.inputs["means of day"] = squash(window.block_means(round(window.steps(DAY)), 15))


class LineCandidates:
    """A slope is the median change over a lag. A step bends it only while it lies within most of those changes.

    A short line is then so steep that even a small weight on it sets the forecast. So `without_jumps` takes the latest
    jumps out of the short lines. It only flattens a line, and leaves the network's inputs as they are.
    """

    def __init__(self, window: Window, without_jumps: bool) -> None:
        day, week = round(window.steps(DAY)), round(window.steps(WEEK))
        fits = {str(lag): (lag, lag) for lag in (2, 5, 12, 32, 96, 288, 864, 2592)}
        fits |= {"3 in 200": (3, 200), "day": (day, 7 * day), "week": (week, 2 * week)}
        lags, spans = np.array(list(fits.values())).T
        back = np.stack(
            [np.pad(spread(span, 48), (0, max(48 - span, 0)), constant_values=-1) for span in spans.tolist()]
        )
        older = np.where(back < 0, -1, back + lags[:, None])
        new, old = window.at(back[None]), window.at(older[None])
        changes = new - old
        change = median(changes)
        slopes = _slopes(change, fits)
        rests = np.concatenate([new, old], axis=-1) + slopes[..., None] * np.hstack([back, older]).astype(np.float32)
        from_last = window.last + slopes * window.gap[:, None].astype(np.float32)
        fitted = otherwise(median(rests), from_last)

        self.slopes = {name: slopes[:, index, None] for index, name in enumerate(fits)}
        self._starts = np.hstack([from_last, fitted[:, 3::2]])
        if without_jumps:
            since, short = jumps_since(window), lags + spans <= LATEST
            rest = change.copy()
            rest[:, short] = median(changes[:, short] - since[:, older[short]] + since[:, back[short]])
            slopes = _weighed(_slopes(rest, fits), since).clip(np.minimum(slopes, 0), np.maximum(slopes, 0))
        self._slopes = np.hstack([slopes, slopes[:, 3::2]])
        self._reach = _FURTHEST * np.concatenate([lags + spans, (lags + spans)[3::2]])

        earlier = np.stack([2 * lag + spread(max(16 * lag, 512), 48) for lag in lags.tolist()])[None]
        usual = mean(np.abs(window.at(earlier) - window.at(earlier + lags[:, None])))
        size = np.abs(change)
        self.inputs = {
            "lines: change": squash(change),
            "lines: start": squash(fitted),
            "lines: agreement": mean(np.sign(changes)),
            "lines: change over its noise": log_ratio(size, mean(np.abs(changes - change[..., None]))) / 2,
            "lines: change over the usual": log_ratio(size, usual) / 2,
            "lines: error": squash(mean(np.abs(rests - fitted[..., None]))),
            "steps: share up less share down": np.column_stack(
                [mean(np.sign(-np.diff(window.at(np.arange(span + 1)[None])))) for span in (4, 12, 48, 256)]
            ),
        }

    def candidates(self, ahead: Ints) -> Floats:
        steps = np.minimum(ahead, self._reach[:, None]).astype(np.float32)
        lines: Floats = self._starts[..., None] + self._slopes[..., None] * steps
        return lines


def _slopes(change: Floats, fits: dict[str, tuple[int, int]]) -> Floats:
    lags: Floats = np.array([lag for lag, _ in fits.values()], np.float32)
    slopes = change / lags
    slopes[:, 0] = otherwise(slopes[:, 0], 0)
    for index, name in enumerate(fits):
        # With too little history for this lag, take the slope of the longest lag that it has.
        before = list(fits).index("2592") if name == "day" else max(index - 1, 0)
        slopes[:, index] = otherwise(slopes[:, index], slopes[:, before])
    return slopes


def _weighed(slopes: Floats, since: Floats) -> Floats:
    """After a jump, the network trusts the two shortest lines, though their slopes are now mostly noise.

    So they turn towards the third line, unless they have moved the series about as far since the jump as it did.
    """
    ages = np.arange(1, _TRUSTED + 1)
    pace = np.abs(since[:, ages] / ages.astype(np.float32)).max(axis=1, keepdims=True)
    shares = np.minimum((np.abs(slopes[:, :2]) + 1e-9) / (pace + 1e-9), 1) ** 2
    slopes[:, :2] = slopes[:, 2:3] + shares * (slopes[:, :2] - slopes[:, 2:3])
    return slopes
