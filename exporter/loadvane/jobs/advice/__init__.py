"""Safe requests in the words of Slurm and Nextflow."""

import math
import re
from collections.abc import Iterable

from loadvane.jobs.estimates.answer import Answer
from loadvane.jobs.estimates.runs import memory_shares
from loadvane.jobs.record import Resource

MIB = 2**20
# Below these, a job's start-up and the scheduler's own sampling matter more than the job.
LEAST_MINUTES, LEAST_MEBIBYTES = 5, 128
_RETRIES = 4
_BUSY_SLACK = 0.25  # a task that uses 1.2 cores at its busiest is a task of one core


def sbatch_flags(answer: Answer) -> list[str]:
    minutes = _minutes(answer)
    one_task = answer.memory_scope != "cpu" and not tasks_unknown(answer) and answer.tasks in (None, 1)
    cpus = _cpus(answer) if one_task and answer.nodes in (None, 1) else None
    return [*[f"--time={minutes}"] * bool(minutes), *_memory_flags(answer), *[f"--cpus-per-task={cpus}"] * bool(cpus)]


def memory_unit(answer: Answer) -> str:
    """What to write after a memory figure that is not the whole job's."""
    one_share = answer.cpus == 1 or (answer.memory_scope == "task" and answer.tasks == 1)
    return "" if one_share else {"job": "", "task": "/task", "cpu": "/CPU", "node": "/node"}[answer.memory_scope]


def tasks_unknown(answer: Answer) -> bool:
    """The log has memory per task, and does not say whether the job's CPUs were one task or many."""
    return answer.memory_scope == "task" and answer.tasks is None and answer.cpus != 1


def _memory_flags(answer: Answer) -> list[str]:
    """`--mem` is per node, so it is used only where we know how many tasks share one."""
    memory, given = _request(answer, "memory")
    if memory is None:
        return []
    tasks, nodes = answer.tasks or 1, answer.nodes or 1
    if tasks_unknown(answer) and not given:
        return [f"--mem-per-cpu={_mebibytes(answer, 1)}M"]
    if answer.cpus and (answer.memory_scope == "cpu" or nodes > tasks or (tasks > 1 and answer.nodes is None)):
        return [f"--mem-per-cpu={_mebibytes(answer, 1 / answer.cpus)}M"]
    per_node = math.ceil(tasks / nodes)
    return [f"--mem={_mebibytes(answer, per_node / tasks)}M", *[f"--ntasks-per-node={per_node}"] * (per_node < tasks)]


def nextflow_config(answers: Iterable[Answer]) -> str:
    """One miss would end a pipeline, so a task that fails is tried again with more."""
    lines = ["process {"]
    for answer in answers:
        directives = []
        if cpus := _cpus(answer):
            directives.append(f"cpus = {cpus}")
        if mebibytes := _mebibytes(answer, 1):
            directives.append(f"memory = {{ {mebibytes}.MB * task.attempt }}")
        if minutes := _minutes(answer):
            directives.append(f"time = {{ {minutes}.min * task.attempt }}")
        if directives:
            # Whatever the exit status: a kill may leave none, or show as the program's own error.
            directives += ["errorStrategy = 'retry'", f"maxRetries = {_RETRIES}"]
            lines += [
                f"    withName: '{_selector(answer.application)}' {{",
                *(" " * 8 + d for d in directives),
                "    }",
            ]
    return "\n".join([*lines, "}"])


def _selector(name: str) -> str:
    """A regular expression for this name alone, inside a Groovy string: all but plain characters go by their code."""
    return re.sub(r"[^A-Za-z0-9_:]", lambda match: f"\\\\x{{{ord(match[0]):x}}}", name)


def _request(answer: Answer, resource: Resource) -> tuple[float | None, bool]:
    """The figure to ask for, and whether it is the user's own, which no minimum may change."""
    need = answer.needs.get(resource)
    return (need.request, need.given is not None) if need else (None, False)


def _minutes(answer: Answer) -> int | None:
    seconds, given = _request(answer, "run_time")
    return None if seconds is None else max(_round_up(seconds / 60), 1 if given else LEAST_MINUTES)


def _mebibytes(answer: Answer, share: float) -> int | None:
    """A share of the whole job's memory."""
    memory, given = _request(answer, "memory")
    if memory is None:
        return None
    whole = memory * memory_shares(answer.memory_scope, answer.cpus, answer.tasks, answer.nodes)
    return max(_round_up(whole * share / MIB), 1 if given else LEAST_MEBIBYTES)


def _cpus(answer: Answer) -> int | None:
    """Too few CPUs only slow a job, so this follows the estimate, and never exceeds what earlier runs were given."""
    if (need := answer.needs.get("cpu")) is None:
        return None
    if need.given is not None:
        return round(need.given)
    if need.estimate is None:
        return None
    wanted = max(math.ceil(max(need.estimate * 1.1, min(need.upper or 0, need.estimate * 2)) - _BUSY_SLACK), 1)
    return min(wanted, answer.cpus or wanted)


def _round_up(amount: float) -> int:
    return math.ceil(round(amount, 4))
