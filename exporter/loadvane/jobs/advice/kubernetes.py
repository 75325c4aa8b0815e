"""A request in Kubernetes' own terms: a Job's `activeDeadlineSeconds`, and a container's `resources`."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import yaml

from loadvane.common.text import printable
from loadvane.common.units import round_up
from loadvane.jobs.advice.precedents import RECENT
from loadvane.jobs.estimator.answer import Answer, Need
from loadvane.jobs.record import Job
from loadvane.kubernetes.quantities import cpu_quantity, memory_quantity

_WAIT_MARGIN = 2
_CPU_MARGIN, _LEAST_CORES, _WORTH_A_CUT = 1.25, 0.01, 0.75


def kubernetes_fields(answers: Sequence[Answer], jobs: Iterable[Job]) -> str:
    """One YAML document for each answer. `jobs` are in the order that they ended."""
    waits = defaultdict(list)
    for job in jobs:
        if job.status == "completed" and job.submit_time and job.start_time:
            waits[job.application].append((job.submit_time, job.start_time - job.submit_time))
    return "---\n".join(_document(answer, _longest_wait(waits[answer.application])) for answer in answers)


def _longest_wait(waits: list[tuple[float, float]]) -> float:
    """A Job's deadline also covers scheduling, pulling the image, init containers, and the Job's earlier pods."""
    recent = set(sorted({submitted for submitted, _ in waits})[-RECENT:])
    return max((wait for submitted, wait in waits if submitted in recent), default=0)


def _document(answer: Answer, wait: float) -> str:
    """It adds no deadline and no limit to a job that had none: they would only be new ways to be killed."""
    time, memory, cpu = (answer.needs.get(name, Need()) for name in ("run_time", "memory", "cpu"))
    fields: dict[str, object] = {}
    resources: dict[str, dict[str, str]] = defaultdict(dict)
    notes = [answer.application]
    if deadline := time.given or (time.limit and time.safe and _deadline(time.safe, time.limit, wait, time.after_kill)):
        fields["activeDeadlineSeconds"] = round_up(deadline)
    elif time.limit:
        notes.append(f"keep your deadline: {time.reason}")
    if cores := cpu.given or _cpu_request(cpu):
        resources["requests"]["cpu"] = cpu_quantity(cores)
    if memory.request:
        for kind in ("requests", "limits") if memory.given or memory.limit else ("requests",):
            resources[kind]["memory"] = memory_quantity(memory.request * answer.memory_shares)
    else:
        notes.append(f"keep your memory: {memory.reason or 'no run measured it'}")
    fields |= {"resources": dict(resources)} if resources else {}
    comments = "".join(f"# {printable(note)}\n" for note in notes)
    return comments + yaml.safe_dump(fields, sort_keys=False)


def _deadline(safe: float, longest: float, wait: float, after_kill: bool) -> float:
    """The waits are already within a deadline that was enough, so they do not raise it."""
    with_waits = safe + _WAIT_MARGIN * wait
    return with_waits if after_kill or safe > longest else min(with_waits, longest)


def _cpu_request(cpu: Need) -> float | None:
    """Never a raise, which could pass the container's CPU limit and so be refused."""
    if cpu.peak is None:
        return None
    cores = max(cpu.peak * _CPU_MARGIN, _LEAST_CORES)
    return cores if not cpu.limit or cores <= _WORTH_A_CUT * cpu.limit else None
