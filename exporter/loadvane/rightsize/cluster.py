"""The containers of a cluster's workloads, from a Prometheus.

Every query is about all pods, and covers at most a day, so that it stays within a server's limits. Pods are joined
to their workloads here and not in PromQL, where one duplicate series would fail the whole query.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from loadvane.common.errors import InputError, Warn
from loadvane.common.text import counted
from loadvane.common.units import DAY
from loadvane.kubernetes.owners import Workload, pod_workloads
from loadvane.kubernetes.queries import CONTAINER, POD, ClusterQueries, Pod
from loadvane.prometheus.client import Prometheus
from loadvane.prometheus.promql import Labels
from loadvane.prometheus.series import grid
from loadvane.rightsize.containers import ContainerRecord, OomKill, Resources
from loadvane.rightsize.usage import CPU_STEP, Samples, Usage, steps_for

KINDS = "Deployment", "StatefulSet", "DaemonSet", "CronJob"
_NOW = 0  # a window without a past
_CPU_STEPS = 72  # in one reply, which then holds 40,000 running containers
_LEAST_SCRAPES = 4  # of a run, to trust its peak

Owners = dict[Pod, Workload]
Key = tuple[Workload, str]  # and a container's name


class _PodSpec(NamedTuple):
    created: float
    containers: dict[str, Resources]
    init: dict[str, bool]  # whether each of its initContainers keeps running


def read_cluster(
    prometheus: Prometheus,
    queries: ClusterQueries,
    now: float,
    history: float,
    min_history: float,
    warn: Warn,
    advance: Callable[[float], None] = lambda _: None,
) -> list[ContainerRecord]:
    """Of the workloads that have a pod now, and the CronJobs that have had one. `advance` gets each share done."""
    reader = _ClusterReader(prometheus, queries, now, history)
    reader.read_present(warn)
    for ago in range(0, math.ceil(history), DAY):
        reader.read_day(ago, window := min(DAY, history - ago))
        advance(window / history)
    reader.read_raises(min_history)
    return reader.finished()


class _ClusterReader:
    def __init__(self, prometheus: Prometheus, queries: ClusterQueries, now: float, history: float) -> None:
        self._prometheus, self._queries, self._now, self._history = prometheus, queries, now, history
        self._cpu_step, self._memory_step = steps_for(history)
        self._cpu_times = grid(now, self._cpu_step, math.ceil(history / self._cpu_step))
        self._memory_times = grid(now, self._memory_step, math.ceil(history / self._memory_step))
        self._records: dict[Key, ContainerRecord] = {}
        self._described: set[Workload] = set()
        self._cronjobs: set[Workload] = set()
        self._pod_steps: Counter[Key] = Counter()
        self._scrapes: dict[Key, float] = {}
        self._kills: dict[tuple[Key, Pod, str], OomKill] = {}
        self._has_usage = False

    def read_present(self, warn: Warn) -> None:
        owners = pod_workloads(self._prometheus, self._queries, self._now, _NOW)
        cronjobs = self._queries.state("kube_cronjob_info", _NOW, ("namespace", "cronjob"))
        self._cronjobs = {self._workload(labels, "CronJob", "cronjob") for labels in self._labels(cronjobs)}
        if not owners and not self._cronjobs:
            selected = " that --match selects" if self._queries.match else ""
            raise InputError(
                f"Prometheus at {self._prometheus.url} has no kube_pod_owner series{selected}: "
                "it must scrape kube-state-metrics"
            )
        others = Counter(one.kind for one in set(owners.values()) if one.kind not in (*KINDS, "Job", "Node"))
        if others:
            kinds = ", ".join(counted(count, kind) for kind, count in sorted(others.items()))
            warn(f"left out {kinds}: advice is for {', '.join(f'{kind}s' for kind in KINDS)}")
        owners = {pod: workload for pod, workload in owners.items() if workload.kind in KINDS}
        specs = self._describe(owners, self._now, _NOW)
        running = Counter(record.name for record, _, _ in self._points(self._queries.running(), owners, self._now))
        for record in self._records.values():
            record.pods = running[record.name] or 1
        self._read_throttling(owners, specs, self._now, min(DAY, self._history), running=True)
        self._read_autoscalers()

    def read_day(self, ago: float, window: float) -> None:
        at, queries = self._now - ago, self._queries
        # The first step of the window also looks at the time before it.
        if not (owners := pod_workloads(self._prometheus, queries, at, window + max(self._memory_step, CPU_STEP))):
            return
        if unknown := self._cronjobs.intersection(owners.values()) - self._described:
            self._describe({pod: one for pod, one in owners.items() if one in unknown}, at, window)
        for key, places in self._fold("cpu", owners, at, window):
            self._pod_steps[key] += places
        seen = {key for key, _ in self._fold("memory", owners, at, window)}
        if not ago:  # the time since the last whole step
            for record, _, value in self._points(queries.working_set(self._memory_step), owners, at):
                record.usage.memory.values[-1] = np.fmax(record.usage.memory.values[-1], value)
                seen.add(_key(record))
        self._has_usage |= bool(seen)
        for record, _, value in self._points(queries.high_water_mark(window), owners, at):
            record.high_water_mark = max(record.high_water_mark, value)
        # A kill is reported for as long as its pod lives. Days go back, so the last that has it is when it was.
        for record, labels, limit in self._points(queries.oom_killed_limits(window), owners, at):
            kill = _key(record), queries.pod(labels), labels.get("uid", "")
            self._kills[kill] = OomKill(ago, limit or None)
        if jobs := {key for key in seen if key[0].kind == "CronJob"} - self._scrapes.keys():
            self._read_runs(jobs, owners, at, window)

    def read_raises(self, ago: float) -> None:
        """Compares with the newest pod of that time. The day before it has most CronJobs' pods too."""
        at = self._now - ago
        owners = pod_workloads(self._prometheus, self._queries, at, DAY)
        for workload, newest in _newest(self._specs(owners, at, DAY), owners).items():
            for name, earlier in newest.containers.items():
                if record := self._records.get((workload, name)):
                    record.raised = record.present.raised_since(earlier)

    def finished(self) -> list[ContainerRecord]:
        if self._records and not self._has_usage:
            raise InputError(
                f"Prometheus at {self._prometheus.url} has no container_memory_working_set_bytes of these pods: "
                "it must scrape the kubelets' /metrics/cadvisor, with the same cluster label as kube-state-metrics"
            )
        for (key, _, _), kill in self._kills.items():
            self._records[key].kills.append(kill)
        for key, record in self._records.items():
            if key[0].kind == "CronJob":
                record.pods = self._pod_steps[key] / len(record.usage.cpu.since_start().values)
                record.short_runs |= self._scrapes.get(key, 0) < _LEAST_SCRAPES
        return [self._records[key] for key in sorted(self._records)]

    def _describe(self, owners: Owners, at: float, window: float) -> dict[Pod, _PodSpec]:
        """Adds a record for each container of each workload's newest pod, which has the present template."""
        specs = self._specs(owners, at, window)
        for workload, newest in _newest(specs, owners).items():
            self._described.add(workload)
            for name, present in newest.containers.items():
                usage = Usage(
                    Samples(np.full(len(self._cpu_times), np.nan, np.float32), self._cpu_step),
                    Samples(np.full(len(self._memory_times) + 1, np.nan), self._memory_step),
                )
                self._records[workload, name] = ContainerRecord(
                    name,
                    usage,
                    workload,
                    present,
                    init=name in newest.init,
                    start_unseen=0 < newest.created < self._now - self._history,
                    short_runs=not newest.init.get(name, True),
                    best_effort=set(newest.containers.values()) == {Resources()},
                )
        return specs

    def _specs(self, owners: Owners, at: float, window: float) -> dict[Pod, _PodSpec]:
        queries = self._queries
        amounts: defaultdict[Pod, dict[str, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
        init: defaultdict[Pod, dict[str, bool]] = defaultdict(dict)
        for labels in self._labels(queries.state("kube_pod_container_info", window, CONTAINER), at):
            amounts[queries.pod(labels)][labels.get("container", "")] = {}
        for labels in self._labels(queries.init_containers(window), at):
            amounts[queries.pod(labels)][labels.get("container", "")] = {}
            init[queries.pod(labels)][labels.get("container", "")] = labels.get("restart_policy") == "Always"
        for setting, query in (("request", queries.requests(window)), ("limit", queries.limits(window))):
            for labels, amount in self._prometheus.instant(query, at):
                if 0 < amount < math.inf:
                    own = amounts[queries.pod(labels)][labels.get("container", "")]
                    own[f"{labels['resource']}_{setting}"] = amount
        created = {
            queries.pod(labels): time
            for labels, time in self._prometheus.instant(queries.state("kube_pod_created", window, POD), at)
        }
        return {
            pod: _PodSpec(created.get(pod, 0), {name: Resources(**own) for name, own in containers.items()}, init[pod])
            for pod, containers in amounts.items()
            if pod in owners
        }

    def _read_throttling(
        self, owners: Owners, specs: dict[Pod, _PodSpec], at: float, window: float, running: bool = False
    ) -> None:
        """Throttling under an earlier limit says nothing of the present one."""
        for record, labels, share in self._points(self._queries.throttling(window, running), owners, at):
            spec = specs.get(self._queries.pod(labels))
            if spec and spec.containers.get(record.container, Resources()).cpu_limit == record.present.cpu_limit:
                record.throttling = max(record.throttling, share)

    def _read_runs(self, jobs: set[Key], owners: Owners, at: float, window: float) -> None:
        """For CronJobs, from the last day on which each ran."""
        workloads = {workload for workload, _ in jobs}
        owners = {pod: workload for pod, workload in owners.items() if workload in workloads}
        self._scrapes |= dict.fromkeys(jobs, 0)
        for record, _, count in self._points(self._queries.scrapes(window + self._memory_step), owners, at):
            self._scrapes[_key(record)] = max(self._scrapes.get(_key(record), 0), count)
        self._read_throttling(owners, self._specs(owners, at, window), at, window)

    def _read_autoscalers(self) -> None:
        name, metrics = "horizontalpodautoscaler", defaultdict(set)
        scaled: defaultdict[Workload, set[str]] = defaultdict(set)
        targets = self._queries.state(f"kube_{name}_spec_target_metric", _NOW, ("namespace", name, "metric_name"))
        for labels in self._labels(targets):
            metrics[self._workload(labels, "", name)].add(labels.get("metric_name", ""))
        by = "namespace", name, "scaletargetref_kind", "scaletargetref_name"
        for labels in self._labels(self._queries.state(f"kube_{name}_info", _NOW, by)):
            workload = self._workload(labels, labels.get("scaletargetref_kind", ""), "scaletargetref_name")
            scaled[workload] |= metrics.get(self._workload(labels, "", name), {"cpu", "memory"})
        for (workload, _), record in self._records.items():
            record.autoscaled = frozenset(scaled.get(workload, ()))

    def _fold(self, resource: str, owners: Owners, at: float, window: float) -> Iterator[tuple[Key, int]]:
        """Keeps the highest of a workload's pods at each step. Yields each series' container and number of steps."""
        if resource == "cpu":
            query, times, step = self._queries.cpu_while_running(CPU_STEP), self._cpu_times, self._cpu_step
        else:
            query, times, step = self._queries.working_set(self._memory_step), self._memory_times, self._memory_step
        start, stop = np.searchsorted(times, [at - window, at], "right").tolist()
        for first in range(start, stop, _CPU_STEPS):
            last = min(first + _CPU_STEPS, stop) - 1
            for labels, found, values in self._prometheus.range(query, times[first], times[last], step):
                if record := self._record(labels, owners):
                    row = getattr(record.usage, resource).values
                    places = np.rint((found - times[0]) / step).astype(int).clip(first, last)
                    # A counter that starts again has a negative slope.
                    row[places] = np.fmax(row[places], np.where((values >= 0) & (values < np.inf), values, np.nan))
                    yield _key(record), len(places)

    def _points(self, query: str, owners: Owners, at: float) -> Iterator[tuple[ContainerRecord, Labels, float]]:
        for labels, value in self._prometheus.instant(query, at):
            if math.isfinite(value) and (record := self._record(labels, owners)):
                yield record, labels, value

    def _record(self, labels: Labels, owners: Owners) -> ContainerRecord | None:
        workload = owners.get(self._queries.pod(labels))
        return self._records.get((workload, labels.get("container", ""))) if workload else None

    def _labels(self, query: str, at: float | None = None) -> list[Labels]:
        return [point.labels for point in self._prometheus.instant(query, at or self._now)]

    def _workload(self, labels: Labels, kind: str, name_label: str) -> Workload:
        cluster, namespace, _ = self._queries.pod(labels)
        return Workload(cluster, namespace, kind, labels.get(name_label, ""))


def _newest(specs: dict[Pod, _PodSpec], owners: Owners) -> dict[Workload, _PodSpec]:
    return {owners[pod]: specs[pod] for pod in sorted(specs, key=lambda pod: specs[pod].created)}


def _key(record: ContainerRecord) -> Key:
    assert record.workload
    return record.workload, record.container
