"""One trace through the exporter's engine."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from loadvane.backtest.predictions import PredictionWriter
from loadvane.backtest.results import YARDSTICK, Excerpt, Result, Score, Target
from loadvane.common.arrays import Floats
from loadvane.common.errors import InputError
from loadvane.common.units import duration_label
from loadvane.forecast.live.block import MAX_BLOCK
from loadvane.forecast.live.engine import Engine, Forecasts
from loadvane.forecast.live.methods import DEFAULT_METHODS
from loadvane.forecast.live.targets import WINDOWS, shape_for
from loadvane.forecast.trace import Trace

MOST_SIGNALS = 8  # that inform each other; the cost of more grows faster than their number
_EXCERPT = 360  # samples
_SPARSEST = 20  # intervals for each sample: an empty one costs as much as any
_ANY_SPARSENESS = 200_000  # intervals up to which we don't ask


@dataclass(frozen=True)
class Plan:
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
        return list(dict.fromkeys([*self.methods, YARDSTICK]))


def replay(
    trace: Trace,
    plan: Plan,
    predictions: PredictionWriter | None = None,
    advance: Callable[[float], None] | None = None,
) -> Result:
    """`advance` is told each share of the trace that is done."""
    interval = plan.interval or trace.interval(plan.horizons)
    result = Result(trace.name, interval, len(trace.times), float(trace.times[0]), float(trace.times[-1]), [], [])
    for part in trace.in_groups(MOST_SIGNALS):
        engine, latest = engine_for(part, plan, interval), deque[Floats](maxlen=_EXCERPT)
        horizons = [samples * interval for samples in engine.shape.horizons]
        for rows, forecasts in forecast_each(engine, part):
            said = np.stack((forecasts.shown, forecasts.lower, forecasts.upper), axis=1)[..., : len(horizons)]
            latest.extend(said[-_EXCERPT:])
            if predictions:
                predictions.write(part, rows, horizons, forecasts)
            if advance:
                advance(part.values[rows].size / trace.values.size)
        result.scores.extend(_scores(engine, part, plan))
        times, actual, said = part.times[-len(latest) :], part.values[-len(latest) :], np.array(latest)
        result.excerpts.extend(
            Excerpt(signal, horizons, times.copy(), actual[:, index].copy(), said[:, :, index])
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
    """The forecasts at every sample, in parts. The engine hears the first in each slot, and the rest share its word."""
    slots, firsts, turn = np.unique(trace.slots(engine.shape.interval), return_index=True, return_inverse=True)
    edges, heard = np.append(firsts, len(turn)), 0
    for forecasts in engine.replay(slots, trace.values[firsts]):
        count = len(forecasts.shown)
        rows = slice(edges[heard], edges[heard + count])
        if rows.stop - rows.start > count:
            forecasts = Forecasts._make(part[turn[rows] - heard] for part in forecasts)
            np.copyto(forecasts.predicted, trace.values[rows, None, :, None], where=np.isnan(forecasts.predicted))
        yield rows, forecasts
        heard += count


def _scores(engine: Engine, trace: Trace, plan: Plan) -> Iterator[Score]:
    shape, tally = engine.shape, engine.scores.total
    errors, coverage = tally.mean_squared_error, tally.coverage
    for index, signal in enumerate(trace.signals):
        for place, samples in enumerate(shape.reach.tolist()):
            if scored := int(tally.scored[index, place]):
                target = Target(place >= len(shape.horizons), samples * shape.interval)
                by_method = dict(zip(plan.running, errors[:, index, place].tolist(), strict=True))
                yield Score(signal, target, scored, by_method, float(coverage[index, place]))
