"""Live accuracy: forecasts are noted when they are made, and scored when their time has come."""

from collections.abc import Sequence

import msgspec
import numpy as np

from loadvane.common.arrays import Floats
from loadvane.daemons.forecaster.forecasts import DAY_STEPS, HOUR_STEPS, STEP, at_offsets, joined_paths
from loadvane.daemons.forecaster.history import ALIVE_STEPS, LENGTH, SeriesHistories
from loadvane.daemons.forecaster.settings import EntrySpec, label_hash
from loadvane.forecast.baselines import repeat_last_day

SCORED_STEPS = 7 * DAY_STEPS  # scores count for this long
_HOURLY_SERIES = 16  # noted each hour, at random
_REPLAYS, _REPLAYED_SERIES = 24, 16


class Prediction(msgspec.Struct, array_like=True, gc=False):
    series: int  # the hash of its labels
    horizon: float
    due: int  # a step
    low: float
    median: float
    high: float
    last_day: float
    actual: float | None = None


class HorizonScore(msgspec.Struct):
    horizon: float
    count: int
    error_ratio: float | None
    coverage: float | None


class Scorecard(msgspec.Struct):
    predictions: list[Prediction] = []
    noted: int = 0  # the latest origin
    replayed: list[float] = []  # the horizons that have scores from the fetched history

    def choose(self, keys: Sequence[str], origin: int) -> list[int]:
        """The places in `keys` of the series whose forecasts are to be noted now."""
        return _sample(len(keys), _HOURLY_SERIES, origin) if origin >= self.noted + HOUR_STEPS else []

    def note(self, keys: Sequence[str], history: Floats, paths: Floats, origin: int, horizons: Sequence[float]) -> None:
        """`history` ends at `origin`. A series with under a day of it is left out: it has no last day to repeat."""
        ahead = [round(horizon / STEP) for horizon in horizons]
        last_day = repeat_last_day(history[:, -2 * DAY_STEPS :], STEP, DAY_STEPS)
        bands = at_offsets(paths, np.multiply(ahead, STEP)).tolist()
        usable = ~np.isnan(history[:, :-DAY_STEPS]).all(axis=1) & ~np.isnan(history[:, -ALIVE_STEPS:]).all(axis=1)
        for row in np.flatnonzero(usable).tolist():
            for horizon, steps, (low, median, high) in zip(horizons, ahead, bands[row], strict=True):
                repeated = float(last_day[row, (steps - 1) % DAY_STEPS])
                self.predictions.append(
                    Prediction(label_hash(keys[row]), horizon, origin + steps, low, median, high, repeated)
                )
        self.noted = max(self.noted, origin)

    def replay_origins(self, histories: SeriesHistories, keys: Sequence[str]) -> list[int]:
        """Spread over the last two weeks, or over as much as there is after the first day."""
        oldest = max(LENGTH - 1 - int(np.isnan(histories.rows[key]).argmin()) for key in keys)
        farthest = min(oldest - DAY_STEPS, 2 * SCORED_STEPS - 1)
        backs = np.linspace(HOUR_STEPS, farthest, _REPLAYS).astype(int).tolist() if farthest >= HOUR_STEPS else []
        return sorted({histories.end - back for back in backs})

    def replay(self, histories: SeriesHistories, keys: Sequence[str], origin: int, spec: EntrySpec) -> None:
        """Notes what would have been forecast at a past origin, from the samples up to then."""
        chosen = [keys[place] for place in _sample(len(keys), _REPLAYED_SERIES, origin)]
        back = histories.end - origin
        history = np.pad(histories.matrix(chosen)[:, :-back], ((0, 0), (back, 0)), constant_values=np.nan)
        paths = joined_paths(history, spec.above, spec.ceiling).paths
        self.note(chosen, history, paths, origin, [one for one in spec.horizons if one not in self.replayed])

    def settle(self, histories: SeriesHistories) -> None:
        """Gives the predictions that are due their outcomes. One whose series has no sample then is dropped."""
        rows, end = {label_hash(key): row for key, row in histories.rows.items()}, histories.end
        self.predictions = [one for one in self.predictions if one.due > end - SCORED_STEPS]
        for one in self.predictions:
            if one.actual is None and one.due <= end and one.series in rows:
                value = float(rows[one.series][one.due - end - 1])
                one.actual = None if np.isnan(value) else value
        self.predictions = [one for one in self.predictions if one.actual is not None or one.due > end - ALIVE_STEPS]

    def score(self, horizon: float) -> HorizonScore:
        scored = [
            (one.low, one.median, one.high, one.last_day, one.actual)
            for one in self.predictions
            if one.horizon == horizon and one.actual is not None
        ]
        if not scored:
            return HorizonScore(horizon, 0, None, None)
        low, median, high, last_day, actual = np.array(scored).T
        slack = 1e-6 * np.abs(actual)  # samples are kept as float32
        baseline = np.abs(last_day - actual).sum()
        ratio = float(np.abs(median - actual).sum() / baseline) if baseline > slack.sum() else None
        return HorizonScore(
            horizon, len(scored), ratio, float(((low - slack <= actual) & (actual <= high + slack)).mean())
        )


def _sample(count: int, size: int, seed: int) -> list[int]:
    return sorted(np.random.default_rng(seed).permutation(count)[:size].tolist())
