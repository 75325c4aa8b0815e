"""Made-up history of a cluster, as cAdvisor and kube-state-metrics report it, to backfill into a Prometheus.

cluster = ClusterHistory(now, cluster="eu")
cluster.deployment("web", [Container(cpu=0.5, memory=lambda times: ...)], start=now - 3600, replicas=2)
cluster.job("backup-29000000", [Container(memory=2**30)], start=now - 900, end=now - 600, cronjob="backup")
with Prometheus(folder, history=cluster.lines()) as prometheus: ...
"""

import itertools
from dataclasses import dataclass, field
from zlib import crc32

import numpy as np

MIB = 2**20
_NAME_LETTERS = "bcdfghjklmnpqrstvwxz2456789"  # of the suffixes that Kubernetes makes up


@dataclass
class Container:
    """`cpu` (cores), `memory` (bytes) and `throttled` (a share) are numbers, or functions of an array of times."""

    name: str = "main"
    cpu: object = 0.1
    memory: object = 100 * MIB
    requests: dict = field(default_factory=dict)  # such as {"cpu": 0.5, "memory": 2**30}
    limits: dict = field(default_factory=dict)
    high_water_mark: object = None  # the kernel's peak with 10 MiB of page cache, or None where it keeps none
    throttled: object = 0  # reported only with a CPU limit
    restarts: tuple = ()  # (time, reason) for each end after which it was started again
    reason: str = "Completed"  # of its last end. None if no scrape saw it, as when the pod is deleted
    init: bool = False
    sidecar: bool = False  # an init container that keeps running
    start: float = None  # by default, the pod's
    end: float = None


