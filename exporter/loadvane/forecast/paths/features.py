"""All that the network reads, for forecasting and for training alike."""

import numpy as np

from loadvane.common.arrays import Floats, Ints
from loadvane.common.units import DAY
from loadvane.forecast.paths.arrays import FIVE, Named, otherwise, quantiles, squash
from loadvane.forecast.paths.moves import find_analogues, past_moves
from loadvane.forecast.paths.periods import find_periods
from loadvane.forecast.paths.repeats import Repeats
from loadvane.forecast.paths.seasons import SeasonalCandidates
from loadvane.forecast.paths.trends import LevelCandidates, LineCandidates
from loadvane.forecast.paths.window import Window

# The steps ahead at which the network chooses its weights. 12, 48 and 288 are among them.
KNOTS = np.array([1, 2, 3, 4, 6, *(base << power for power in range(22) for base in (9, 12))])
_NO_QUARTILES = ("level of 192", "level of 768", "level of 3072")
_EXTREMES = ("last", "range of 256", "range of all", "beyond the range")


def between_knots(ahead: Ints) -> tuple[Ints, Floats]:
    """The index of the knot at or before each step, and how far the step is towards the next one, from 0 to 1."""
    index = np.searchsorted(KNOTS, ahead, side="right") - 1
    return index, ((ahead - KNOTS[index]) / (KNOTS[index + 1] - KNOTS[index])).astype(np.float32)


def interpolated(at_knots: Floats, ahead: Ints) -> Floats:
    """From knots to steps, on the last axis."""
    index, share = between_knots(ahead)
    before = at_knots.take(index, axis=-1)
    return before + share * (at_knots.take(index + 1, axis=-1, mode="clip") - before)


def joined(named: Named) -> Floats:
    return np.concatenate(list(named.values()), axis=1, dtype=np.float32)


def names(named: Named) -> list[str]:
    return [f"{name} [{item}]" for name, values in named.items() for item in range(values.shape[1])]


class Features:
    def __init__(self, window: Window, steps_ahead: int, without_jumps: bool = False) -> None:
        """Forecasts take the latest jumps out of the short lines. Training leaves them in."""
        self.window = window
        self.knots = KNOTS[: np.searchsorted(KNOTS, steps_ahead) + 1]
        periods, period_inputs = find_periods(window)
        self._levels, self._lines = LevelCandidates(window), LineCandidates(window, without_jumps)
        self._seasons = SeasonalCandidates(window, periods, self._lines.slopes)
        self._repeats = Repeats(window, KNOTS[1 : len(self.knots) + 1] - 1)
        self._analogues = find_analogues(window)
        self._moves = past_moves(window, self._analogues, self.knots)

        age = window.age[:, None]
        self.series_inputs: Named = {
            "step": np.full(age.shape, np.log(window.step_seconds / 600) / 2),
            "history in steps and in days": np.log(np.hstack([age / 1000, age * window.step_seconds / DAY / 7])) / 2,
            "steps since the last sample": np.log1p(window.gap[:, None]) / 2,
            **period_inputs,
            **self._levels.inputs,
            **self._lines.inputs,
            **self._seasons.inputs,
        }

    def knot_inputs(self) -> Named:
        """[series, item, knot]"""
        window, count = self.window, len(self.window.rows)
        knots = np.broadcast_to(self.knots, (count, 1, len(self.knots)))
        ahead = np.log(np.hstack([knots / 30, knots * window.step_seconds / DAY, knots / window.age[:, None, None]]))
        return {
            "ahead in steps, days and histories": ahead / 2,
            "strength of repeats": self._repeats.strength,
            "nearness": knots ** np.array([[-1.0], [-0.5]]) * 2,
            **{name: squash(values).reshape(count, -1, len(self.knots)) for name, values in self._moves.items()},
        }

    def peak_candidates(self) -> Named:
        """[series, item, maximum or minimum, knot]"""
        flat = {name: self._levels.values[name][..., None, None] for name in _EXTREMES}
        return {
            **{name: values[:, :, 1:] for name, values in self._moves.items()},
            **{name: np.tile(values, (2, len(self.knots))) for name, values in flat.items()},
        }

    def candidates(self, ahead: Ints) -> Named:
        """[series, item, step]"""
        window = self.window
        followed = quantiles(window.at(self._analogues[:, None] - ahead[:, None]), FIVE)
        moves = {name: interpolated(self._moves[name][:, :, 0], ahead) for name in ("recent: moves", "earlier: moves")}
        lines = self._lines.candidates(ahead)
        reach = np.abs(lines[:, 2:8] - window.last[..., None]).mean(axis=1, keepdims=True)
        levels = {
            name: values[:, ::2] if name in _NO_QUARTILES else values for name, values in self._levels.values.items()
        }
        return {
            **{
                name: np.broadcast_to(values[..., None], (*values.shape, len(ahead))) for name, values in levels.items()
            },
            **self._seasons.candidates(ahead),
            **self._repeats.candidates(ahead),
            **moves,
            "lines": lines,
            "beyond the lines": window.last[..., None] + reach * np.array([[-8], [8]], np.float32),
            "analogues": otherwise(followed, self._levels.values["level of 768"][..., None]),
        }
