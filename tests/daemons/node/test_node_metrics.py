import os
import re
import subprocess

import psutil
import pytest

from harness.node import FIXTURES, Node
from harness.programs import need
from loadvane.common.errors import InputError

pytestmark = pytest.mark.skipif(not psutil.LINUX, reason="only Linux has a procfs")
LOADS = [round(2 + (tick * 7 % 11) / 10, 2) for tick in range(300)]


def stable(scrape):
    """Without what depends on the machine, and to four digits."""
    lines = [line for line in scrape.splitlines() if not re.search(r"\b(process_|loadvane_(users|build_info))", line)]
    return "".join(
        re.sub(r"^([^#].*) (\S+)$", lambda m: f"{m[1]} {round(float(m[2]), 6):.4g}", line) + "\n" for line in lines
    )


@pytest.fixture(scope="module")
def settled(tmp_path_factory):
    (node := Node(tmp_path_factory.mktemp("settled"))).tick(*LOADS)
    return node


def test_the_scrape_is_the_golden_one(settled):
    """Set UPDATE_GOLDEN=1 to accept a change."""
    node, golden = settled, FIXTURES / "node.prom"
    if os.environ.get("UPDATE_GOLDEN"):
        golden.write_text(stable(node.scrape))
    assert stable(node.scrape) == golden.read_text()
    assert len(node.metrics) <= 450


def test_promtool_finds_no_fault(settled):
    check = subprocess.run([need("promtool"), "check", "metrics"], input=settled.scrape, text=True, capture_output=True)
    assert (check.returncode, check.stdout + check.stderr) == (0, "")


def test_gauges_are_there_at_once_and_the_unknown_is_left_out(tmp_path):
    node = Node(tmp_path)
    assert node.metrics['load_avg_predicted{horizon="1h"}'] == 7.25
    assert "cpu_idle" not in node.metrics  # the fixture's counters have not moved yet
    assert "mean_squared_error" not in node.scrape
    assert node.metrics['loadvane_forecast_ready{method="arima"}'] == 0
    node.tick(1)
    assert node.metrics['cpu_idle_predicted{horizon="1m"}'] == pytest.approx(0.6)
    assert not re.search(r" (NaN|null)$", node.scrape, re.MULTILINE)


def test_scrapes_do_not_tick(tmp_path):
    node = Node(tmp_path)
    node.tick(1, 2)
    assert node.scrape == node.scrape
    assert node.metrics["loadvane_ticks_total"] == 2


def test_a_failing_source_is_shown_and_costs_only_its_metrics(tmp_path):
    node = Node(tmp_path)
    (node.procfs.path / "meminfo").unlink()
    node.tick(1)
    assert node.metrics['loadvane_source_up{source="memory"}'] == 0
    assert not re.search("^free_mem", node.scrape, re.MULTILINE)
    assert node.metrics["load_avg"] == 1


def test_forecasts_due_in_a_suspend_are_dropped(tmp_path):
    node = Node(tmp_path, "{interval: 10s, horizons: [10s, 1m]}")
    node.tick(1, 1, 1)
    node.clocks.steady += 7200
    node.tick(9, 9)
    assert node.metrics['loadvane_forecasts_scored_total{horizon="10s",signal="load_avg"}'] == 3
    assert node.metrics['loadvane_forecast_squared_error_total{horizon="10s",method="last",signal="load_avg"}'] == 0
    assert node.metrics["loadvane_missed_ticks_total"] == 719


def test_the_config_chooses_methods_and_metric_groups(tmp_path):
    node = Node(tmp_path, "methods:\n  load_avg: mean\n  free_mem: ARIMA(1, 1, 2)\nhistory: 2\npublish: [errors]")
    node.tick(1, 2, 3, 4, 6)
    assert node.metrics['load_avg_predicted{horizon="5m"}'] == 5
    assert 'loadvane_forecast_mean_squared_error{horizon="1m",method="arima(1,1,2)",signal="free_mem"}' in node.metrics
    assert not re.search(r"loadvane_(forecast\{|load5|window|forecast_lower)", node.scrape)


def test_a_reload_keeps_what_was_learned(tmp_path):
    node = Node(tmp_path)
    node.tick(*LOADS[:100])
    error = 'loadvane_forecast_mean_squared_error{horizon="1m",method="mean",signal="load_avg"}'
    before = node.metrics[error]
    node.config.write_text("horizons: [1m, 2m]")
    node.exporter.reload()
    assert 'load_avg_predicted{horizon="2m"}' in node.metrics
    node.tick(LOADS[100])
    assert node.metrics[error] == pytest.approx(before, rel=0.05)
    assert node.metrics['loadvane_forecasts_scored_total{horizon="2m",signal="load_avg"}'] == 1


@pytest.mark.parametrize("interval", [5, 60])
def test_the_interval_can_change_while_running(tmp_path, interval):
    node = Node(tmp_path)
    node.tick(*LOADS[:50])
    node.config.write_text(f"interval: {interval}")
    node.exporter.reload()
    node.tick(1)
    before = node.clocks.steady
    node.tick(1)
    assert node.clocks.steady - before == pytest.approx(interval)
    assert node.metrics['loadvane_learned_seconds{signal="load_avg"}'] > 200


def test_a_bad_reload_keeps_the_old_settings(tmp_path):
    node = Node(tmp_path, "horizons: [2m]")
    node.config.write_text("horizons: [20s]")
    with pytest.raises(InputError, match="not a multiple of the interval"):
        node.exporter.reload()
    assert node.metrics["loadvane_config_last_reload_successful"] == 0
    node.tick(1)
    assert 'load_avg_predicted{horizon="2m"}' in node.metrics
