"""History from a real Prometheus."""

import json
import time

import numpy as np
import pytest

from harness.processes import loadvane
from harness.prometheus import Prometheus
from loadvane.prometheus import client
from loadvane.prometheus.history import fleet_sources, node_history
from loadvane.prometheus.settings import PrometheusSettings

NOW = int(time.time()) // 60 * 60
STEPS = 240
ODD_NAME = 'a"b\\c.(d'


def scrapes(every=30):
    return range(NOW - STEPS * 60 - 7, NOW, every)


def load_at(moment):
    return (moment - NOW) % 997 / 100


def node_exporter(instance, names, times, job="node"):
    """`names` gives the node's name at a time. One CPU is half idle, and the other wholly."""
    labels = f'job="{job}",instance="{instance}"'
    yield from (f"node_load1{{{labels}}} {load_at(t)} {t}" for t in times)
    yield from (f"node_memory_MemAvailable_bytes{{{labels}}} {8e9 + t % 1009} {t}" for t in times)
    for cpu, share in enumerate((0.5, 1)):
        uptime = [(t, t - (NOW - 3600 if t > NOW - 3600 and instance == "10.0.0.2:9100" else 0)) for t in times]
        yield from (f'node_cpu_seconds_total{{{labels},cpu="{cpu}",mode="idle"}} {up * share} {t}' for t, up in uptime)
    yield from (f'node_uname_info{{{labels},nodename="{names(t)}",release="6.1"}} 1 {t}' for t in times)


def ours(labels):
    """The pod is replaced after a while, and `POD` in the labels with it."""
    for signal, value in (("load_avg", 2), ("free_mem", 3e9), ("cpu_idle", 0.25)):
        for t in scrapes():
            yield f'{signal}{{job="loadvane",{labels},pod="POD"}} {value} {t}'.replace("POD", f"p{t > NOW - 900}")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    outage = [t for t in scrapes() if not NOW - 7200 < t < NOW - 6000]
    history = [
        *node_exporter("10.0.0.1:9100", lambda _: "steady", scrapes()),
        *node_exporter("10.0.0.2:9100", lambda _: "shaky", outage),
        *node_exporter("10.0.0.3:9100", lambda t: "heir" if t > NOW - 4800 else "gone", scrapes()),
        *node_exporter("10.0.0.4:9100", lambda _: "twin", scrapes(120)),
        *node_exporter("10.0.0.5:9100", lambda _: "twin", scrapes(120)),
        *ours('instance="own:19876"'),
        *ours('instance="POD:19876",node="moving"'),
        *ours(f"instance={json.dumps(ODD_NAME)}"),
    ]
    with Prometheus(tmp_path_factory.mktemp("prometheus"), history=history) as running:
        yield running


def fetch(server, node, interval=60):
    warnings = []
    prometheus = client.Prometheus(PrometheusSettings(server.url), warnings.append)
    return node_history(prometheus, node, 86_400, interval, warnings.append), warnings


def test_a_node_is_found_by_its_name(server):
    trace, warnings = fetch(server, "steady")
    assert not warnings
    assert trace.signals == ("load_avg", "free_mem", "cpu_idle")
    np.testing.assert_array_equal(trace.times, np.arange(NOW - STEPS * 60, NOW + 1, 60))
    np.testing.assert_allclose(trace.values[:, 0], load_at(trace.times - 7))
    np.testing.assert_allclose(trace.values[1:, 2], 0.75)


def test_an_outage_is_a_gap_and_a_restart_no_spike(server):
    trace, _ = fetch(server, "shaky")
    assert not ((trace.times > NOW - 7200) & (trace.times < NOW - 6000)).any()
    idle = trace.values[:, 2]
    assert np.isnan(idle).sum() == 3  # at the start, after the outage, and at the restart
    np.testing.assert_allclose(idle[~np.isnan(idle)], 0.75)


def test_an_address_gives_no_history_of_its_earlier_owner(server):
    trace, _ = fetch(server, "heir")
    assert trace.times[0] == NOW - 4740


@pytest.mark.parametrize(("node", "cause"), [("twin", "ambiguous"), ("nobody", "no host"), ("ow.", "no host")])
def test_nothing_is_learned_without_exactly_one_match(server, node, cause):
    trace, warnings = fetch(server, node)
    assert trace is None
    assert cause in warnings[0]


@pytest.mark.parametrize("node", ["own", "moving", ODD_NAME])
def test_our_own_series_are_found_across_a_new_pod(server, node):
    trace, _ = fetch(server, node)
    assert trace.values.tolist() == [[2, 3e9, 0.25]] * (STEPS + 1)


def test_a_step_finer_than_the_scrapes_is_widened_aloud(server):
    trace, warnings = fetch(server, "steady", interval=10)
    assert set(np.diff(trace.times)) == {30}
    assert warnings == ["samples are scraped less often than every 10s, so one is taken every 30s"]


def test_a_long_range_comes_in_chunks_with_each_step_once(server):
    (series,) = client.Prometheus(PrometheusSettings(server.url), print).range("time()", NOW - 25_000, NOW, 1)
    np.testing.assert_array_equal(series.values, np.arange(NOW - 25_000, NOW + 1))


def test_backtest_replays_the_fleet(server):
    done = loadvane("backtest", "--prometheus.url", server.url, "--since", "1d", "--methods", "mean", "--json")
    report = json.loads(done.stdout)
    intervals = {trace["name"]: trace["interval"] for trace in report["traces"]}
    assert intervals == {f"10.0.0.{host}:9100": 60 if host < 4 else 120 for host in range(1, 6)}
    assert report["signals"]["load_avg"]["traces"] == 5
    assert done.stderr.count("every 2m") == 1


def test_backtest_falls_back_on_our_own_series(server):
    flags = ["--match", '{job="loadvane"}', "--since", "2h", "--methods", "mean", "--json"]
    report = json.loads(loadvane("backtest", "--prometheus.url", server.url, *flags).stdout)
    assert {trace["name"] for trace in report["traces"]} == {"own:19876", "moving", ODD_NAME}


@pytest.mark.parametrize(("match", "cause"), [('job="none"', "has scraped neither"), ("job=", "parse error")])
def test_backtest_explains_a_fruitless_match(server, match, cause):
    done = loadvane("backtest", "--prometheus.url", server.url, "--match", match)
    assert (done.returncode, cause in done.stderr) == (2, True)


def test_one_hosts_error_costs_only_that_host(server, monkeypatch):
    def refuse(*_):
        raise client.PrometheusError("too many samples")

    warnings = []
    source, *_ = fleet_sources(PrometheusSettings(server.url), "", 3600, 60, warnings.append)
    monkeypatch.setattr(client.Prometheus, "range_copies", refuse)
    assert source(warnings.append) == []
    assert warnings[-1].endswith("is left out: too many samples")
    monkeypatch.setattr(client.Prometheus, "instant", refuse)
    with pytest.raises(client.PrometheusError):
        source(warnings.append)
