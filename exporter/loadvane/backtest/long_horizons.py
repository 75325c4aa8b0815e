"""Horizons of over an hour in a backtest, where `auto` is the paths forecaster and `predict_linear` looks further back.

A whole path at every sample would take too long. So paths are made at fixed times, 24 in each horizon, and a sample
takes its forecast from the latest path.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from loadvane.backtest.results import SignalScore
from loadvane.common.arrays import Floats, Ints
from loadvane.forecast.baselines import predict_linear
from loadvane.forecast.history import on_grid
from loadvane.forecast.live.engine import Forecasts
from loadvane.forecast.paths import forecast_paths, history_steps
from loadvane.forecast.trace import Trace

LONG = 3600  # seconds; a horizon is long if it is more
_LIVE_SAMPLES, _LIVE_SECONDS = 60, 5 * 3600  # within both, the live engine did better on real CPU traces
_PATHS_IN_HORIZON = 24
_STEP = 300  # seconds; finer samples are thinned to this
_BATCH = 32  # paths
_QUANTILES = (0.5, 0.05, 0.95)  # the forecast and its 90% interval

PathMethod = Callable[[Floats, int], Floats]  # from [origin, step] and a count of steps to [origin, step ahead, value]


class LongHorizon:
    """One horizon of one trace. `replace` puts its forecasts in place of the engine's, and `rescore` its scores."""

    def __init__(
        self,
        trace: Trace,
        interval: float,
        samples: int,
        methods: Sequence[str],
        shown: str,
        advance: Callable[[float], None],
    ) -> None:
        """`advance` is called with each share of the work that is done."""
        self._trace, self._samples, self._methods, self._shown = trace, samples, list(methods), shown
        self._slots, self._firsts, self._slot_of_row = np.unique(
            trace.slots(interval), return_index=True, return_inverse=True
        )
        self._every = max(min(int(_STEP / interval), samples // _PATHS_IN_HORIZON), 1)  # slots in a step
        self._step = self._every * interval
        self._forecasts: dict[str, Floats] = {}  # by method: [slot, signal, forecast or lower or upper]
        seconds, steps = samples * interval, round(samples / self._every)
        if "predict_linear" in methods:
            self._forecasts["predict_linear"] = self._run(
                lambda past, ahead: predict_linear(past, steps, ahead)[..., None] + [0, np.nan, np.nan], max(steps, 2)
            )
        if "auto" in methods and (samples > _LIVE_SAMPLES or seconds > _LIVE_SECONDS):
            self._forecasts["auto"] = self._run(
                lambda past, ahead: forecast_paths(past, self._step, ahead, _QUANTILES),
                history_steps(self._step),
                advance,
            )
        else:
            advance(1)

    def replace(self, forecasts: Forecasts, rows: slice, target: int) -> None:
        for method, made in self._forecasts.items():
            predicted, lower, upper = np.moveaxis(made[self._slot_of_row[rows]], -1, 0)
            engines = forecasts.predicted[:, self._methods.index(method), :, target]
            np.copyto(engines, predicted, where=~np.isnan(predicted))
            if method == self._shown:
                forecasts.shown[..., target] = engines
                forecasts.lower[..., target], forecasts.upper[..., target] = lower, upper

    def rescore(self, score: SignalScore) -> None:
        """On the pairs of samples that the engine has scored the other methods on."""
        signal = self._trace.signals.index(score.signal)
        values = self._trace.values[self._firsts, signal]
        due = np.minimum(np.searchsorted(self._slots, self._slots + self._samples), len(values) - 1)
        scored = (self._slots[due] == self._slots + self._samples) & ~np.isnan(values + values[due])
        actual = values[due[scored]]
        for method, made in self._forecasts.items():
            predicted, lower, upper = made[scored, signal].T
            score.mean_squared_error[method] = float(np.mean((predicted - actual) ** 2))
            if method == self._shown:
                held = ((lower <= actual) & (actual <= upper))[~np.isnan(lower)]
                score.coverage = float(held.mean()) if len(held) else np.nan

    def _run(self, method: PathMethod, length: int, advance: Callable[[float], None] = lambda _: None) -> Floats:
        """`length` is the steps of history that the method reads."""
        slots, values = self._slots - self._slots[0], self._trace.values[self._firsts]
        stride = max(self._samples // _PATHS_IN_HORIZON // self._every, 1)  # steps from one path to the next
        places = -(-slots // self._every)  # a step holds the last sample up to it
        origins, path_of_slot = np.unique(slots // (stride * self._every) * stride, return_inverse=True)
        leads = np.rint((slots + self._samples) / self._every).astype(int) - origins[path_of_slot]
        ahead = self._samples // self._every + stride + 1
        made: Floats = np.full((*values.shape, len(_QUANTILES)), np.nan)
        for batch in _batches(origins, length):
            own = slice(*np.searchsorted(path_of_slot, (batch.start, batch.stop)))
            start, end = origins[batch.start] - length + 1, origins[batch.stop - 1]
            read = slice(*np.searchsorted(places, (start, end + 1)))
            for signal, history in enumerate(on_grid(values[read], places[read] - start, end - start + 1)):
                pasts = sliding_window_view(history, length)[origins[batch] - origins[batch.start], -(end + 1) :]
                made[own, signal] = method(pasts, ahead)[path_of_slot[own] - batch.start, leads[own] - 1]
            advance((batch.stop - batch.start) / len(origins))
        ceilings = np.array([self._trace.ceiling(signal) for signal in self._trace.signals])
        floors = np.where(np.fmin.accumulate(values) < 0, -np.inf, 0)
        made = np.clip(made, floors[..., None], ceilings[:, None])
        np.copyto(made[..., 0], values, where=np.isnan(made[..., 0]))  # not ready, so the last value, as in the engine
        made[np.isnan(values)] = np.nan
        return made


def _batches(origins: Ints, length: int) -> list[slice]:
    """Runs of origins. None spans a long gap, whose steps would fill the memory."""
    starts = np.union1d(np.arange(0, len(origins), _BATCH), np.flatnonzero(np.diff(origins) > length) + 1).tolist()
    return list(map(slice, starts, [*starts[1:], len(origins)]))
