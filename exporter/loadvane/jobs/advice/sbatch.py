"""A request as flags for sbatch."""

import math

from loadvane.common.units import MIB, round_up
from loadvane.jobs.estimator.answer import Answer, Need
from loadvane.jobs.record import Job, MemoryFlag

MEMORY_FLAGS: dict[MemoryFlag, str] = {"node": "--mem", "cpu": "--mem-per-cpu"}
_EVEN = 1.1  # --mem-per-cpu may take this many times as much in all
SHARED_BY_STEPS = "its steps share out its --mem, and with less they would wait for each other"


def flags(answer: Answer, asked: Job, memory_flag: MemoryFlag | None = None) -> list[str]:
    """None of them changes the job's tasks or nodes. `memory_flag` is the one that the job's script has, if known."""
    memory_flag = memory_flag or usual_memory_flag(answer)
    values = (
        ("--time", minutes(answer), ""),
        (MEMORY_FLAGS[memory_flag], mebibytes(answer, memory_flag), "M"),
        ("--cpus-per-task", _cpus_per_task(answer, asked), ""),
    )
    return [f"{flag}={value}{unit}" for flag, value, unit in values if value]


def left_out(answer: Answer, given: list[str]) -> list[str]:
    """Why the flags that were `given` have no time or no memory."""
    return [
        f"no {flag}, so your own stays: {SHARED_BY_STEPS if need.safe else need.reason}"
        for resource, flag in (("run_time", "--time"), ("memory", "--mem"))
        if (need := answer.needs.get(resource)) and not any(one.startswith(flag) for one in given)
    ]


def usual_memory_flag(answer: Answer) -> MemoryFlag:
    """Steps can share a node only if each takes its CPUs' part, and several tasks may be spread over any nodes."""
    if answer.cpus and ((answer.nodes or 1) > 1 or answer.parallel_steps or answer.memory_scope == "cpu"):
        return "cpu"
    per_node, per_cpu = mebibytes(answer, "node"), mebibytes(answer, "cpu")
    evenly_used = per_node and per_cpu and per_cpu * (answer.cpus or 1) < _EVEN * per_node
    return "cpu" if answer.has_steps and (answer.tasks or 1) > 1 and evenly_used else "node"


def minutes(answer: Answer) -> int | None:
    seconds = answer.needs.get("run_time", Need()).request
    return _round_up(seconds / 60) if seconds else None


def mebibytes(answer: Answer, flag: MemoryFlag) -> int | None:
    """The value for that flag, or None where it cannot be vouched for."""
    need = answer.needs.get("memory", Need())
    if not need.request:
        return None
    whole = need.request * answer.memory_shares
    if flag == "cpu":
        per_cpu = answer.cpus and whole / answer.cpus if need.given else answer.memory_per_cpu
        return _round_up(per_cpu / MIB) if per_cpu else None
    if answer.parallel_steps and not need.given:
        return None
    if answer.memory_scope == "task" and answer.tasks:
        return _round_up(need.request * math.ceil(answer.tasks / (answer.nodes or 1)) / MIB)
    return _round_up(whole / (answer.nodes or 1) / MIB)


def _cpus_per_task(answer: Answer, asked: Job) -> int | None:
    """Slurm's log cannot tell 32 threads from mpirun's 32 tasks, and the flag multiplies by the tasks."""
    cpus = answer.needs.get("cpu", Need()).request
    one_process = answer.memory_scope == "job" and (answer.tasks or 1) == (answer.nodes or 1) == 1
    tasks = asked.tasks or (1 if one_process else None)
    return max(math.ceil(cpus) // tasks, 1) if cpus and tasks else None


def _round_up(amount: float) -> int:
    return max(round_up(amount, digits=4), 1)
