"""What holds for any input and any weights."""

import subprocess
import sys
import tracemalloc
from importlib.resources import files

import numpy as np
import pytest

from loadvane.forecast.paths import (
    Limit,
    forecast_paths,
    forecast_with_peaks,
    forecaster,
    history_steps,
    seconds_to_limit,
)
from loadvane.forecast.paths.arrays import quantiles

QUANTILES = (0.001, 0.03, 0.1, 0.5, 0.9, 0.97, 0.999)


@pytest.fixture(scope="module")
def history():
    """A cycle, a walk, bursts, a sawtooth with gaps, and a young series whose last samples are missing."""
    random, time = np.random.default_rng(1), np.arange(3000)
    rows = np.array(
        [
            10 + 3 * np.sin(time * 2 * np.pi / 288) + random.normal(0, 0.3, len(time)),
            random.normal(size=len(time)).cumsum(),
            random.exponential(size=len(time)) * (random.random(len(time)) < 0.02),
            np.where(random.random(len(time)) < 0.2, np.nan, time % 173 + random.random(len(time))),
            np.where((time > 2900) & (time < 2990), random.normal(50, 1, len(time)), np.nan),
        ]
    )
    rows.flags.writeable = False
    return rows


def assert_close(found, expected, history):
    sizes = np.nanstd(history, axis=1)[:, None, None]
    np.testing.assert_allclose(found / sizes, expected / sizes, atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize("step", [15, 60, 77.5, 300, 3600, 86400])
@pytest.mark.parametrize("known", [1, 2, 7, 150, 3000])
def test_quantiles_are_finite_and_in_order_at_any_step_and_length(history, step, known):
    said = forecast_with_peaks(history[:3, -known:], step, 90, QUANTILES)
    for values in said[:3]:
        assert values.shape == (3, 90, len(QUANTILES))
        assert np.isfinite(values).all()
        assert (np.diff(values, axis=2) >= 0).all()


def test_peaks_only_widen_and_hold_the_paths(history):
    said = forecast_with_peaks(history, 300, 700, QUANTILES)
    assert (np.diff(said.highest, axis=1) >= -1e-9).all()
    assert (np.diff(said.lowest, axis=1) <= 1e-9).all()
    assert (said.lowest <= said.paths + 1e-9).all()
    assert (said.paths <= said.highest + 1e-9).all()
    np.testing.assert_array_equal(said.paths, forecast_paths(history, 300, 700, QUANTILES))


def test_bands_and_the_outer_sides_of_peaks_widen_from_three_days_on(history, monkeypatch):
    def spreads():
        said = forecast_with_peaks(history[:2] - 1000, 3600, 192, (0.1, 0.5, 0.9))
        band, highs, lows = (np.diff(values) for values in said[:3])
        return said.paths[..., 1], np.stack([band.sum(axis=-1), highs[..., 1], lows[..., 0]])

    median, widened = spreads()
    monkeypatch.setattr(forecaster, "_FAR", (1e9, 2e9))
    plain_median, plain = spreads()
    np.testing.assert_array_equal(median, plain_median)
    np.testing.assert_array_equal(widened[..., :72], plain[..., :72])
    np.testing.assert_allclose(widened[0, :, 167:], 1.1 * plain[0, :, 167:], rtol=1e-3)
    assert (widened[1:, :, -1] > 1.3 * plain[1:, :, -1]).all()


def test_a_series_does_not_depend_on_its_batch(history):
    together = forecast_paths(np.tile(history, (8, 1)), 300, 100, QUANTILES)[-5:]
    alone = np.concatenate([forecast_paths(row[None], 300, 100, QUANTILES) for row in history])
    assert_close(alone, together, history)


def test_padding_changes_nothing(history):
    padded = np.pad(history, ((0, 0), (9000, 0)), constant_values=np.nan)
    assert_close(forecast_paths(padded, 300, 100, QUANTILES), forecast_paths(history, 300, 100, QUANTILES), history)


def test_samples_before_the_window_are_not_read(history):
    window = history[:4, -history_steps(3600) :]
    np.testing.assert_array_equal(forecast_paths(window, 3600, 9, [0.5]), forecast_paths(history[:4], 3600, 9, [0.5]))


def test_a_longer_forecast_begins_as_a_shorter_one(history):
    long, short = (forecast_with_peaks(history, 300, steps, QUANTILES) for steps in (1000, 100))
    for whole, start in zip(long[:3], short[:3], strict=True):
        assert_close(whole[:, :100], start, history)


@pytest.mark.parametrize(("factor", "shift"), [(1e-30, -1e-27), (1e60, -1e63), (1, -1e6)])
def test_a_forecast_scales_and_shifts_with_its_series(history, factor, shift):
    history = history - 1000  # so that neither is floored at 0
    moved = forecast_paths(history * factor + shift, 300, 100, QUANTILES)
    assert_close((moved - shift) / factor, forecast_paths(history, 300, 100, QUANTILES), history)


def test_only_a_series_that_was_negative_goes_below_zero():
    fall = np.linspace(100, 5, 500)
    said = forecast_with_peaks([fall, fall - 6], 300, 288, QUANTILES)
    assert said.paths[0].min() == said.lowest[0].min() == 0
    assert said.paths[1, -1, 3] < -30


def test_constant_series_stay_and_empty_ones_are_unknown():
    nan, inf = np.nan, np.inf
    rows = [[7, 7, 7], [nan, -2, nan], [0, inf, 0], [nan, nan, -inf]]
    said = forecast_with_peaks(rows, 60, 5, QUANTILES, Limit(8, above=True))
    for values in said[:3]:
        np.testing.assert_array_equal(values, np.broadcast_to(np.array([7, -2, 0, nan])[:, None, None], values.shape))
    assert said.seconds_to_limit == [[None] * 3] * 4
    assert np.isnan(forecast_paths(np.empty((2, 0)), 60, 5, [0.5])).all()
    assert forecast_paths(np.empty((0, 9)), 60, 5, [0.5]).shape == (0, 5, 1)


def test_the_time_to_a_limit_is_when_the_peak_reaches_it(history):
    level, chances = history[1, -1] + 15, (0.01, 0.1, 0.3, 0.5, 0.999)
    said = forecast_with_peaks(history[1:2], 300, 2000, [1 - each for each in chances], Limit(level, True, chances))
    [times] = said.seconds_to_limit
    assert times[-1] is None
    assert times[:2] == [300 * (1 + (said.highest[0, :, index] >= level).argmax()) for index in (0, 1)]
    assert times == sorted(times, key=lambda time: time or np.inf)


def test_each_series_has_its_own_limit_which_it_may_be_past():
    rows = np.tile(np.linspace(100, 50, 600), (4, 1))
    past, near, unset, negative = seconds_to_limit(rows, 60, 1000, Limit([50, 45, np.nan, -1], False, [0.5]))
    assert past == [0]
    assert near == [pytest.approx(3600, rel=0.15)]
    assert unset == negative == [None]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2], 60, 5, [0.5]), "series, time"),
        (([[1]], 0, 5, [0.5]), "positive number of seconds"),
        (([[1]], np.nan, 5, [0.5]), "positive number of seconds"),
        (([[1]], 60, 0, [0.5]), "steps ahead"),
        (([[1]], 60, 5, [1]), "0.001 to 0.999"),
        (([[1]], 60, 5, [np.nan]), "0.001 to 0.999"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        forecast_paths(*arguments)


def test_a_long_path_needs_no_more_memory_than_a_short_one(history):
    def peak(steps):
        tracemalloc.start()
        seconds_to_limit(history[:1], 300, steps, Limit(1e9, above=True))
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    peak(1)  # loads the weights
    assert peak(90 * 288) < 1.5 * peak(2 * 288) < 4 << 20


def test_it_is_small_and_needs_only_numpy():
    assert len((files("loadvane.forecast.paths") / "weights.npz").read_bytes()) < 4e6
    code = "import sys, loadvane.forecast.paths as p; p.forecast_paths([[1, 2]], 60, 1, [0.5]); print(*sys.modules)"
    assert not {"scipy", "pandas", "torch"} & set(
        subprocess.check_output([sys.executable, "-c", code], text=True).split()
    )


@pytest.mark.filterwarnings("ignore:All-NaN slice")
@pytest.mark.parametrize("size", [1, 2, 3, 8, 9, 30])
@pytest.mark.parametrize("gaps", [0, 0.3, 1])
def test_quantiles_agree_with_numpy(size, gaps):
    random = np.random.default_rng(size)
    samples = np.where(random.random((50, size)) < gaps, np.nan, random.normal(size=(50, size)))
    expected = np.nanquantile(samples, (0.1, 0.5, 1), axis=-1).T
    for copies in (1, 50):  # few rows and many are sorted in different ways
        np.testing.assert_allclose(quantiles(np.tile(samples, (copies, 1)), (0.1, 0.5, 1))[:50], expected, atol=1e-6)
