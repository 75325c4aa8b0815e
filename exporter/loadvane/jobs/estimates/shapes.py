"""What a job that is yet to run leaves unsaid of its shape comes from its closest kin."""

from collections.abc import Iterable, Sequence

import numpy as np

from loadvane.jobs.estimates.answer import Answer
from loadvane.jobs.estimates.neighbours import APPLICATION, APPLICATION_FAILED, OWN, OWN_FAILED, SITE, STEM, keys_of
from loadvane.jobs.estimates.runs import MEMORY, SCOPES, Array, memory_shares
from loadvane.jobs.estimates.store import Store
from loadvane.jobs.record import Job


def complete_shapes(store: Store, jobs: Sequence[Job], runs: Array, miss_rate: float) -> list[Answer]:
    """Answers with no needs yet. The memory in `runs`, which are the jobs' rows, is brought to each answer's scope."""
    answers = [_shape(store, job, keys, miss_rate) for job, keys in zip(jobs, keys_of(runs).tolist(), strict=True)]
    for row, (job, shape) in enumerate(zip(jobs, answers, strict=True)):
        runs["scope"][row] = SCOPES.index(shape.memory_scope)
        if job.requested_memory:
            shares = memory_shares(shape.memory_scope, shape.cpus, shape.tasks, shape.nodes)
            runs["requested"][row, MEMORY] = job.requested_memory / shares
    return answers


def _shape(store: Store, job: Job, keys: list[int], miss_rate: float) -> Answer:
    latest = _latest(store, (keys[kind] for kind in (OWN, APPLICATION, STEM)))
    scope = (latest if latest["number"] else _latest(store, [keys[SITE]]))["scope"]
    return Answer(
        application=job.application,
        miss_rate=miss_rate,
        runs=store.count(keys[APPLICATION]) + store.count(keys[APPLICATION_FAILED]),
        user_runs=store.count(keys[OWN]) + store.count(keys[OWN_FAILED]) if job.user else 0,
        cpus=job.cpus or int(latest["cpus"]) or None,
        tasks=job.tasks or int(latest["tasks"]) or None,
        nodes=job.nodes or int(latest["nodes"]) or None,
        memory_scope=SCOPES[int(scope)],
    )


def _latest(store: Store, keys: Iterable[int]) -> Array:
    """The latest run under the first key that has one, or a blank."""
    found = (store.recent(key, (np.inf, 0), 1) for key in keys)
    return store.runs(np.array(next(filter(None, found), [0]))).reshape(())
