"""A real exporter on a made-up machine, with a clock that can be wound."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.common.config import Duration
from loadvane.daemons.node.exporter import Exporter
from loadvane.daemons.node.settings import NodeSettings
from loadvane.daemons.node.ticker import Ticker
from loadvane.daemons.web.replies import Route
from loadvane.demo.workloads import DAY, INTERVAL, Workload
from loadvane.forecast.trace import Trace
from loadvane.host.sample import Sample
from loadvane.host.sampler import Sampler
from loadvane.host.signals import SIGNALS

_SETTINGS = NodeSettings(interval=Duration(INTERVAL))


class _Machine(Sampler):
    def __init__(self, workload: Workload, times: Floats, now: float) -> None:
        super().__init__()
        self._workload, self._times, self.now = workload, times, now

    def read(self) -> Sample:
        row, last_day = int((self.now - self._times[0]) // INTERVAL), len(self._times) - DAY
        row = min(row, last_day + (row - last_day) % DAY)  # the last day repeats for ever
        signals = {name: float(values[row]) for name, values in self._workload.signals.items()}
        return Sample(total_mem=self._workload.total_mem, cpus=self._workload.cpus, **signals)


class SimulatedHost:
    job = "loadvane"

    def __init__(self, workload: Workload, times: Floats, since: float, folder: Path) -> None:
        """Learns in bulk what came before `since`. From there on, `advance` ticks."""
        self.name, self.path = workload.name, f"/hosts/{workload.name}/"
        self._workload, self._times = workload, times
        self._machine = machine = _Machine(workload, times, since - INTERVAL)

        def new_ticker(interval: float) -> Ticker:
            return Ticker(interval, wall=lambda: machine.now, steady=lambda: machine.now)

        self._exporter = Exporter(
            lambda: _SETTINGS, machine, folder, new_ticker=new_ticker, name=f"{self.name} (simulated)"
        )
        past = self.trace()
        self._exporter.learner.add_earlier(past.times, past.values)
        while self._exporter.learner.catching_up:
            self._exporter.step()

    def advance(self, now: float) -> None:
        self._machine.now = now // INTERVAL * INTERVAL  # late in a minute, the ticker would wait for the next
        self._exporter.step()

    def routes(self) -> Mapping[str, Route]:
        return self._exporter.routes()

    def trace(self) -> Trace:
        """The samples so far."""
        past = self._times <= self._machine.now
        unknown = np.full(len(past), np.nan)
        values = np.column_stack([self._workload.signals.get(name, unknown)[past] for name in SIGNALS])
        return Trace(self.name, tuple(SIGNALS), self._times[past], values, {"free_mem": self._workload.total_mem})

    def close(self) -> None:
        self._exporter.close()
