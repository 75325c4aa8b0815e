"""Our PromQL methods against a real Prometheus."""

import time

import numpy as np
import pytest

from harness.prometheus import Prometheus
from loadvane.backtest.replay import Plan, engine_for, forecast_each
from loadvane.forecast.live.methods.promql import SMOOTHING, TREND
from loadvane.forecast.trace import Trace
from loadvane.prometheus import client
from loadvane.prometheus.settings import PrometheusSettings

RANGE = "x[3599s]"  # an hour, without the sample at its far edge, which only Prometheus 2 would include
STEPS = np.delete(np.arange(300), [5, 100, 101, *range(150, 200)])
TIMES = (time.time() // 60 - 400 + STEPS) * 60
VALUES = 100 + np.random.default_rng(3).normal(size=len(STEPS)).cumsum()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    history = [f"x {value} {moment:.0f}" for moment, value in zip(TIMES, VALUES, strict=True)]
    flags = ["--enable-feature=promql-experimental-functions"]
    with Prometheus(tmp_path_factory.mktemp("prometheus"), history=history, flags=flags) as running:
        yield running


def compare(server, method, query):
    trace = Trace("x", ("x",), TIMES, VALUES[:, None])
    engine = engine_for(trace, Plan((method,), (900,)), 60)
    ours = np.concatenate([forecasts.shown[:, 0, 0] for _, forecasts in forecast_each(engine, trace)])
    (theirs,) = client.Prometheus(PrometheusSettings(server.url), print).range(query, TIMES[0], TIMES[-1], 60)
    np.testing.assert_allclose(ours[1:], theirs.values[np.isin(theirs.times, TIMES)], rtol=1e-9)


def test_predict_linear(server):
    compare(server, "predict_linear", f"predict_linear({RANGE}, 900)")


def test_double_exponential_smoothing(server):
    old = server.get("/api/v1/status/buildinfo").json()["data"]["version"].startswith("2.")
    function = "holt_winters" if old else "double_exponential_smoothing"
    compare(server, "double_exponential_smoothing", f"{function}({RANGE}, {SMOOTHING}, {TREND})")
