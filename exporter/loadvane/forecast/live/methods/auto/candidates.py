"""The candidate forecasts and their recent errors. To add one, write a `FeatureSource` and list it in SOURCES."""

from collections.abc import Sequence

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.common.units import DAY
from loadvane.forecast.live.block import Block, Shape
from loadvane.forecast.live.buffers import DelayLine
from loadvane.forecast.live.methods.auto.cycles import Cycles
from loadvane.forecast.live.methods.auto.features import FeatureSource, FeatureTable, SampleBuffer
from loadvane.forecast.live.methods.auto.levels import Levels
from loadvane.forecast.live.methods.auto.regression import RidgeRegression
from loadvane.forecast.live.methods.auto.seasons import Seasons
from loadvane.forecast.live.methods.auto.trend import LinearTrend
from loadvane.forecast.live.smoothing import AverageOfKnown

# They run in this order, and each can read the features of those before it.
SOURCES: list[type[FeatureSource]] = [Levels, LinearTrend, Cycles, Seasons, RidgeRegression]

# The candidates whose errors the gate sees: one or two of each kind, to save time.
TRACKED = (
    *("last", "regression", "cautious_regression", "trend", "average_2.5", "average_45", "median_61"),
    *("day_median", "hour_cycle", "found_cycle"),
)
LONG_SPAN = 6000
ERROR_SPANS = (12, 200, LONG_SPAN)  # samples


def candidate_names() -> list[str]:
    return [name for source in SOURCES for name in source.candidates]


def mse_name(candidate: str, span: int = LONG_SPAN) -> str:
    """The feature that holds a tracked candidate's mean squared error."""
    return f"{candidate}_mse_{span}"


class CandidatePool:
    def __init__(self, shape: Shape, also_tracked: Sequence[str] = ()) -> None:
        self._shape, self._tracked = shape, list(dict.fromkeys((*TRACKED, *also_tracked)))
        self._mse_names = [mse_name(name, span) for span in ERROR_SPANS for name in self._tracked]
        self._targets = {"log_lead": np.log(shape.lead)[:, None] / 3, "is_window": 1.0 * (shape.width > 1)[:, None]}
        self.samples = SampleBuffer(shape)
        self.sources = {source.__name__: source(shape, self.samples) for source in SOURCES}
        self.errors = ErrorTracker(shape, len(self._tracked), ERROR_SPANS)

    def update(self, block: Block) -> FeatureTable:
        """Learn from the block, and return every feature at each of its rows."""
        features = FeatureTable((self._shape.signals, self._shape.targets, len(block)))
        self.samples.add(block)
        for source in self.sources.values():
            source.update(block, features)

        errors, mse = self.errors.update(block, features.stack(self._tracked))
        features.add(self._mse_names, mse.reshape(-1, *features.axes))
        for name in "last", "cautious_regression":
            error = errors[self._tracked.index(name)]
            features[f"{name}_error"] = np.where(np.isnan(error), 0, error)

        age = np.arange(block.tick + 1.0, block.tick + len(block) + 1)
        features["log_age"] = np.log(np.minimum(age, 8000)) / 4 - 1.5
        features["days_seen"] = np.minimum(age * (block.interval / (4 * DAY)), 1)  # 1 from four days on
        features.update(self._targets)
        return features


class ErrorTracker:
    def __init__(self, shape: Shape, forecasts: int, spans: Sequence[float]) -> None:
        self.pending = DelayLine(shape.reach, forecasts, shape.signals)
        self.squares = AverageOfKnown(spans, forecasts, shape.signals, shape.targets)

    def update(self, block: Block, changes: Floats) -> tuple[Floats, Floats]:
        """Take forecasts of the change, as [forecast, signal, target, row].

        Return the errors of those made `reach` rows earlier, NaN where unknown, and their mean squares over each span.
        """
        due = self.pending.exchange(block.tick, changes + block.values.T[:, None])
        errors = block.outcomes.transpose(1, 2, 0) - due
        return errors, self.squares.run(errors * errors)
