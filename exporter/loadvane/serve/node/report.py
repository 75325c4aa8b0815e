"""What one tick found. It is never changed afterwards, so any thread may read it."""

from dataclasses import dataclass

from loadvane.forecast.block import Floats, Shape
from loadvane.forecast.engine import Engine, Forecasts
from loadvane.host.sample import Sample
from loadvane.serve.node.settings import NodeSettings


@dataclass
class Health:
    ticks: int = 0
    missed_ticks: int = 0
    settings_ok: bool = True
    state_ok: bool = True
    sources_ok: tuple[bool, ...] = ()


@dataclass(frozen=True)
class Report:
    time: float
    settings: NodeSettings
    shape: Shape
    sample: Sample
    forecasts: Forecasts  # without the row axis
    mean_squared_error: Floats  # [method, signal, target]
    coverage: Floats  # [signal, target]
    learned_seconds: Floats  # [signal]

    @classmethod
    def of(cls, time: float, settings: NodeSettings, sample: Sample, forecasts: Forecasts, engine: Engine) -> "Report":
        recent, shape = engine.scores.recent, engine.shape
        latest = Forecasts._make(part[0] for part in forecasts)
        learned_seconds = engine.scores.ever[:, 0] * shape.interval
        return cls(time, settings, shape, sample, latest, recent.mean_squared_error, recent.coverage, learned_seconds)
