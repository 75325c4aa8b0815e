"""The simulated hosts and sidecar, from days ago until now."""

import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np

from loadvane.daemons.web.replies import Route
from loadvane.demo.backfill import series_name, stamped
from loadvane.demo.host import SimulatedHost
from loadvane.demo.sidecar import SimulatedSidecar
from loadvane.demo.workloads import DAY, HOUR, INTERVAL, workloads

Member = SimulatedHost | SimulatedSidecar

SCRAPED_ROWS = 6 * HOUR  # what the dashboards show at first
_JOB_BATCH = 1500  # seconds; in the past, jobs are learned in batches, which is quicker


class Fleet:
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
            for signal, values in zip(trace.signals, trace.values.T.tolist(), strict=True):
                name = series_name(signal, _labels(host))
                yield from (
                    f"{name} {value} {at:.0f}\n" for at, value in zip(trace.times.tolist(), values, strict=True)
                )

    def scrapes(self, moment: float) -> Iterator[str]:
        """Every member's metrics, for a backfill."""
        for member in self.members:
            yield stamped(self._routes[f"{member.path}metrics"]({}).body.decode(), _labels(member), moment)

    def close(self) -> None:
        for member in self.members:
            member.close()


def _labels(member: Member) -> dict[str, str]:
    return {"job": member.job, "instance": member.name}
