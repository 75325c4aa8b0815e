import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loadvane.forecast.live.block import Shape
from loadvane.forecast.live.engine import Engine

SHAPE = Shape(10, 1, horizons=(1, 3), windows=(2,))


def scores_of(slots, values):
    engine = Engine(SHAPE, ["last"])
    list(engine.replay(np.array(slots), np.array(values, float)[:, None]))
    return engine.scores


def test_each_forecast_meets_the_sample_it_was_made_for():
    total = scores_of(range(5), [1, 2, 4, 8, 16]).total
    assert total.scored[0].tolist() == [4, 2, 3]
    assert total.squared_error[0, 0].tolist() == [1 + 4 + 16 + 64, 7**2 + 14**2, 2**2 + 4**2 + 8**2]


@given(st.lists(st.sampled_from([1, 1, 1, 2, 3, 4, 700]), min_size=1, max_size=40))
def test_gaps_never_pair_a_forecast_with_the_wrong_sample(steps):
    slots = np.cumsum(steps)
    total = scores_of(slots, slots).total  # each value tells its own time
    for target, horizon in enumerate(SHAPE.horizons):
        pairs = np.isin(slots + horizon, slots).sum()
        assert (total.scored[0, target], total.squared_error[0, 0, target]) == (pairs, pairs * horizon**2)


def test_nothing_is_scored_across_a_clock_step():
    engine = Engine(SHAPE, ["last"])
    engine.feed(100, np.array([1.0]))
    engine.feed(104, np.array([np.nan]))  # a step forward is shown by an empty row from beyond it
    engine.feed(103, np.array([2.0]))
    engine.feed(101, np.array([3.0]))
    assert not engine.scores.total.scored.any()


def test_the_recent_error_forgets():
    day = 8640
    scores = scores_of(range(3 * day), [*[0, 10] * (day // 2), *[0, 1] * day])
    assert scores.recent.mean_squared_error[0, 0, 0] == pytest.approx(1, abs=0.05)
    assert scores.total.mean_squared_error[0, 0, 0] == pytest.approx(34, abs=0.05)
