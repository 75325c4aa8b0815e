"""What a backtest found: for each trace, and over all traces."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean, geometric_mean
from typing import NamedTuple

import msgspec

from loadvane.common.arrays import Floats
from loadvane.common.errors import InputError
from loadvane.common.units import duration_label

BASELINE = "last"
_LEAST_RATIO = 0.001  # a ratio of 0, from one series that is forecast exactly, would make the geometric mean 0


class ScoreTarget(msgspec.Struct, frozen=True, order=True):
    window: bool  # whether the mean over the next `seconds` is forecast, or the value at their end
    seconds: float

    @property
    def label(self) -> str:
        return ("mean " if self.window else "") + duration_label(self.seconds)


class SignalScore(msgspec.Struct):
    signal: str
    target: ScoreTarget
    scored: int
    mean_squared_error: dict[str, float]  # by method
    coverage: float  # of the shown method's interval

    def ratio(self, method: str) -> float:
        """NaN for a constant series, on which the last value cannot be beaten."""
        baseline = self.mean_squared_error[BASELINE]
        return self.mean_squared_error[method] / baseline if baseline else math.nan


class Excerpt(NamedTuple):
    """The end of a signal, for a plot."""

    signal: str
    horizons: list[float]
    step: float  # the usual seconds between `times`
    times: Floats
    actual: Floats
    forecasts: Floats  # [sample, forecast or lower or upper, horizon]


class TraceResult(msgspec.Struct):
    name: str
    interval: float
    samples: int
    start: float
    end: float
    scores: list[SignalScore]
    excerpts: list[Excerpt]


class SignalSummary(msgspec.Struct):
    """Each mapping is by target: `5m`, or `mean 1h` for a window."""

    traces: int
    ratios: dict[str, dict[str, float]]  # by method, best first
    coverage: dict[str, float]


class TraceSummary(msgspec.Struct):
    name: str
    interval: float
    samples: int
    start: float
    end: float
    ratios: dict[str, float]  # by method, over its signals and horizons


class BacktestSummary(msgspec.Struct):
    """Ratios are of mean squared error to the last value's, as geometric means over traces. Unknown is NaN."""

    shown: str
    ranking: dict[str, float]  # by method, best first: over all signals and horizons
    signals: dict[str, SignalSummary]
    traces: list[TraceSummary]


def typical(ratios: Iterable[float]) -> float:
    """The geometric mean of those that are not NaN."""
    known = [max(ratio, _LEAST_RATIO) for ratio in ratios if not math.isnan(ratio)]
    return geometric_mean(known) if known else math.nan


def summarise(results: Sequence[TraceResult], shown: str) -> BacktestSummary:
    scores = [score for result in results for score in result.scores]
    if not scores:
        raise InputError(
            "no forecast fell due, so there is nothing to compare: give longer traces or shorter --horizons"
        )
    methods = list(scores[0].mean_squared_error)
    by_signal: dict[str, list[SignalScore]] = defaultdict(list)
    for score in scores:
        by_signal[score.signal].append(score)
    signals = {name: _signal(own, methods) for name, own in by_signal.items()}
    traces = [
        TraceSummary(one.name, one.interval, one.samples, one.start, one.end, _ranking(one.scores, methods))
        for one in results
    ]
    return BacktestSummary(shown, _ranking(scores, methods), signals, traces)


def _ranking(scores: list[SignalScore], methods: Sequence[str]) -> dict[str, float]:
    overall = {name: typical(score.ratio(name) for score in scores if not score.target.window) for name in methods}
    return dict(sorted(overall.items(), key=lambda item: item[1]))


def _signal(scores: list[SignalScore], methods: Sequence[str]) -> SignalSummary:
    targets = sorted({score.target for score in scores})
    groups = {target.label: [score for score in scores if score.target == target] for target in targets}
    ratios = {
        method: {label: typical(score.ratio(method) for score in group) for label, group in groups.items()}
        for method in _ranking(scores, methods)
    }
    coverage = {
        label: fmean([score.coverage for score in group if not math.isnan(score.coverage)] or [math.nan])
        for label, group in groups.items()
    }
    return SignalSummary(max(map(len, groups.values())), ratios, coverage)
