"""A starting exporter and a real Prometheus that knows its past."""

import math
import socket
import threading
import time

import numpy as np
import pytest

from harness.node import Node
from harness.processes import daemon, eventually
from harness.prometheus import Prometheus
from loadvane.daemons.node.warmup import WarmUp, WarmUpRequest
from loadvane.prometheus.settings import PrometheusSettings

HOURS = 3
LEARNED = 'loadvane_learned_seconds{signal="%s"}'


def history():
    now = int(time.time())
    series = {}
    for number, name in enumerate(["alpha", "twin", "twin"]):
        host = f'instance="127.0.0.{number + 1}:9100",job="node"'
        series[f'node_uname_info{{{host},nodename="{name}"}}'] = lambda _: 1
        series[f"node_load1{{{host}}}"] = lambda at: 2 + math.sin(at / 600)
        series[f"node_memory_MemAvailable_bytes{{{host}}}"] = lambda at: 1e9 + at % 1000
        series[f'node_cpu_seconds_total{{{host},cpu="0",mode="idle"}}'] = lambda at: (at - now + 1e5) * 0.75
    for cluster, replica in [("eu", "a"), ("eu", "b"), ("us", "a")]:
        series[f'load_avg{{instance="gamma",cluster="{cluster}",prometheus_replica="{replica}"}}'] = lambda _: 1
    series['load_avg{instance="beta",job="loadvane"}'] = lambda at: 3 + math.sin(at / 600)
    return [
        f"{name} {value(at)} {at}"
        for name, value in sorted(series.items())
        for at in range(now - HOURS * 3600, now, 15)
    ]


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    with Prometheus(tmp_path_factory.mktemp("prometheus"), history=history()) as server:
        yield server


def node(url, name, *flags):
    return daemon("node", "--prometheus.url", url, "--node.name", name, *flags)


@pytest.mark.parametrize(("name", "signals"), [("alpha", ["load_avg", "free_mem", "cpu_idle"]), ("beta", ["load_avg"])])
def test_the_hosts_history_is_learned(prometheus, name, signals):
    with node(prometheus.url, name) as exporter:
        eventually(lambda: exporter.metrics()[LEARNED % "load_avg"] > 3600)
        metrics = exporter.metrics()
    assert [metrics[LEARNED % signal] / 3600 for signal in signals] == pytest.approx([HOURS] * len(signals), abs=0.1)
    assert metrics['loadvane_forecast_mean_squared_error{horizon="1h",method="last",signal="load_avg"}'] > 0
    assert metrics["loadvane_warm_up_failed"] == 0
    assert metrics['loadvane_forecasts_scored_total{horizon="1m",signal="load_avg"}'] < 30


def test_nothing_is_learned_from_an_ambiguous_name(prometheus):
    with node(prometheus.url, "twin", "--interval", "1s") as exporter:
        eventually(lambda: exporter.metrics()["loadvane_warm_up_failed"])
        assert "'twin' is ambiguous" in exporter.log
        assert exporter.metrics()[LEARNED % "load_avg"] < 60


def test_a_match_chooses_among_clusters_and_replicas_are_one_host(prometheus):
    with node(prometheus.url, "gamma", "--match", 'cluster="eu"') as exporter:
        eventually(lambda: exporter.metrics()[LEARNED % "load_avg"] > 3600)


def test_a_silent_prometheus_delays_neither_ticks_nor_the_end():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(60)
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with daemon("node", "--interval", "200ms", "--prometheus.url", url) as exporter, silent.accept()[0] as asker:
            ticks = exporter.metrics()["loadvane_ticks_total"]
            eventually(lambda: exporter.metrics()["loadvane_ticks_total"] > ticks + 2)
            assert exporter.stop() == 0
            assert asker.makefile("rb").read().startswith(b"GET /api/v1/query")  # to its end, so the child has gone too


def test_a_large_fleet_takes_turns(monkeypatch):
    turns = []
    for _ in range(1000):
        warm_up = WarmUp(PrometheusSettings("http://127.0.0.1:1"), "alpha")
        monkeypatch.setattr(warm_up, "_ask", lambda question: [1000] if question.hosts_only else [])
        monkeypatch.setattr(warm_up._stopping, "wait", turns.append)
        warm_up._fetch(WarmUpRequest(None, "alpha", 3600, 15))
    assert max(sum(start <= turn < start + 60 for turn in turns[1::2]) for start in range(0, 2000, 60)) < 90


@pytest.mark.parametrize(("interval", "seconds", "window"), [(1, 1200, "15m"), (60, 20 * 3600, "4h")])
def test_fetched_history_is_learned_at_any_interval(tmp_path, monkeypatch, interval, seconds, window):
    exporter = Node(tmp_path, f"interval: {interval}")
    exporter.crash()
    times = exporter.clocks.offset - np.arange(seconds, 0, -interval)
    warm_up = WarmUp(PrometheusSettings("http://127.0.0.1:1"), "alpha")
    monkeypatch.setattr(warm_up, "start", lambda *_: None)
    exporter.start(warm_up=warm_up)
    exporter.tick(2)
    warm_up._rows = np.column_stack([times, np.tile([2, 5e9, 0.6], (len(times), 1))])
    exporter.tick(2, 2, 2)
    assert exporter.metrics[LEARNED % "load_avg"] == pytest.approx(seconds, rel=0.1)
    assert exporter.metrics[f'loadvane_window_mean{{signal="cpu_idle",window="{window}"}}'] == pytest.approx(
        0.6, abs=0.01
    )


@pytest.mark.parametrize("ticks_first", [0, 2])
def test_old_state_does_not_keep_newer_history_out(tmp_path, monkeypatch, ticks_first):
    exporter = Node(tmp_path, "interval: 60")
    exporter.clocks.offset = time.time() // 60 * 60 - 20 * 86400
    exporter.crash()
    exporter.start()
    exporter.tick(*[2] * 5)
    exporter.exporter.close()
    exporter.clocks.offset += 20 * 86400 - 300
    exporter.start()
    exporter.tick(2)
    exporter.exporter.close()

    times = exporter.clocks.offset + 300 - np.arange(86400, 0, -60)
    rows = np.column_stack([times, np.tile([2, 5e9, 0.6], (len(times), 1))])
    warm_up, answer = WarmUp(PrometheusSettings("http://127.0.0.1:1"), "alpha"), threading.Event()
    monkeypatch.setattr(warm_up, "_fetch", lambda _: answer.wait(60) and setattr(warm_up, "_rows", rows))
    exporter.start(warm_up=warm_up)
    exporter.tick(*[2] * ticks_first)
    answer.set()
    eventually(lambda: warm_up._rows is not None)
    exporter.tick(2, 2, 2)
    assert exporter.metrics[LEARNED % "load_avg"] == pytest.approx(86400, rel=0.02)
    assert exporter.metrics['loadvane_window_mean{signal="cpu_idle",window="4h"}'] == pytest.approx(0.6, abs=0.01)
