"""What a Prometheus holds on the containers of Jobs' pods. The number of queries does not depend on the Jobs."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace

from loadvane.kubernetes.owners import Workload, controllers
from loadvane.kubernetes.queries import CONTAINER, POD, ClusterQueries, Pod
from loadvane.prometheus.client import Point, Prometheus
from loadvane.prometheus.promql import Labels, quoted, unbraced

GONE_AFTER = 180  # seconds without a sample. Prometheus is seldom set to scrape less often than every two minutes.
_TIME_GRID = 10  # seconds: how finely the time of a container's last sample is found
_MOST_PREFIXES = 50
_JOB = ("namespace", "job_name")
_WORKING_SET = "container_memory_working_set_bytes"

ContainerKey = tuple[Pod, str]


@dataclass
class JobStatus:
    name: str
    cronjob: str | None = None
    start: float | None = None
    deadline: float | None = None  # activeDeadlineSeconds
    deadline_exceeded: bool = False
    completed: float | None = None


@dataclass
class JobContainer:
    """One of a pod's ordinary containers that has started. Times are Unix seconds, and None is unknown."""

    pod: Pod
    name: str
    job: JobStatus
    started: float  # its latest attempt, or without `start_seen`, when its pod was made
    start_seen: bool
    alone: bool  # the pod has no other ordinary container
    node: str | None = None
    pod_created: float | None = None
    pod_finished: float | None = None  # when the last of its containers ended
    pod_ended: bool = False  # its phase is Succeeded or Failed
    pod_gone: bool = False
    reasons: set[str] = field(default_factory=set)  # for which it was seen terminated
    earlier_reasons: set[str] = field(default_factory=set)  # of attempts after which it was restarted
    requests: dict[str, float] = field(default_factory=dict)
    limits: dict[str, float] = field(default_factory=dict)
    # From cAdvisor, by `add_usage`.
    last_sample: float | None = None
    peak_memory: float | None = None
    samples: float | None = None  # of its memory
    cpu_time: float | None = None  # up to the last sample

    @property
    def key(self) -> ContainerKey:
        return self.pod, self.name


