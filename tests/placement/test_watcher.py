import json
import time

import pytest

from harness.fleet import GIB
from harness.processes import daemon, parse_metrics
from loadvane.daemons import watcher as module
from loadvane.prometheus.settings import PrometheusSettings


@pytest.fixture(scope="module")
def watcher(prometheus):
    with daemon("watcher", "--prometheus.url", prometheus.url) as server:
        yield server


def loads(reply, name):
    metrics = reply["data"]["NodeMetricsMap"][name]["metrics"]
    return {(metric["type"], metric["operator"]): metric["value"] for metric in metrics}


def test_the_reply_keeps_the_contract_field_by_field(watcher, machines):
    response = watcher.get("/watcher")
    reply = response.json()
    assert (response.status_code, response.headers["Content-Type"]) == (200, "application/json")
    assert list(reply) == ["timestamp", "window", "source", "data"]
    assert reply["source"] == "loadvane"
    end = int(max(machine.now for machine in machines.values()))
    assert reply["window"] == {"duration": "15m", "start": end - 900, "end": end}
    assert {type(moment) for moment in (reply["timestamp"], reply["window"]["start"], reply["window"]["end"])} == {int}
    assert end <= reply["timestamp"] <= time.time()
    assert list(reply["data"]) == ["NodeMetricsMap"]
    assert reply["data"]["NodeMetricsMap"].keys() == {*machines, "plain", "-oProxyCommand=x"}
    for node in reply["data"]["NodeMetricsMap"].values():
        metrics = node.pop("metrics")
        assert node == {"tags": {}, "metadata": {"dataCenter": ""}}
        assert all(0 <= metric.pop("value") <= 100 for metric in metrics)
        assert metrics == [
            {"name": name, "type": kind, "operator": operator, "rollup": "15m"}
            for name, kind in (("cpu", "CPU"), ("memory", "Memory"))
            for operator in ("AVG", "STD")
        ]


def test_values_are_the_forecasts_in_percent_used(watcher, machines):
    gauges = parse_metrics(machines["calm"].scrape)
    cpu, cpu_spread, memory, memory_spread = (
        gauges[f'loadvane_window_{name}{{signal="{signal}",window="15m"}}'] / total
        for signal, total in (("cpu_idle", 1), ("free_mem", 16 * GIB))
        for name in ("mean", "stddev")
    )
    expected = [100 * share for share in (1 - cpu, cpu_spread, 1 - memory, memory_spread)]
    assert list(loads(watcher.get("/watcher").json(), "calm").values()) == pytest.approx(expected, abs=0.001)


def test_a_node_that_is_warming_up_gets_its_observed_load(watcher, machines):
    observed = 100 * (1 - machines["young"].read()["cpu_idle"])
    young = loads(watcher.get("/watcher").json(), "young")
    assert (young["CPU", "AVG"], young["CPU", "STD"]) == (pytest.approx(observed, abs=0.001), 0)
    assert watcher.metrics()['loadvane_watcher_nodes{source="observed"}'] == 2


def test_one_host_and_health(watcher):
    assert list(watcher.get("/watcher?host=fast").json()["data"]["NodeMetricsMap"]) == ["fast"]
    assert watcher.get("/watcher?host=other").status_code == 404
    assert watcher.get("/watcher/health").status_code == 200


@pytest.mark.parametrize(("match", "cause"), [("(", "refused the query"), ('pool="none"', "no fresh series")])
def test_the_last_good_reply_outlasts_a_failure_for_a_while(prometheus, monkeypatch, match, cause):
    service = module.Watcher(PrometheusSettings(prometheus.url), "", "node", "1h", 30)
    routes = service.routes()
    service._refresh()
    good, service._match = routes["/watcher"]({}), match
    service._refresh()
    assert (good.status, routes["/watcher"]({}), routes["/watcher/health"]({}).status) == (200, good, 503)
    assert parse_metrics(routes["/metrics"]({}).body.decode())["loadvane_watcher_prometheus_up"] == 0

    later = time.monotonic() + 31 + module.KEPT_SECONDS
    monkeypatch.setattr(module.time, "monotonic", lambda: later)
    reply = routes["/watcher"]({})
    assert (reply.status, cause in json.loads(reply.body)["error"]) == (503, True)


def test_a_survey_that_never_ends_is_not_healthy(prometheus, monkeypatch):
    service = module.Watcher(PrometheusSettings(prometheus.url), "", "node", "15m", 30)
    routes = service.routes()
    service._refresh()
    later = time.monotonic() + 31 + module.KEPT_SECONDS
    monkeypatch.setattr(module.time, "monotonic", lambda: later)
    assert [routes[path]({}).status for path in ("/watcher", "/watcher/health")] == [503, 503]
    assert parse_metrics(routes["/metrics"]({}).body.decode())["loadvane_watcher_prometheus_up"] == 0
