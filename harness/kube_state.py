"""A stand-in for kube-state-metrics: the series that Loadvane reads, from a real API server's objects."""

from datetime import datetime

from loadvane.common.units import SizeBase, parse_cores, parse_size
from loadvane.prometheus.promql import matchers

KINDS = "pods,jobs,replicasets,cronjobs"
_PHASES = "Pending", "Running", "Succeeded", "Failed", "Unknown"
_JOB_FAILURES = "BackoffLimitExceeded", "DeadlineExceeded", "Evicted"
_NO_TIME = "0001-01-01T00:00:00Z"  # Go's, for a time that is not set


def exposition(objects):
    """A scrape, for the items of `kubectl get KINDS`."""
    lines = []
    for item in objects:
        metadata = item["metadata"]
        label, series = _SERIES[item["kind"]]
        own = {"namespace": metadata["namespace"], label: metadata["name"]}
        own |= {"uid": metadata["uid"]} if label == "pod" else {}
        lines += [f"{metric}{{{matchers(own | labels)}}} {float(value)}\n" for metric, labels, value in series(item)]
    return "".join(lines)


def _owners(metric, item):
    for owner in item["metadata"].get("ownerReferences", [{}]):
        labels = {"owner_kind": owner.get("kind", ""), "owner_name": owner.get("name", "")}
        yield metric, labels | {"owner_is_controller": str(owner.get("controller", False)).lower() if owner else ""}, 1


def _pod(pod):
    spec, status = pod["spec"], pod["status"]
    node = {"node": spec.get("nodeName", "")}
    yield from _owners("kube_pod_owner", pod)
    yield "kube_pod_info", node, 1
    yield "kube_pod_created", {}, _time(pod["metadata"]["creationTimestamp"])
    for phase in _PHASES:
        yield "kube_pod_status_phase", {"phase": phase}, status.get("phase") == phase
    for prefix, key in ("kube_pod_container", "container"), ("kube_pod_init_container", "initContainer"):
        for container in spec.get(f"{key}s", ()):
            labels = {"container": container["name"]}
            yield f"{prefix}_info", labels | {"restart_policy": container.get("restartPolicy", "")}, 1
            for kind, amounts in container["resources"].items():
                for resource, (unit, parse) in _RESOURCES.items():
                    if resource in amounts:
                        described = labels | node | {"resource": resource, "unit": unit}
                        yield f"{prefix}_resource_{kind}", described, parse(amounts[resource])
        for container in status.get(f"{key}Statuses", ()):
            yield from _container_status(prefix, container, ordinary=key == "container")
    ends = [one["state"]["terminated"] for one in status.get("containerStatuses", ()) if "terminated" in one["state"]]
    if (finished := max((_time(end["finishedAt"]) for end in ends), default=0)) > 0:
        yield "kube_pod_completion_time", {}, finished


def _container_status(prefix, container, ordinary):
    labels, state = {"container": container["name"]}, container["state"]
    yield f"{prefix}_status_restarts_total", labels, container["restartCount"]
    if ordinary and (started := state.get("running") or state.get("terminated")):
        yield f"{prefix}_state_started", labels, _time(started["startedAt"])
    if end := state.get("terminated"):
        yield f"{prefix}_status_terminated_reason", labels | {"reason": end["reason"]}, 1
    if end := container["lastState"].get("terminated"):
        yield f"{prefix}_status_last_terminated_reason", labels | {"reason": end["reason"]}, 1
        if ordinary:
            yield f"{prefix}_status_last_terminated_timestamp", labels, _time(end["finishedAt"])


def _job(job):
    status = job["status"]
    yield from _owners("kube_job_owner", job)
    if "activeDeadlineSeconds" in job["spec"]:
        yield "kube_job_spec_active_deadline_seconds", {}, job["spec"]["activeDeadlineSeconds"]
    for key, ending in ("startTime", "start_time"), ("completionTime", "completion_time"):
        if key in status:
            yield f"kube_job_status_{ending}", {}, _time(status[key])
    failed = status.get("failed", 0)
    reasons = [condition["reason"] for condition in status.get("conditions", ()) if condition["type"] == "Failed"]
    if failed and reasons:
        for reason in _JOB_FAILURES:
            yield "kube_job_status_failed", {"reason": reason}, reason in reasons
    if not failed or not set(reasons) & set(_JOB_FAILURES):
        yield "kube_job_status_failed", {}, failed


def _time(text):
    return datetime.fromisoformat(text or _NO_TIME).timestamp()


_RESOURCES = {"cpu": ("core", parse_cores), "memory": ("byte", lambda text: parse_size(text, SizeBase.DECIMAL))}
# For each kind: the label that holds an object's name, and what gives its series.
_SERIES = {
    "Pod": ("pod", _pod),
    "Job": ("job_name", _job),
    "CronJob": ("cronjob", lambda cronjob: [("kube_cronjob_info", {"schedule": cronjob["spec"]["schedule"]}, 1)]),
    "ReplicaSet": ("replicaset", lambda replicaset: _owners("kube_replicaset_owner", replicaset)),
}
