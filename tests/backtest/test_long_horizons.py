"""Horizons of days in a backtest."""

import csv
import io

import numpy as np
import pytest

from loadvane.backtest.predictions import PredictionWriter
from loadvane.backtest.replay import Plan, replay
from loadvane.forecast.paths import forecast_paths
from loadvane.forecast.trace import Trace

START, DAY = 1_699_999_200, 86_400
METHODS = ("auto", "predict_linear", "mean")


def disk(days, step, without=()):
    """It loses 20 a day."""
    times = np.delete(np.arange(0.0, days * DAY, step), without)
    values = 1000 - 20 * times / DAY + np.random.default_rng(0).normal(size=len(times))
    return Trace("disk", ("free",), START + times, values[:, None])


def replayed(trace, *horizons):
    """The result, and by method the rows of time, horizon, forecast, lower and upper."""
    file = io.BytesIO()
    result = replay(trace, Plan(METHODS, horizons), PredictionWriter(file, METHODS, "auto", named=False))
    rows = list(csv.reader(io.StringIO(file.getvalue().decode())))
    numbers = np.array([[float(cell or "nan") for cell in (row[0], *row[3:])] for row in rows])
    return result, {method: numbers[[row[2] == method for row in rows]] for method in METHODS}


@pytest.mark.parametrize("days", [3, 10])
def test_a_steady_fall_is_foreseen_a_week_ahead(days):
    trace = disk(days, 1800)
    _, rows = replayed(trace, 7 * DAY)
    for method in ("auto", "predict_linear"):
        assert trace.values[-1, 0] - rows[method][-1, 2] == pytest.approx(140, rel=0.25)


def test_auto_is_the_paths_forecaster():
    trace = disk(4, 3600)
    _, rows = replayed(trace, DAY)
    expected = forecast_paths(trace.values.T, 3600, 24, (0.5, 0.05, 0.95))[0, -1]
    np.testing.assert_allclose(rows["auto"][-1, 2:], expected, rtol=1e-5)


def test_the_scores_are_those_of_the_written_forecasts():
    trace = disk(5, 600, without=range(200, 260))
    result, rows = replayed(trace, DAY)
    (score,), due = result.scores, np.isin(trace.times + DAY, trace.times)
    actual = trace.values[np.isin(trace.times - DAY, trace.times), 0]
    for method in METHODS:
        assert score.mean_squared_error[method] == pytest.approx(np.mean((rows[method][due, 2] - actual) ** 2))
    assert score.coverage == np.mean((rows["auto"][due, 3] <= actual) & (actual <= rows["auto"][due, 4]))
    assert score.ratio("predict_linear") < 0.3
    assert np.ptp(result.excerpts[0].times) > 2 * DAY


@pytest.mark.parametrize("count", [2, 777, 1500])
def test_every_sample_has_a_forecast_that_no_later_one_changes(count):
    trace = disk(1.5, 60, without=range(500, 900))
    _, whole = replayed(trace, 12 * 3600)
    _, cut = replayed(Trace("cut", trace.signals, trace.times[:count], trace.values[:count]), 12 * 3600)
    for method in METHODS:
        assert np.isfinite(whole[method][:, 2]).sum() == len(trace.times)
        np.testing.assert_allclose(cut[method], whole[method][:count], rtol=1e-5)


def test_a_gap_of_years_costs_nothing():
    trace = disk(2, 1800)
    trace.times[50:] += 3000 * DAY
    _, rows = replayed(trace, DAY / 2)
    assert rows["auto"][-1, 2] == pytest.approx(950, abs=15)
