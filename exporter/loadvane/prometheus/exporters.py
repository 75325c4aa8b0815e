"""The exporters that a Prometheus scrapes, and the latest of their series."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from loadvane.common.text import listed
from loadvane.common.units import duration_label, human_duration
from loadvane.prometheus.client import Point, Prometheus
from loadvane.prometheus.hosts import MissingHost, distinct_names, host_labels, host_of
from loadvane.prometheus.promql import Labels, matchers, unbraced

_TICK, _INTERVAL = "loadvane_last_tick_timestamp_seconds", "loadvane_interval_seconds"
_START = "process_start_time_seconds"
_OWN_LABELS = ("signal", "window", "chance")  # the others tell which exporter it is
_LARGEST = 1e18
_STALLED = 300  # seconds, beyond two ticks, after which a sample is too old


@dataclass
class ScrapedExporter:
    """One exporter. A series is found by its name, then its signal, window and chance, as far as it has them."""

    identity: str
    labels: Labels  # those that tell its host from others
    job: str
    series: dict[tuple[str, ...], float] = field(default_factory=dict)

    def get(self, *key: str) -> float:
        return self.series.get(key, math.nan)

    def window(self, name: str, signal: str, seconds: float) -> float:
        """`loadvane_window_NAME`. A window of up to an hour ends with a whole sample: 15m is 16m at 2m."""
        if seconds <= 3600 and (interval := self.get(_INTERVAL)) > 0:
            seconds = math.ceil(seconds / interval - 1e-6) * interval
        return self.get(f"loadvane_window_{name}", signal, duration_label(seconds))

    @property
    def tick(self) -> float:
        return self.series.get((_TICK,), 0)


class ScrapedExporters:
    def __init__(self, prometheus: Prometheus, match: str, node_label: str) -> None:
        """`match` is PromQL's label matchers, or empty."""
        self._prometheus, self._node_label = prometheus, node_label
        self._match, self.warn_once = unbraced(match), prometheus.warn_once
        self._members: dict[tuple[tuple[str, str], ...], ScrapedExporter] = {}

    def _selector(self, *conditions: str) -> str:
        return f"{{{','.join(filter(None, (*conditions, self._match)))}}}"

    def read(self, names: Sequence[str], *conditions: str) -> None:
        """Fetch the series of these names. The first call also finds the members."""
        pattern = "|".join(names if self._members else (*names, _TICK, _INTERVAL))
        self._add(self._prometheus.instant_copies(self._selector(f'__name__=~"{pattern}"', *conditions)))

    def read_cpu_and_memory(self, names: Sequence[str], without_windows: Sequence[float]) -> None:
        """As `read`, but without the series of other signals, or of windows of these lengths."""
        windows = "|".join(map(duration_label, without_windows))
        self.read(names, 'signal=~"|cpu_idle|free_mem"', f'window!~"{windows}"')

    def read_observed(self, signal: str, window: str) -> None:
        """Fetch the signal's mean and deviation over the past window, as `avg SIGNAL` and `stddev SIGNAL`."""
        for function in ("avg", "stddev"):
            points = self._prometheus.instant_copies(f"{function}_over_time({signal}{self._selector()}[{window}])")
            self._add([Point({**labels, "__name__": f"{function} {signal}"}, value) for labels, value in points])

    def members(self) -> tuple[dict[str, ScrapedExporter], list[MissingHost]]:
        """The live exporters by name, and the stalled ones. For one that is scraped twice, the newer series count."""
        hosts = self._hosts()
        ports = Counter(map(host_of, {member.identity for member in hosts}))
        short = [
            member.identity if ports[host_of(member.identity)] > 1 else host_of(member.identity) for member in hosts
        ]
        names = distinct_names(short, [member.labels for member in hosts])
        if shared := sorted(set(short) - set(names)):
            self.warn_once(f"several hosts are named {listed(shared)}: choose among them with --match")
        alive, stalled = {}, []
        for name, member in sorted(zip(names, hosts, strict=True), key=lambda pair: pair[0]):
            age = time.time() - member.tick
            if age > _STALLED + 2 * member.series.get((_INTERVAL,), 0):
                stalled.append(
                    MissingHost(name, f"its last sample is {human_duration(age)} old, or its clock is behind")
                )
            else:
                alive[name] = member
        return alive, stalled

    def down(self) -> Iterator[MissingHost]:
        """Exporters that answered within the last hour, and do not now."""
        known = f"last_over_time({_TICK}{self._selector()}[1h])"
        points = self._prometheus.instant(f"up{self._selector()} == 0 and on (job, instance) {known}")
        failing = {matchers(member.labels): member for member in (self._exporter(point.labels) for point in points)}
        present = {matchers(member.labels): member for member in self._members.values() if member.tick}
        hosts = failing | present
        names = distinct_names([host.identity for host in hosts.values()], [host.labels for host in hosts.values()])
        for key, name in zip(hosts, names, strict=True):
            if key not in present:
                yield MissingHost(name, "Prometheus cannot scrape it")

    def _hosts(self) -> list[ScrapedExporter]:
        """The newest copy of each."""
        ticked = sorted((member for member in self._members.values() if member.tick), key=lambda member: member.tick)
        hosts = list({matchers(member.labels): member for member in ticked}.values())
        if len({(host.identity, host.job) for host in hosts}) == len({host.identity for host in hosts}):
            return hosts
        # Two jobs may give one exporter different labels. Its start time shows that it is one.
        self._add(self._prometheus.instant_copies(f"{_START}{self._selector()} and {_TICK}"))
        jobs = {(host.identity, host.series.get((_START,))): host.job for host in hosts}
        return [host for host in hosts if jobs.get((host.identity, host.get(_START)), host.job) == host.job]

    def _add(self, points: list[Point]) -> None:
        found = defaultdict[tuple[tuple[str, str], ...], dict[tuple[str, ...], float]](dict)
        for labels, value in points:
            key = (labels.pop("__name__", ""), *[labels.pop(name) for name in _OWN_LABELS if name in labels])
            if abs(value) <= _LARGEST:  # NaN is not
                found[tuple(sorted(labels.items()))][key] = value
        for target, series in found.items():
            if target not in self._members:
                self._members[target] = self._exporter(dict(target))
            self._members[target].series.update(series)

    def _exporter(self, labels: Labels) -> ScrapedExporter:
        labels.pop("__name__", None)
        own = host_labels(labels, self._prometheus.replica_labels, self._node_label)
        return ScrapedExporter(labels.get(self._node_label) or labels.get("instance", ""), own, labels.get("job", ""))


def job_estimates(prometheus: Prometheus, application: str) -> dict[str, float]:
    """By resource, from the sidecars' gauges: the estimate of CPU, and the upper bound of the others."""
    own = matchers({"application": application})
    chosen = f'loadvane_job_estimate{{{own},resource="cpu"}} or loadvane_job_upper{{{own},resource!="cpu"}}'
    return {labels.get("resource", ""): value for labels, value in prometheus.instant(f"max by (resource) ({chosen})")}
