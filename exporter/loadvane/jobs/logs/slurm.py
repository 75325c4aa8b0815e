"""What Slurm's three formats share."""

import re
from functools import lru_cache

from loadvane.jobs.logs.values import size
from loadvane.jobs.record import Status

MIB = 2**20
_PER_CPU_FLAG = 2**31 * MIB  # some releases print this bit as part of the amount
_TRES_MEMORY = re.compile(r"(?:^|,)mem=([^,]+)")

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


def requested_memory(written: str, cpus: int | None, nodes: int | None) -> float | None:
    """The whole job's bytes. Before Slurm 21.08 the figure ends in `c` (per CPU) or `n` (per node)."""
    written = written.strip()
    scope = written[-1] if written[-2:-1] and written[-1] in "cn" and written[0].isdigit() else ""
    if (amount := size(written.removesuffix(scope), MIB)) is None:
        return None
    if amount >= _PER_CPU_FLAG:
        amount, scope = amount - _PER_CPU_FLAG, "c"
    return amount * {"c": cpus or 0, "n": nodes or 0, "": 1}[scope] or None


@lru_cache(maxsize=1024)
def tres_memory(tres: str) -> float | None:
    """From a list like `cpu=8,mem=24000M,node=1`."""
    return size(match[1], MIB) if (match := _TRES_MEMORY.search(tres)) else None


def single_host(nodes: str | None) -> str | None:
    return None if not nodes or "," in nodes or "[" in nodes or " " in nodes or nodes == "(null)" else nodes
