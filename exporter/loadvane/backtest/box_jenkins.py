"""The Box-Jenkins procedure as Izquierdo and Curiel apply it to host load: identify, estimate, check.

The model is ARIMA(p, d, q). With w the series differenced d times, and e white noise:

    w[t] = ar[1] w[t-1] + ... + ar[p] w[t-p] + e[t] + ma[1] e[t-1] + ... + ma[q] e[t-q]
"""

import math
import warnings
from collections.abc import Callable
from itertools import product

import msgspec
import numpy as np
from scipy.optimize import least_squares
from scipy.signal import lfilter
from scipy.stats import chi2
from statsmodels.tsa.statespace.sarimax import SARIMAX
from statsmodels.tsa.stattools import acf, levinson_durbin

from loadvane.common.arrays import Floats

LAGS = 24
FEWEST_SAMPLES = 100
_MOST_DIFFERENCES = 2
_DECAYED, _QUICKLY = 0.2, 10  # the ACF decays quickly if it falls below this within so many lags
_USUAL_ORDERS = (*product(range(3), repeat=2), (3, 0), (4, 0), (8, 0))  # with the paper's own among them
_LONGEST_READ = 10  # the highest order that is read from the ACF or PACF
_FLAT = 1e-3  # a slope of the log-likelihood, per sample, at which the optimiser stops


class ArimaCandidate(msgspec.Struct):
    method: str  # as the exporter's settings spell it
    aic: float
    ar: list[float]
    ma: list[float]


class ResidualChecks(msgspec.Struct):
    """Of the chosen model's residuals. Each test is at the 5% level."""

    acf: list[float]
    box_pierce: float
    degrees_of_freedom: int
    p_value: float
    periodogram: list[float]  # cumulative, at even steps up to the frequency 1/2
    periodogram_distance: float  # at most, from the straight line of white noise
    periodogram_limit: float
    white: bool


class BoxJenkinsStudy(msgspec.Struct):
    """Correlations begin at lag 1."""

    samples: int
    differences: int
    acf_by_differences: list[list[float]]
    pacf: list[float]
    significance: float  # 95% of the correlations of white noise are within this
    candidates: list[ArimaCandidate]  # the lowest AIC first
    whiteness: ResidualChecks
    residuals: list[float]  # over their standard deviation


def study(series: Floats, advance: Callable[[float], None]) -> BoxJenkinsStudy:
    """`series` has one value or NaN per interval. ValueError if no model fits. `advance` gets the progress."""
    correlations = [_acf(series)]
    while min(correlations[-1][:_QUICKLY]) > _DECAYED and len(correlations) <= _MOST_DIFFERENCES:
        series = np.diff(series)
        correlations.append(_acf(series))
    differences, count = len(correlations) - 1, int(np.isfinite(series).sum())
    pacf = levinson_durbin([1, *correlations[-1]], LAGS, isacov=True)[2][1:].tolist()
    limit = 1.96 / math.sqrt(count)
    orders = sorted({*_USUAL_ORDERS, (_cut_off(pacf, limit), 0), (0, _cut_off(correlations[-1], limit))})
    # The exporter assumes no drift, so only an undifferenced series has a mean.
    centred = series - (0 if differences else np.nanmean(series))
    fits = []
    for p, q in orders:
        fits += _estimate(centred, p, differences, q)
        advance(1 / len(orders))
    fits.sort(key=lambda fit: fit[0].aic)
    best, residuals = fits[0]
    checked = _whiteness(residuals, len(best.ar) + len(best.ma))
    return BoxJenkinsStudy(
        count, differences, correlations, pacf, limit, [fit[0] for fit in fits], checked, residuals.tolist()
    )


def _acf(series: Floats) -> list[float]:
    if np.isfinite(series[1:] + series[:-1]).sum() < FEWEST_SAMPLES:
        raise ValueError(f"it needs over {FEWEST_SAMPLES} samples that follow one another")
    if np.nanstd(series) <= 1e-9 * np.nanmax(np.abs(series)):
        raise ValueError("it is constant, or a straight line")
    correlations: list[float] = acf(series, nlags=LAGS, missing="conservative")[1:].tolist()
    return correlations


def _cut_off(correlations: list[float], limit: float) -> int:
    """The last significant lag. In the PACF it suggests p, and in the ACF q."""
    return max((lag for lag in range(1, _LONGEST_READ + 1) if abs(correlations[lag - 1]) > limit), default=0)


def _estimate(series: Floats, p: int, d: int, q: int) -> list[tuple[ArimaCandidate, Floats]]:
    """By exact maximum likelihood, which allows for gaps. Nothing if that fails."""
    scale, count = math.sqrt(np.nanmean(series**2)), np.isfinite(series).sum()
    with warnings.catch_warnings(action="ignore"):  # of poor starting values and slow convergence, which the AIC shows
        model = SARIMAX(series / scale, order=(p, 0, q), concentrate_scale=True)
        try:
            fit = model.filter(_most_likely(model, p) if p + q else [], cov_type="none")
        except np.linalg.LinAlgError:
            return []
    aic = float(fit.aic + 2 * count * math.log(scale))
    candidate = ArimaCandidate(f"arima({p},{d},{q})", aic, fit.params[:p].tolist(), fit.params[p:].tolist())
    return [(candidate, fit.resid / np.nanstd(fit.resid))] if math.isfinite(aic) else []


def _most_likely(model: SARIMAX, p: int) -> Floats:
    """Least squares give the starting values, because that is much faster than maximum likelihood alone."""
    series = model.endog[:, 0]
    filled, whole_lags = np.nan_to_num(series), np.isfinite(np.convolve(series, np.ones(p + 1), "valid"))

    def shocks(unbounded: Floats) -> Floats:
        ar, ma = np.split(model.transform_params(unbounded), [p])
        found: Floats = lfilter([1, *-ar], [1, *ma], filled)[p:] * whole_lags
        return found

    start = least_squares(shocks, model.untransform_params(model.start_params), ftol=1e-6).x
    terms: Floats = model.fit(start, transformed=False, pgtol=_FLAT, disp=False, return_params=True)
    return terms


def _whiteness(residuals: Floats, parameters: int) -> ResidualChecks:
    correlations, count = _acf(residuals), int(np.isfinite(residuals).sum())
    statistic = count * float(np.square(correlations).sum())
    p_value = float(chi2.sf(statistic, LAGS - parameters))
    power = np.abs(np.fft.rfft(residuals[np.isfinite(residuals)])[1:]) ** 2
    cumulative = power.cumsum() / power.sum()
    distance = float(np.abs(cumulative - np.arange(1, len(power) + 1) / len(power)).max())
    limit = 1.36 / math.sqrt(len(power))  # Kolmogorov and Smirnov's
    white = p_value >= 0.05 and distance <= limit
    return ResidualChecks(
        correlations, statistic, LAGS - parameters, p_value, cumulative.tolist(), distance, limit, white
    )
