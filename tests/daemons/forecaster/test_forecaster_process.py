"""The forecaster as a process, beside real servers."""

import signal
import subprocess
import sys
import time

import pytest
import requests
from prometheus_client.parser import text_string_to_metric_families

from harness.browser import cells, flaws, lead
from harness.exporters import DAY, FULL_IN, fleet_history
from harness.processes import Server, daemon, eventually, free_port, loadvane
from harness.programs import need
from harness.prometheus import Prometheus
from loadvane.daemons.forecaster.presets import PRESETS


def samples(server, name, **wanted):
    families = text_string_to_metric_families(server.get("/metrics").text)
    found = (sample for family in families for sample in family.samples if sample.name == name)
    return [sample for sample in found if wanted.items() <= sample.labels.items()]


def wait_for_forecasts(forecaster):
    def ready():
        return all(
            entry["ready"] and entry["accuracy"] for entry in forecaster.get("/api/v1/forecasts").json()["entries"]
        )

    eventually(lambda: time.sleep(0.3) or ready(), 240)


@pytest.fixture(scope="module")
def now():
    return int(time.time())


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory, now):
    with Prometheus(tmp_path_factory.mktemp("prometheus"), history=fleet_history(now)) as server:
        yield server


@pytest.fixture(scope="module")
def forecaster(prometheus, tmp_path_factory):
    with daemon(
        "forecaster", "--prometheus.url", prometheus.url, "--state.dir", tmp_path_factory.mktemp("state")
    ) as one:
        wait_for_forecasts(one)
        yield one


def check_disks(forecaster, now):
    left = samples(forecaster, "loadvane_series_seconds_to_limit", forecast="filesystems")
    print("seconds to the limit:", [(one.labels["mountpoint"], one.labels["chance"], one.value) for one in left])
    assert {one.labels["mountpoint"] for one in left} == {"/var"}
    early, likely, late = (one.value for one in left)
    assert early <= likely <= late
    assert likely == pytest.approx(now + FULL_IN - time.time(), rel=0.15)


def test_a_filling_disk_gets_its_time_and_a_rotating_one_none(forecaster, now):
    check_disks(forecaster, now)


def test_presets_give_shares_of_what_matters_and_keep_the_fleets_labels(forecaster):
    check_presets(forecaster)


def check_presets(forecaster):
    values = samples(forecaster, "loadvane_series_value")
    telling = ("mountpoint", "persistentvolumeclaim", "direction", "resource")
    found = {(one.labels["forecast"], *filter(None, map(one.labels.get, telling))): one.value for one in values}
    assert len(found) == len(values)
    assert found == {
        ("filesystems", "/var"): pytest.approx(0.84, abs=0.01),
        ("filesystems", "/var/log"): pytest.approx(0.7, abs=0.21),
        ("filesystems", "/boot/efi"): pytest.approx(0.1),
        ("inodes", "/var"): 0.25,
        ("inodes", "/var/log"): 0.25,
        ("volumes", "data", "space"): pytest.approx(0.6),
        ("volumes", "data", "inodes"): pytest.approx(0.1),
        ("memory",): pytest.approx(0.5, abs=0.15),
        ("cpu",): pytest.approx(0.35, abs=0.27),
        ("network", "receive"): pytest.approx(0.2),
        ("network", "transmit"): pytest.approx(0.4),
        ("pressure", "cpu"): pytest.approx(0.03),
        ("pressure", "memory"): pytest.approx(0.01),
        ("pressure", "io"): pytest.approx(0.02),
        ("cluster_cpu",): 0.25,
        ("cluster_memory",): 0.25,
    }
    assert all((one.labels["cluster"], one.labels["team"]) == ("eu", "a") for one in values)
    assert [one.value for one in samples(forecaster, "loadvane_forecaster_entry_up")] == [1] * 9


def test_accuracy_is_there_from_the_start(forecaster):
    ratios = samples(forecaster, "loadvane_series_error_ratio", forecast="filesystems")
    assert {one.labels["horizon"] for one in ratios if one.value < 1} >= {"1h", "1d"}


