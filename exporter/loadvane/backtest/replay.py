"""Replays one trace through the exporter's engine, and collects its scores."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from loadvane.backtest.predictions import PredictionWriter
from loadvane.backtest.results import BASELINE, Excerpt, ScoreTarget, SignalScore, TraceResult
from loadvane.common.arrays import Floats
from loadvane.common.errors import InputError
from loadvane.common.units import duration_label
from loadvane.forecast.live.block import MAX_BLOCK
from loadvane.forecast.live.engine import Engine, Forecasts
from loadvane.forecast.live.methods import DEFAULT_METHODS
from loadvane.forecast.live.targets import WINDOWS, shape_for
from loadvane.forecast.trace import Trace

MOST_SIGNALS = 8  # in one engine, where each is an input to the others; the cost grows faster than their number
_EXCERPT = 360  # samples that are kept for plots
_SPARSEST = 20  # intervals for each sample, at most: an empty interval costs as much as a full one
_ANY_SPARSENESS = 200_000  # up to this many intervals, a trace may be as sparse as it likes


@dataclass(frozen=True)
class Plan:
    """What a backtest runs and scores."""

    methods: tuple[str, ...] = (*DEFAULT_METHODS, "predict_linear", "double_exponential_smoothing")
    horizons: tuple[float, ...] = ()  # seconds; by default the usual ones, as near as the interval allows
    interval: float | None = None  # by default each trace's own
    windows: tuple[float, ...] = ()  # seconds; by default the usual ones, unless horizons are named

    @property
    def shown(self) -> str:
        """The method that has intervals."""
        return "auto" if "auto" in self.methods else self.methods[0]

    @property
    def running(self) -> list[str]:
        return list(dict.fromkeys([*self.methods, BASELINE]))


def replay(
    trace: Trace,
    plan: Plan,
    predictions: PredictionWriter | None = None,
    advance: Callable[[float], None] | None = None,
) -> TraceResult:
    """`advance` is called with each share of the trace that is done."""
    interval = plan.interval or trace.interval(plan.horizons)
    result = TraceResult(trace.name, interval, len(trace.times), float(trace.times[0]), float(trace.times[-1]), [], [])
    for part in trace.in_groups(MOST_SIGNALS):
        engine, latest = engine_for(part, plan, interval), deque[Floats](maxlen=_EXCERPT)
        horizons = [samples * interval for samples in engine.shape.horizons]
        for rows, forecasts in forecast_each(engine, part):
            with_bounds = np.stack((forecasts.shown, forecasts.lower, forecasts.upper), axis=1)[..., : len(horizons)]
            latest.extend(with_bounds[-_EXCERPT:])
            if predictions:
                predictions.write(part, rows, horizons, forecasts)
            if advance:
                advance(part.values[rows].size / trace.values.size)
        result.scores.extend(_scores(engine, part, plan))
        times, actual, recent = part.times[-len(latest) :], part.values[-len(latest) :], np.array(latest)
        result.excerpts.extend(
            Excerpt(signal, horizons, times.copy(), actual[:, index].copy(), recent[:, :, index])
            for index, signal in enumerate(part.signals)
        )
    return result


def engine_for(trace: Trace, plan: Plan, interval: float) -> Engine:
    windows = plan.windows or (() if plan.horizons else WINDOWS)
    try:
        shape = shape_for(interval, len(trace.signals), plan.horizons, windows=windows)
    except ValueError as error:
        raise InputError(f"{trace.name}: {error}: choose other --horizons") from None
    steps = np.minimum(np.diff(trace.times) / interval, shape.reach.max() + MAX_BLOCK).sum()  # a long gap is skipped
    if steps > max(_SPARSEST * len(trace.times), _ANY_SPARSENESS):
        cause = f"under 1 in {_SPARSEST} intervals of {duration_label(interval)} has a sample"
        raise InputError(f"{trace.name}: {cause}: choose a longer --interval")
    engine = Engine(shape, plan.running, [plan.shown] * shape.signals)
    engine.ceiling[:] = [trace.ceiling(signal) for signal in trace.signals]
    return engine


def forecast_each(engine: Engine, trace: Trace) -> Iterator[tuple[slice, Forecasts]]:
    """The forecasts at every sample, in batches. Samples that fall in one slot get the first one's forecasts."""
    slots, firsts, slot_of_row = np.unique(trace.slots(engine.shape.interval), return_index=True, return_inverse=True)
    edges, done = np.append(firsts, len(slot_of_row)), 0
    for forecasts in engine.replay(slots, trace.values[firsts]):
        count = len(forecasts.shown)
        rows = slice(edges[done], edges[done + count])
        if rows.stop - rows.start > count:
            forecasts = Forecasts._make(part[slot_of_row[rows] - done] for part in forecasts)
            np.copyto(forecasts.predicted, trace.values[rows, None, :, None], where=np.isnan(forecasts.predicted))
        yield rows, forecasts
        done += count


def _scores(engine: Engine, trace: Trace, plan: Plan) -> Iterator[SignalScore]:
    shape, tally = engine.shape, engine.scores.total
    errors, coverage = tally.mean_squared_error, tally.coverage
    for index, signal in enumerate(trace.signals):
        for place, samples in enumerate(shape.reach.tolist()):
            if scored := int(tally.scored[index, place]):
                target = ScoreTarget(place >= len(shape.horizons), samples * shape.interval)
                by_method = dict(zip(plan.running, errors[:, index, place].tolist(), strict=True))
                yield SignalScore(signal, target, scored, by_method, float(coverage[index, place]))