class ClusterHistory:
    """Scraped every `interval` seconds until `until`. `labels`, such as `cluster`, are on every series."""

    def __init__(self, until, interval=30, **labels):
        self.until, self.interval, self._labels = until, interval, labels
        self._series = []
        self._serial = itertools.count()

    def lines(self, honor_labels=True, **labels):
        """OpenMetrics lines. Add those of a second call, with other `labels`, for a replica or a second scrape."""
        lines = []
        for metric, own, times, values in self._series:
            if metric.startswith("kube_") and not honor_labels:
                target = {"namespace": "monitoring", "pod": "kube-state-metrics-0", "container": "kube-state-metrics"}
                own = {f"exported_{name}" if name in target else name: value for name, value in own.items()} | target
            name = ",".join(f'{label}="{value}"' for label, value in (own | self._labels | labels).items() if value)
            lines += [f"{metric}{{{name}}} {value:.15g} {at:.0f}" for at, value in zip(times, values, strict=True)]
        return lines

    def state(self, metric, labels, start, end=None, value=1):
        """Any series of kube-state-metrics, from `start` until `end`."""
        self._add(metric, {"job": "kube-state-metrics", "instance": "10.0.0.9:8080", **labels}, start, end, value)

    def deployment(self, name, containers, start, end=None, replicas=1, namespace="shop"):
        """One ReplicaSet and its pods. Call it again with the same name for a rollout. Returns the pods' names."""
        replicaset = f"{name}-{self._suffix(10)}"
        labels = {"namespace": namespace, "replicaset": replicaset, **_owner(("Deployment", name))}
        self.state("kube_replicaset_owner", labels, start)
        pods = [f"{replicaset}-{self._suffix()}" for _ in range(replicas)]
        for pod in pods:
            self.pod(pod, containers, start, end, owner=("ReplicaSet", replicaset), namespace=namespace)
        return pods

    def cronjob(self, name, start, end=None, namespace="shop"):
        """The object itself. Add its runs with `job`."""
        self.state("kube_cronjob_info", {"namespace": namespace, "cronjob": name, "schedule": "0 * * * *"}, start, end)

    def autoscaler(self, kind, name, metrics, start, namespace="shop"):
        labels = {"namespace": namespace, "horizontalpodautoscaler": f"scale-{name}"}
        target = {"scaletargetref_kind": kind, "scaletargetref_name": name}
        self.state("kube_horizontalpodautoscaler_info", labels | target, start)
        for metric in metrics:
            described = labels | {"metric_name": metric, "metric_target_type": "utilization"}
            self.state("kube_horizontalpodautoscaler_spec_target_metric", described, start, value=80)

    def job(
        self, name, containers, start, end=None, kept=600, cronjob=None, deadline=None, failure=None, namespace="shop"
    ):
        """A Job, `kept` for some seconds after its end, and its pod if it has `containers`. Returns the pod's name.

        `failure` is BackoffLimitExceeded or DeadlineExceeded. At a deadline, the Job's controller deletes the pod.
        """
        labels, gone = {"namespace": namespace, "job_name": name}, end and end + kept
        self.state("kube_job_owner", labels | _owner(cronjob and ("CronJob", cronjob)), start, gone)
        self.state("kube_job_status_start_time", labels, start, gone, int(start))
        if deadline:
            self.state("kube_job_spec_active_deadline_seconds", labels, start, gone, deadline)
        self.state("kube_job_status_failed", labels, start, end if failure else gone, 0)
        if failure:
            for reason in ("BackoffLimitExceeded", "DeadlineExceeded", "Evicted"):
                self.state("kube_job_status_failed", labels | {"reason": reason}, end, gone, reason == failure)
        elif end:
            self.state("kube_job_status_completion_time", labels, end, gone, int(end))
        pod, kept = f"{name}-{self._suffix()}", 0 if failure == "DeadlineExceeded" else kept
        if containers:
            self.pod(pod, containers, start, end, kept, ("Job", name), namespace)
        return pod

    def pod(self, name, containers, start, end=None, kept=0, owner=None, namespace="shop", node="worker-1"):
        """`owner` is a kind and a name. Without an `end` it still runs."""
        uid, gone = f"{crc32(f'{namespace}/{name}/{start}'.encode()):08x}", end and end + kept
        labels = {"namespace": namespace, "pod": name, "uid": uid}
        self.state("kube_pod_owner", labels | _owner(owner), start, gone)
        self.state("kube_pod_info", labels | {"node": node}, start, gone)
        self.state("kube_pod_created", labels, start, gone, int(start))
        self.state("kube_pod_status_phase", labels | {"phase": "Running"}, start, gone, lambda at: at < (end or np.inf))
        if end:
            phase = "Succeeded" if all(container.reason == "Completed" for container in containers) else "Failed"
            self.state("kube_pod_status_phase", labels | {"phase": phase}, start, gone, lambda at: at >= end)
            finished = max(container.end or end for container in containers if not container.init)
            self.state("kube_pod_completion_time", labels, end, gone, int(finished))
        cgroup = {"job": "kubelet", "instance": f"{node}:10250", "namespace": namespace, "pod": name}
        cgroup["id"] = f"/kubepods/pod{uid}"
        # The whole pod, and its pause container as containerd and as CRI-O name it.
        whole = Container(
            cpu=lambda times: sum(_at(container.cpu, times) for container in containers),
            memory=lambda times: sum(_at(container.memory, times) for container in containers) + MIB,
        )
        self._usage(cgroup, whole, start, end)
        pause = {"id": f"{cgroup['id']}/pause", "image": "pause:3.10", "container": "POD" if int(uid, 16) % 2 else ""}
        self._usage(cgroup | pause, Container(cpu=0, memory=MIB), start, end)
        for container in containers:
            self._container(container, labels | {"container": container.name}, cgroup, node, start, end, gone)

    def _container(self, container, labels, cgroup, node, created, end, gone):
        init = container.init or container.sidecar
        prefix = "kube_pod_init_container" if init else "kube_pod_container"
        self.state(f"{prefix}_info", labels | {"restart_policy": "Always" if container.sidecar else ""}, created, gone)
        for kind, amounts in (("requests", container.requests), ("limits", container.limits)):
            for resource, amount in amounts.items():
                unit = {"cpu": "core", "memory": "byte"}.get(resource, "integer")
                described = labels | {"node": node, "resource": resource, "unit": unit}
                self.state(f"{prefix}_resource_{kind}", described, created, gone, amount)
        restarts, end = [at for at, _ in container.restarts], container.end or end
        count = lambda times: np.searchsorted(restarts, times, side="right")  # noqa: E731
        self.state(f"{prefix}_status_restarts_total", labels, created, gone, count)
        starts = [container.start or created, *restarts]
        for (at, reason), until in zip(container.restarts, [*restarts[1:], gone], strict=False):
            self.state(f"{prefix}_status_last_terminated_reason", labels | {"reason": reason}, at, until)
        if not init:
            self.state(f"{prefix}_state_started", labels, starts[0], gone, lambda at: np.floor(starts)[count(at)])
        if restarts and not init:
            ended = lambda times: np.floor(starts)[count(times)]  # noqa: E731
            self.state(f"{prefix}_status_last_terminated_timestamp", labels, restarts[0], gone, ended)
        if end and container.reason:
            self.state(f"{prefix}_status_terminated_reason", labels | {"reason": container.reason}, end, gone)
        for attempt, (start, stop) in enumerate(zip(starts, [*restarts, end], strict=True)):
            name = f"{labels['uid']}-{container.name}-{attempt}"
            own = {"container": container.name, "id": f"{cgroup['id']}/{name}", "name": name, "image": "app:1"}
            self._usage(cgroup | own, container, start, stop)

    def _usage(self, labels, container, start, end):
        def total(rate):
            return lambda times: np.cumsum(_at(rate, times) * np.diff(times, prepend=start))

        self._add("container_memory_working_set_bytes", labels, start, end, container.memory)
        self._add("container_cpu_usage_seconds_total", labels | {"cpu": "total"}, start, end, total(container.cpu))
        if container.high_water_mark:
            self._add("container_memory_max_usage_bytes", labels, start, end, container.high_water_mark)
            self._add("container_memory_cache", labels, start, end, 10 * MIB)
        if "cpu" in container.limits:
            throttled = total(lambda times: 10 * _at(container.throttled, times))
            self._add("container_cpu_cfs_periods_total", labels, start, end, total(10))
            self._add("container_cpu_cfs_throttled_periods_total", labels, start, end, throttled)

    def _add(self, metric, labels, start, end, value):
        first = -(-start // self.interval) * self.interval
        times = np.arange(first, min(end or self.until, self.until), self.interval, dtype=float)
        self._series.append((metric, labels, times.tolist(), _at(value, times).tolist()))

    def _suffix(self, length=5):
        return "".join(np.random.default_rng(next(self._serial)).choice(list(_NAME_LETTERS), length))


def _at(value, times):
    return np.broadcast_to(value(times) if callable(value) else value, times.shape).astype(float)


def _owner(owner):
    return {"owner_kind": owner[0], "owner_name": owner[1], "owner_is_controller": "true"} if owner else {}
