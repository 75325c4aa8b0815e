"""The past runs that a request rests on."""

from dataclasses import dataclass

import numpy as np

from loadvane.jobs.estimates.neighbours import APPLICATION, FAMILY, OWN, OWN_FAMILY, keys_of, latest_runs
from loadvane.jobs.estimates.runs import COMPLETED, MEMORY, RUN_TIME, SHORT_RUN, Array, is_short
from loadvane.jobs.estimates.store import Store

ENOUGH = 3  # runs, or names of a family
RECENT, LOOKED_AT = 20, 100
_MANY, _LONG_RUN = 10, 120


@dataclass
class Precedents:
    """Runs that completed or were killed, newest first."""

    runs: Array
    older: Array  # those before the recent ones, which only keep a request from falling far
    alike: Array  # the recent ones on the CPUs that the job asks for, or else all of them
    untried_cpus: bool = False  # the job asks for fewer CPUs than these runs had
    doubt: str = ""  # why they may say nothing of the job


def precedents_for(store: Store, job: Array, recent: int) -> Precedents:
    """`job` is one row of runs. Takes the closest kind of kin that has enough runs, and those closer still."""
    keys = keys_of(job.reshape(1))[0].tolist()
    runs = np.zeros(0, job.dtype)
    kinds = (OWN, APPLICATION, OWN_FAMILY, FAMILY) if job["user"] else (APPLICATION, FAMILY)
    for kind in kinds:
        if kind in (OWN_FAMILY, FAMILY) and (len(runs) >= ENOUGH or not store.count(keys[FAMILY])):
            break
        found = latest_runs(store, keys[kind], max(recent, LOOKED_AT))
        runs = np.concatenate([runs, found[~np.isin(found["number"], runs["number"])]])
        if _completed(runs) >= ENOUGH:
            break
    doubt = _doubt(job, runs)
    for detail in "arguments", "queue":
        if job[detail] and _completed(same := runs[runs[detail] == job[detail]]) >= ENOUGH:
            runs = same
    runs, untried_cpus = _on_similar_cpus(job, _without_false_starts(job, runs))
    if not np.isnan(job["input_size"]):
        recent = len(runs)  # so that every size is among them
    older, runs = runs[recent:], runs[:recent]
    runs = runs[np.argsort(-runs["end"], kind="stable")]
    alike = runs[runs["cpus"] == job["cpus"]]
    return Precedents(runs, older, alike if _completed(alike) >= ENOUGH else runs, untried_cpus, doubt)


def _completed(runs: Array) -> int:
    return int(np.count_nonzero(runs["status"] == COMPLETED))


def _doubt(job: Array, runs: Array) -> str:
    if not len(runs):
        return "the history has no completed run of this name"
    same_arguments = runs[(runs["arguments"] == job["arguments"]) & (runs["arguments"] != 0)]
    if job["generic"] and _completed(same_arguments) < ENOUGH and not _all_one_job(runs):
        return "jobs of this name may be anything: give this one a name of its own"
    relatives = runs["application"] != job["application"]
    if relatives.any() and job["family"] != job["application"] and len(set(runs["application"][relatives])) < ENOUGH:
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
    if np.isnan(job["input_size"]) and (runs["used"][:, RUN_TIME] > _LONG_RUN).any():
        return runs[~(is_short(runs) & (runs["status"] == COMPLETED))]  # type: ignore[no-any-return]
    return runs


def _on_similar_cpus(job: Array, runs: Array) -> tuple[Array, bool]:
    """The runs on as many CPUs as the job asks for or the next fewer, and all those on more.

    Fewer CPUs so never rest on fewer runs, and never get less. A job that does not say takes all but the odd runs.
    """
    counts, runs_on = np.unique(runs["cpus"][runs["status"] == COMPLETED], return_counts=True)
    if not job["cpus"]:
        odd = counts[runs_on == 1] if runs_on.max(initial=0) >= ENOUGH else []
        return runs[~np.isin(runs["cpus"], odd)], False
    if len(tried := counts[(runs_on >= ENOUGH) & (counts <= job["cpus"])]):
        return runs[runs["cpus"] >= tried[-1]], False
    return runs, bool((runs["cpus"] > job["cpus"]).any())