def test_the_path_comes_back_through_remote_read(forecaster, now, tmp_path):
    source = {
        "url": f"{forecaster.url}/api/v1/read",
        "read_recent": True,
        "required_matchers": {"__name__": "loadvane_series_path"},
        "filter_external_labels": False,
    }
    config = {"remote_read": [source], "global": {"external_labels": {"site": "x"}}}
    with Prometheus(tmp_path, config=config) as reader:
        query = 'loadvane_series_path{forecast="filesystems",mountpoint=~"/v.r",quantile="0.5",fstype!="xfs"}'
        span = {"query": query, "start": now + 900, "end": now + 900 + 2 * DAY, "step": 432}
        (series,) = reader.get("/api/v1/query_range", params=span).json()["data"]["result"]
        assert series["metric"]["cluster"] == "eu"
        assert len(series["values"]) == 401
        assert float(series["values"][-1][1]) == pytest.approx(0.92, abs=0.015)
        assert len(reader.query('loadvane_series_path{forecast!~"f.*|i.*",direction=""} offset -1d')) == 9 * 3


def test_the_page_says_what_runs_out_first_and_leads_to_each_path(forecaster, page):
    page.goto(forecaster.url)
    assert " ".join(lead(page)).startswith("trouble /var on db1:9100 is full in 4 days")
    page.get_by_text("80% range", exact=True).wait_for()
    assert flaws(page) == []
    assert len(forecaster.get("/api/v1/forecasts?limit=2").json()["series"]) == 2
    page.get_by_role("row").filter(has_text="filesystems").get_by_role("link", name="/var/log").click()
    page.get_by_role("heading", name="/var/log on db1:9100 is unlikely to be full").wait_for()
    page.get_by_role("cell", name="xfs", exact=True).wait_for()
    assert page.inner_text(".legend").splitlines() == ["measured", "forecast", "80% range", "limit"]
    assert (lead(page)[0], flaws(page)) == ("healthy", [])
    page.get_by_role("link", name="All series").click()
    page.get_by_role("heading", name="Every series").wait_for()


def test_the_page_claims_no_checks_before_a_forecast_has_fallen_due(forecaster, page):
    fresh = forecaster.get("/api/v1/forecasts").json()
    fresh["entries"] = [entry | {"accuracy": []} for entry in fresh["entries"]]
    page.route("**/api/v1/forecasts", lambda route: route.fulfill(json=fresh))
    page.goto(forecaster.url)
    trust = page.locator(".card", has_text="Can I trust it?").inner_text()
    assert ("too early to say" in trust, "were checked" in trust) == (True, False)


def test_the_page_reaches_the_series_beyond_the_most_urgent(forecaster, page):
    whole = forecaster.get("/api/v1/forecasts?limit=all").json()
    assert len(whole["series"]) == sum(entry["series"] for entry in whole["entries"])
    page.route("**/api/v1/forecasts", lambda route: route.fulfill(json=whole | {"series": whole["series"][:3]}))
    page.goto(forecaster.url)
    page.get_by_placeholder(f"Filter {len(whole['series'])} rows").fill("fstype xfs")
    rows = cells(page.locator(".card", has_text="Every series"))
    assert sorted(row[:2] for row in rows) == [["/var/log on db1:9100", name] for name in ("filesystems", "inodes")]


def test_a_scrape_is_the_same_with_and_without_gzip(forecaster):
    def names(encoding):
        reply = forecaster.get("/metrics", headers={"Accept-Encoding": encoding})
        assert reply.headers.get("Content-Encoding", "identity") == encoding
        return [line.rpartition(" ")[0] for line in reply.text.splitlines() if line.startswith("loadvane_series_limit")]

    assert names("gzip") == names("identity") != []
    check = subprocess.run(
        [need("promtool"), "check", "metrics"], input=forecaster.get("/metrics").content, capture_output=True
    )
    assert all(b'should not have "quantile"' in line for line in check.stderr.splitlines())


def test_only_remote_read_takes_a_post(forecaster):
    def post(path, body):
        return requests.post(forecaster.url + path, body, timeout=30)

    assert forecaster.get("/api/v1/read").headers["Allow"] == "POST"
    assert post("/metrics", b"x").status_code == 405
    assert "not a remote read request" in post("/api/v1/read", b"\x01" * 100_000).text
    assert forecaster.get("/api/v1/path?forecast=cpu&id=0").status_code == 404


def test_the_check_names_a_bad_entry_and_the_servers_reason(prometheus, tmp_path):
    (tmp_path / "f.yml").write_text("series: [{name: a, query: 'rate(up)'}, {name: b, query: up, above: 'sum('}]")
    result = loadvane(
        "forecaster", "--config.check", "--config.file", tmp_path / "f.yml", "--prometheus.url", prometheus.url
    )
    first, second = result.stderr.removeprefix("Error: ").splitlines()
    assert (result.returncode, first[:3], second[:3]) == (2, "a: ", "b: ")
    assert "expected type range vector" in first
    assert "unclosed left parenthesis" in second


