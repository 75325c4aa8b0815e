"""Each method's squared error, and the coverage of the intervals."""

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.forecast.live.block import Shape

RECENT_SECONDS = 6 * 3600  # the time constant of "recent"


class Tally:
    """Sums of [measure, signal, target]. The measures are each method's squared error, then three counts."""

    SCORED, BANDED, COVERED = -3, -2, -1

    def __init__(self, methods: int, shape: Shape) -> None:
        self.sums = np.zeros((methods + 3, shape.signals, shape.targets))

    @property
    def squared_error(self) -> Floats:
        return self.sums[: self.SCORED]

    @property
    def scored(self) -> Floats:
        return self.sums[self.SCORED, :]

    @property
    def banded(self) -> Floats:
        """The scored forecasts that had an interval."""
        return self.sums[self.BANDED, :]

    @property
    def covered(self) -> Floats:
        return self.sums[self.COVERED, :]

    @property
    def mean_squared_error(self) -> Floats:
        return self.squared_error / np.where(self.scored > 0, self.scored, np.nan)

    @property
    def coverage(self) -> Floats:
        return self.covered / np.where(self.banded > 0, self.banded, np.nan)


class ForecastScores:
    def __init__(self, methods: int, shape: Shape) -> None:
        self.recent = Tally(methods, shape)
        self.ever = np.zeros((shape.signals, shape.targets))  # forecasts scored
        # Not stored: a counter that came back lower after a crash would read as a huge increase in Prometheus.
        self._total = Tally(methods, shape)
        self._keep = np.exp(-shape.interval / RECENT_SECONDS)

    @property
    def total(self) -> Tally:
        """Since this engine was made."""
        return self._total

    def add(self, outcomes: Floats, predicted: Floats, lower: Floats, upper: Floats) -> None:
        """Score what fell due at each row. Every method has a forecast wherever one has, so one count serves all."""
        measures = np.empty((len(outcomes), *self.recent.sums.shape))
        np.square(predicted - outcomes[:, None], out=measures[:, : Tally.SCORED])
        measures[:, Tally.SCORED] = scored = measures[:, 0] >= 0
        measures[:, Tally.BANDED] = scored & (lower == lower)
        measures[:, Tally.COVERED] = (lower <= outcomes) & (outcomes <= upper)
        np.fmax(measures, 0, out=measures)
        self.ever += scored.sum(axis=0)
        self._total.sums += measures.sum(axis=0)
        fading = self._keep ** np.arange(len(outcomes), -1, -1)
        self.recent.sums *= fading[0]
        self.recent.sums += (fading[1:] @ measures.reshape(len(outcomes), -1)).reshape(self.recent.sums.shape)
