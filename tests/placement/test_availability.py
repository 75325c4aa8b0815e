import json
from math import nan

import pytest
import requests

from harness.fleet import GIB, Machine, steady
from harness.processes import parse_metrics


@pytest.fixture
def ask(addresses):
    return lambda name, **query: requests.get(f"http://{addresses[name]}/api/v1/availability", query, timeout=30)


def test_the_answer_depends_on_what_the_span_runs_into(ask):
    before, into = (ask("nightly", duration=span, cpu="60%", memory="10MB").json() for span in ("1h", "2.5 hours"))
    assert before["probability"] > 0.9
    assert into["probability"] < 0.05
    assert into["message"] is None
    assert (into["cpu"]["need"], into["memory"]["need"]) == (4.8, 10 << 20)
    assert into["cpu"]["expected"] == pytest.approx(8 * (2 * 0.95 + 0.5 * 0.1) / 2.5, abs=0.3)
    assert into["cpu"]["worst"] == pytest.approx(0.8, abs=0.5)
    assert into["memory"]["probability"] > 0.98


@pytest.mark.parametrize("duration", ["1m", "7m", "13h", "2d"])
def test_any_span_from_a_minute_to_two_days(ask, duration):
    assert ask("calm", duration=duration, cpu="500m", memory="8G").json()["probability"] > 0.9
    assert ask("calm", duration=duration, cpu="6").json()["probability"] < 0.05


def test_a_run_time_is_scaled_by_the_nodes_speed(ask):
    assert ask("fast", run_time="3h").json()["duration"] == 5400
    assert "ends after 2d" in ask("fast", run_time="5d").json()["message"]


def test_too_little_history_is_said(ask):
    answer = ask("young", duration="1h", cpu="1").json()
    assert answer["probability"] is answer["cpu"]["probability"] is answer["cpu"]["worst"] is None
    assert answer["message"].startswith("too little history: 10m of the 4h")


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ({}, "give either"),
        ({"duration": "1h", "run_time": "1h"}, "give either"),
        ({"duration": "3d"}, "1m to 2d"),
        ({"duration": "2"}, "bare number"),
        ({"duration": "1h", "cpu": "nan"}, "cpu: "),
        ({"duration": "1h", "memory": "-1"}, "memory: "),
        ({"duration": "1h", "memory": "512"}, "write 512M"),
        ({"duration": "1h", "mem": "1G"}, "unknown parameter `mem`"),
    ],
)
def test_a_bad_question_is_refused(ask, query, cause):
    reply = ask("calm", **query)
    assert reply.status_code == 400
    assert cause in reply.json()["error"]


def test_the_gauges_reach_a_day_ahead(machines):
    gauges = parse_metrics(machines["hoarder"].scrape)

    def memory(name, window, chance=""):
        return gauges[f'loadvane_window_{name}{{{chance}signal="free_mem",window="{window}"}}'] / GIB

    assert [memory("mean", window) for window in ("1h", "4h", "1d")] == pytest.approx([12, 7, 10.75], abs=0.4)
    assert [memory("free", window, 'chance="0.5",') for window in ("1h", "1d")] == pytest.approx([12, 2], abs=0.4)
    assert memory("worst", "1d") <= memory("worst", "1h")
    assert gauges['loadvane_window_worst{signal="load_avg",window="12h"}'] > 1.6
    assert parse_metrics(machines["fast"].scrape)["loadvane_node_speed_ratio"] == 2
    assert 'window="4h"' not in machines["young"].scrape


def test_the_gauges_follow_a_sudden_load_within_a_minute(tmp_path):
    machine = Machine(tmp_path, steady(0.1), days=1, ticks=20, interval=15)
    machine.tick(int(-machine.now % 300 // 15))
    machine.busy = steady(0.95)
    machine.tick(4)
    assert parse_metrics(machine.scrape)['loadvane_window_free{chance="0.5",signal="cpu_idle",window="1h"}'] < 0.3

    machine.busy = steady(nan)
    machine.tick(25)
    reply = machine.exporter.routes()["/api/v1/availability"]({"duration": "1h"})
    assert (reply.status, "could not be read" in json.loads(reply.body)["error"]) == (503, True)


def test_the_page_shows_typical_days_in_plain_words_and_on_the_reader_s_clock(addresses, page):
    page.goto(f"http://{addresses['nightly']}/")
    card = page.locator(".card", has_text="Idle CPU: typical days")
    card.locator("svg path").first.wait_for(state="attached")
    assert sum(map(int, card.locator("tbody td:nth-child(2)").all_inner_texts())) in (8, 9)  # today is none of them
    hours = requests.get(f"http://{addresses['nightly']}/api/v1/days", timeout=30).json()["signals"]["cpu_idle"]
    (kind,) = hours["typical_days"]
    assert 20 <= sum(end - start + 24 * (end < start) for start, end in kind["free_hours"]) <= 21
    assert kind["summary"].startswith("Any day: usually at least 70% free from ")
    local = (" to ".join(f"{(hour + 5) % 24:02}:30" for hour in span) for span in kind["free_hours"])
    assert card.locator("tbody td:nth-child(3)").inner_text() == ", ".join(local)
    assert card.locator("tbody td").first.inner_text() == "Any day"
    assert "06:00" in card.locator("text.x").all_text_contents()
    card.locator(".chart").press("Home")
    assert card.locator(".readout").inner_text().splitlines()[0].endswith("05:30:00")
    page.get_by_text("Memory is not expected to run out in the next 2 days.").wait_for()
    page.goto(f"http://{addresses['young']}/")
    page.get_by_text("They show after two whole days").wait_for()
