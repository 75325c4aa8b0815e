import numpy as np
import pytest

from tests.support.series import forecast, noise

COUNT = 5000
SERIES = {
    "normal": 100 + noise(COUNT),
    "spiky": 100 + np.exp(1.5 * noise(COUNT)),
    "random walk": 1000 + noise(COUNT).cumsum(),
    "calm and rough by turns": 100 + noise(COUNT) * np.where(np.arange(COUNT) % 700 < 500, 0.1, 3),
}


def covered(values, said, target, ahead):
    return (said.lower[:-ahead, target] <= values[ahead:]) & (values[ahead:] <= said.upper[:-ahead, target])


@pytest.mark.parametrize("series", SERIES)
def test_nine_in_ten_outcomes_are_covered(series):
    said = forecast(SERIES[series], (1, 15))
    for target, ahead in enumerate((1, 15)):
        assert 0.87 < covered(SERIES[series], said, target, ahead)[1000:].mean() < 0.93


def test_the_width_follows_the_present_noise():
    said = forecast(SERIES["calm and rough by turns"], (1,))
    width, phase = (said.upper - said.lower)[-1400:, 0], np.arange(COUNT)[-1400:] % 700
    assert np.median(width[phase > 520]) > 6 * np.median(width[(phase > 200) & (phase < 500)])


def test_a_signal_that_spikes_gets_more_room_above():
    said = forecast(SERIES["spiky"], (1,))
    assert np.median((said.upper - said.shown)[-1000:]) > 2 * np.median((said.shown - said.lower)[-1000:])


def test_there_is_an_interval_from_the_ninth_sample_and_it_holds_the_forecast():
    said = forecast(SERIES["normal"][:300], (1, 60))
    assert np.isnan(said.lower[:8]).all()
    assert ((said.lower < said.shown) & (said.shown < said.upper))[8:].all()


def test_the_interval_survives_a_long_gap():
    said = forecast(SERIES["normal"][:1100], (1,), slots=np.r_[0:1000, 50_000:50_100])
    assert covered(SERIES["normal"][:1100], said, 0, 1)[1000:].mean() > 0.8


def test_a_constant_has_no_width():
    said = forecast(np.full(300, 7.0), (1, 60))
    assert (said.lower[8:] == 7).all()
    assert (said.upper[8:] == 7).all()


@pytest.mark.parametrize("seed", range(5))
def test_an_untried_interval_is_no_narrower_than_a_nearer_one(seed):
    """The load of a host that gets busy just as the exporter starts. No one-hour forecast has fallen due."""
    load = np.maximum(10 * (1 - 0.8 ** np.arange(240)) + 0.3 * noise(240, seed).cumsum(), 0)
    said = forecast(load, (4, 20, 60, 240), interval=15, windows=(60, 240))
    lower, upper = said.lower[8:, :4], said.upper[8:, :4]
    assert (np.diff(upper - lower) >= 0).all()
    assert (said.lowest[8:] <= lower[:, 1:3]).all()
    assert (said.highest[8:] >= upper[:, 1:3]).all()


def test_a_tried_interval_need_not_enclose_a_nearer_one():
    said = forecast(100 + noise(2000) + 5 * np.sin(np.arange(2000) * np.pi / 30), (15, 30))
    assert (said.upper[-100:, 1] < said.upper[-100:, 0] - 3).any()
