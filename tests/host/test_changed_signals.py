"""Signals can be added, removed and reordered, and stored state still opens whole."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import loadvane
from harness.node import FIXTURES
from harness.processes import parse_metrics

pytestmark = pytest.mark.skipif(not psutil.LINUX, reason="only Linux has a procfs")
SOURCE = """
from loadvane.host.collectors import Collector

class Tasks(Collector):
    name = "tasks"

    def read(self):
        return {"tasks": int(self.file("loadavg").split()[3].partition(b"/")[2])}

SIGNALS["tasks"] = Signal("Threads on the machine", Tasks, high_is_bad=True)
"""
UPGRADE = """
import shutil, sys
from pathlib import Path
from harness.node import Node

node = Node(Path(sys.argv[1]), "{interval: 5m, horizons: [5m]}")
node.crash()
shutil.copytree(sys.argv[2], node.state, dirs_exist_ok=True)
node.clocks.steady += int(sys.argv[3]) * 300
node.start()
node.tick(*[2] * 10)
assert all(route({"duration": "1h"}).status == 200 for route in node.exporter.routes().values())
print(node.scrape)
"""
RELEASED = FIXTURES / "node-state-1"  # 250 samples


def run_with(folder, signals, state=RELEASED, samples=250):
    """The metrics after 10 more ticks of a copy of the package that has these signals. It ends like a crash."""
    package = shutil.copytree(Path(loadvane.__file__).parent, folder / "loadvane")
    with (package / "host/signals.py").open("a") as listing:
        listing.write(f"{SOURCE}\nSIGNALS = {{name: SIGNALS[name] for name in {signals}}}\n")
    environment = os.environ | {"PYTHONPATH": f"{folder}{os.pathsep}{Path(__file__).parents[2]}"}
    command = [sys.executable, "-c", UPGRADE, folder, state, str(samples)]
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert run.stderr == ""
    return parse_metrics(run.stdout)


def learned_samples(metrics):
    return {name.split('"')[1]: value / 300 for name, value in metrics.items() if "learned_seconds" in name}


def last_value_errors(metrics, *signals):
    name = 'loadvane_forecast_mean_squared_error{horizon="5m",method="last",signal="%s"}'
    return [metrics[name % signal] for signal in signals]


@pytest.fixture(scope="module")
def unchanged(tmp_path_factory):
    return run_with(tmp_path_factory.mktemp("unchanged"), ["load_avg", "free_mem", "cpu_idle"])


@pytest.mark.parametrize("signals", [["cpu_idle", "load_avg", "free_mem"], ["free_mem", "cpu_idle"]])
def test_signals_keep_their_past_when_others_move_or_go(tmp_path, unchanged, signals):
    metrics = run_with(tmp_path, signals)
    assert learned_samples(metrics) == dict.fromkeys(signals, 259)
    assert last_value_errors(metrics, *signals) == pytest.approx(last_value_errors(unchanged, *signals), rel=1e-3)
    for name in (f'loadvane_window_mean{{signal="{signal}",window="4h"}}' for signal in signals):
        assert metrics[name] == pytest.approx(unchanged[name], rel=0.01)


def test_a_new_signal_is_forecast_beside_the_old_ones_and_can_go_again(tmp_path):
    metrics = run_with(tmp_path / "added", ["tasks", "load_avg", "free_mem", "cpu_idle"])
    assert (metrics['tasks_predicted{horizon="5m"}'], metrics['loadvane_source_up{source="tasks"}']) == (100, 1)
    assert learned_samples(metrics) == {"tasks": 9, "load_avg": 259, "free_mem": 259, "cpu_idle": 259}
    metrics = run_with(tmp_path / "removed", ["load_avg", "free_mem", "cpu_idle"], tmp_path / "added/node-state", 260)
    assert learned_samples(metrics) == {"load_avg": 269, "free_mem": 269, "cpu_idle": 269}
