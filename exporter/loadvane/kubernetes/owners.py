"""The workload that each pod belongs to, by its owner references. Names are never guessed from a pod's name."""

from typing import NamedTuple

from loadvane.kubernetes.queries import ClusterQueries, Pod
from loadvane.prometheus.client import Prometheus

# For each kind of object: the metric of its owners, and the label that holds its own name.
_OWNER_METRICS = {
    "Pod": ("kube_pod_owner", "pod"),
    "ReplicaSet": ("kube_replicaset_owner", "replicaset"),
    "Job": ("kube_job_owner", "job_name"),
}


class Workload(NamedTuple):
    cluster: str
    namespace: str
    kind: str  # Deployment, StatefulSet, DaemonSet, CronJob, Job, ReplicaSet, or an operator's own kind
    name: str


def controllers(
    prometheus: Prometheus, queries: ClusterQueries, kind: str, at: float, window: float, owner_kind: str = ""
) -> dict[Workload, Workload]:
    """For each Pod, ReplicaSet or Job of the window that has a controller (of `owner_kind`), that controller."""
    metric, label = _OWNER_METRICS[kind]
    where = 'owner_is_controller="true"' + (f',owner_kind="{owner_kind}"' if owner_kind else "")
    query = queries.state(metric, window, ("namespace", label, "owner_kind", "owner_name"), where)
    found = {}
    for labels, _ in prometheus.instant(query, at):
        cluster, namespace, _ = queries.pod(labels)
        owner = Workload(cluster, namespace, labels.get("owner_kind", ""), labels.get("owner_name", ""))
        found[Workload(cluster, namespace, kind, labels.get(label, ""))] = owner
    return found


def pod_workloads(prometheus: Prometheus, queries: ClusterQueries, at: float, window: float) -> dict[Pod, Workload]:
    """Of the pods in the `window` seconds up to `at`, in three queries. A pod without a controller is left out."""
    above = controllers(prometheus, queries, "ReplicaSet", at, window)
    above |= controllers(prometheus, queries, "Job", at, window)
    return {
        Pod(pod.cluster, pod.namespace, pod.name): above.get(owner, owner)
        for pod, owner in controllers(prometheus, queries, "Pod", at, window).items()
    }
