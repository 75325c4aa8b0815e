"""What a job that is yet to run leaves unsaid of its layout comes from the usual runs of its closest kin."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from loadvane.jobs.estimator import neighbours as kin
from loadvane.jobs.estimator.answer import Answer
from loadvane.jobs.estimator.runs import MEMORY, SCOPES, Array
from loadvane.jobs.estimator.store import Store
from loadvane.jobs.families import family_of
from loadvane.jobs.record import Job, cpu_count, memory_shares

_RECENT = 20


def complete_shapes(store: Store, jobs: Sequence[Job], runs: Array, miss_rate: float) -> list[Answer]:
    """Answers with no needs yet. The memory in `runs`, which are the jobs' rows, is brought to each answer's scope."""
    answers = [_shape(store, job, keys, miss_rate) for job, keys in zip(jobs, kin.keys_of(runs).tolist(), strict=True)]
    for row, (job, shape) in enumerate(zip(jobs, answers, strict=True)):
        runs["scope"][row] = SCOPES.index(shape.memory_scope)
        if job.requested_memory:
            shares = memory_shares(shape.memory_scope, shape.cpus, shape.tasks, shape.nodes)
            runs["requested"][row, MEMORY] = job.requested_memory / shares
    return answers


def _shape(store: Store, job: Job, keys: list[int], miss_rate: float) -> Answer:
    closest = (kin.OWN, kin.APPLICATION, kin.OWN_FAMILY, kin.FAMILY, kin.STEM, kin.SITE)
    kind = next((kind for kind in closest if store.count(keys[kind])), kin.SITE)
    runs = kin.latest_runs(store, keys[kind], _RECENT)
    runs = _preferring(runs, ~np.isnan(runs["used"][:, MEMORY]))
    runs = _preferring(runs, runs["cpus"] == job.cpus)
    [(scope, _)] = Counter(runs["scope"].tolist() or [0]).most_common(1)
    layouts = runs[runs["scope"] == scope][["cpus", "tasks", "nodes"]].tolist() if kind != kin.SITE else []
    [((cpus, tasks, nodes), _)] = Counter(layouts or [(0, 0, 0)]).most_common(1)
    is_family = family_of(job.application) == job.application
    everyone = (kin.APPLICATION, kin.APPLICATION_FAILED, *(kin.FAMILY, kin.FAMILY_FAILED) * is_family)
    own = (kin.OWN, kin.OWN_FAILED, *(kin.OWN_FAMILY,) * is_family) * bool(job.user)
    return Answer(
        application=job.application,
        miss_rate=miss_rate,
        runs=sum(store.count(keys[kind]) for kind in everyone),
        user_runs=sum(store.count(keys[kind]) for kind in own),
        cpus=cpu_count(job.cpus or cpus),
        tasks=job.tasks or tasks or None,
        nodes=job.nodes or nodes or None,
        memory_scope=SCOPES[scope],
    )


def _preferring(runs: Array, preferred: Array) -> Array:
    return runs[preferred] if preferred.any() else runs
