"""An exporter on a made-up machine, whose clocks the test moves."""

import os
import shutil
from pathlib import Path

from harness.processes import parse_metrics
from loadvane.daemons.node.exporter import Exporter
from loadvane.daemons.node.settings import read_settings
from loadvane.daemons.node.ticker import Ticker
from loadvane.host.sampler import Sampler

FIXTURES = Path(__file__).parents[1] / "tests/fixtures"


class Procfs:
    def __init__(self, folder):
        self.path = Path(shutil.copytree(FIXTURES / "proc", folder / "proc"))
        self._cpu = {"user": 1000, "nice": 0, "system": 1000, "idle": 100_000, "iowait": 1000, "irq": 0, "softirq": 0}
        self._cpu |= {"steal": 900_000_000, "guest": 0, "guest_nice": 0}

    def write(self, name, text):
        """In place: ext4 would flush a file that is emptied and written again, at every tick."""
        with os.fdopen(os.open(self.path / name, os.O_WRONLY | os.O_CREAT, 0o644), "w") as file:
            file.write(text)
            file.truncate()

    def edit(self, name, old, new):
        self.write(name, (self.path / name).read_text().replace(old, new))

    def spend(self, cpus=(0, 1), **jiffies):
        self._cpu = {mode: count + jiffies.get(mode, 0) for mode, count in self._cpu.items()}
        counts = " ".join(map(str, self._cpu.values()))
        self.write("stat", "".join(f"cpu{number} {counts}\n" for number in ("", *cpus)))


class Clocks:
    def __init__(self):
        self.steady, self.offset = 0.0, 1_800_000_000.0

    def ticker(self, interval):
        return Ticker(interval, wall=lambda: self.steady + self.offset, steady=lambda: self.steady)


class Node:
    def __init__(self, folder, config=""):
        self.procfs, self.clocks = Procfs(folder), Clocks()
        self.state, self.config = folder / "node-state", folder / "node.yml"
        self.config.write_text(config)
        self.start()

    def start(self, **options):
        sampler = Sampler(self.procfs.path)
        self.exporter = Exporter(
            lambda: read_settings(self.config), sampler, self.state, new_ticker=self.clocks.ticker, **options
        )

    def crash(self):
        """Let go of the state folder without saving."""
        self.exporter._state.close()

    def tick(self, *loads):
        """One tick for each load average."""
        for load in loads:
            self.procfs.write("loadavg", f"{load} 3.50 1.75 1/100 42\n")
            self.procfs.spend(user=20, system=10, iowait=10, idle=60)
            before = self.exporter.snapshot
            while self.exporter.snapshot is before:
                pause = self.exporter.step()
                self.clocks.steady += pause if self.exporter.snapshot is before else 0

    @property
    def scrape(self):
        return self.exporter.routes()["/metrics"]({}).body.decode()

    @property
    def metrics(self):
        return parse_metrics(self.scrape)
