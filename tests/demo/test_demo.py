"""The demo as a user runs it, with a real Prometheus and Alertmanager."""

import contextlib
import math
import os
import re
import socket
import time

import psutil
import pytest
import requests

from harness.alertmanager import Alertmanager
from harness.browser import flaws, lead
from harness.panels import DASHBOARDS, RULES, fill, metrics_in, run
from harness.processes import daemon, eventually, free_port, loadvane
from harness.programs import need
from loadvane.demo.workloads import container_usage
from loadvane.rightsize.advice import advise
from loadvane.rightsize.containers import ContainerRecord
from loadvane.rightsize.usage import Samples, Usage

pytestmark = pytest.mark.xdist_group("demo")
# The demo has no Kubernetes cluster. tests/rightsize fills that dashboard.
BOARDS = {name: board for name, board in DASHBOARDS.items() if name != "workloads"}
PANELS = {f"{name}: {panel['title']}": (name, panel) for name, board in BOARDS.items() for panel in board["panels"]}
CHOSEN = {"host": {"instance": "cache-1"}, "series": {"forecast": "filesystems", "instance": "batch-1"}}


@contextlib.contextmanager
def demo(folder, *flags, **environment):
    """Stopped politely, so that it stops its Prometheus, and must leave nothing behind."""
    server = daemon("demo", "--days", 1, *flags, env={**os.environ, "TMPDIR": str(folder), **environment})
    try:
        eventually(lambda: server.process.poll() is not None or server.get("/-/ready").ok, seconds=300)
        assert server.process.poll() is None, server.log
        children = psutil.Process(server.process.pid).children()
        yield server
    finally:
        status = server.stop()
    assert status == 0, server.log
    assert not any(child.is_running() for child in children)
    assert not list(folder.iterdir())


@pytest.fixture(scope="module")
def alertmanager(tmp_path_factory):
    with Alertmanager(tmp_path_factory.mktemp("alertmanager")) as server:
        yield server


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory, alertmanager):
    """The URL of the demo's Prometheus, once it has scraped every target and has the alerts."""
    need("prometheus"), need("promtool")
    address = f"127.0.0.1:{free_port()}"
    flags = "--hosts", 2, "--prometheus.listen-address", address, "--alertmanager", alertmanager.url
    with demo(tmp_path_factory.mktemp("demo"), *flags) as server:
        url, links = f"http://{address}", re.findall(r"  (http://\S+)$", server.log, re.MULTILINE)
        assert links[-1].endswith("/alerts")
        assert all(requests.get(link, timeout=60).ok for link in links if link.startswith(url) or "forecaster" in link)
        eventually(lambda: query(url, "sum(up) == 5 and on () ALERTS"), seconds=180)
        scored = "count(group by (forecast) (loadvane_series_error_ratio)) == 4"
        eventually(lambda: query(url, f"{scored} and on () count(ALERTS{{forecast=~'filesystems|volumes'}}) >= 3"), 180)
        yield url


def api(url, path, **parameters):
    return requests.get(f"{url}/api/v1/{path}", params=parameters, timeout=60).json()["data"]


def query(url, expression):
    return api(url, "query", query=expression)["result"]


@pytest.mark.parametrize(("name", "panel"), PANELS.values(), ids=PANELS)
def test_every_panel_has_data(prometheus, name, panel):
    for target in panel["targets"]:
        result = run(prometheus, DASHBOARDS[name], panel, target, time.time(), **CHOSEN.get(name, {}))
        values = [float(value) for series in result for _, value in series.get("values") or [series["value"]]]
        assert values, target["expr"]
        assert all(map(math.isfinite, values)), target["expr"]
        assert panel["type"] != "stat" or len(values) == 1
        new = "loadvane_series_expected" in target["expr"]  # the forecaster has only just started
        assert target["instant"] or new or len(values) > 1, "the history was not backfilled"


@pytest.mark.parametrize(("forecast", "instance"), [("filesystems", "batch-1"), ("volumes", "forecaster")])
def test_the_path_goes_on_from_the_history_to_the_limit(prometheus, forecast, instance):
    """A volume has no `instance` of its own, so its gauges get the forecaster's, and its path has none."""
    board, now = DASHBOARDS["series"], time.time()
    panel = board["panels"][-1]
    lines = {}
    for target in panel["targets"]:
        (series,) = run(prometheus, board, panel, target, now, forecast=forecast, instance=instance)
        lines[target["legendFormat"]] = [float(value) for _, value in series["values"]]
    assert lines["Forecast ahead"][0] == pytest.approx(lines["Measured"][-1], abs=0.02)
    assert lines["High ahead"][-1] == lines["Limit"][-1] == 1


def test_the_forecast_ahead_passes_through_the_published_one(prometheus):
    board, now = DASHBOARDS["host"], time.time()
    panel = next(panel for panel in board["panels"] if panel["title"].startswith("Free memory on"))
    lines = {
        target["legendFormat"]: run(prometheus, board, panel, target, now, instance="cache-1")[0]["values"]
        for target in panel["targets"]
    }
    assert now - 90 < lines["Measured"][-1][0] < now + 45
    assert lines["Forecast ahead"][-1][0] > now + 3500
    published = query(prometheus, 'free_mem_predicted{instance="cache-1", horizon="15m"}')[0]["value"][1]
    drawn = min(lines["Forecast ahead"], key=lambda point: abs(point[0] - now - 900))[1]
    assert float(drawn) == pytest.approx(float(published), abs=2**28)  # a few minutes of the leak


