"""What an entry publishes. It is replaced as a whole and never changed, so requests need no lock."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.daemons.forecaster.accuracy import HorizonScore
from loadvane.daemons.forecaster.settings import EntrySpec
from loadvane.daemons.web.replies import Fragment
from loadvane.prometheus.promql import Labels

FRESH_SECONDS = 900  # after their origin, forecasts are withdrawn
PRESENT_SECONDS = 300  # after the last answer from Prometheus, the gauges about the present are withdrawn


class SeriesForecasts(NamedTuple):
    """The first axis of each array is the series."""

    origin: float  # the Unix time of the last step of history
    keys: list[str]
    labels: list[Labels]
    latest: Floats
    limits: Floats  # NaN for none
    ahead: Floats  # [series, horizon, quantile]
    peaks: Floats  # [series, horizon, quantile]
    seconds_to_limit: Floats  # [series, chance], from the origin; NaN where it is out of reach
    expected: Floats  # [series, EXPECTED_OFFSETS, quantile]
    paths: Floats | None = None  # [series, OFFSETS, quantile]; too large to store at each step


class EntrySnapshot(NamedTuple):
    spec: EntrySpec
    forecasts: SeriesForecasts | None = None
    values: Floats = np.empty(0)  # the latest sample of each series that is forecast, or NaN
    polled: float = np.nan  # the Unix time of these values
    texts: Mapping[str, Fragment] = {}  # the lines of each metric, ready for a scrape
    scores: tuple[HorizonScore, ...] = ()
    warning: str = ""  # forecasts go on, but the settings look wrong
    error: str = ""
    dropped: int = 0
    fetched: float = 0  # the share of the four weeks
    save_failures: int = 0
    last_success: float = np.nan

    def fresh(self, now: float) -> SeriesForecasts | None:
        return self.forecasts if self.forecasts and abs(now - self.forecasts.origin) <= FRESH_SECONDS else None

    def is_present(self, now: float) -> bool:
        return abs(now - self.polled) <= PRESENT_SECONDS

    def fault(self, now: float) -> str:
        """A request that has not ended yet has no error, but the forecasts expire all the same."""
        late = self.forecasts and not (self.fresh(now) and self.is_present(now))
        return self.error or ("the forecasts are out of date: Prometheus or this process is too slow" if late else "")

    def seconds_left(self, forecasts: SeriesForecasts, now: float) -> Floats:
        """[series, chance], from now."""
        margin = (forecasts.limits.astype(np.float32) - self.values.astype(np.float32)) * (1 if self.spec.above else -1)
        left = np.maximum(forecasts.seconds_to_limit - (now - forecasts.origin), 0)
        return np.where(margin[:, None] <= 0, 0, left).round()
