"""How a container of a Kubernetes Job ended, as Job records. docs/kubernetes.md gives the rules."""

import re

from msgspec.structs import replace

from loadvane.jobs.families import family_of
from loadvane.jobs.record import Job, Status, application_name, cpu_count
from loadvane.kubernetes.job_containers import GONE_AFTER, JobContainer

_RANDOM_SUFFIX = re.compile(r"(?<=-)[bcdfghjklmnpqrstvwxz2456789]{5}$")  # as `generateName` adds it
_START_UP = 10  # seconds. cAdvisor takes its first sample before the program has loaded.


def may_have_ended(container: JobContainer, now: float) -> bool:
    """A container that is terminated in a pod that goes on may be restarted."""
    stopped = container.job.deadline_exceeded and (due := _due(container)) is not None and due < now
    return container.pod_ended or container.pod_gone or stopped


def known_end(container: JobContainer) -> float | None:
    """None if no scrape saw the pod between the container's end and its own deletion."""
    finished = container.pod_finished
    return finished if finished and finished >= container.started and container.reasons else None


def runs_of(container: JobContainer, now: float) -> list[Job]:
    """Of a container that `may_have_ended`, with its usage. Empty if it still runs."""
    start, job, end = container.started, container.job, known_end(container)
    last_seen = max(container.last_sample or start, start)
    if end is None and container.pod_gone and now - last_seen < GONE_AFTER:
        return []  # kube-state-metrics is down, and cAdvisor still sees it
    status = _status(container, end, last_seen)
    if end is None:
        end = {"completed": job.completed, "timeout": _due(container)}.get(status) or last_seen
    run_time = max(end - start, 0)
    # Samples from the first half alone say little of the peak.
    sampled = min(last_seen, end) - start
    measured = sampled >= max(run_time / 2, _START_UP)
    # The counter stops at the last sample, and starts again with each attempt.
    cpu_time = container.cpu_time if measured and not container.earlier_reasons else None
    pod = container.pod
    name = job.cronjob or family_of(_RANDOM_SUFFIX.sub("*", job.name))
    place, part = [pod.cluster, pod.namespace], "" if container.alone else container.name
    run = Job(
        job_id="/".join(filter(None, [*place, pod.name, container.name])),
        application=application_name("/".join(filter(None, [*place, name, part]))),
        job_name=job.name,
        status=status,
        run_time=run_time if container.start_seen else None,
        memory=container.peak_memory if measured else None,
        memory_sampled=True,
        memory_samples=round(container.samples or 0) or None,
        cpu_time=cpu_time and round(cpu_time * run_time / sampled, 3),
        account=pod.namespace,
        queue=pod.cluster or None,
        host=container.node,
        submit_time=_submitted(container),
        start_time=start,
        end_time=start + run_time,
        cpus=cpu_count(container.requests.get("cpu")),
        gpus=round(sum(count for name, count in container.requests.items() if name.endswith("_com_gpu"))) or None,
        tasks=1,
        nodes=1,
        requested_time=job.deadline,
        requested_memory=container.limits.get("memory"),
        allocated_memory=container.requests.get("memory"),
    )
    if status == "out_of_memory" or "OOMKilled" not in container.reasons | container.earlier_reasons:
        return [run]
    killed = replace(run, job_id=f"{run.job_id}/restarted", status="out_of_memory", end_time=start)
    return [replace(killed, start_time=None, run_time=None, cpu_time=None), run]


def _status(container: JobContainer, end: float | None, last_seen: float) -> Status:
    job, due = container.job, _due(container)
    reasons = container.reasons | container.earlier_reasons
    completed = "Completed" in container.reasons
    if "OOMKilled" in reasons and not completed:
        return "out_of_memory"
    # A program may answer the signal at its deadline with exit code 0. Samples stop a little before the deadline.
    if due and ((end or last_seen) >= due or (end is None and job.deadline_exceeded and last_seen > due - GONE_AFTER)):
        return "timeout"
    if completed or (end is None and job.completed and container.started <= job.completed < last_seen + GONE_AFTER):
        return "completed"
    return "failed" if reasons else "cancelled"


def _submitted(container: JobContainer) -> float:
    """A Job that started after the pod was made is a later one of the same name."""
    return min(filter(None, (container.job.start, container.pod_created, container.started)))


def _due(container: JobContainer) -> float | None:
    return container.job.deadline and _submitted(container) + container.job.deadline