def test_a_limit_that_matches_no_series_is_named(prometheus, tmp_path):
    config = tmp_path / "f.yml"
    config.write_text("{presets: [], series: [{name: a, query: 'vector(1)', above: mistyped_bytes}]}")
    flags, cause = ["--config.file", config, "--prometheus.url", prometheus.url], "matches none of the 1 series"
    result = loadvane("forecaster", "--config.check", *flags)
    assert (result.returncode, cause in result.stderr) == (2, True)
    with daemon("forecaster", *flags, "--state.dir", tmp_path) as forecaster:
        eventually(lambda: cause in forecaster.get("/api/v1/forecasts").json()["entries"][0]["error"])


def test_an_entry_fails_alone_and_a_reload_keeps_history(prometheus, tmp_path):
    def entries():
        return {one["name"]: one for one in forecaster.get("/api/v1/forecasts").json()["entries"]}

    (config := tmp_path / "f.yml").write_text("{presets: [memory], series: [{name: bad, query: 'rate(up)'}]}")
    flags = ["--prometheus.url", prometheus.url, "--state.dir", tmp_path, "--config.file", config]
    with daemon("forecaster", *flags) as forecaster:
        eventually(lambda: (tmp_path / "forecaster/memory.recent").exists() and entries()["bad"]["error"], 120)
        assert "expected type range vector" in entries()["bad"]["error"]
        written = (tmp_path / "forecaster/memory.history").stat().st_mtime_ns
        config.write_text("presets: [nothing]")
        forecaster.process.send_signal(signal.SIGHUP)
        eventually(lambda: "keeping the old settings" in forecaster.log)
        assert "\nloadvane_config_last_reload_successful 0" in forecaster.get("/metrics").text
        config.write_text("{presets: [memory], horizons: [2h]}")
        forecaster.process.send_signal(signal.SIGHUP)
        eventually(lambda: samples(forecaster, "loadvane_series_coverage_ratio", horizon="2h"), 120)
        assert list(entries()) == ["memory"]
        assert (tmp_path / "forecaster/memory.history").stat().st_mtime_ns == written
        assert forecaster.stop() == 0
        assert "Traceback" not in forecaster.log


def test_victoria_metrics_gives_the_same_gauges(tmp_path):
    now, address = int(time.time()), f"127.0.0.1:{free_port()}"
    url, flags = f"http://{address}", [f"-httpListenAddr={address}", f"-storageDataPath={tmp_path / 'data'}"]
    with subprocess.Popen([need("victoria-metrics"), *flags, "-loggerLevel=ERROR"]) as server:
        try:
            eventually(lambda: requests.get(f"{url}/health", timeout=30).ok)
            lines = "".join(f"{line}000\n" for line in fleet_history(now))  # in milliseconds
            requests.post(f"{url}/api/v1/import/prometheus", lines.encode(), timeout=120).raise_for_status()
            added = f"vm_rows_added_to_storage_total {lines.count(chr(10))}\n"
            eventually(lambda: added in requests.get(f"{url}/metrics", timeout=30).text)
            requests.get(f"{url}/internal/force_flush", timeout=30).raise_for_status()
            with daemon("forecaster", "--prometheus.url", url, "--state.dir", tmp_path) as forecaster:
                wait_for_forecasts(forecaster)
                check_disks(forecaster, now)
                check_presets(forecaster)
        finally:
            server.kill()


def test_presets_fit_a_real_node_exporter(tmp_path):
    with Server(need("prometheus-node-exporter"), ready="/") as node, Prometheus(tmp_path, [node.address]) as server:
        for name in ("memory", "cpu"):
            (found,) = eventually(lambda name=name: server.query(PRESETS[name].query))
            assert 0 <= float(found["value"][1]) <= 1
        for name in ("filesystems", "inodes"):
            assert all(one["metric"]["fstype"] != "tmpfs" for one in server.query(PRESETS[name].query))


def test_the_node_imports_none_of_the_forecasters_libraries():
    script = "import sys, loadvane.daemons.node.exporter, loadvane.daemons.loop; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"cramjam", "re2", "google.protobuf"}.intersection(loaded)
