"""Replicas, namesakes and changing labels, in a real Prometheus and a real VictoriaMetrics."""

import json
import time

import numpy as np
import pytest

from harness.processes import loadvane
from harness.prometheus import Prometheus, VictoriaMetrics
from loadvane.daemons.watcher import Watcher, read_loads
from loadvane.prometheus import client
from loadvane.prometheus.exporters import ScrapedExporters
from loadvane.prometheus.history import fleet_sources, node_history
from loadvane.prometheus.hosts import count_hosts
from loadvane.prometheus.series import fetch_series, grid
from loadvane.prometheus.settings import PrometheusSettings

GIB = 1 << 30
MINUTES = 180


def history(now):
    def times(lag=7, first=MINUTES, last=0):
        return range(now - first * 60 - lag, now - last * 60, 60)

    def host(name, labels, scrapes, memory=8e9):
        labels = f'instance="{name}:9100",{labels}'
        series = {
            f"node_load1{{{labels}}}": lambda t: t % 997,
            f'node_cpu_seconds_total{{{labels},cpu="0",mode="idle"}}': lambda t: (t - now + 1e5) * 0.75,
            f'node_uname_info{{{labels},nodename="{name}"}}': lambda _: 1,
            **({f"node_memory_MemAvailable_bytes{{{labels}}}": lambda _: memory} if memory else {}),
        }
        return [f"{name} {value(t)} {t}" for name, value in series.items() for t in scrapes]

    def exporter(name, labels, free, started=1000, age=0):
        labels = f'instance="{name}:19876",{labels}'
        gauges = {"cpu_idle": 0.5, "free_mem": free * GIB, "loadvane_cpus": 4, "process_start_time_seconds": started}
        gauges |= {"loadvane_memory_total_bytes": 100 * GIB, "loadvane_last_tick_timestamp_seconds": now - age}
        return [f"{name}{{{labels}}} {value} {t}" for name, value in gauges.items() if value for t in (now - 60, now)]

    return [
        *host("paired", 'job="node",prometheus_replica="a"', [*times(7, last=120), *times(7, first=60)]),
        *host("paired", 'job="node",prometheus_replica="b"', times(37)),
        *host("twice", 'job="early"', times(7, first=60)),
        *host("twice", 'job="node"', times(37)),
        *host("worker-1", 'job="node",cluster="eu"', times(), 3e9),
        *host("worker-1", 'job="node",cluster="us"', times(), 90e9),
        *host("moved", 'job="node",team="red"', times(last=90)),
        *host("moved", 'job="node",team="blue"', times(first=89)),
        *host("old", 'job="node"', times(), None),
        *host("local", 'job="node"', times(), 1e9),
        *host("local", 'job="node",cluster="gone"', times(3, last=90), 2e9),
        *(f'probe_success{{instance="site",job="{job}"}} 1 {t}' for job in ("http", "icmp") for t in times()),
        *(f'kubelet_volume_stats_used_bytes{{persistentvolumeclaim="data",job="{job}"}} 1 {now - 60}' for job in "ab"),
        *exporter("worker-1", 'job="loadvane",cluster="eu",replica="a"', 50, age=200),
        *exporter("worker-1", 'job="loadvane",cluster="eu",replica="b"', 3),
        *exporter("worker-1", 'job="loadvane",cluster="us"', 90, started=2000),
        *exporter("twice", 'job="loadvane",service="loadvane"', 20),
        *exporter("twice", 'job="pods"', 20),
        *exporter("old", 'job="loadvane"', 0),
    ]


@pytest.fixture(scope="module", params=[Prometheus, VictoriaMetrics])
def server(request, tmp_path_factory):
    now = int(time.time()) // 60 * 60
    with request.param(tmp_path_factory.mktemp("server"), history=history(now)) as running:
        running.now = now
        yield running


def connect(server, warn=print, **settings):
    return client.Prometheus(PrometheusSettings(server.url, **settings), warn)


def fetch(server, node, match="", **settings):
    warnings = []
    trace = node_history(connect(server, **settings), node, 86_400, 60, warnings.append, match)
    return trace, warnings


def test_place_tells_namesakes_apart_and_counts_copies_once(server):
    done = loadvane("place", "--prometheus.url", server.url, "--memory", "10G", "--json")
    nodes = json.loads(done.stdout)["nodes"]
    assert sorted(node["name"] for node in nodes) == ["twice", 'worker-1{cluster="eu"}', 'worker-1{cluster="us"}']
    assert nodes[-1]["name"] == 'worker-1{cluster="eu"}'
    assert "several hosts are named 'worker-1'" in done.stderr


