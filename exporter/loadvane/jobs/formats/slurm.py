"""What Slurm's three formats share."""

import re
from datetime import datetime
from functools import lru_cache

from loadvane.common.units import MIB
from loadvane.jobs.formats.values import between, count, size
from loadvane.jobs.record import LARGEST_COUNT, Job, MemoryFlag, Status, application_name

_PER_CPU_FLAG = 2**31 * MIB  # some releases print this bit as part of the amount
_TRES_MEMORY = re.compile(r"(?:^|,)mem=([^,]+)")
_TRES_GPUS = re.compile(r"(?:^|,)gres/gpu(?::([^,=]+))?=([^,]+)")
_TRES_GPU_USE = re.compile(r"gres/gpu(util|mem)=([^,]+)")
_FILLED_IN = re.compile(r"\bloadvane-filled-in=([a-z+]+)")  # as deploy/slurm/job_submit.lua writes it
_SNAKEMAKE_COMMENT = re.compile(r"rule_(\w+?)(?:_wildcards_.*)?", re.DOTALL)
_HOST_GROUP = re.compile(r"([^,\[\] ]+)(?:\[(\d{1,9}(?:[-,]\d{1,9})*)\]([^,\[\] ]*))?(?:,|$)")
_MOST_HOSTS = 64
_LOCAL_DATE = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d")

# None is a job that has not ended. A requeued or preempted run was cut short through no fault of its own.
STATES: dict[str, Status | None] = {
    "COMPLETED": "completed",
    "TIMEOUT": "timeout",
    "OUT_OF_MEMORY": "out_of_memory",
    **dict.fromkeys(("FAILED", "NODE_FAIL", "BOOT_FAIL", "LAUNCH_FAILED", "SPECIAL_EXIT"), "failed"),
    **dict.fromkeys(("CANCELLED", "DEADLINE", "PREEMPTED", "REQUEUED", "REVOKED"), "cancelled"),
    **dict.fromkeys(("PENDING", "RUNNING", "SUSPENDED", "RESIZING", "COMPLETING", "CONFIGURING", "STOPPED")),
}


@lru_cache(maxsize=256)
def status_of(state: str) -> Status | None:
    word = state.strip().upper().partition(" ")[0]  # as in `CANCELLED by 1000`
    if word not in STATES:
        raise ValueError(f"unknown job state {state[:40]!r}")
    return STATES[word]


def with_steps(status: Status, step_ran_out_of_memory: bool) -> Status:
    """A script carries on after its step is killed, so the job's own state may hide the cause."""
    return "out_of_memory" if step_ran_out_of_memory and status in ("completed", "failed") else status


def requested_memory(written: str, cpus: int | None, nodes: int | None) -> tuple[float | None, MemoryFlag | None]:
    """The whole job's bytes, and how they were asked for. Before Slurm 21.08 the figure ends in `c` or `n`."""
    written = written.strip()
    scope = written[-1] if written[-2:-1] and written[-1] in "cn" and written[0].isdigit() else ""
    if (amount := size(written.removesuffix(scope), MIB)) is None:
        return None, None
    if amount >= _PER_CPU_FLAG:
        amount, scope = amount - _PER_CPU_FLAG, "c"
    if scope == "c":
        return amount * (cpus or 0) or None, "cpu"
    return (amount * (nodes or 0) or None, "node") if scope else (amount, None)


def memory_flag(command: str) -> MemoryFlag | None:
    """The memory option of an sbatch or srun command line, in which Slurm keeps no quotes."""
    may_be_value = False
    for word in command.split()[1:]:
        option = word.partition("=")[0]
        if option in ("--mem", "--mem-per-cpu"):
            return "node" if option == "--mem" else "cpu"
        if option == "--wrap" or not (word[0] == "-" or may_be_value):
            break
        may_be_value = option == word and (word.startswith("--") or (word[0] == "-" and len(word) == 2))
    return None


def name_by_comment(job: Job, comment: str) -> None:
    """Snakemake gives all jobs of a workflow one name, and puts the rule in the comment."""
    if match := _SNAKEMAKE_COMMENT.fullmatch(comment.strip()):
        job.job_name, job.application = application_name(job.application), match[1]


def mark_fill_ins(job: Job, admin_comment: str) -> None:
    if match := _FILLED_IN.search(admin_comment):
        job.time_filled_in, job.memory_filled_in = "time" in match[1], "mem" in match[1]


def run_time_between(start: float | None, end: float | None, dates: tuple[str, str]) -> float | None:
    """`dates` are as written, with no time zone. Unknown where the hour that clocks repeat leaves two answers."""
    if not start or not end:
        return None
    spans = {between(first, last) for first in _moments(start, dates[0]) for last in _moments(end, dates[1])} - {None}
    return spans.pop() if len(spans) == 1 else None


def _moments(when: float, date: str) -> tuple[float, ...]:
    return (when, datetime.fromisoformat(date).replace(fold=1).timestamp()) if _LOCAL_DATE.fullmatch(date) else (when,)


@lru_cache(maxsize=1024)
def tres_memory(tres: str, unit: float = MIB) -> float | None:
    """From a list like `cpu=8,mem=24000M,node=1`."""
    return size(match[1], unit) if (match := _TRES_MEMORY.search(tres)) else None


@lru_cache(maxsize=1024)
def tres_gpus(tres: str) -> tuple[int | None, str | None]:
    """How many, and of which type. In `gres/gpu:a100=2,gres/gpu=2`, both entries are the same two GPUs."""
    by_type = {kind: count(amount) or 0 for kind, amount in _TRES_GPUS.findall(tres)}
    total = by_type.pop("", 0) or min(sum(by_type.values()), LARGEST_COUNT)
    return total or None, "+".join(sorted(kind for kind, amount in by_type.items() if amount)) or None


def tres_gpu_use(tres: str, tasks: int = 1) -> tuple[float | None, float | None]:
    """GPUs kept busy, and their bytes, from a TRESUsageIn list that holds for each of so many tasks."""
    found = {name: (size(amount.rstrip("%")) or 0) * tasks for name, amount in _TRES_GPU_USE.findall(tres)}
    return found["util"] / 100 if "util" in found else None, found.get("mem")


def single_host(nodes: str | None) -> str | None:
    return None if not nodes or "," in nodes or "[" in nodes or " " in nodes or nodes == "(null)" else nodes


@lru_cache(maxsize=1024)
def hosts(nodes: str) -> tuple[str, ...]:
    """The names in a list like `gpu1,n[01-03,07]`. Empty if it is long, cut short or not a list."""
    names: list[str] = []
    position = 0
    while position < len(nodes):
        if not (group := _HOST_GROUP.match(nodes, position)):
            return ()
        prefix, ranges, suffix = group.groups()
        position = group.end()
        if ranges is None:
            names.append(prefix)
        for span in ranges.split(",") if ranges else ():
            first, last = span.partition("-")[0], span.rpartition("-")[2]
            if len(names) + int(last) - int(first) >= _MOST_HOSTS:
                return ()
            names += (f"{prefix}{index:0{len(first)}}{suffix}" for index in range(int(first), int(last) + 1))
    return tuple(names) if len(names) <= _MOST_HOSTS else ()
