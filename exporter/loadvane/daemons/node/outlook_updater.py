"""Averages the samples into 5-minute usage, and makes each tick's outlook from it."""

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.daemons.node.history import MEMORY, SampleHistory, UsageHistory, unfinished
from loadvane.daemons.node.leak import leak_rate
from loadvane.daemons.node.outlook import SIGNS, Outlook, UsageForecast
from loadvane.forecast.live.block import Shape
from loadvane.forecast.paths.days import DAY, STEP
from loadvane.host.signals import Sample

_ROWS_AT_ONCE = 4096  # more than a step holds at the shortest interval


class OutlookUpdater:
    def __init__(self, usage: UsageHistory, folded: int) -> None:
        """`folded` counts the rows of history that are in `usage`."""
        self.usage, self.folded = usage, folded
        self._forecast: UsageForecast | None = None
        self._step = 0  # that the forecast now begins with
        self._memory, self._dip = np.empty(0, np.float32), 0.0

    def outlook(self, time: float, history: SampleHistory, shape: Shape, auto: Floats, sample: Sample) -> Outlook:
        """`auto` is its forecasts, [signal, target]."""
        step = int(time // STEP)
        if not self._forecast or step != self._step:
            self._fold(history, shape.interval)
            # A machine that has shrunk cannot have as much free as it once had.
            series = (
                np.minimum(self.usage.before(step), np.array(sample.ceilings, np.float32)[:, None]) * SIGNS[:, None]
            )
            dips = self.usage.dips[-DAY:]
            self._memory, self._dip = series[MEMORY], float(dips.sum()) / max(len(dips), 1)
            # A kept forecast does not know that a risk has passed, and would bring it nearer at each step.
            kept = self._forecast if step == self._step + 1 else None
            self._forecast = kept.after(series[:, -1]) if kept and not kept.memory_at_risk else None
            if not self._forecast:
                self._forecast = UsageForecast.of(series).corrected(series)
            self._step = step
        # After a restart, the latest row of the history may be old.
        leak = leak_rate(history, shape.interval, self._memory) if time - history.latest <= STEP else 0
        return Outlook(self._forecast, shape, auto, sample, self._dip, leak)

    def refill(self, history: SampleHistory, interval: float) -> None:
        """The history's gaps have been filled."""
        known, self.usage, self.folded = self.usage, UsageHistory(), 0
        self._fold(history, interval)
        self.usage, self._forecast = known.filled_from(self.usage), None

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
