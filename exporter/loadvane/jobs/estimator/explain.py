"""The parts of an Answer besides the figures: what they rest on, and the job's CPUs, tasks and nodes."""

from collections import Counter
from collections.abc import Sequence
from math import isnan

import numpy as np

from loadvane.common.text import counted
from loadvane.jobs.estimator import neighbours
from loadvane.jobs.estimator.answer import Answer, Need
from loadvane.jobs.estimator.runs import MEMORY, RESOURCE_AT, SCOPES, Array, needed
from loadvane.jobs.estimator.store import RunStore
from loadvane.jobs.families import family_of
from loadvane.jobs.record import Job, cpu_count
from loadvane.jobs.settings import Method

_RELATIONS = "of this application", "with a similar name", "of this user's other applications", "of unrelated jobs"
_FEW, _RECENT = 5, 20


def explain(
    job: Array,
    past: Array,
    relation: Array,
    resource: int,
    method: Method,
    estimate: float,
    upper: float,
    min_runs: int,
) -> Need:
    """`job` is one row, `past` its neighbours, and `relation` how they are related to it."""
    if isnan(upper):
        return Need(method=method, explanation="no similar run has recorded it")
    usable = ~np.isnan(needed(past, resource))
    usable &= relation != neighbours.UNRELATED
    closest = int(relation[usable].min()) if usable.any() else neighbours.SAME_APPLICATION
    if RESOURCE_AT[resource].optional and closest != neighbours.SAME_APPLICATION:
        return Need(method=method, explanation="no run of this application has recorded it")
    runs = int((usable & (relation == closest)).sum())
    own = neighbours.own_runs(job, past, relation)
    reasons = [f"{counted(runs, 'recent run')} {_RELATIONS[closest]}" if runs else "older runs of this application"]
    if job["generic"][0] and not job["user"][0] and past["user"].any():
        reasons.append("the name says little, so name the user")
    if runs < _FEW or closest >= neighbours.SAME_USER:
        reasons.append("little to go on, so the bound is wide")
    if neighbours.kill_floors(past, own, resource)[1][0]:
        reasons.append("raised because a recent run was killed at its limit")
    need = Need(method=method, basis=neighbours.BASES[closest], runs=runs)
    if isnan(estimate):
        need.explanation = f"`{method}` needs {min_runs} successful runs that are not very short"
    else:
        need.estimate, need.upper = estimate, max(estimate, upper)
        need.explanation = "; ".join(reasons)
    return need


def blank_answers(store: RunStore, jobs: Sequence[Job], runs: Array, miss_rate: float) -> list[Answer]:
    """Answers with no needs yet. The memory in `runs`, which are the jobs' rows, is brought to each answer's scope."""
    answers = []
    for run, job, keys in zip(runs, jobs, neighbours.keys_of(runs).tolist(), strict=True):
        answers.append(answer := _blank_answer(store, job, keys, miss_rate))
        run["scope"] = SCOPES.index(answer.memory_scope)
        if job.requested_memory:
            run["requested"][MEMORY] = job.requested_memory / answer.memory_shares
    return answers


def _blank_answer(store: RunStore, job: Job, keys: list[int], miss_rate: float) -> Answer:
    """The CPUs, tasks and nodes that the job does not give are the usual ones of the most similar runs."""
    closest = *neighbours.OF_ITS_NAME, neighbours.STEM
    kind = next((kind for kind in closest if store.count(keys[kind])), neighbours.SITE)
    runs = store.latest(keys[kind], _RECENT)
    runs = _preferring(runs, ~np.isnan(runs["used"][:, MEMORY]))
    runs = _preferring(runs, runs["cpus"] == job.cpus)
    [(scope, _)] = Counter(runs["scope"].tolist() or [0]).most_common(1)
    layouts = runs[runs["scope"] == scope][["cpus", "tasks", "nodes"]].tolist() if kind != neighbours.SITE else []
    [((cpus, tasks, nodes), _)] = Counter(layouts or [(0, 0, 0)]).most_common(1)
    everyone, own = [neighbours.APPLICATION, neighbours.APPLICATION_FAILED], [neighbours.OWN, neighbours.OWN_FAILED]
    if family_of(job.application) == job.application:
        everyone += neighbours.FAMILY, neighbours.FAMILY_FAILED
        own.append(neighbours.OWN_FAMILY)
    return Answer(
        application=job.application,
        miss_rate=miss_rate,
        runs=sum(store.count(keys[kind]) for kind in everyone),
        user_runs=sum(store.count(keys[kind]) for kind in own) if job.user else 0,
        cpus=cpu_count(job.cpus or cpus),
        tasks=job.tasks or tasks or None,
        nodes=job.nodes or nodes or None,
        memory_scope=SCOPES[scope],
    )


def _preferring(runs: Array, preferred: Array) -> Array:
    return runs[preferred] if preferred.any() else runs
