"""What the shipped weights make of the patterns that operators meet."""

import numpy as np
import pytest

from loadvane.forecast.paths import Limit, forecast_paths, forecast_with_peaks, seconds_to_limit

HOUR, DAY = 3600, 86400
BAND = (0.1, 0.5, 0.9)


@pytest.fixture
def random():
    return np.random.default_rng(7)


def days_at(step, days):
    return np.arange(round(days * DAY / step)) * step / DAY


def median_error(clean, noise, step, steps):
    """The mean distance of the median from the series without its noise, over the last steps."""
    said = forecast_paths((clean + noise)[None, :-steps], step, steps, [0.5])[0, :, 0]
    return np.abs(said - clean[-steps:]).mean()


@pytest.mark.parametrize("step", [60, 300, HOUR])
@pytest.mark.parametrize("days", [3, 10])
@pytest.mark.parametrize("noise", [0, 0.5])
def test_a_disk_that_loses_20_a_day_loses_140_in_a_week(random, step, days, noise):
    time = days_at(step, days)
    free = 1000 - 20 * time + random.normal(0, noise, len(time))
    high, middle, low = free[-1] - forecast_paths([free], step, 7 * DAY // step, BAND)[0, -1]
    assert middle == pytest.approx(140, rel=0.1)
    assert low < 140 < high


def test_a_steady_fall_reaches_zero_on_time_and_stays(random):
    time = days_at(HOUR, 20)
    free = 80 - time + random.normal(0, 0.05, len(time))
    said = forecast_with_peaks([free], HOUR, 90 * 24, [0.5], Limit(0, above=False, chances=(0.1, 0.5)))
    [[early, likely]] = said.seconds_to_limit
    assert 30 * DAY < early < likely == pytest.approx(60 * DAY, rel=0.1)
    assert said.paths[0, -1, 0] == 0


@pytest.mark.parametrize("before", [12, 60])
def test_memory_that_has_been_steady_since_a_resize_stays_free(random, before):
    free = np.concatenate([random.normal(before, before / 20, 11 * 288), random.normal(4, 0.05, 3 * 288)])
    assert seconds_to_limit([free], 300, 48, Limit(1, above=False, chances=[0.01])) == [[None]]
    assert forecast_paths([free], 300, 48, BAND)[0, -1] == pytest.approx(4, abs=0.25)


@pytest.mark.parametrize("step", [15, 60, 300])
@pytest.mark.parametrize("rate", [10, 30])
def test_a_leak_that_began_an_hour_ago_goes_on(random, step, rate):
    time = days_at(step, 4)
    usual = 80 + 2 * np.sin(2 * np.pi * time) + random.normal(0, 0.2, len(time))
    free = usual - rate * (24 * (time - time[-1]) + 1).clip(0)
    high, middle, low = free[-1] - forecast_paths([free], step, HOUR // step, BAND)[0, -1]
    assert 0.7 * rate < middle < 1.3 * rate
    assert low < rate < high


@pytest.mark.parametrize("step", [300, HOUR])
def test_weekends_are_quiet(random, step):
    time = days_at(step, 35)
    load = 10 + np.where(time % 7 < 5, 10, 2) * np.sin(np.pi * time) ** 2
    assert median_error(load, random.normal(0, 0.5, len(time)), step, 7 * DAY // step) < 0.4


def test_a_weekly_cycle_grows_in_daily_samples(random):
    time = days_at(DAY, 400)
    load = 100 + time / 2 + 30 * (time % 7 < 5)
    assert median_error(load, random.normal(0, 2, len(time)), DAY, 60) < 4


@pytest.mark.parametrize("period", [17, 100.4, 700])
def test_a_cycle_of_any_length_goes_on(random, period):
    wave = 10 + np.sin(np.arange(6000) * 2 * np.pi / period)
    assert median_error(wave, random.normal(0, 0.1, len(wave)), 300, 200) < 0.2


@pytest.mark.parametrize("days", [1, 0.37, 2.6])
def test_a_disk_that_is_cleaned_in_time_does_not_fill(random, days):
    time = days_at(300, 8.8 * max(days, 2))
    free = 40 - 30 * ((time - time[-1]) / days + 0.8) % 30
    assert seconds_to_limit([free + random.normal(0, 0.05, len(free))], 300, 288, Limit(0, False, [0.2])) == [[None]]


def test_bursts_show_in_the_peak_but_not_in_the_path(random):
    load = random.normal(1, 0.02, 8000) + (random.random(8000) < 0.02) * random.uniform(8, 12, 8000)
    load[-1] = 1
    said = forecast_with_peaks([load], 300, 288, [0.5])
    assert said.paths.max() < 1.5
    assert 9 < said.highest[0, -1, 0] < 14


def test_gaps_do_not_hide_a_cycle(random):
    time = days_at(300, 15)
    noise = np.where(
        (random.random(len(time)) < 0.3) | (np.abs(time - 12.5) < 1), np.nan, random.normal(0, 0.1, len(time))
    )
    noise[-300:] = np.nan
    assert median_error(5 + np.sin(2 * np.pi * time), noise, 300, 288) < 0.15


@pytest.mark.parametrize("known", [30, 3000])
def test_the_band_holds_about_four_values_in_five(random, known):
    values = random.normal(size=(64, known + 24))
    low, high = np.moveaxis(forecast_paths(values[:, :known], 300, 24, (0.1, 0.9)), -1, 0)
    assert 0.74 < ((low <= values[:, known:]) & (values[:, known:] <= high)).mean() < 0.9


def test_a_cycle_of_an_old_release_does_not_come_back(random):
    time = days_at(HOUR, 28)
    load = np.where(time < 18, 30, 10) + np.where(time < 18, 12, 3) * np.sin(2 * np.pi * time)
    assert median_error(load, random.normal(0, 0.3, len(time)), HOUR, 48) < 0.3


@pytest.mark.parametrize("days_ago", [3, 5, 7])
def test_a_disk_fills_on_time_after_one_large_clean_up(random, days_ago):
    time = days_at(HOUR, 28)
    used = 50 + 1.5 * time - 30 * (time >= 28 - days_ago) + random.normal(0, 0.05, len(time))
    [[likely]] = seconds_to_limit([used], HOUR, 60 * 24, Limit(100, above=True, chances=[0.5]))
    assert likely == pytest.approx((100 - used[-1]) / 1.5 * DAY, rel=0.2)


@pytest.mark.parametrize("step", [300, HOUR])
@pytest.mark.parametrize("noise", [0, 0.5, 5])
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("age", [1, 2, 3, 4, 6])
def test_a_jump_just_now_is_no_leak(random, step, noise, sign, age):
    used = random.normal(200, noise, (16, 2000))
    used[:, -age:] += 600
    said = forecast_with_peaks(sign * used, step, 168, [0.5], Limit(sign * 3000, sign > 0, [0.1]))
    assert np.abs(said.highest if sign > 0 else said.lowest).max() < 1.3 * 800
    assert said.seconds_to_limit == [[None]] * 16


@pytest.mark.parametrize("age", [2, 4, 8])
def test_a_disk_fills_on_time_after_a_copy_just_now(random, age):
    time = days_at(300, 14)
    used = 30 + 2 * time + random.normal(0, 0.01, len(time))
    used[-age:] += 1
    [[likely]] = seconds_to_limit([used], 300, 7 * 288, Limit(used[-1] + 6, above=True, chances=[0.5]))
    assert likely == pytest.approx(3 * DAY, rel=0.25)


def test_a_young_leak_goes_on(random):
    used = random.normal(200, 0.5, 2000) + 10 * np.arange(-1993, 7).clip(0)
    assert forecast_paths([used], 300, 12, [0.5])[0, -1, 0] - used[-1] == pytest.approx(120, rel=0.3)
