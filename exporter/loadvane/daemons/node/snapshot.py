"""The results of one tick. A snapshot is immutable, so any thread may read it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.daemons.node.forecasting import NodeForecaster
from loadvane.daemons.node.history import MEMORY, UsageHistory
from loadvane.daemons.node.outlook import LEAK_SPEEDS, Outlook, SpanForecasts
from loadvane.daemons.node.settings import NodeSettings
from loadvane.forecast.live.block import Shape
from loadvane.forecast.live.engine import Forecasts
from loadvane.forecast.live.scores import Tally
from loadvane.host.signals import Sample
from loadvane.placement.room import CHANCES, WINDOWS, WORST


@dataclass
class NodeHealth:
    ticks: int = 0
    missed_ticks: int = 0
    state_ok: bool = True
    warm_up_failed: bool = False
    sources_ok: tuple[bool, ...] = ()


@dataclass(frozen=True)
class NodeSnapshot:
    time: float
    settings: NodeSettings
    shape: Shape
    sample: Sample
    forecasts: Forecasts  # without the row axis
    mean_squared_error: Floats  # [method, signal, target]
    coverage: Floats  # [signal, target]
    learned_seconds: Floats  # [signal]
    usage: UsageHistory
    outlook: Outlook

    @classmethod
    def of(
        cls, time: float, settings: NodeSettings, sample: Sample, forecasts: Forecasts, forecaster: NodeForecaster
    ) -> "NodeSnapshot":
        engine = forecaster.engine
        recent, shape = engine.scores.recent, engine.shape
        latest = Forecasts._make(part[0] for part in forecasts)
        learned_seconds = engine.scores.ever[:, 0] * shape.interval
        auto = latest.predicted[list(engine.methods).index("auto")]
        updater = forecaster.outlook_updater
        outlook = updater.outlook(time, forecaster.history, shape, auto, sample)
        if outlook.leak and settings.shown[MEMORY] == "auto":
            latest = _with_leak(latest, shape, sample["free_mem"], outlook.leak)
        errors, coverage = recent.mean_squared_error, recent.coverage
        return cls(time, settings, shape, sample, latest, errors, coverage, learned_seconds, updater.usage, outlook)

    @cached_property
    def windows(self) -> SpanForecasts:
        """By the engine's windows, and then by WINDOWS."""
        return self.outlook.over(np.array([*(window * self.shape.interval for window in self.shape.windows), *WINDOWS]))


def _with_leak(forecasts: Forecasts, shape: Shape, free: float, leak: float) -> Forecasts:
    """The shown forecasts of memory follow a fast leak as the outlook does, even before `auto` has seen it."""
    shown, lower, upper, lowest = map(np.copy, (forecasts.shown, forecasts.lower, forecasts.upper, forecasts.lowest))
    falls, whole_windows = leak * shape.lead * shape.interval, leak * np.array(shape.windows) * shape.interval
    shown[MEMORY] = np.maximum(free - falls, 0)
    lower[MEMORY] = np.clip(free - falls * LEAK_SPEEDS[CHANCES.index(0.95)], 0, lower[MEMORY])
    upper[MEMORY] = np.maximum(upper[MEMORY], shown[MEMORY])
    lowest[MEMORY] = np.maximum(free - whole_windows * LEAK_SPEEDS[WORST], 0)
    return forecasts._replace(shown=shown, lower=lower, upper=upper, lowest=lowest)


class ScrapeData(NamedTuple):
    snapshot: NodeSnapshot
    totals: Tally
    health: NodeHealth
