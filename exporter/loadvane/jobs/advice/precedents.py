"""The past runs that a request rests on."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from loadvane.common.text import counted
from loadvane.jobs.estimator import neighbours
from loadvane.jobs.estimator.runs import COMPLETED, GPU, MEMORY, RUN_TIME, SHORT_RUN, Array, is_short
from loadvane.jobs.estimator.store import RunStore

ENOUGH = 3  # runs, or names of a family
RECENT = 20
_LOOKED_AT, _LARGEST_ARRAY = 100, 10_000
_MANY, _LONG_RUN = 10, 120


@dataclass
class Precedents:
    """Each array of runs is newest first."""

    runs: Array  # the recent ones that completed or were killed
    older: Array  # those before them, which only keep a request from falling far
    alike: Array  # the recent ones on the CPUs that the job asks for, or else all of them
    failed: Array  # the user's recent ones that failed or were cancelled
    untried_cpus: bool  # the job asks for fewer CPUs than these runs had
    whose: str  # if they are not the user's own runs of this name
    doubt: str  # why they may say nothing of the job


def precedents_for(store: RunStore, job: Array, keys: list[int], recent: int) -> Precedents:
    """`job` is one row of runs, with its `keys_of`. Looks at ever less similar runs, until enough have completed."""
    runs, closer = np.zeros(0, job.dtype), 0
    for kind in neighbours.OF_ITS_NAME:
        if kind in (neighbours.OWN, neighbours.OWN_FAMILY) and not job["user"]:
            continue
        if kind in (neighbours.OWN_FAMILY, neighbours.FAMILY) and (
            len(runs) >= ENOUGH or not store.count(keys[neighbours.FAMILY])
        ):
            break
        found, closer = _latest(store, keys[kind], recent), len(runs)
        runs = np.concatenate([runs, found[~np.isin(found["number"], runs["number"])]]) if closer else found
        if _completed(runs) >= ENOUGH:
            break
    doubt = _doubt(job, runs)
    if (gpus := job["requested"][GPU]) > 0 and (runs["requested"][:, GPU] > 0).any():
        # Time and memory on another number of GPUs could be anything.
        if _completed(same := runs[runs["requested"][:, GPU] == gpus]) or len(same) == len(runs):
            runs = same
        else:
            doubt = doubt or f"no recent run completed on {counted(gpus, 'GPU')}"
    for detail in "arguments", "queue":
        if job[detail] and _completed(same := runs[runs[detail] == job[detail]]) >= ENOUGH:
            runs = same
    runs, untried_cpus = _on_similar_cpus(job, _without_false_starts(job, runs))
    # With a size to go by, every size should be among them.
    is_recent = with_their_arrays(runs, recent + closer if np.isnan(job["input_size"]) else len(runs))
    older, runs = runs[~is_recent], runs[is_recent]
    runs = runs[np.argsort(-runs["end"], kind="stable")]
    alike = runs[runs["cpus"] == job["cpus"]]
    failed = store.latest(keys[neighbours.OWN_FAILED if job["user"] else neighbours.APPLICATION_FAILED], RECENT)
    failed = failed[failed["end"] >= runs["end"].min(initial=np.inf)]
    alike = alike if _completed(alike) >= ENOUGH else runs
    return Precedents(runs, older, alike, failed, untried_cpus, _whose(job, runs), doubt)


def with_their_arrays(runs: Array, count: int) -> Array:
    """Marks the first runs, and those that ended after one of them was submitted: an array's tasks may all differ."""
    first = np.arange(len(runs)) < count
    marked: Array = first | ((runs["end"] >= runs["submit"][first].min(initial=np.inf)) & (runs["timed"] > 0))
    return marked


def _latest(store: RunStore, key: int, recent: int) -> Array:
    count = max(2 * recent, _LOOKED_AT)
    while True:
        runs = store.latest(key, count)
        if len(runs) < count or count >= _LARGEST_ARRAY or not with_their_arrays(runs, recent).all():
            return runs
        count *= 10


def _completed(runs: Array) -> int:
    return int(np.count_nonzero(runs["status"] == COMPLETED))


def _whose(job: Array, runs: Array) -> str:
    other_names = job["family"] != job["application"] and (runs["application"] != job["application"]).any()
    other_users = job["user"] and ((runs["user"] != job["user"]) & (runs["user"] != 0)).any()
    return (" of similar names" if other_names else "") + (" by other users" if other_users else "")


def _doubt(job: Array, runs: Array) -> str:
    if not len(runs):
        return "the history has no completed run of this name"
    same_arguments = runs[(runs["arguments"] == job["arguments"]) & (runs["arguments"] != 0)]
    if job["generic"] and _completed(same_arguments) < ENOUGH and not _all_one_job(runs):
        return "jobs of this name may be anything: give this one a name of its own"
    other_names = runs["application"] != job["application"]
    if (
        other_names.any()
        and job["family"] != job["application"]
        and len(set(runs["application"][other_names])) < ENOUGH
    ):
        return "the names that are like this one are too few to be one program on different inputs"
    return ""


def _all_one_job(runs: Array) -> bool:
    """Whether one user has run this name many times, and always with the same result."""
    if len(runs) < _MANY or len(set(runs[["user", "cpus", "status"]].tolist())) > 1:
        return False
    used = np.fmax(runs["used"][:, [RUN_TIME, MEMORY]], [SHORT_RUN, 1])
    return bool((used.max(axis=0) < 2 * used.min(axis=0)).all())


def _without_false_starts(job: Array, runs: Array) -> Array:
    """A run of a few seconds among long ones proves nothing, unless the input can explain it."""
    among_long = np.isnan(job["input_size"]) and (runs["used"][:, RUN_TIME] > _LONG_RUN).any()
    kept: Array = runs[~(is_short(runs) & (runs["status"] == COMPLETED) & among_long)]
    return kept


def _on_similar_cpus(job: Array, runs: Array) -> tuple[Array, bool]:
    """The runs on as many CPUs as the job asks for or the next fewer, and all those on more.

    So fewer CPUs rest on the same runs or more, and never get less. A job that does not say takes all but the odd runs.
    """
    runs_on = Counter(runs["cpus"][runs["status"] == COMPLETED].tolist())
    usual = [cpus for cpus, count in runs_on.items() if count >= ENOUGH]
    if not job["cpus"]:
        odd = [cpus for cpus, count in runs_on.items() if count == 1]
        return runs[~np.isin(runs["cpus"], odd)] if usual and odd else runs, False
    if tried := [cpus for cpus in usual if cpus <= job["cpus"]]:
        return runs[runs["cpus"] >= max(tried)], False
    return runs, bool((runs["cpus"] > job["cpus"]).any())
