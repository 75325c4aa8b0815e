import numpy as np
import pytest
from statsmodels.tsa.arima.model import ARIMA
from statsmodels.tsa.arima_process import arma_generate_sample

from loadvane.forecast.live.block import Shape
from loadvane.forecast.live.engine import Engine
from loadvane.forecast.live.methods import method_name

PROCESSES = {
    "ar(2)": ([0.6, 0.3], 0, []),
    "ma(1)": ([], 0, [-0.9]),
    "ma(3)": ([], 0, [0.7, 0.4, -0.2]),
    "arma(2,1)": ([1.1, -0.4], 0, [0.6]),
    "arima(8,1,0)": ([-0.5, -0.3, 0.1, 0, 0, 0.1, 0, -0.2], 1, []),
    "arima(1,1,2)": ([0.5], 1, [-0.9, 0.3]),
    "arima(1,2,1)": ([0.3], 2, [0.5]),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("method", PROCESSES)
def test_the_error_is_within_three_percent_of_a_maximum_likelihood_fit(method):
    ar, d, ma = PROCESSES[method]
    series = arma_generate_sample([1, *np.negative(ar)], [1, *ma], 4000, distrvs=np.random.default_rng(7).normal)
    for _ in range(d):
        series = series.cumsum()
    series += np.ptp(series) - series.min()  # well above 0, where forecasts are cut off
    engine = Engine(Shape(60, 1, (1, 6), windows=(6,)), [method])
    ours = np.concatenate([said.shown[:, 0] for said in engine.replay(np.arange(4000), series[:, None])])
    fit = ARIMA(series, order=(len(ar), d, len(ma))).fit()

    ratio = np.mean((series[1000:] - ours[999:-1, 0]) ** 2) / np.mean(fit.resid[1000:] ** 2)
    assert 0.97 < ratio < 1.03
    path, spread = fit.forecast(6), fit.get_forecast(6).se_mean[-1]
    assert ours[-1, 1:] == pytest.approx([path[-1], path.mean()], abs=0.1 * spread)


def test_an_explosive_series_gives_a_stable_model():
    series = 1.02 ** np.arange(400.0)
    engine = Engine(Shape(60, 1, (1000,)), ["ar(3)"])
    said = np.concatenate([part.shown for part in engine.replay(np.arange(400), series[:, None])])
    assert (said[:, 0, 0] < 100 * series).all()


def test_names_may_be_typed_loosely():
    assert method_name(" ARIMA(8, 1, 0)") == "arima(8,1,0)"


@pytest.mark.parametrize(
    ("name", "cause"),
    [("arima(1,1)", r"arima\(p,d,q\)"), ("mean(3)", "take an order"), ("ar(500)", "at most 100"), ("x", "choose from")],
)
def test_a_bad_name_is_explained(name, cause):
    with pytest.raises(ValueError, match=cause):
        method_name(name)
