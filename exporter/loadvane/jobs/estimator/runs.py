"""Jobs as rows of numbers, which is all that the estimator keeps of them."""

from collections.abc import Iterable, Sequence
from math import inf, nan
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from loadvane.jobs.estimator.names import argument_hashes, name_hash, name_hashes
from loadvane.jobs.record import Job, MemoryScope, Status
from loadvane.jobs.resources import RESOURCES
from loadvane.jobs.settings import EstimateSettings

Array = NDArray[Any]

RESOURCE_AT = tuple(RESOURCES.values())  # by index on an array's resource axis
RUN_TIME, MEMORY, CPU, GPU = map(list(RESOURCES).index, ("run_time", "memory", "cpu", "gpu"))
SCALED_BY_SPEED = [index for index, resource in enumerate(RESOURCE_AT) if resource.scales_with_speed]
STATUSES: tuple[Status, ...] = get_args(Status)
COMPLETED, FAILED, CANCELLED, TIMEOUT, OUT_OF_MEMORY = range(len(STATUSES))
SCOPES: tuple[MemoryScope, ...] = get_args(MemoryScope)
SHORT_RUN = 15  # seconds
KILLED_NEEDED = 1.25  # a guess at what a killed run needed, as a multiple of what it got

# Names are stored as hashes. Unknown is 0 in hashes and counts, and NaN in amounts.
RUN = np.dtype(
    [
        *((name, "<i8") for name in ("number", "application", "family", "stem", "user", "group", "queue", "arguments")),
        ("words", "<u8"),
        ("submit", "<f8"),
        ("end", "<f8"),
        ("used", "<f8", len(RESOURCES)),  # run time as on a node of speed 1
        ("requested", "<f8", len(RESOURCES)),  # in the units of `used`
        ("input_size", "<f4"),
        ("speed", "<f4"),
        ("memory_per_cpu", "<f4"),
        ("reserved_memory", "<f4"),
        ("cpus", "<f8"),
        ("tasks", "<u4"),
        ("nodes", "<u4"),
        ("samples", "<u4"),
        *((name, "u1") for name in ("status", "scope", "generic", "timed", "sampled", "parallel_steps")),
    ]
)


def ending(job: Job) -> float | None:
    if job.end_time is not None:
        return job.end_time
    start = job.submit_time if job.start_time is None else job.start_time
    return None if start is None else start + (job.run_time or 0)


def in_order_of_ending(jobs: Iterable[Job]) -> list[Job]:
    """A job without times stays behind the one before it."""
    latest = -inf

    def place(job: Job) -> float:
        nonlocal latest
        end = ending(job)
        latest = latest if end is None else end
        return latest

    return sorted(jobs, key=place)


def is_short(runs: Array) -> Array:
    short: Array = runs["used"][..., RUN_TIME] < SHORT_RUN
    return short


def as_runs(jobs: Sequence[Job], settings: EstimateSettings, first_number: int, clock: float) -> Array:
    """`clock` is the latest end so far, which stands in for the times of a job that has none."""
    rows = []
    for number, job in enumerate(jobs, first_number):
        end = ending(job)
        timed = end is not None
        end = clock if end is None else end
        clock = max(clock, end)
        submit = job.start_time if job.submit_time is None else job.submit_time
        if submit is None:
            submit = end - (job.run_time or 0) * timed
        application, family, stem, generic = name_hashes(job.application)
        speed = settings.speed(job.host)
        hashes = number, application, family, stem, name_hash(job.user), name_hash(job.group), name_hash(job.queue)
        used = [resource.used(job) for resource in RESOURCE_AT]
        requested = [resource.requested(job) or nan for resource in RESOURCE_AT]
        counts = (min(max(count or 0, 0), 2**31) for count in (job.cpus, job.tasks, job.nodes, job.memory_samples))
        kinds = STATUSES.index(job.status), SCOPES.index(job.memory_scope), generic, timed
        amounts = used, requested, job.input_size, speed, job.memory_per_cpu, job.reserved_memory
        times, hints = (min(submit, end), end), (job.memory_sampled, job.parallel_steps)
        rows.append((*hashes, *argument_hashes(job.arguments), *times, *amounts, *counts, *kinds, *hints))
    with np.errstate(over="ignore"):
        runs = np.array(rows, RUN)
    for column in runs["used"], runs["requested"], runs["input_size"]:
        column[~((column >= 0) & (column < 1e20))] = nan
    for column in runs["used"], runs["requested"]:
        column[:, SCALED_BY_SPEED] *= runs["speed"][:, None]
    return runs


def killed(runs: Array, resource: int) -> Array:
    status = RESOURCE_AT[resource].kill_status
    was_killed: Array = runs["status"] == (STATUSES.index(status) if status else -1)
    return was_killed


def needed(runs: Array, resource: int) -> Array:
    """What each run shows that it needed, or NaN. A run that stopped early for another reason shows nothing."""
    used = runs["used"][..., resource]
    # A job that checkpoints always runs out of time, and its memory and CPU use are as real as any.
    ran = (runs["status"] == COMPLETED) | (runs["status"] == TIMEOUT)
    shown = np.where(ran & (runs["number"] > 0), used, np.nan)
    if (cut_short := killed(runs, resource)).any():
        shown[cut_short] = np.fmax(used[cut_short], runs["requested"][..., resource][cut_short]) * KILLED_NEEDED
    return shown
