"""What `auto` picks up."""

import numpy as np
import pytest

from tests.support.series import against_last, forecast, noise

GIB = 2**30


@pytest.mark.parametrize("interval", [15, 300])
def test_noise_is_averaged_away(interval):
    assert against_last(10 + noise(1000), (1, 5, 60), first=200, interval=interval).max() < 0.58  # the best is 0.5


@pytest.mark.parametrize("interval", [15, 60, 300])
def test_an_hourly_job_is_foreseen(interval):
    hour = 3600 // interval
    values = 10 + 0.2 * noise(max(12 * hour, 800)) + 5 * (np.arange(max(12 * hour, 800)) % hour < hour // 6)
    assert against_last(values, (hour // 4,), first=len(values) // 2, interval=interval) < 0.05


def test_a_period_of_its_own_is_found():
    values = 10 + 0.2 * noise(1500) + 5 * (np.arange(1500) % 37 < 3)
    assert against_last(values, (5, 15), first=750).max() < 0.15


def test_a_nightly_job_is_foreseen_after_a_long_gap():
    slots = np.r_[0 : 6 * 288, 8 * 288 + 50 : 10 * 288]
    values = 10 + 0.2 * noise(len(slots)) + 5 * (abs(slots % 288 - 200) < 4)
    assert against_last(values, (12,), first=6 * 288, interval=300, slots=slots) < 0.15


def test_a_quiet_weekend_is_foreseen():
    days = np.arange(35 * 288) / 288
    values = 10 + 0.1 * noise(len(days)) + 5 * (days % 7 < 5) * (abs(days % 1 - 0.5) < 0.2)
    friday, saturday = forecast(values, (12,), interval=300).shown[[32 * 288 + 80, 33 * 288 + 80], 0]
    assert friday > 14
    assert saturday < 12.5


def test_a_related_signal_that_moves_first_is_used():
    leader = noise(2001)
    values = np.column_stack([100 + leader[:-1] + 0.1 * noise(2000, seed=1), GIB * (10 + leader[1:])])
    assert against_last(values, (1,), first=1000, related=True) < 0.25


def test_history_with_only_every_fourth_sample_helps():
    slots = np.r_[0:4000:4, 4000:4480]
    values = 10 + 0.2 * noise(len(slots)) + 5 * (slots % 240 < 40)
    assert against_last(values, (60,), first=1000, interval=15, slots=slots) < 0.3


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_the_unit_does_not_matter(unit):
    values = 50 + noise(500) + 0.2 * noise(500, seed=1).cumsum()
    plain, scaled = (forecast(values * factor, (1, 60), windows=(15,)) for factor in (1, unit))
    for name in ("shown", "lower", "upper", "deviation", "lowest", "highest"):
        np.testing.assert_allclose(getattr(scaled, name) / unit, getattr(plain, name), rtol=1e-5)


def free_memory(shares):
    return 8 * GIB * shares * (1 + 0.01 * noise(len(shares)))


@pytest.mark.parametrize("interval", [15, 60, 300])
@pytest.mark.parametrize(("calm_hours", "hourly_fall"), [(0, 0.1), (0, 0.3), (8, 0.1)])
def test_a_steady_leak_is_followed_to_values_never_seen(interval, calm_hours, hourly_fall):
    hour = 3600 // interval
    shares = np.r_[np.ones(calm_hours * hour), 1 - hourly_fall * np.arange(2 * hour) / hour]
    expected_fall = shares[-1] - forecast(free_memory(shares), (hour,), interval).shown[-1, 0] / (8 * GIB)
    assert 0.8 < expected_fall / hourly_fall < 1.2


def test_a_leak_is_followed_on_a_host_with_a_daily_rhythm():
    minutes = np.arange(3 * 1440 + 120)
    shares = 0.8 + 0.1 * np.sin(2 * np.pi * minutes / 1440) - 0.2 * np.maximum(minutes - 3 * 1440, 0) / 60
    assert shares[-1] - forecast(free_memory(shares), (60,)).shown[-1, 0] / (8 * GIB) > 0.8 * 0.18


@pytest.mark.parametrize("interval", [15, 60, 300])
@pytest.mark.parametrize("calm_hours", [1, 3, 12])
def test_a_drop_that_stays_is_not_extended(interval, calm_hours):
    hour = 3600 // interval
    shares = np.r_[np.full(calm_hours * hour, 0.9), np.full(3 * hour, 0.6)]
    shown = forecast(free_memory(shares), (hour,), interval).shown[-3 * hour :, 0] / (8 * GIB)
    assert shown.min() > 0.6 - 0.1 * 0.3
    assert shown[-1] < 0.6 + 0.15 * 0.3


def test_a_step_to_a_noisier_level_is_no_leak():
    values = np.r_[10 + 0.1 * noise(600), 20 + 2 * (-1) ** np.arange(200)]
    assert forecast(values, (60,)).shown.max() < 23
