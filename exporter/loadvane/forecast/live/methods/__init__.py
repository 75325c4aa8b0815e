"""The forecasting methods. To add one, write its class and list it in METHODS."""

import re
from collections.abc import Callable
from typing import Protocol

from loadvane.common.arrays import Floats
from loadvane.forecast.live.block import Block, Shape
from loadvane.forecast.live.methods.auto import AutoMethod
from loadvane.forecast.live.methods.box_jenkins import ar, arima, arma, ma
from loadvane.forecast.live.methods.means import AdaptiveMean, AdaptiveWeightedMean, Last, Mean, WeightedMean
from loadvane.forecast.live.methods.promql import DoubleExponentialSmoothing, PredictLinear


class Method(Protocol):
    """A method's state is its public array attributes, which keep their shapes: see state.py."""

    def forecast(self, block: Block) -> Floats:
        """Learn from each row, and return [row, signal, target] as forecast at that row; NaN if not ready."""


METHODS: dict[str, Callable[..., Method]] = {
    "auto": AutoMethod,
    "last": Last,
    "mean": Mean,
    "weighted_mean": WeightedMean,
    "adaptive_mean": AdaptiveMean,
    "adaptive_weighted_mean": AdaptiveWeightedMean,
    "ar": ar,
    "ma": ma,
    "arma": arma,
    "arima": arima,
    "predict_linear": PredictLinear,
    "double_exponential_smoothing": DoubleExponentialSmoothing,
}
DEFAULT_METHODS = ("auto", "last", "mean", "weighted_mean", "adaptive_mean", "adaptive_weighted_mean", "arima")

_SPELLING = re.compile(r"(\w+)(?:\((\d{1,4}(?:,\d{1,4})*)\))?")


def method_name(text: str) -> str:
    """The name as it appears in labels, such as `arima(1,1,2)` for `ARIMA(1, 1, 2)`. ValueError if there is none."""
    name = "".join(text.lower().split())
    create_method(name, Shape(interval=60, signals=1, horizons=(1,)))
    return name


def create_method(name: str, shape: Shape) -> Method:
    match = _SPELLING.fullmatch(name)
    if not match or match[1] not in METHODS:
        remedy = 'write an order like "arima(1,1,2)", in quotes' if "(" in name else f"choose from {', '.join(METHODS)}"
        raise ValueError(f"unknown method {name!r}: {remedy}")
    if not match[2]:
        return METHODS[match[1]](shape)
    try:
        return METHODS[match[1]](shape, tuple(map(int, match[2].split(","))))
    except TypeError:
        raise ValueError(f"{name!r}: only ar, ma, arma and arima take an order") from None
