import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from loadvane.forecast.live.block import Shape
from loadvane.forecast.live.engine import Engine
from tests.support.series import forecast, noise

COUNT, FIRST, LENGTHS = 8000, 2000, (5, 15)
SERIES = {
    "normal": 100 + 2 * noise(COUNT),
    "spiky": 100 + np.exp(noise(COUNT)),
    "random walk": 1000 + noise(COUNT).cumsum(),
}


@pytest.mark.parametrize("series", SERIES)
def test_the_deviation_is_unbiased_and_the_extremes_hold_nine_times_in_ten(series):
    said = forecast(SERIES[series], (1,), windows=LENGTHS)
    for index, length in enumerate(LENGTHS):
        windows, rows = sliding_window_view(SERIES[series][FIRST + 1 :], length), slice(FIRST, -length)
        assert said.deviation[rows, index].mean() == pytest.approx(windows.std(axis=1).mean(), rel=0.1)
        assert 0.86 < (windows.min(axis=1) >= said.lowest[rows, index]).mean() < 0.94
        assert 0.86 < (windows.max(axis=1) <= said.highest[rows, index]).mean() < 0.94


def test_the_mean_has_far_less_error_than_the_last_value():
    values = SERIES["normal"][:1000] + 0.1 * noise(1000, seed=1).cumsum()
    means, shown = sliding_window_view(values[1:], 60).mean(axis=1), forecast(values, (1,), windows=(60,)).shown
    assert np.mean((shown[:-60, 1] - means) ** 2) < 0.3 * np.mean((values[:-60] - means) ** 2)


def test_the_lowest_value_of_a_leak_lies_near_its_end():
    values = 100 - 0.1 * np.arange(600) + 0.3 * noise(600)
    said = forecast(values, (1,), windows=(60,))
    assert said.shown[-1, 1] == pytest.approx(40 - 3, abs=0.5)
    assert 40 - 8 < said.lowest[-1, 0] < 40 - 5.5


@pytest.mark.parametrize("limit", [0, 1])
def test_a_long_window_includes_the_short_one_when_a_leak_runs_out(limit):
    left = np.linspace(0.9, 0.04, 300)  # used up in another 14 samples
    engine = Engine(Shape(60, 1, (1,), (15, 60)), ["auto"])
    engine.ceiling[:] = 1
    *_, last = engine.replay(np.arange(300), np.abs(limit - left)[:, None])
    short, long = np.abs(limit - last.shown[-1, 0, 1:])
    assert short > 0.01
    assert long == pytest.approx(short / 4)
