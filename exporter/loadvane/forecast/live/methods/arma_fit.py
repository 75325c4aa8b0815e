"""ARMA coefficients from a series' lagged products, for all signals at once.

A filter is a row of weights on lags 0, 1, 2, ..., and the sum of its squared outputs is `filter @ products @ filter`.
So the fit needs no samples: it looks for the model whose whitening filter has the smallest output.
"""

from typing import NamedTuple

import numpy as np

from loadvane.common.arrays import Floats

_LARGEST_AR_ROOT = 0.9999  # keeps the model stationary
_LARGEST_MA_ROOT = 0.96  # keeps it invertible within the lags that we have


class Arma(NamedTuple):
    ar: Floats  # [signal, p]
    ma: Floats  # [signal, q]
    whitening: Floats  # [signal, lag]: the filter that turns the series into its shocks


def fit_arma(products: Floats, count: Floats, p: int, q: int) -> Arma:
    """Least squares; with moving-average terms, Hannan and Rissanen's two regressions and then a Gauss-Newton step."""
    signals, size, _ = products.shape
    scale = products.diagonal(axis1=1, axis2=2).max(axis=1)
    # One more sample of white noise: it settles what the data leave open, as on a constant series.
    products = products / np.where(scale > 0, scale, 1)[:, None, None] + np.eye(size) / (count + 1)[:, None, None]
    present = np.eye(1, size).repeat(signals, axis=0)
    shocks = present
    if q:
        long_ar = np.linalg.solve(products[:, 1:, 1:], products[:, 1:, :1])[:, :, 0]
        shocks = np.concatenate((present[:, :1], -long_ar), axis=1)
    coefficients = _regress(products, present, _lagged(present, p, shocks, q))
    first = _stable_model(coefficients, p, size)
    if not q:
        return first
    undo_ma = np.linalg.inv(shifted(_polynomial(first.ma, size), range(size)))
    slopes = undo_ma @ _lagged(present, p, first.whitening, q)
    coefficients = np.concatenate(first[:2], axis=1) + _regress(products, first.whitening, slopes)
    second = _stable_model(coefficients, p, size)
    left = [np.einsum("si,sij,sj->s", model.whitening, products, model.whitening) for model in (first, second)]
    return Arma(*(np.where((left[1] < left[0])[:, None], new, old) for old, new in zip(first, second, strict=True)))


def shifted(filters: Floats, shifts: range) -> Floats:
    """[signal, lag, shift]: each filter, as applied that many samples earlier."""
    lags = np.arange(filters.shape[1])[:, None] - np.array(shifts, dtype=int)
    return np.where(lags >= 0, filters[:, np.maximum(lags, 0)], 0)


def _lagged(values: Floats, p: int, shocks: Floats, q: int) -> Floats:
    return np.concatenate((shifted(values, range(1, p + 1)), shifted(shocks, range(1, q + 1))), axis=2)


def _regress(products: Floats, outcome: Floats, inputs: Floats) -> Floats:
    weighed = inputs.mT @ products
    ridge = 1e-6 * np.eye(inputs.shape[2])  # a value and its shock are the same input in white noise
    return np.linalg.solve(weighed @ inputs + ridge, weighed @ outcome[:, :, None])[:, :, 0]


def _stable_model(coefficients: Floats, p: int, size: int) -> Arma:
    ar, ma = _damped(coefficients[:, :p], _LARGEST_AR_ROOT), -_damped(-coefficients[:, p:], _LARGEST_MA_ROOT)
    whitening = _polynomial(-ar, size)
    if ma.size:
        whitening = np.linalg.solve(shifted(_polynomial(ma, size), range(size)), whitening[:, :, None])[:, :, 0]
    return Arma(ar, ma, whitening)


def _damped(coefficients: Floats, largest_root: float) -> Floats:
    """The recursion with these coefficients, made to die away if it would not."""
    signals, order = coefficients.shape
    if np.abs(coefficients).sum(axis=1).max() < largest_root**order:
        return coefficients
    companion = np.tile(np.eye(order, k=-1), (signals, 1, 1))
    companion[:, 0] = coefficients
    root = np.abs(np.linalg.eigvals(companion)).max(axis=1, keepdims=True)
    shrink: Floats = largest_root / np.maximum(root, largest_root)
    return coefficients * shrink ** np.arange(1, order + 1)


def _polynomial(coefficients: Floats, size: int) -> Floats:
    padded = np.eye(1, size).repeat(len(coefficients), axis=0)
    padded[:, 1 : coefficients.shape[1] + 1] = coefficients
    return padded
