"""The exporter's CPU, memory and series beside node_exporter's, both at default settings, in one run.

Each is scraped as Prometheus would: every 15 s, on one connection, with gzip. Linux only.
"""

import argparse
import contextlib
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import requests

from benchmarks.cost import cpu_clock
from harness.processes import free_port
from loadvane.daemons.node.forecasting import NodeForecaster
from loadvane.daemons.node.history import CAPACITY
from loadvane.daemons.node.settings import NodeSettings
from loadvane.daemons.node.state import StateFiles

INTERVAL = 15


class Subject:
    def __init__(self, command: list[str]) -> None:
        port = free_port()
        self.process = subprocess.Popen([*command, f"--web.listen-address=127.0.0.1:{port}"], stderr=subprocess.DEVNULL)
        self._url, self._session = f"http://127.0.0.1:{port}/metrics", requests.Session()
        self.scrapes: list[float] = []
        self.series = self.resident = 0

    def cpu(self) -> float:
        return cpu_clock(self.process.pid)

    def scrape(self) -> None:
        if self.process.poll() is not None:
            sys.exit(f"{self.process.args!r} has exited")
        before = self.cpu()
        text = self._session.get(self._url, timeout=10).text
        time.sleep(0.3)  # Go collects its garbage afterwards
        self.scrapes.append(self.cpu() - before)
        self.series = sum(not line.startswith("#") for line in text.splitlines())
        self.resident = max(self.resident, psutil.Process(self.process.pid).memory_info().rss)


def age(folder: Path) -> None:
    """The state of an exporter that has run for two weeks, since a young one has less to do."""
    times = (time.time() // INTERVAL - np.arange(CAPACITY)[::-1]) * INTERVAL
    busy = 0.4 + 0.2 * np.sin(times * 2 * np.pi / 86400) + np.random.default_rng(0).normal(0, 0.03, CAPACITY)
    forecaster = NodeForecaster(NodeSettings())
    forecaster.add_earlier(times, np.column_stack([2 * busy, (1 - busy) * psutil.virtual_memory().total, 1 - busy]))
    while forecaster.catching_up:
        forecaster.catch_up()
    with contextlib.closing(StateFiles(folder)) as store:
        store.save(forecaster.arrays())


def measure(subjects: list[Subject], rounds: int) -> list[float]:
    """Each subject's whole CPU time per round."""
    started = []
    for number in range(-2, rounds):
        time.sleep(INTERVAL - (time.time() - INTERVAL / 2) % INTERVAL)  # halfway between our ticks
        for subject in subjects:
            subject.scrape()
        if number < 0:  # the first scrapes pay for starting up
            started = [subject.cpu() for subject in subjects]
    return [(subject.cpu() - start) / rounds for subject, start in zip(subjects, started, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=40, help="scrapes of each; 240 include an hourly checkpoint")
    options = parser.parse_args()
    if not (peer := shutil.which("prometheus-node-exporter") or shutil.which("node_exporter")):
        sys.exit("node_exporter is not installed")
    with tempfile.TemporaryDirectory() as state, contextlib.ExitStack() as cleanup:
        age(Path(state))
        ours = Subject([sys.executable, "-m", "loadvane", "node", "--state.dir", state])
        theirs = Subject([peer])
        for subject in (ours, theirs):
            cleanup.callback(subject.process.wait)
            cleanup.callback(subject.process.terminate)
        time.sleep(5)
        whole, _ = measure([ours, theirs], options.rounds)
    our_scrape, their_scrape = (statistics.mean(subject.scrapes[2:]) for subject in (ours, theirs))
    print(
        f"node_exporter: scrape {their_scrape * 1e3:.2f} ms, {theirs.series} series, {theirs.resident / 2**20:.1f} MiB"
    )
    print(f"loadvane: scrape {our_scrape * 1e3:.2f} ms, {ours.series} series, {ours.resident / 2**20:.1f} MiB")
    print(f"loadvane: tick and scrape {whole * 1e3:.2f} ms")
    print(f"over node_exporter's scrape: scrape {our_scrape / their_scrape:.3f}, with tick {whole / their_scrape:.3f}")


if __name__ == "__main__":
    main()
