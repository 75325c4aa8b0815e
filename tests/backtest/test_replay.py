"""The time grid, and forecasts for samples that keep to it badly."""

import csv
import io
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loadvane.backtest.predictions import PredictionWriter
from loadvane.backtest.replay import Plan, engine_for, replay
from loadvane.backtest.results import summarise
from loadvane.forecast.trace import Trace

START = 1_700_000_100


def trace_at(times, signals=1, seed=0):
    values = 50 + np.random.default_rng(seed).normal(size=(len(times), signals)).cumsum(axis=0)
    return Trace("host", tuple(f"s{index}" for index in range(signals)), START + np.array(times, float), values)


def predictions(trace, plan):
    file = io.BytesIO()
    replay(trace, plan, PredictionWriter(file, plan.methods, plan.shown, named=False))
    return list(csv.reader(io.StringIO(file.getvalue().decode())))


@pytest.mark.parametrize("phase", [0, 3, 7, 7.5, 8, 14])
def test_jitter_leaves_no_gap_at_any_phase(phase):
    trace = trace_at(np.arange(500) * 15 + phase + np.random.default_rng(1).integers(-1, 2, 500))
    assert trace.interval() == 15
    assert set(np.diff(trace.slots(15))) == {1}


@pytest.mark.parametrize("pace", [14.6, 15.4])
def test_drifting_samples_stay_near_the_clock(pace):
    trace = trace_at(np.arange(3000) * pace)
    slots = trace.slots(trace.interval())
    assert np.abs(slots * 15 - trace.times).max() <= 0.75 * 15
    assert (np.diff(slots) == 1).mean() > 0.97


@pytest.mark.parametrize(
    ("pace", "horizons", "interval"), [(61, (), 60), (61, (61, 305), 61), (301, (), 300), (7, (), 7), (0.25, (), 0.25)]
)
def test_the_interval_is_the_round_figure_that_was_meant(pace, horizons, interval):
    assert trace_at(np.arange(9) * pace).interval(horizons) == interval


@given(st.lists(st.sampled_from([15] * 8 + [14, 16, 1, 6, 22, 45, 10**5]), min_size=30, max_size=120), st.data())
def test_every_sample_has_a_forecast_that_no_later_one_changes(pauses, data):
    trace, plan = trace_at(np.cumsum(pauses), signals=2), Plan(("mean", "predict_linear"), (15, 60), 15)
    trace.values[::7, 0] = np.nan
    whole = predictions(trace, plan)
    assert len(whole) == np.isfinite(trace.values).sum() * 4
    count = data.draw(st.integers(2, len(pauses)))
    cut = predictions(Trace("cut", trace.signals, trace.times[:count], trace.values[:count]), plan)
    assert [row[:4] for row in cut] == [row[:4] for row in whole[: len(cut)]]
    np.testing.assert_allclose([float(row[4]) for row in cut], [float(row[4]) for row in whole[: len(cut)]], 1e-9)


def test_the_written_forecasts_are_the_live_engines():
    trace, plan = trace_at(np.delete(np.arange(700), range(300, 320)) * 60), Plan(("arima", "auto"), (300,))
    engine = engine_for(trace, plan, 60)
    live = [engine.feed(int(time // 60), values) for time, values in zip(trace.times, trace.values, strict=True)]
    rows = predictions(trace, plan)
    assert {tuple(row[5:]) for row in rows if row[2] == "arima"} == {("", "")}
    written = [[float(cell or "nan") for cell in row[4:]] for row in rows if row[2] == "auto"]
    np.testing.assert_allclose(written, [[part[0, 0, 0] for part in (f.shown, f.lower, f.upper)] for f in live], 1e-5)


def test_errors_are_those_worked_out_by_hand():
    """On a ramp, the mean of ten lags by 4.5 steps. Until it has ten samples, it says the last value."""
    ramp = Trace("ramp", ("up", "flat"), START + np.arange(110.0) * 60, np.column_stack([np.arange(110.0), [7] * 110]))
    summary = summarise([replay(ramp, Plan(("mean",), (60,)))], "mean")
    expected = (9 * 1 + 100 * 5.5**2) / 109
    assert summary.ranking == {"last": 1, "mean": pytest.approx(expected)}
    assert np.isnan(summary.signals["flat"].ratios["mean"]["1m"])


def test_a_wide_trace_is_replayed_in_groups():
    result = replay(trace_at(np.arange(50) * 60, signals=20), Plan(("mean",), (60,)))
    assert len({score.signal for score in result.scores}) == len(result.excerpts) == 20


@pytest.mark.parametrize("swapped", ["queue", "cpu_idle"])
def test_only_the_exporters_own_signals_inform_each_other(swapped):
    signals, plan = ("requests", "load_avg", "queue", "cpu_idle"), Plan(("auto",), (60, 300))
    trace = replace(trace_at(np.arange(400) * 60, signals=4), signals=signals)
    before = predictions(trace, plan)
    trace.values[:, signals.index(swapped)] = trace_at(trace.times, seed=1).values[:, 0]
    changed = {old[1] for old, new in zip(before, predictions(trace, plan), strict=True) if old != new}
    assert changed == {"queue": {"queue"}, "cpu_idle": {"cpu_idle", "load_avg"}}[swapped]


def test_idle_cpu_is_capped_only_as_a_share():
    shares = Trace("host", ("cpu_idle",), np.arange(2.0), np.array([[0.5], [1]]))
    assert shares.ceiling("cpu_idle") == 1
    assert Trace("host", shares.signals, shares.times, shares.values * 100).ceiling("cpu_idle") == np.inf
