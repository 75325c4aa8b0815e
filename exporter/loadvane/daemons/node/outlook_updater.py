"""Averages the samples into 5-minute usage, and keeps the outlook that is made from it up to date."""

from typing import NamedTuple

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.daemons.node.history import CPU, MEMORY, SampleHistory, UsageHistory, unfinished
from loadvane.daemons.node.outlook import Outlook, SpanForecasts, near_means
from loadvane.forecast.live.block import Shape
from loadvane.forecast.paths.days import STEP
from loadvane.host.signals import Sample
from loadvane.placement.room import WINDOWS

# Within a step, the windows are computed again only if `auto` moves by this share of the machine, and once a minute.
_MOVED, _MINUTE = 0.03, 60
_ROWS_AT_ONCE = 4096  # more than a step holds at the shortest interval
_WINDOW_SECONDS = np.array(WINDOWS)


class CurrentOutlook(NamedTuple):
    outlook: Outlook
    windows: SpanForecasts  # by WINDOWS


class OutlookUpdater:
    def __init__(self, usage: UsageHistory, folded: int) -> None:
        """`folded` counts the rows of history that are in `usage`."""
        self.usage, self.folded = usage, folded
        self._ahead: CurrentOutlook | None = None
        self._time, self._cpu, self._memory = 0.0, 0.0, 0.0  # when that was made, and `auto`'s longest window then

    def look_ahead(
        self, time: float, history: SampleHistory, shape: Shape, auto: Floats, sample: Sample
    ) -> CurrentOutlook:
        """`auto` is its forecasts, [signal, target]."""
        cpu, memory = auto.item(CPU, -1), auto.item(MEMORY, -1)
        if self._ahead and self._ahead.outlook.step == time // STEP:
            steady = abs(cpu - self._cpu) <= _MOVED and abs(memory - self._memory) <= _MOVED * sample["total_mem"]
            if steady or time - self._time < _MINUTE:
                return self._ahead
            outlook = self._ahead.outlook
        else:
            self._fold(history, shape.interval)
            outlook = Outlook(self.usage, int(time // STEP), self._ahead.outlook if self._ahead else None)
        self._time, self._cpu, self._memory = time, cpu, memory
        self._ahead = CurrentOutlook(outlook, outlook.over(_WINDOW_SECONDS, auto @ near_means(shape), sample))
        return self._ahead

    def refill(self, history: SampleHistory, interval: float) -> None:
        """The history has gained earlier samples."""
        known, self.usage, self.folded = self.usage, UsageHistory(), 0
        self._fold(history, interval)
        self.usage, self._ahead = known.preceded_by(self.usage), None

    def _fold(self, history: SampleHistory, interval: float) -> None:
        self.folded = max(self.folded, history.oldest)
        while True:
            times, values = history.rows(self.folded, self.folded + _ROWS_AT_ONCE)
            if not (count := len(times) - unfinished(times)):
                return
            self.usage = self.usage.followed_by(UsageHistory.of(times[:count], values[:count], interval))
            self.folded += count
            if len(times) < _ROWS_AT_ONCE:
                return
