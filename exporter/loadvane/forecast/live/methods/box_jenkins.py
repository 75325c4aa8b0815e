"""ARIMA(p,d,q), learned as samples arrive (Box and Jenkins, Time Series Analysis, 1970).

    w[t] = ar[1] w[t-1] + ... + ar[p] w[t-p] + e[t] + ma[1] e[t-1] + ... + ma[q] e[t-q]

w is the series differenced d times, and e its shocks. Only a matrix of lagged products of w is kept. Each refit
estimates the coefficients from it and turns them into weights on the latest samples, so a forecast is one product.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from loadvane.common.arrays import Floats
from loadvane.forecast.live.block import Block, Shape
from loadvane.forecast.live.buffers import RecentRows
from loadvane.forecast.live.methods.arma_fit import Arma, fit_arma, shifted

MAX_ORDER, MAX_DIFFERENCES = 100, 4
REFIT = 64  # samples between refits
MEMORY = 20_000  # samples over which old evidence fades
_SHOCK_LAGS = 64  # samples from which past shocks are recovered


class Arima:
    def __init__(self, shape: Shape, p: int, d: int, q: int) -> None:
        if max(p, q) > MAX_ORDER or d > MAX_DIFFERENCES:
            raise ValueError(f"p and q may be at most {MAX_ORDER}, and d at most {MAX_DIFFERENCES}")
        self._shape, self._p, self._d, self._q = shape, p, d, q
        self._lags = max(p, 1) + (q + _SHOCK_LAGS if q else 0)
        self.recent = RecentRows(d + self._lags, shape.signals)
        self.since_refit = RecentRows(d + self._lags + REFIT, shape.signals)
        self.products = np.zeros((shape.signals, self._lags + 1, self._lags + 1))
        self.count = np.zeros(shape.signals)
        self.mean = np.zeros(shape.signals)  # stays 0 once the series is differenced: we assume no drift
        self.weights = np.full((shape.signals, d + self._lags, shape.targets), np.nan)

    def forecast(self, block: Block) -> Floats:
        parts = []
        for segment in block.split(REFIT):
            values = block.values[segment.in_block]
            parts.append(self._apply(self.recent.lags(values)))
            self.since_refit.extend(values)
            if segment.refit_due:
                self._refit()
        return np.concatenate(parts)

    def _apply(self, lags: Floats) -> Floats:
        """The inputs are the newest value of each lower difference, then the lags of the highest."""
        newest = []
        for _ in range(self._d):
            newest.append(lags[:, :1])
            lags = lags[:, :-1] - lags[:, 1:]
        inputs = np.concatenate((*newest, lags - self.mean), axis=1)
        inputs[inputs != inputs] = 0  # what was missed is taken to have been as expected
        centred: Floats = inputs.transpose(2, 0, 1) @ self.weights
        return centred.transpose(1, 0, 2) + self.mean[:, None]

    def _refit(self) -> None:
        series = np.diff(self.since_refit.rows, self._d, axis=0).T
        known = ~np.isnan(series[:, -REFIT:])
        if not known.any():
            return
        keep = np.exp(-known.sum(axis=1) / MEMORY)
        self.count[:] = self.count * keep + known.sum(axis=1)
        if not self._d:
            self.mean += np.nansum(series[:, -REFIT:] - self.mean[:, None], axis=1) / np.maximum(self.count, 1)
        centred = np.where(np.isnan(series), 0, series - self.mean[:, None])
        rows = sliding_window_view(centred, self._lags + 1, axis=1)[:, :, ::-1] * known[:, :, None]
        self.products[:] = self.products * keep[:, None, None] + rows.mT @ rows
        self.weights[:] = self._weights_of(fit_arma(self.products, self.count, self._p, self._q))
        self.weights[self.count < 16 + 2 * (self._p + self._q)] = np.nan

    def _weights_of(self, model: Arma) -> Floats:
        """Run the model ahead, on a state of the lower differences, the last p values and the last q shocks."""
        d, p, q, signals = self._d, max(self._p, 1), self._q, self._shape.signals
        step = np.zeros((signals, d + p + q, d + p + q))
        step[:, d:, d:] = np.eye(p + q, k=-1)
        step[:, d + p : d + p + 1] = 0  # the coming shock is expected to be 0
        step[:, : d + 1, d : d + self._p] = model.ar[:, None]
        step[:, : d + 1, d + p :] = model.ma[:, None]
        step[:, :d, :d] = np.tri(d).T
        path = step[:, :1]  # [signal, samples ahead - 1, state], doubled in length until it is long enough
        while path.shape[1] < self._shape.reach.max():
            path, step = np.concatenate((path, path @ step), axis=1), step @ step
        targets = [path[:, horizon - 1] for horizon in self._shape.horizons]
        targets += [path[:, :window].mean(axis=1) for window in self._shape.windows]
        state = np.zeros((signals, d + self._lags, d + p + q))  # from the inputs
        state[:, : d + p, : d + p] = np.eye(d + p)
        state[:, d:, d + p :] = shifted(model.whitening[:, :-1], range(q))
        return state @ np.stack(targets, axis=2)


def _checked(order: tuple[int, ...], spelling: str) -> tuple[int, ...]:
    if len(order) != spelling.count(",") + 1:
        raise ValueError(f"write the order as {spelling}")
    return order


def ar(shape: Shape, order: tuple[int, ...] = (8,)) -> Arima:
    (p,) = _checked(order, "ar(p)")
    return Arima(shape, p, 0, 0)


def ma(shape: Shape, order: tuple[int, ...] = (8,)) -> Arima:
    (q,) = _checked(order, "ma(q)")
    return Arima(shape, 0, 0, q)


def arma(shape: Shape, order: tuple[int, ...] = (2, 2)) -> Arima:
    p, q = _checked(order, "arma(p,q)")
    return Arima(shape, p, 0, q)


def arima(shape: Shape, order: tuple[int, ...] = (8, 1, 0)) -> Arima:
    return Arima(shape, *_checked(order, "arima(p,d,q)"))
