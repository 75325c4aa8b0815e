"""What every registered method must do."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loadvane.forecast.live.block import Shape
from loadvane.forecast.live.engine import Engine, Forecasts
from loadvane.forecast.live.methods import METHODS
from loadvane.forecast.live.state import restore, state_of

SHAPE = Shape(interval=60, signals=2, horizons=(1, 5, 30), windows=(15,), related=True)
pytestmark = pytest.mark.parametrize("method", [*METHODS, "arima(1,1,2)", "arima(0,2,1)", "ar(0)"])


def joined(parts):
    return Forecasts._make(map(np.concatenate, zip(*parts, strict=True)))


def replay(method, values, ceiling=np.inf):
    engine = Engine(SHAPE, [method])
    engine.ceiling[:] = ceiling
    return joined(engine.replay(np.arange(len(values)), values))


def host(seed, count=400):
    """A coarse share and a large level, with missed samples, a short gap, a long gap and a clock step."""
    random = np.random.default_rng(seed)
    walks = random.normal(size=(count, 2)).cumsum(axis=0) + random.normal(size=(count, 2))
    values = np.column_stack([np.clip(0.5 + walks[:, 0] / 20, 0, 1).round(2), 8e9 + 1e7 * walks[:, 1]])
    values[random.random((count, 2)) < 0.02] = np.nan
    steps = np.ones(count, int)
    steps[random.choice(count, 3)] = 7, 5000, -300
    return 30_000_000 + steps.cumsum(), values


def assert_same(one, other):
    for name, ours, theirs in zip(Forecasts._fields, one, other, strict=True):
        for signal, unit in enumerate([1, 1e9]):
            np.testing.assert_allclose(ours[..., signal, :], theirs[..., signal, :], atol=1e-7 * unit, err_msg=name)


@settings(max_examples=3)
@given(seed=st.integers(0, 1000), cuts=st.lists(st.integers(1, 399), min_size=1, max_size=8))
def test_live_and_replay_agree_however_the_samples_are_cut(method, seed, cuts):
    slots, values = host(seed)
    live, cut, whole = (Engine(SHAPE, [method]) for _ in range(3))
    expected = joined(whole.replay(slots, values))
    assert_same(joined(map(live.feed, slots.tolist(), values)), expected)
    pieces = np.split(np.arange(len(slots)), sorted(cuts))
    assert_same(joined(part for rows in pieces for part in cut.replay(slots[rows], values[rows])), expected)
    np.testing.assert_allclose(live.scores.recent.mean_squared_error, whole.scores.recent.mean_squared_error, 1e-5)


def test_a_long_replay_agrees_with_short_ones(method):
    slots, values = host(5, count=2100)  # long enough to be worked on several strides at a time
    long, short = Engine(SHAPE, [method]), Engine(SHAPE, [method])
    halves = (part for rows in np.split(np.arange(2100), 2) for part in short.replay(slots[rows], values[rows]))
    assert_same(joined(long.replay(slots, values)), joined(halves))


def test_all_that_is_learned_is_stored(method):
    slots, values = host(1)
    first, second = Engine(SHAPE, [method]), Engine(SHAPE, [method])
    joined(first.replay(slots[:251], values[:251]))
    assert restore(second, state_of(first))
    assert_same(*(joined(engine.replay(slots[251:], values[251:])) for engine in (first, second)))


def test_a_copy_goes_on_like_its_engine(method):
    slots, values = host(1)
    engine = Engine(SHAPE, [method])
    joined(engine.replay(slots[:251], values[:251]))
    assert_same(*(joined(one.replay(slots[251:], values[251:])) for one in (engine.copy(), engine)))


def test_there_is_a_forecast_from_every_sample_and_none_without(method):
    slots, values = host(2)
    given_values = values.copy()
    said = joined(Engine(SHAPE, [method]).replay(slots, values))
    assert (np.isfinite(said.shown) == np.isfinite(values)[:, :, None]).all()
    np.testing.assert_array_equal(values, given_values)


@pytest.mark.parametrize("count", [1, 2, 2 * 1440 - 1])
def test_the_last_value_stands_in_until_the_method_is_ready(method, count):
    values = np.random.default_rng(3).random((count, 2))
    said = replay(method, values)
    assert (said.predicted == values[:, None, :, None])[~said.ready].all()
    assert (said.shown[0] == values[0, :, None]).all()
    assert count < 100 or said.ready[-1].all()


@pytest.mark.parametrize("level", [0, 0.3, 2.5e11])
def test_a_constant_is_forecast_as_itself(method, level):
    np.testing.assert_allclose(replay(method, np.full((300, 2), float(level))).shown, level, rtol=1e-12)


def test_forecasts_are_physically_possible(method):
    ramps = np.abs(np.arange(600) % 200 / 100 - 1)
    said = replay(method, np.column_stack([ramps, ramps.round()]), ceiling=1)
    for values in (said.predicted, said.lower, said.upper, said.lowest, said.highest):
        assert not ((values < 0) | (values > 1)).any()


def test_a_huge_spike_does_not_echo(method):
    values = 10 + np.random.default_rng(4).normal(size=(1500, 2))
    values[300] = 1e6
    assert np.abs(replay(method, values).shown[700:] - 10).max() < 1e4