class JobContainerReader:
    def __init__(self, prometheus: Prometheus, queries: ClusterQueries) -> None:
        self._prometheus, self._queries = prometheus, queries

    def containers(self, at: float, window: float) -> list[JobContainer]:
        """Those that kube-state-metrics showed in the `window` seconds up to `at`."""
        owners = controllers(self._prometheus, self._queries, "Pod", at, window, owner_kind="Job")
        if not owners:
            return []
        statuses = self._statuses(set(owners.values()), at, window)
        jobs = {Pod(pod.cluster, pod.namespace, pod.name): statuses[job] for pod, job in owners.items()}
        # Without `honor_labels`, the scrape renames kube-state-metrics' label `pod`.
        scopes = [self._only(jobs, label) for label in ("pod", "exported_pod")]

        def ask(query: Callable[[ClusterQueries], str]) -> list[Point]:
            return self._prometheus.instant(" or ".join(f"({query(scope)})" for scope in scopes), at)

        def highest(metric: str, by: tuple[str, ...], where: str = "", seconds: float = window) -> list[Point]:
            # A time that is not known is far below 0.
            return ask(lambda scope: f"{scope.state(metric, seconds, by, where, 'max')} > 0")

        def of_pods(points: list[Point]) -> dict[Pod, float]:
            return {self._queries.pod(labels): value for labels, value in points}

        def reasons(metric: str) -> dict[ContainerKey, set[str]]:
            found = defaultdict(set)
            for labels, _ in highest(metric, (*CONTAINER, "reason")):
                found[self._key(labels)].add(labels.get("reason", ""))
            return found

        starts = {self._key(labels): value for labels, value in highest("kube_pod_container_state_started", CONTAINER)}
        current = reasons("kube_pod_container_status_terminated_reason")
        earlier = reasons("kube_pod_container_status_last_terminated_reason")
        created = of_pods(highest("kube_pod_created", POD))
        finished = of_pods(highest("kube_pod_completion_time", POD))
        ended = of_pods(highest("kube_pod_status_phase", POD, 'phase=~"Succeeded|Failed"'))
        present = of_pods(highest("kube_pod_owner", POD, seconds=GONE_AFTER))
        placed = highest("kube_pod_info", (*POD, "node"), 'node!=""')
        nodes = {self._queries.pod(labels): labels.get("node") for labels, _ in placed}
        # A container that is killed at once is waiting for its restart at every scrape, and so shows no start.
        begun = {(pod, name): created[pod] for pod, name in earlier if pod in created} | starts
        counts = Counter(pod for pod, _ in begun)
        found = {
            (pod, name): JobContainer(
                pod,
                name,
                jobs[pod],
                started,
                start_seen=(pod, name) in starts,
                alone=counts[pod] == 1,
                node=nodes.get(pod),
                pod_created=created.get(pod),
                pod_finished=finished.get(pod),
                pod_ended=pod in ended,
                pod_gone=pod not in present,
                reasons=current.get((pod, name), set()),
                earlier_reasons=earlier.get((pod, name), set()),
            )
            for (pod, name), started in begun.items()
            if pod in jobs
        }
        for name in "requests", "limits":
            for labels, value in highest(f"kube_pod_container_resource_{name}", (*CONTAINER, "resource")):
                if container := found.get(self._key(labels)):
                    getattr(container, name)[labels.get("resource", "")] = value
        return list(found.values())

    def add_usage(self, containers: Collection[JobContainer], at: float, ended_since: float) -> None:
        """Over each container's whole life, for those that still ran at `ended_since`."""
        if not containers:
            return
        scope = self._only((container.pod for container in containers), "pod")
        lifetime = at - min(container.pod_created or container.started for container in containers) + GONE_AFTER
        # timestamp() would be exact, but it misses samples before a staleness marker, and is slow in a subquery.
        sampled = f"present_over_time({scope.cadvisor(_WORKING_SET, _TIME_GRID)}) * time()"
        latest = f"max_over_time(({sampled})[{at - ended_since:.0f}s:{_TIME_GRID}s]) - {_TIME_GRID / 2}"
        cpu_time = f"sum without (cpu) (max_over_time({scope.cadvisor('container_cpu_usage_seconds_total', lifetime)}))"
        by_key = {container.key: container for container in containers}
        for name, query in {
            "last_sample": scope.one_each(latest, CONTAINER),
            "peak_memory": scope.working_set(lifetime),
            "samples": scope.scrapes(lifetime),
            "cpu_time": scope.one_each(cpu_time, CONTAINER),
        }.items():
            for labels, value in self._prometheus.instant(f"{query} > 0 < Inf", at):
                if container := by_key.get(self._key(labels)):
                    setattr(container, name, value)

    def _statuses(self, jobs: set[Workload], at: float, window: float) -> dict[Workload, JobStatus]:
        def ask(metric: str, where: str = "") -> dict[Workload, float]:
            points = self._prometheus.instant(f"{self._queries.state(metric, window, _JOB, where)} > 0", at)
            return {
                Workload(*self._queries.pod(labels)[:2], "Job", labels.get("job_name", "")): value
                for labels, value in points
            }

        cronjobs = controllers(self._prometheus, self._queries, "Job", at, window, owner_kind="CronJob")
        starts, deadlines = ask("kube_job_status_start_time"), ask("kube_job_spec_active_deadline_seconds")
        exceeded = ask("kube_job_status_failed", 'reason="DeadlineExceeded"')
        completed = ask("kube_job_status_completion_time")
        return {
            job: JobStatus(
                job.name,
                cronjob=cronjobs[job].name if job in cronjobs else None,
                start=starts.get(job),
                deadline=deadlines.get(job),
                deadline_exceeded=job in exceeded,
                completed=completed.get(job),
            )
            for job in jobs
        }

    def _key(self, labels: Labels) -> ContainerKey:
        return self._queries.pod(labels), labels.get("container", "")

    def _only(self, pods: Iterable[Pod], label: str) -> ClusterQueries:
        """Spares Prometheus most other pods' samples. A list of the pods themselves would make the query too long."""
        prefixes = {re.split(r"[^a-z-]", pod.name[:-5])[0] for pod in pods}  # without serial numbers and random ends
        while len(prefixes) > _MOST_PREFIXES:
            length = max(map(len, prefixes)) - 1
            prefixes = {prefix[:length] for prefix in prefixes}
        pattern = "|".join(f"{prefix}.+" for prefix in sorted(prefixes))
        return replace(self._queries, match=f"{label}=~{quoted(pattern)},{unbraced(self._queries.match)}")
