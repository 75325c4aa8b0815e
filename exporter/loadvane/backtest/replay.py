"""Replays one trace through the exporter's engine and, for long horizons, the paths forecaster, and scores it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from loadvane.backtest.long_horizons import LONG, LongHorizon
from loadvane.backtest.predictions import PredictionWriter
from loadvane.backtest.results import BASELINE, Excerpt, ScoreTarget, SignalScore, TraceResult
from loadvane.common.arrays import Floats
from loadvane.common.errors import InputError
from loadvane.common.units import duration_label
from loadvane.forecast.live.block import MAX_BLOCK
from loadvane.forecast.live.engine import Engine, Forecasts
from loadvane.forecast.live.methods import DEFAULT_METHODS
from loadvane.forecast.live.targets import WINDOWS, of_one_host, shape_for
from loadvane.forecast.trace import Trace
from loadvane.host.signals import SIGNALS

MOST_SIGNALS = 8  # in one engine, to bound its memory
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
    advance: Callable[[float], None] = lambda _: None,
) -> TraceResult:
    """`advance` is called with each share of the trace that is done."""
    interval = plan.interval or trace.interval(plan.horizons)
    result = TraceResult(trace.name, interval, len(trace.times), float(trace.times[0]), float(trace.times[-1]), [], [])
    longest = max(plan.horizons, default=0)
    every = math.ceil(3 * longest / interval / _EXCERPT) if longest > LONG else 1  # a plot spans three horizons
    plotted = np.arange(len(trace.times))[::-every][:_EXCERPT][::-1]
    for part in trace.in_groups(MOST_SIGNALS, related=SIGNALS):
        engine, recent = engine_for(part, plan, interval), list[Floats]()
        horizons = [samples * interval for samples in engine.shape.horizons]
        targets = [target for target, seconds in enumerate(horizons) if min(seconds, longest) > LONG]
        share = part.values.size / trace.values.size / (1 + len(targets))  # for the engine, and for each long horizon
        long = {
            horizons[target]: LongHorizon(
                part,
                interval,
                engine.shape.horizons[target],
                plan.running,
                plan.shown,
                partial(_advance_by, advance, share),
            )
            for target in targets
        }
        for rows, forecasts in forecast_each(engine, part):
            if long:
                forecasts = Forecasts._make(array.copy() for array in forecasts)  # the engine may still need its own
            for target, horizon in zip(targets, long.values(), strict=True):
                horizon.replace(forecasts, rows, target)
            with_bounds = np.stack((forecasts.shown, forecasts.lower, forecasts.upper), axis=1)[..., : len(horizons)]
            recent.extend(with_bounds[plotted[(rows.start <= plotted) & (plotted < rows.stop)] - rows.start])
            if predictions:
                predictions.write(part, rows, horizons, forecasts)
            advance(share * len(with_bounds) / len(part.times))
        for score in _scores(engine, part, plan):
            if not score.target.window and score.target.seconds in long:
                long[score.target.seconds].rescore(score)
            result.scores.append(score)
        result.excerpts.extend(
            Excerpt(signal, horizons, every * interval, part.times[plotted], part.values[plotted, index], made)
            for index, (signal, made) in enumerate(zip(part.signals, np.moveaxis(np.array(recent), 2, 0), strict=True))
        )
    return result


def _advance_by(advance: Callable[[float], None], share: float, done: float) -> None:
    advance(share * done)


def engine_for(trace: Trace, plan: Plan, interval: float) -> Engine:
    windows = plan.windows or (() if plan.horizons else WINDOWS)
    try:
        shape = shape_for(interval, len(trace.signals), plan.horizons, windows=windows)
    except ValueError as error:
        raise InputError(f"{trace.name}: {error}: choose other --horizons, or another --interval") from None
    steps = np.minimum(np.diff(trace.times) / interval, shape.reach.max() + MAX_BLOCK).sum()  # a long gap is skipped
    if steps > max(_SPARSEST * len(trace.times), _ANY_SPARSENESS):
        cause = f"under 1 in {_SPARSEST} intervals of {duration_label(interval)} has a sample"
        raise InputError(f"{trace.name}: {cause}: choose a longer --interval")
    if all(signal in SIGNALS for signal in trace.signals):  # any other columns may be of different hosts
        shape = of_one_host(shape, trace.signals)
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
