"""The runs of Kubernetes Jobs, read from a Prometheus a day at a time."""

import logging
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from loadvane.common.deadline import in_background
from loadvane.common.errors import InputError
from loadvane.common.hashing import key_of
from loadvane.common.units import DAY
from loadvane.jobs import order
from loadvane.jobs.record import Job
from loadvane.jobs.sources.kubernetes_runs import known_end, may_have_ended, runs_of
from loadvane.jobs.sources.source import Entry, JobSource, SavedPosition
from loadvane.kubernetes.job_containers import GONE_AFTER, ContainerKey, JobContainerReader
from loadvane.kubernetes.queries import ClusterQueries
from loadvane.prometheus.client import Prometheus
from loadvane.prometheus.settings import PrometheusSettings

log = logging.getLogger(__name__)
T = TypeVar("T")

_OVERLAP = 3 * GONE_AFTER  # a deleted pod must be in a window that ends well after its last sample
_LATE = DAY  # a pod that ended while nothing was scraped is still read if it shows within this time
# Any cluster has these at all times. Without one of them, runs would be missing or wrong, and nothing would say why.
_ALWAYS_THERE = {
    "kube_pod_owner": "kube-state-metrics",
    "kube_pod_status_phase": "kube-state-metrics",
    "kube_pod_container_state_started": "kube-state-metrics 2",
    "container_memory_working_set_bytes": "the kubelets' /metrics/cadvisor",
}

# The containers whose runs have been read, since a finished pod may stay for months. With each is its end: a pod that
# only seemed to be gone is read again when it shows one.
Read = frozenset[tuple[ContainerKey, float | None]]


@dataclass(frozen=True)
class ClusterSettings:
    prometheus: PrometheusSettings
    queries: ClusterQueries
    history: float  # seconds to read back at first


class ClusterRuns:
    def __init__(self, settings: ClusterSettings, warn: Callable[[str], None]) -> None:
        self._prometheus = Prometheus(settings.prometheus, warn)
        self._reader = JobContainerReader(self._prometheus, settings.queries)

    def between(self, since: float, until: float, earliest: float, read: Read) -> tuple[list[Job], Read]:
        """The runs that were seen ended in this span, and `read` for the next. None ended before `earliest`."""
        start = since - _OVERLAP
        seen = {(one.key, known_end(one)): one for one in self._reader.containers(until, until - start)}
        new = {
            (key, end): container
            for (key, end), container in seen.items()
            if (key, end) not in read and may_have_ended(container, until) and (end or until) >= earliest
        }
        self._reader.add_usage(new.values(), until, min((end or start for _, end in new), default=start) - _OVERLAP)
        runs = {key: runs_of(container, until) for key, container in new.items()}
        jobs = [job for found in runs.values() for job in found]
        return jobs, frozenset(key for key in seen if key in read or runs.get(key))

    def check_metrics(self, at: float) -> None:
        for metric, exporter in _ALWAYS_THERE.items():
            if not self._prometheus.instant(f"count(last_over_time({metric}[{_OVERLAP}s]))", at):
                remedy = f"it must scrape {exporter}, and keep this metric"
                raise InputError(f"Prometheus at {self._prometheus.url} has no {metric}: {remedy}")


def read_cluster(settings: ClusterSettings, now: float, warn: Callable[[str], None]) -> list[Job]:
    """Each run once, in the order in which the sidecar would learn them."""
    cluster, earliest, read = ClusterRuns(settings, warn), now - settings.history, Read()
    runs: dict[str | None, Job] = {}
    for since, until in _spans(earliest, now):
        jobs, read = cluster.between(since, until, earliest, read)
        runs |= {job.identity(): job for job in jobs}
    if not any(job.memory for job in runs.values()):
        cluster.check_metrics(now)
    return sorted(runs.values(), key=lambda job: order.dated_place(job, key_of(job.identity() or "")) or b"")


class KubernetesSource(JobSource):
    def __init__(self, settings: ClusterSettings) -> None:
        super().__init__("kubernetes")
        self._cluster, self._history = ClusterRuns(settings, log.warning), settings.history
        self._key = f"kubernetes {settings.prometheus.url} {settings.queries.cluster_label} {settings.queries.match}"
        self._moved: dict[str, bytes] = {}
        self._read: dict[bytes | None, Read] = {}  # by the position, which may not have been committed

    def check(self, saved: SavedPosition) -> None:
        """Prometheus may start later than we do."""

    def positions(self) -> dict[str, bytes]:
        moved, self._moved = self._moved, {}
        return moved

    def entries(self, saved: SavedPosition, now: float) -> Generator[Entry | None]:
        position, oldest = saved(self._key), now - self._history
        first = max(min(int(position), now - 1), oldest) if position else oldest
        read, earliest = self._read.get(position, Read()), max(first - _LATE, oldest)
        yield from _awaited(partial(self._cluster.check_metrics, now))
        for since, until in _spans(first, now):
            jobs, read = yield from _awaited(partial(self._cluster.between, since, until, earliest, read))
            yield from ((job.identity() or "", job) for job in jobs)
            self._moved[self._key] = position = b"%d" % until
            self._read = {position: read}


def _awaited(work: Callable[[], T]) -> Generator[None, None, T]:
    """Queries may take minutes, and the sidecar must go on."""
    outcome = in_background(work)
    while not outcome.done():
        yield None
    return outcome.result()


def _spans(since: float, until: float) -> Iterator[tuple[float, float]]:
    while since < until:
        yield since, min(since + DAY, until)
        since += DAY
