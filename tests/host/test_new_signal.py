"""A signal is one new file and one line, and state from before it opens whole."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import loadvane

pytestmark = pytest.mark.skipif(not psutil.LINUX, reason="only Linux has a procfs")
SOURCE = """
from loadvane.host.sources import Source

class Tasks(Source):
    name = "tasks"

    def read(self):
        return {"tasks": int(self.file("loadavg").split()[3].partition(b"/")[2])}
"""
LINE = '    "tasks": Signal("Threads on the machine", tasks.Tasks, high_is_bad=True),\n'
UPGRADE = """
import shutil, sys
from pathlib import Path
from harness.node import FIXTURES, Node

node = Node(Path(sys.argv[1]), "{interval: 5m, horizons: [5m]}")
node.crash()
shutil.copytree(FIXTURES / "node-state-1", node.state, dirs_exist_ok=True)
node.clocks.steady += 250 * 300
node.start()
node.tick(*[2] * 10)
assert all(route({"duration": "1h"}).status == 200 for route in node.exporter.routes().values())
print(node.scrape)
"""


def test_a_new_signal_is_forecast_beside_the_old_ones(tmp_path):
    package = shutil.copytree(Path(loadvane.__file__).parent, tmp_path / "loadvane")
    (package / "host/sources/tasks.py").write_text(SOURCE)
    listing = package / "host/signals.py"
    listing.write_text(listing.read_text().replace("load, memory", "load, memory, tasks").replace("}\n", LINE + "}\n"))
    environment = os.environ | {"PYTHONPATH": f"{tmp_path}{os.pathsep}{Path(__file__).parents[2]}"}
    run = subprocess.run([sys.executable, "-c", UPGRADE, tmp_path], env=environment, capture_output=True, text=True)
    assert run.stderr == ""
    assert {
        'tasks_predicted{horizon="5m"} 100.0',
        'loadvane_source_up{source="tasks"} 1.0',
        'loadvane_learned_seconds{signal="tasks"} 2700.0',
        f'loadvane_learned_seconds{{signal="load_avg"}} {259 * 300}.0',
    } <= set(run.stdout.splitlines())