@pytest.mark.parametrize("board", BOARDS.values(), ids=BOARDS)
def test_every_variable_has_choices(prometheus, board):
    """Except for labels that the demo's series lack."""
    chosen = {"instance": "cache-1", "forecast": "filesystems"}
    lacking = "cluster", "namespace", "persistentvolumeclaim", "resource", "direction"
    for variable in (one for one in board["templating"]["list"] if one["type"] == "query"):
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        choices = api(prometheus, f"label/{label}/values", **{"match[]": fill(series, board, **chosen)})
        assert choices or label in lacking
        assert (
            not choices
            or variable.get("includeAll")
            or variable.get("current", {"value": choices[0]})["value"] in choices
        )


def test_every_metric_that_is_named_exists(prometheus):
    targets = [target for _, panel in PANELS.values() for target in panel["targets"]]
    named = {metric for user in (*targets, *RULES) for metric in metrics_in(user["expr"])}
    # One comes only by remote read, and one from kube-state-metrics.
    elsewhere = {"loadvane_series_path", "kube_persistentvolumeclaim_labels"}
    assert named - set(api(prometheus, "label/__name__/values")) == elsewhere


def test_no_rule_fails_on_real_series(prometheus):
    for rule in RULES:
        reply = requests.post(f"{prometheus}/api/v1/query", data={"query": rule["expr"]}, timeout=60).json()
        assert reply["status"] == "success", reply
        assert "alert" in rule or reply["data"]["result"], rule["record"]


def test_the_leak_alone_reaches_alertmanager_while_there_is_memory_left(prometheus, alertmanager):
    """Of the hosts' alerts. The forecaster's wait ten minutes or more."""
    alerts = eventually(lambda: [alert for alert in alertmanager.alerts() if "forecast" not in alert["labels"]])
    assert [(alert["labels"]["alertname"], alert["labels"]["instance"]) for alert in alerts] == [
        ("LoadvaneMemoryRunningOut", "cache-1")
    ]
    assert query(prometheus, 'predict_linear(free_mem{instance="cache-1"}[30m], 15 * 60) > 0')


def test_the_disks_that_fill_soon_raise_alerts_and_the_rotated_one_does_not(prometheus):
    raised = query(prometheus, 'ALERTS{forecast=~"filesystems|inodes|volumes"}')
    assert {(one["metric"]["alertname"], one["metric"].get("mountpoint")) for one in raised} == {
        ("LoadvaneFilesystemRunningOut", "/scratch"),
        ("LoadvaneFilesystemFillingUp", "/scratch"),
        ("LoadvaneVolumeFillingUp", None),
    }


def test_the_index_warns_of_the_leak_and_every_page_leads_back_to_it(tmp_path, page):
    with demo(tmp_path, "--hosts", 1, PATH="") as server:
        links = re.findall(r"  (http://\S+)$", server.log, re.MULTILINE)
        assert [link.removeprefix(server.url) for link in links] == ["/", "/accuracy", "/jobs/", "/hosts/cache-1/"]
        page.goto(server.url)
        minutes = int(page.get_by_role("heading", name="cache-1 runs out of memory in about").inner_text().split()[-2])
        assert 28 <= minutes <= 38
        page.get_by_text("asks for").wait_for()
        assert (lead(page)[0], flaws(page)) == ("trouble", [])
        reports = [report["path"] for report in server.get("/api/v1/demo").json()["reports"]]
        for path in "hosts/cache-1", "jobs", *reports:  # the first two without their last slash
            page.goto(f"{server.url}/{path}")
            assert "could not be made" not in lead(page)[1], page.inner_text("main")
            assert flaws(page) == [], path
            page.get_by_role("link", name="The simulated fleet").click()
            page.wait_for_url(f"{server.url}/")


def test_the_index_is_served_at_once_and_fills_as_the_hosts_are_simulated(tmp_path, page):
    server = daemon("demo", "--hosts", 100, "--no-prometheus", env={**os.environ, "TMPDIR": str(tmp_path)})
    try:
        eventually(lambda: server.get("/").ok)
        page.goto(server.url)
        page.get_by_role("heading", name="cache-1 runs out of memory").wait_for()
        assert re.search(r"Still starting: \d\d? of 100 hosts", page.inner_text(".answer"))
    finally:
        status = server.stop()
    assert (status, list(tmp_path.iterdir())) == (0, []), server.log


def test_the_containers_show_a_leak_and_a_noisy_worker_beside_steady_ones():
    _, columns = container_usage(1_700_000_000)
    hourly = {name: Samples(values, 60).peaks(3600) for name, values in columns.items()}
    names = "storefront", "orders-db", "search", "thumbnails"
    records = [ContainerRecord(name, Usage(hourly[f"{name}.cpu"], hourly[f"{name}.memory"])) for name in names]
    assert [advice.findings for advice in advise(records, 86_400)] == [[], [], ["growing"], ["noisy"]]


def test_a_port_in_use_is_refused():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = loadvane("demo", "--web.listen-address", f"127.0.0.1:{taken.getsockname()[1]}")
    assert done.returncode == 2
    assert "Choose another --web.listen-address" in done.stderr


@pytest.mark.parametrize(("address", "remedy"), [("127.0.0.1:1", "needs `prometheus`"), ("9093", "write it like")])
def test_an_alertmanager_that_cannot_be_used_is_refused(address, remedy):
    done = loadvane("demo", "--no-prometheus", "--alertmanager", address)
    assert done.returncode == 2
    assert remedy in done.stderr
