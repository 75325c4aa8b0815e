"""The simple methods, against values worked out by hand."""

import numpy as np
import pytest

from loadvane.forecast.live.block import Shape
from loadvane.forecast.live.engine import Engine


def forecasts(method, values, history=3):
    engine = Engine(Shape(60, 1, (1, 4), history=history), [method])
    (said,) = engine.replay(np.arange(len(values)), np.array(values, float)[:, None])
    np.testing.assert_array_equal(said.shown[:, 0, 0], said.shown[:, 0, 1])
    return said.shown[:, 0, 0].tolist()


def test_last():
    assert forecasts("last", [3, 1, 4]) == [3, 1, 4]


def test_mean():
    assert forecasts("mean", [3, 6, 9, 0, 3]) == pytest.approx([3, 6, 6, 5, 4])


def test_weighted_mean():
    # (3*9 + 2*6 + 3) / 6, then (3*0 + 2*9 + 6) / 6
    assert forecasts("weighted_mean", [3, 6, 9, 0]) == pytest.approx([3, 6, 7, 4])


def test_a_missed_sample_carries_no_weight():
    values = [3, 6, 9, np.nan, 1]
    assert forecasts("mean", values)[-1] == pytest.approx((9 + 1) / 2)
    assert forecasts("weighted_mean", values)[-1] == pytest.approx((3 * 1 + 1 * 9) / 4)


def test_adaptive_mean():
    values = [4, 8, 7, 7, 1, 9, 5]
    # Errors: 4; |7-6| = 1 fell, h = 3; |7-19/3| fell, h = 4; |1-6.5| rose, h = 3; |9-5| fell, h = 2; |5-5| fell, h = 1.
    assert forecasts("adaptive_mean", values, history=2) == pytest.approx([4, 6, 19 / 3, 6.5, 5, 5, 5])


def test_adaptive_weighted_mean():
    # Errors: 6; |5-4| fell, h = 3; |11-4.5| rose, h = 2; |9-9| fell, h = 1.
    assert forecasts("adaptive_weighted_mean", [0, 6, 5, 11, 9], history=2) == pytest.approx([0, 4, 4.5, 9, 9])


def test_a_tie_keeps_the_length_and_its_direction():
    # Errors: 2; |3-1| is equal, h stays 2; |2.5-2.5| fell, so h goes on up to 3.
    assert forecasts("adaptive_mean", [0, 2, 3, 2.5], history=2) == pytest.approx([0, 1, 2.5, 2.5])
    assert forecasts("adaptive_mean", [0, 2, 3, 3], history=2)[-1] == pytest.approx(8 / 3)


def test_the_adaptive_length_is_bounded():
    values = [1 + 0.5**n for n in range(20)]  # the error soon falls at every step
    assert forecasts("adaptive_mean", values, history=1)[-1] == pytest.approx(np.mean(values[-3:]), rel=1e-9)
