"""`loadvane node` as a real process."""

import os
import resource
import signal
import socket
from contextlib import ExitStack

import psutil
import pytest

from harness.browser import flaws
from harness.processes import daemon, eventually, loadvane
from harness.prometheus import Prometheus
from loadvane.forecast.live.methods import DEFAULT_METHODS

FAST = ("node", "--interval", "200ms", "--horizons", "1s,2s")
LEARNED = 'loadvane_learned_seconds{signal="load_avg"}'


def test_prometheus_scrapes_the_forecasts_and_every_methods_error(tmp_path):
    with daemon(*FAST) as node, Prometheus(tmp_path, [node.address]) as prometheus:
        errors = 'count by (method) (loadvane_forecast_mean_squared_error{horizon="1s"}) == 3'
        eventually(lambda: {row["metric"]["method"] for row in prometheus.query(errors)} == set(DEFAULT_METHODS))
        for name in ("load_avg_predicted", "free_mem_predicted", "cpu_idle_predicted"):
            assert {row["metric"]["horizon"] for row in prometheus.query(f"{name}[1m]")} == {"1s", "2s"}


def test_what_was_learned_survives_kill_and_term():
    with daemon(*FAST) as node:
        learned = eventually(lambda: node.metrics()[LEARNED])
        eventually(lambda: node.metrics()[LEARNED] > learned)
    with daemon(*FAST) as node:
        assert node.metrics()[LEARNED] >= learned
        assert node.stop() == 0
        assert "stopped" in node.log


def test_sighup_reloads_and_a_bad_file_changes_nothing(tmp_path):
    config = tmp_path / "node.yml"
    config.write_text("horizons: [1m]")
    with daemon("node", "--config.file", config) as node:
        config.write_text("horizons: [2m]")
        node.process.send_signal(signal.SIGHUP)
        eventually(lambda: 'load_avg_predicted{horizon="2m"}' in node.metrics())
        config.write_text("horizon: [3m]")
        node.process.send_signal(signal.SIGHUP)
        eventually(lambda: "node.yml:1: unknown or unsupported key `horizon`: did you mean `horizons`?" in node.log)
        assert 'load_avg_predicted{horizon="2m"}' in node.metrics()


@pytest.mark.parametrize(("number", "logged"), [(signal.SIGHUP, "settings reloaded"), (signal.SIGTERM, "")])
def test_no_signal_is_lost_during_the_start(tmp_path, number, logged):
    os.mkfifo(config := tmp_path / "node.yml")  # holds the start up until it is written
    node = daemon("node", "--config.file", config)
    try:
        with config.open("w"):
            config.unlink()
            config.write_text("horizons: [2m]")
            node.process.send_signal(number)
        eventually(lambda: logged in node.log)
        assert node.stop() == 0
    finally:
        node.process.kill()


def test_silent_clients_cannot_use_up_its_files():
    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

    with daemon("node", "--interval=100ms", "--horizons=1s", preexec_fn=few_files) as node, ExitStack() as clients:
        for _ in range(100):
            clients.enter_context(socket.create_connection(("127.0.0.1", node.port)))
        ticks = node.metrics()["loadvane_ticks_total"]
        metrics = eventually(lambda: (now := node.metrics())["loadvane_ticks_total"] > ticks + 2 and now)
        assert metrics['loadvane_source_up{source="memory"}'] == 1


def test_it_stays_light_whatever_the_number_of_cores():
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_THREADS")}
    with daemon("node", env=environment) as node:
        process = psutil.Process(node.process.pid)
        eventually(lambda: process.num_threads() == 2)  # the loop and the listener
        if psutil.LINUX:
            assert not [region.path for region in process.memory_maps() if "charset_normalizer" in region.path]


def test_a_recording_can_be_continued_and_backtested(tmp_path):
    trace = tmp_path / "trace.csv"
    for rows in (4, 10):
        with daemon(*FAST, "--record", trace):
            eventually(lambda rows=rows: trace.read_text().count("\n") > rows)
    assert trace.read_text().count("timestamp,load_avg,free_mem,cpu_idle\n") == 1
    assert "free_mem" in loadvane("backtest", trace, "--horizons", "200ms").stdout


def test_the_page_draws_each_signal_updates_in_place_and_flags_a_hung_exporter(page):
    with daemon(*FAST, "--node.name", "rack-7") as node:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(node.url)
        page.get_by_text("Compare the methods").click()
        page.get_by_role("cell", name="adaptive_weighted_mean").nth(2).wait_for()
        page.locator(".chart svg path").nth(8).wait_for(state="attached")
        page.get_by_text("rack-7").wait_for()
        drawn = page.locator("main").inner_html()
        eventually(lambda: page.locator("main").inner_html() != drawn)
        assert flaws(page) == []
        assert all(url.startswith(node.url) for url in requests)
        node.process.send_signal(signal.SIGSTOP)
        page.get_by_text("Out of date. The server does not answer.").wait_for()
        node.process.send_signal(signal.SIGCONT)
        page.get_by_text("Live, updated").wait_for()
        assert page.get_by_role("cell", name="adaptive_weighted_mean").first.is_visible()


def test_the_page_joins_sparse_history_and_leaves_outages_open(page):
    with daemon("node") as node:
        report = node.get("/api/v1/forecast").json()
        minutes = [1, None, None, None, 2, None, None, None] * 5
        report["signals"]["load_avg"]["past"] = [*minutes, *[None] * 40, *minutes, 1]
        page.route("**/api/v1/forecast", lambda route: route.fulfill(json=report))
        page.goto(node.url)
        page.locator(".chart svg path").first.wait_for(state="attached")
        lines = [path.get_attribute("d") for path in page.locator(".chart").last.locator("path").all()]
    assert max(lines, key=len).count("M") == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--interval", "soon"], "'soon' is not a duration"),
        (["--interval", "0"], "between 100ms and 1h"),
        (["--horizons", "20s"], "not a multiple of the interval, 15s"),
        (["--horizons", "30d"], "samples of 15s ahead"),
        (["--config.file", "missing.yml"], "missing.yml: No such file"),
        (["--web.listen-address", "19876"], "not a listen address"),
    ],
)
def test_bad_settings_are_explained(arguments, cause):
    result = loadvane("node", "--config.check", *arguments)
    assert (result.returncode, "Traceback" in result.stderr) == (2, False)
    assert cause in result.stderr


def test_a_recording_never_adds_to_another_file(tmp_path):
    (notes := tmp_path / "notes.txt").write_text("mine\n")
    assert loadvane("node", "--record", notes).returncode == 2
    assert notes.read_text() == "mine\n"
