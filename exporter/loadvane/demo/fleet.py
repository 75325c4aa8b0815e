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
JOB_LOG = "simulated-jobs.jsonl"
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
        self.name, self.path = workload.name, _host_path(workload)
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
        self._log = folder / JOB_LOG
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
    def __init__(self, hosts: int, days: int, folder: Path, scraped: bool) -> None:
        """It has no members before `build`. If they are to be `scraped`, they tick through the hours from `since`."""
        self.now = time.time() // INTERVAL * INTERVAL
        self.since = self.now - SCRAPED_ROWS * INTERVAL if scraped else self.now
        self._times = self.now + INTERVAL * np.arange(-days * DAY, DAY - SCRAPED_ROWS)
        self._workloads, self._folder = workloads(hosts, self._times, now=days * DAY), folder
        self.host_paths = {workload.name: _host_path(workload) for workload in self._workloads}
        self.members: list[Member] = []

    @property
    def hosts(self) -> list[SimulatedHost]:
        return [member for member in self.members if isinstance(member, SimulatedHost)]

    def build(self, ready: Callable[[], None]) -> Iterator[str]:
        """Brings one member after another up to `now`, and calls `ready` after each. Yields the lines of a backfill."""
        for member in self._new_members():
            if self.since < self.now:
                yield from self._catch_up(member)
            member.advance(self.now)
            self.members.append(member)
            ready()

    def _new_members(self) -> Iterator[Member]:
        """The first host leaks and the sidecar gives advice, so those two are the first to be seen."""
        for workload in self._workloads:
            yield SimulatedHost(workload, self._times, self.since, self._folder / workload.name)
            if workload is self._workloads[0]:
                yield SimulatedSidecar(self._times[0], self._folder)

    def _catch_up(self, member: Member) -> Iterator[str]:
        """A host's three signals before `since`, and then every scrape."""
        labels, scrape, is_host = _labels(member), member.routes()["/metrics"], isinstance(member, SimulatedHost)
        if isinstance(member, SimulatedHost):
            trace = member.trace()
            for signal, values in zip(trace.signals, trace.values.T, strict=True):
                yield from backfill_lines(signal, labels, trace.times, values)
        for moment in np.arange(self.since, self.now + 1, INTERVAL).tolist():
            if is_host or (moment - self.since) % _JOB_BATCH == 0:
                member.advance(moment)
            yield stamped(scrape({}).body.decode(), labels, moment)

    def advance(self, now: float) -> None:
        for member in self.members:
            member.advance(now)

    def routes(self) -> Mapping[str, Route]:
        return {one.path + path[1:]: route for one in self.members for path, route in one.routes().items()}

    def targets(self) -> list[dict[str, str]]:
        """The hosts come first."""
        members = sorted(self.members, key=lambda member: member.job)
        return [{**_labels(member), "__metrics_path__": f"{member.path}metrics"} for member in members]

    def close(self) -> None:
        for member in self.members:
            member.close()


def _host_path(workload: HostLoad) -> str:
    return f"/hosts/{workload.name}/"


def _labels(member: Member) -> dict[str, str]:
    return {"job": member.job, "instance": member.name}
