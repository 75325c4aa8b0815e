"""Real exporters and a real sidecar, run on simulated hosts and jobs from days ago until now."""

import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import msgspec
import numpy as np

from loadvane.common.arrays import Floats
from loadvane.common.config import Duration
from loadvane.daemons.node.exporter import Exporter
from loadvane.daemons.node.settings import NodeSettings
from loadvane.daemons.node.ticker import Ticker
from loadvane.daemons.sidecar.sidecar import Sidecar
from loadvane.daemons.web.replies import Route
from loadvane.demo.joblog import finished_jobs
from loadvane.demo.prometheus import backfill_lines, stamped
from loadvane.demo.workloads import DAY, HOUR, INTERVAL, HostLoad, workloads
from loadvane.forecast.trace import Trace
from loadvane.host.sampler import Sampler
from loadvane.host.signals import SIGNALS, Sample
from loadvane.jobs.settings import JobsConfig
from loadvane.jobs.sources.files import FileSource

_SETTINGS = NodeSettings(interval=Duration(INTERVAL))
_POLL = 0.01  # seconds
SCRAPED_ROWS = 6 * HOUR  # what the dashboards show at first
_JOB_BATCH = 1500  # seconds; in the past, jobs are learned in batches, which is quicker


class _SimulatedSampler(Sampler):
    def __init__(self, workload: HostLoad, times: Floats, now: float) -> None:
        super().__init__()
        self._workload, self._times, self.now = workload, times, now

    def read(self) -> Sample:
        row, last_day = int((self.now - self._times[0]) // INTERVAL), len(self._times) - DAY
        row = min(row, last_day + (row - last_day) % DAY)  # the last day repeats for ever
        signals = {name: float(values[row]) for name, values in self._workload.signals.items()}
        return Sample(total_mem=self._workload.total_mem, cpus=self._workload.cpus, **signals)


class SimulatedHost:
    job = "loadvane"

    def __init__(self, workload: HostLoad, times: Floats, since: float, folder: Path) -> None:
        """Learns in bulk what came before `since`. From there on, `advance` ticks."""
        self.name, self.path = workload.name, f"/hosts/{workload.name}/"
        self._workload, self._times = workload, times
        self._machine = machine = _SimulatedSampler(workload, times, since - INTERVAL)

        def new_ticker(interval: float) -> Ticker:
            return Ticker(interval, wall=lambda: machine.now, steady=lambda: machine.now)

        self._exporter = Exporter(
            lambda: _SETTINGS, machine, folder, new_ticker=new_ticker, name=f"{self.name} (simulated)"
        )
        past = self.trace()
        self._exporter.forecaster.add_earlier(past.times, past.values)
        while self._exporter.forecaster.catching_up:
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


class SimulatedSidecar:
    job, name, path = "loadvane-jobs", "scheduler", "/jobs/"

    def __init__(self, since: float, folder: Path) -> None:
        self._log = folder / "simulated-jobs.jsonl"
        self._log.touch()
        self._jobs = finished_jobs(since)
        self._next = next(self._jobs)
        source = FileSource(self._log)
        source.name = self._log.name
        self._sidecar = Sidecar([source], JobsConfig, folder, _POLL)

    def advance(self, now: float) -> None:
        """Log the jobs that have ended, and let the sidecar learn them."""
        ended = []
        while (self._next.end_time or 0) <= now:
            ended.append(self._next)
            self._next = next(self._jobs)
        if ended:
            with self._log.open("ab") as log:
                log.write(msgspec.json.Encoder().encode_lines(ended))
            time.sleep(_POLL)
            while not self._sidecar.step():
                pass

    def routes(self) -> Mapping[str, Route]:
        return self._sidecar.routes("Jobs (simulated)")

    def close(self) -> None:
        self._sidecar.close()


Member = SimulatedHost | SimulatedSidecar


class SimulatedFleet:
    def __init__(self, hosts: int, days: int, folder: Path, done: Callable[[int], None], scraped: bool) -> None:
        """Learns in bulk up to `self.since`, which leaves hours to tick through if they are to be `scraped`.

        `done` is told of each host.
        """
        self.now = time.time() // INTERVAL * INTERVAL
        self.since = self.now - SCRAPED_ROWS * INTERVAL if scraped else self.now
        times = self.now + INTERVAL * np.arange(-days * DAY, DAY - SCRAPED_ROWS)
        self.hosts = []
        for workload in workloads(hosts, times, now=days * DAY):
            self.hosts.append(SimulatedHost(workload, times, self.since, folder / workload.name))
            done(1)
        self.sidecar = SimulatedSidecar(times[0], folder)
        self.members: list[Member] = [*self.hosts, self.sidecar]
        self._routes = {one.path + path[1:]: route for one in self.members for path, route in one.routes().items()}

    def catch_up(self) -> Iterator[float]:
        """Tick through the last hours, and yield each moment."""
        for moment in np.arange(self.since, self.now + 1, INTERVAL).tolist():
            for host in self.hosts:
                host.advance(moment)
            if (moment - self.since) % _JOB_BATCH == 0:
                self.sidecar.advance(moment)
            yield moment

    def advance(self, now: float) -> None:
        for member in self.members:
            member.advance(now)

    def routes(self) -> Mapping[str, Route]:
        return self._routes

    def targets(self) -> list[dict[str, str]]:
        return [{**_labels(member), "__metrics_path__": f"{member.path}metrics"} for member in self.members]

    def samples(self) -> Iterator[str]:
        """The three signals so far, for a backfill."""
        for host in self.hosts:
            trace = host.trace()
            for signal, values in zip(trace.signals, trace.values.T, strict=True):
                yield from backfill_lines(signal, _labels(host), trace.times, values)

    def scrapes(self, moment: float) -> Iterator[str]:
        """Every member's metrics, for a backfill."""
        for member in self.members:
            yield stamped(self._routes[f"{member.path}metrics"]({}).body.decode(), _labels(member), moment)

    def close(self) -> None:
        for member in self.members:
            member.close()


def _labels(member: Member) -> dict[str, str]:
    return {"job": member.job, "instance": member.name}
