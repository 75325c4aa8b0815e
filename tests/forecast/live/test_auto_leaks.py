"""Leaks on hosts whose free memory is as untidy as a real one's."""

from functools import cache

import numpy as np
import pytest

from benchmarks.leaks import SHAPES
from loadvane.forecast.live.engine import Engine, Forecasts
from loadvane.forecast.live.targets import of_one_host, shape_for
from tests.support.series import START, noise

CALM_HOURS, LATER_HOURS, SEEDS = 30, 8, range(4)
OWN_JOBS = 0.05  # the share of memory that a forecast may allow for the host's own jobs


def untidy_memory(interval, seed):
    """The free share: a daily wave, drift, an hourly job, a cache that is emptied now and then, and short jobs."""
    random = np.random.default_rng(seed)
    hours = np.arange((CALM_HOURS + LATER_HOURS) * 3600 // interval) * interval / 3600
    used = 0.02 * np.sin(2 * np.pi * (hours / 24 + random.random()))
    used += 0.005 * np.sqrt(interval / 3600) * noise(len(hours), seed).cumsum()
    used += random.uniform(0.005, 0.03) * ((hours + random.random()) % 1 < 0.2)
    used += random.uniform(0.01, 0.04) * ((hours / random.uniform(1.5, 5)) % 1)
    for start in random.uniform(0, hours[-1], 30):
        used += random.uniform(0.005, 0.04) * ((hours > start) & (hours < start + random.exponential(0.2)))
    return 0.9 - used + 0.002 * noise(len(hours), seed + 100)


@cache
def learned(interval, seed):
    free, calm = untidy_memory(interval, seed), CALM_HOURS * 3600 // interval
    engine = Engine(of_one_host(shape_for(interval, 1), ["free_mem"]), ["auto"])
    engine.ceiling[:] = 1
    list(engine.replay(START // interval + np.arange(calm), free[:calm, None]))
    return engine, free[calm:]


def after_loss(interval, seed, lost, hours):
    """The free share, and its one-hour forecasts, once `lost(hours so far)` is taken from it."""
    (engine, free), count = learned(interval, seed), round(hours * 3600 / interval) + 1
    free = free[:count] - lost(np.arange(count) * interval / 3600)
    parts = engine.copy().replay(engine.last_slot + 1 + np.arange(count), free[:, None])
    said = Forecasts._make(np.concatenate(part) for part in zip(*parts, strict=True))
    target = len(engine.shape.horizons) - 1
    return free, said.shown[:, 0, target], said.lower[:, 0, target], said.upper[:, 0, target]


@pytest.mark.parametrize("interval", [15, 60, 300])
@pytest.mark.parametrize("shape", SHAPES)
def test_an_hour_into_a_leak_the_fall_goes_on(interval, shape):
    now, foreseen, held = 3600 // interval, [], []
    for seed in SEEDS:
        for rate in 0.2, 0.27, 0.35:
            random = np.random.default_rng([seed, round(100 * rate)])
            free, shown, lower, upper = after_loss(interval, seed, lambda t: rate * SHAPES[shape](t, random), 2)  # noqa: B023
            truth = max(free[-1], 0)
            foreseen.append((free[now] - shown[now]) / (free[now] - truth))
            held.append(lower[now] <= truth <= upper[now])
    assert min(foreseen) >= 0
    if (
        shape == "Accelerating"
    ):  # the forecast is a straight line, and this leak's next hour may be three times its last
        assert np.median(foreseen) > 0.4
    else:
        assert 0.7 < np.median(foreseen) < 1.2
        assert np.mean(held) >= 0.75


@pytest.mark.parametrize("seed", SEEDS)
def test_a_leak_with_a_large_job_in_it_is_not_forecast_to_recover(seed):
    free, shown, *_ = after_loss(60, seed, lambda hours: 0.2 * hours + 0.25 * (hours > 0.5), 1)
    assert shown[-1] <= free[-1]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_long_leak_does_not_come_to_look_usual(seed):
    free, shown, *_ = after_loss(60, seed, lambda hours: 0.15 * hours, 4)
    assert 0.7 < np.median((free - shown)[-60:]) / 0.15 < 1.3


@pytest.mark.parametrize("seed", SEEDS)
def test_a_leak_that_has_stopped_is_not_extended(seed):
    free, shown, *_ = after_loss(60, seed, lambda hours: 0.3 * np.minimum(hours, 1.5), 4)
    assert (free - shown)[90 + 20 :].max() < 0.3 / 2


@pytest.mark.parametrize("seed", SEEDS)
def test_a_restart_ends_the_leak_at_once(seed):
    free, shown, *_ = after_loss(60, seed, lambda hours: 0.3 * hours * (hours < 1.5), 3)
    assert shown[90:].min() > free[89]


@pytest.mark.parametrize("interval", [15, 60, 300])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_drop_that_stays_is_not_extended(interval, seed):
    free, shown, *_ = after_loss(interval, seed, lambda hours: 0.3 * np.minimum(hours * 12, 1), 4)
    assert shown.min() > free.min() - OWN_JOBS


@pytest.mark.parametrize("minutes", [10, 25, 60, 100])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_sawtooth_is_not_extended(minutes, seed):
    """Until it is first freed, a long tooth is the same as a leak."""
    free, shown, *_ = after_loss(60, seed, lambda hours: 0.3 * (hours * 60 / minutes % 1), 7)
    assert shown[0 if minutes < 20 else minutes :].min() > free.min() - OWN_JOBS
