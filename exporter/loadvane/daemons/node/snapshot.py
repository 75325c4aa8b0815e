"""The results of one tick. A snapshot is immutable, so any thread may read it."""

from dataclasses import dataclass
from typing import NamedTuple

from loadvane.common.arrays import Floats
from loadvane.daemons.node.forecasting import NodeForecaster
from loadvane.daemons.node.outlook_updater import CurrentOutlook
from loadvane.daemons.node.settings import NodeSettings
from loadvane.forecast.live.block import Shape
from loadvane.forecast.live.engine import Forecasts
from loadvane.forecast.live.scores import Tally
from loadvane.host.signals import Sample


@dataclass
class NodeHealth:
    ticks: int = 0
    missed_ticks: int = 0
    settings_ok: bool = True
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
    auto: Floats  # [signal, target]: its forecasts, whichever method is shown
    ahead: CurrentOutlook

    @classmethod
    def of(
        cls, time: float, settings: NodeSettings, sample: Sample, forecasts: Forecasts, forecaster: NodeForecaster
    ) -> "NodeSnapshot":
        engine = forecaster.engine
        recent, shape = engine.scores.recent, engine.shape
        latest = Forecasts._make(part[0] for part in forecasts)
        learned_seconds = engine.scores.ever[:, 0] * shape.interval
        auto = latest.predicted[list(engine.methods).index("auto")]
        ahead = forecaster.outlook_updater.look_ahead(time, forecaster.history, shape, auto, sample)
        errors = recent.mean_squared_error
        return cls(time, settings, shape, sample, latest, errors, recent.coverage, learned_seconds, auto, ahead)


class ScrapeData(NamedTuple):
    snapshot: NodeSnapshot
    totals: Tally
    health: NodeHealth
