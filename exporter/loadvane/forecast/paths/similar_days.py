"""The earlier days that are most like a given one. They tell weekdays from weekends, and pass over an old regime."""

import numpy as np

from loadvane.common.arrays import Floats, Ints
from loadvane.common.units import DAY, HOUR
from loadvane.forecast.paths.arrays import Named, log_ratio, mean, otherwise
from loadvane.forecast.paths.window import Window

_DAYS, _POINTS, _CHOSEN = 28, 12, 5
_TARGETS = np.arange(-6, 8)  # days ahead: 1 is the next 24 hours, and 0 the last. Those up to 0 are for checks
_UNKNOWN = 30  # the distance to a gap


class SimilarDays:
    def __init__(self, window: Window) -> None:
        self._day = window.steps(DAY)
        back = np.arange(_DAYS)[:, None] + np.arange(_POINTS) / _POINTS
        means = window.at((back * self._day).astype(np.intp)[None], window.moving_mean(round(window.steps(HOUR))))
        distances = mean(otherwise(np.abs(means[:, : len(_TARGETS), None] - means[:, None]), _UNKNOWN))

        age, newest = np.arange(_DAYS), np.maximum(1 - _TARGETS, 0)
        self._chosen = {}
        for name, model in (("last day", newest), ("weekday", 7 - _TARGETS)):
            order = np.where(age < newest[:, None], np.inf, (distances[:, model].round(3) + 0.01) * (1 + age / 50))
            self._chosen[name] = np.argsort(order, axis=-1, kind="stable")[..., :_CHOSEN]

        def relative(some: Floats) -> Floats:
            return np.where(some < _UNKNOWN / 2, log_ratio(some, distances[:, 0, 1:8].min(axis=1)[:, None]), 0) / 2

        self.inputs: Named = {
            "distance from the last day to earlier ones": relative(distances[:, 0, 1:15]),
            "distance of each day to the day before": relative(distances.diagonal(1, 1, 2)[:, :8]),
            "distance of each day to the week before": relative(distances.diagonal(7, 1, 2)[:, :7]),
        }

    def back(self, model: str, ahead: Ints) -> Ints:
        """[series, step, day]: the same time of day, on days like the last one or like a week before the step."""
        target = np.ceil(ahead / self._day).astype(np.intp)
        in_week = np.where(target > 0, (target - 1) % 7 + 1, -(-target % 7))
        days = self._chosen[model].take(in_week - _TARGETS[0], axis=1) + np.maximum(target, in_week)[:, None]
        back: Ints = np.rint(days * self._day).astype(np.intp) - ahead[:, None]
        return back
