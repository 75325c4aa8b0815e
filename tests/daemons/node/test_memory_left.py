"""When memory runs out, as the gauges, the API and the page tell it."""

import json

import numpy as np
import pytest

from harness.fleet import DAY, GIB, HOUR, Machine, steady
from harness.processes import parse_metrics

LEFT = 'loadvane_seconds_to_limit{chance="%s",signal="free_mem"}'


def leak(left, length):
    """8 GiB are lost over `length` seconds, and the last of them in `left` seconds."""
    return lambda ahead: np.clip(16 - 8 * (left - ahead) / length, 8, 15.95)


def ended_fall(ahead):
    return np.clip(13 + (ahead + 1200) / 200, 4, 13)


def ask(machine, path, **query):
    return json.loads(machine.exporter.routes()[f"/api/v1/{path}"](query).body)


@pytest.mark.parametrize(
    ("left", "length", "history"),
    [
        (15 * 60, 22 * 60, {"days": 0, "ticks": 28, "interval": 15}),
        (80 * 60, 100 * 60, {"days": 0, "ticks": 80, "interval": 15}),
        (39 * 60, 100 * 60, {"days": 1, "interval": 60}),
        (3 * HOUR, 4 * HOUR, {"days": 1}),
        (20 * HOUR, 3 * DAY, {"days": 4}),
    ],
    ids=["7 minutes old", "20 minutes old", "fast", "hours", "slow"],
)
def test_the_time_left_is_right_and_the_same_everywhere(tmp_path, left, length, history):
    machine = Machine(tmp_path, steady(0.3), leak(left, length), **history)
    gauges = parse_metrics(machine.scrape)
    assert gauges[LEFT % 0.1] < gauges[LEFT % 0.5] == pytest.approx(left, rel=0.15)
    published = {chance: gauges.get(LEFT % chance) for chance in ("0.1", "0.5", "0.9")}
    assert ask(machine, "forecast")["signals"]["free_mem"]["seconds_to_limit"] == published
    assert ask(machine, "availability", duration="1h")["memory"]["seconds_to_limit"] == published


@pytest.mark.parametrize("used", [steady(4), leak(39 * 60, 100 * 60)], ids=["calm", "leaking"])
def test_the_gauges_and_the_api_give_one_answer(tmp_path, used):
    machine = Machine(tmp_path, steady(0.3), used, days=4, interval=60)
    for _ in range(7):
        machine.tick()
        gauges = parse_metrics(machine.scrape)
        for window in ("15m", "1h", "4h", "12h", "1d"):
            answer = ask(machine, "availability", duration=window)
            for signal, resource, unit in (("free_mem", "memory", 1), ("cpu_idle", "cpu", 8)):
                for gauge, field in (("worst", "worst"), ("mean", "expected")):
                    value = gauges[f'loadvane_window_{gauge}{{signal="{signal}",window="{window}"}}']
                    assert value * unit == pytest.approx(answer[resource][field])
        if expected := ask(machine, "days")["signals"]["free_mem"]["expected"][11:12]:
            assert expected[0] == pytest.approx(gauges['free_mem_predicted{horizon="1h"}'], abs=0.05 * GIB)


def test_a_young_nodes_worst_agrees_with_the_time_left(tmp_path):
    machine = Machine(tmp_path, steady(0.3), leak(39 * 60, 50 * 60), days=0, ticks=44, interval=15)
    gauges = parse_metrics(machine.scrape)
    assert gauges['loadvane_window_worst{signal="free_mem",window="1h"}'] == 0
    assert gauges['free_mem_predicted{horizon="1h"}'] == 0


@pytest.mark.parametrize(
    "used",
    [
        steady(12),
        lambda ahead: np.where(ahead > -600, 13, 4),
        ended_fall,
        lambda ahead: np.interp((ahead + 1800) % DAY, [0, HOUR, 2 * HOUR, 2 * HOUR + 1], [4, 13, 13, 4]),
    ],
    ids=["steady", "a step", "a fall that has ended", "a nightly job"],
)
def test_no_time_is_given_where_memory_lasts(tmp_path, used):
    assert LEFT % 0.5 not in Machine(tmp_path, steady(0.3), used, days=3, interval=60).scrape


@pytest.mark.parametrize("minute", range(5))
def test_a_fall_that_has_ended_gives_no_time_at_any_minute_of_a_step(tmp_path, monkeypatch, minute):
    monkeypatch.setattr("time.time", lambda: 1_800_000_000 + 60 * minute)
    machine = Machine(tmp_path, steady(0.3), ended_fall, days=1, interval=60)
    assert LEFT % 0.5 not in machine.scrape
    assert parse_metrics(machine.scrape).get(LEFT % 0.1, DAY) > 15 * 60


def test_a_machine_that_shrank_days_ago_is_sure_of_what_it_has_now(tmp_path):
    machine = Machine(tmp_path, steady(0.3), lambda ahead: np.where(ahead < -3 * DAY, -20, 4), days=13, memory=8)
    assert ask(machine, "availability", duration="4h", memory="1GiB")["probability"] >= 0.98
