"""`auto` is never much worse than the last value, even where nothing can be better."""

import numpy as np
import pytest

from tests.support.series import against_last, forecast, noise

HORIZONS = (1, 5, 15, 60)
ROWS = np.arange(2000)
HARD = {
    "random walk": 500 + noise(2000).cumsum(),
    "spike": 10 + noise(2000) + 1000 * (ROWS == 1200),
    "level shift": 100 + noise(2000) + 30 * (ROWS > 1200),
    "level shift without noise": 1 + (ROWS > 1200),
    "collapse over two samples": 100 + 0.01 * noise(2000) - 45 * np.clip(ROWS - 1200, 0, 2),
    "coarse": np.round(50 + 0.05 * noise(2000).cumsum()),
    "mostly zero": 0.01 * (noise(2000) > 2.3),
}


@pytest.mark.parametrize("interval", [15, 300])
@pytest.mark.parametrize("series", HARD)
def test_on_hard_series(series, interval):
    assert against_last(HARD[series], HORIZONS, first=500, interval=interval).max() < 1.15


@pytest.mark.parametrize("interval", [15, 60])
def test_in_its_first_hour(interval):
    walks = [500 + noise(3600 // interval, seed).cumsum() for seed in range(10)]
    assert np.mean([against_last(walk, (1, 5, 15), interval=interval) for walk in walks], axis=0).max() < 1.15


@pytest.mark.parametrize("gap", [100, 8000])
@pytest.mark.parametrize("after", [300 + noise(400).cumsum(), 130 + noise(400), 106 + noise(400)])
def test_after_a_gap_in_which_the_level_moved(gap, after):
    values, slots = np.r_[100 + noise(1000, seed=1), after], np.r_[0:1000, 1000 + gap : 1400 + gap]
    assert against_last(values, HORIZONS, first=1000, slots=slots).max() < 1.15


def test_a_gap_that_changed_nothing_costs_nothing():
    assert against_last(100 + noise(1400), HORIZONS, first=1000, slots=np.r_[0:1000, 9000:9400]).max() < 0.58


def test_a_signal_that_is_never_there_costs_the_others_nothing():
    values = 10 + noise(600)
    with_absent = np.column_stack([values, np.full(600, np.nan)])
    np.testing.assert_allclose(forecast(with_absent, HORIZONS, related=True).shown, forecast(values, HORIZONS).shown)


def test_rounding_in_a_constant_signal_does_not_move_the_others():
    values, constant = 10 + noise(600), np.full(600, 0.7)
    rounded = constant + 1e-14 * noise(600, seed=1)
    rounded[300:] = np.float32(0.7)  # as after a restart
    exact, noisy = (
        forecast(np.column_stack([values, other]), HORIZONS, related=True).shown for other in (constant, rounded)
    )
    np.testing.assert_allclose(noisy, exact)


def test_a_signal_that_falls_still_is_forecast_as_still():
    values = np.r_[10 + noise(300), np.full(1500, 12.0)]
    np.testing.assert_allclose(forecast(values, HORIZONS).shown[-1], 12, atol=0.05)


@pytest.mark.parametrize(("interval", "far"), [(1, 601), (70, 1000), (3600, 24)])
def test_at_unusual_intervals_and_horizons(interval, far):
    assert against_last(10 + noise(2000), (1, far), first=200, interval=interval).max() < 0.7