def test_the_watcher_tells_namesakes_apart_and_says_what_a_node_lacks(server):
    def used(match):
        nodes = read_loads(ScrapedExporters(connect(server, warnings.append), match, "node"), "15m").nodes
        return {
            name: m.value
            for name, node in nodes.items()
            for m in node.metrics
            if (m.name, m.operator) == ("memory", "AVG")
        }

    warnings = []
    assert used("") == {"twice": 80, 'worker-1{cluster="eu"}': 97, 'worker-1{cluster="us"}': 10}
    assert "no series for the memory of 'old'" in warnings[-1]
    assert used('cluster="eu"') == {"worker-1": 97}


def test_a_backtest_has_each_host_once(server):
    sources = fleet_sources(PrometheusSettings(server.url), "", 86_400, 60, print)
    memory = [
        (trace.name, trace.values[-1, 1]) for source in sources for trace in source(print) if "old" not in trace.name
    ]
    assert sorted(memory) == [
        ("local:9100", 1e9),
        ("moved:9100", 8e9),
        ("paired:9100", 8e9),
        ("twice:9100", 8e9),
        ('worker-1:9100{cluster="eu"}', 3e9),
        ('worker-1:9100{cluster="us"}', 90e9),
    ]
    assert count_hosts(connect(server)) == 7


@pytest.mark.parametrize("node", ["paired", "twice"])
def test_copies_fill_each_others_gaps_and_are_never_averaged(server, node):
    trace, warnings = fetch(server, node)
    assert not warnings
    assert len(trace.times) >= MINUTES - 1
    assert all(
        load in ((t - 7) % 997, (t - 37) % 997)
        for t, load in zip(trace.times[: MINUTES - 1], trace.values[:, 0], strict=False)
    )
    np.testing.assert_allclose(trace.values[1:, 2], 0.75)


def test_a_warm_up_takes_no_other_clusters_history(server):
    trace, warnings = fetch(server, "worker-1")
    assert (trace, "choose one with --match" in warnings[0]) == (None, True)
    assert set(fetch(server, "worker-1", '{cluster="eu"}')[0].values[:, 1]) == {3e9}
    assert set(fetch(server, "local")[0].values[:, 1]) == {1e9}


def test_a_changed_label_is_named_with_the_flag_that_joins_the_history(server):
    trace, (warning,) = fetch(server, "moved")
    assert len(trace.times) < 100
    assert 'changed from team="red" to team="blue": if it is the same host, --prometheus.replica-label=team' in warning
    trace, warnings = fetch(server, "moved", replica_label=("team",))
    assert (len(trace.times) >= MINUTES - 1, warnings) == (True, [])


def test_a_missing_series_is_named(server):
    _, warnings = fetch(server, "old")
    assert warnings == ["old has no node_memory_MemAvailable_bytes in Prometheus, so its free_mem is left out"]


def test_any_query_gives_each_series_once_over_all_its_requests(server):
    times = grid(server.now - 60, 60, MINUTES - 2)
    found = fetch_series(connect(server), 'node_load1{instance=~"paired.*|twice.*|worker.*"} * 2', times, 60)
    assert [series.labels for series in found] == [
        {"cluster": "eu", "instance": "worker-1:9100", "job": "node"},
        {"cluster": "us", "instance": "worker-1:9100", "job": "node"},
        {"instance": "paired:9100", "job": "node"},
        {"instance": "twice:9100", "job": "early"},
    ]
    assert not np.isnan([series.values for series in found]).any()


def test_two_jobs_share_a_volume_but_not_a_probe(server):
    assert len(connect(server).instant("kubelet_volume_stats_used_bytes", server.now)) == 1
    assert len(connect(server).instant('probe_success{node_pool=""}', server.now)) == 2


def test_a_reply_without_a_remote_store_does_not_replace_the_watchers_last(tmp_path):
    lines = history(int(time.time()))
    with Prometheus(tmp_path / "store", history=[line for line in lines if '"us"' in line]) as store:
        config = {"remote_read": [{"url": f"{store.url}/api/v1/read", "read_recent": True}]}
        with Prometheus(tmp_path / "front", history=[line for line in lines if '"eu"' in line], config=config) as front:
            watcher = Watcher(PrometheusSettings(front.url), "", "node", "15m", 30)
            routes = watcher.routes()
            watcher._refresh()
            whole = routes["/watcher"]({})
            assert len(json.loads(whole.body)["data"]["NodeMetricsMap"]) == 2
            store.stop()
            watcher._refresh()
            health = routes["/watcher/health"]({})
            assert (routes["/watcher"]({}), health.status, b"partial reply" in health.body) == (whole, 503, True)
            done = loadvane("place", "--prometheus.url", front.url, "--best")
            assert (done.stdout, "partial reply" in done.stderr) == ("", True)
