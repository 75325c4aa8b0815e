"""A job's nearest neighbours: the few dozen past runs that it is compared with, and how each is related to it.

They are found by key, so the cost does not grow with the history.
"""

import numpy as np

from loadvane.jobs.estimator.answer import Basis
from loadvane.jobs.estimator.runs import (
    CANCELLED,
    FAILED,
    KILLED_NEEDED,
    MEMORY,
    RUN_TIME,
    Array,
    is_short,
    killed,
    needed,
)
from loadvane.jobs.estimator.store import RunStore

NEIGHBOURS = 72
# Each run is indexed under one key of each kind. A "twin" has the job's application, user, arguments and requests.
# "Own" runs have its application and user.
(
    OWN_FAILED,
    LONG_TWIN,
    SHORT_TWIN,
    OWN,
    OWN_SPARSE,
    OWN_SPARSER,
    OWN_SPARSEST,
    USER_LIMIT,
    APPLICATION,
    USER,
    STEM,
    SHAPE,
    SITE,
    APPLICATION_FAILED,
    OWN_FAMILY,
    FAMILY,
    FAMILY_FAILED,
    TWIN_SPARSE,
    TWIN_SPARSER,
) = _KINDS = range(19)
OF_ITS_NAME = OWN, APPLICATION, OWN_FAMILY, FAMILY  # from the most to the least similar
# Neighbours are taken in this order: so many of the latest runs of each kind, until there are enough.
_QUOTAS = (
    (OWN_FAILED, 2),
    (LONG_TWIN, 20),
    (SHORT_TWIN, 8),
    (OWN, 20),
    (TWIN_SPARSE, 14),
    (TWIN_SPARSER, 4),
    (OWN_SPARSE, 8),
    (OWN_SPARSER, 6),
    (OWN_SPARSEST, 3),
    (USER_LIMIT, 12),
    (APPLICATION, 16),
    (USER, 12),
    (OWN, 56),
    (STEM, 24),
    (SHAPE, 16),
    (USER, 32),
    (SITE, 16),
)
# These kinds index only one run in so many, so that no burst of jobs can hide all that came before it.
_SPARSENESS = {TWIN_SPARSE: 5, TWIN_SPARSER: 37, OWN_SPARSE: 8, OWN_SPARSER: 64, OWN_SPARSEST: 512}
_SCATTER, _FOLD = np.uint64(0x9E3779B97F4A7C15), np.uint64(29)
# How a neighbour is related to the job, closest first.
BASES: tuple[Basis, ...] = "application", "similar_name", "user", "site", "none"
SAME_APPLICATION, SIMILAR_NAME, SAME_USER, SAME_SITE, UNRELATED = range(len(BASES))
# The upper bound stays this far above a kill until so many more runs of the application have ended.
KILL_HEADROOM, KILL_MEMORY_RUNS = 1.5, 10


def keys_of(jobs: Array) -> Array:
    """Each job's key of each kind: a hash of several fields, or 0 if the first of them is unknown."""
    application, user, anyone = jobs["application"], jobs["user"], np.ones(len(jobs), np.int64)
    requested = np.minimum(np.fmax(jobs["requested"], 0), 2.0**62)
    time_limit, memory_limit = np.rint(requested[:, RUN_TIME] / jobs["speed"]), np.rint(requested[:, MEMORY])
    shape = _hash(anyone, np.rint(jobs["cpus"] * 1000), time_limit, memory_limit, jobs["queue"])
    own = _hash(application, user)
    twin = _hash(application, user, jobs["arguments"], shape)
    limit, stem, family = _hash(anyone, user, time_limit), jobs["stem"], jobs["family"]
    fields = own, twin, twin, own, own, own, own, limit, application, user, stem, shape, anyone, application
    keys = _hash(np.column_stack([*fields, _hash(family, user), family, family, twin, twin]), np.array(_KINDS))
    keys[:, APPLICATION] = application
    return keys


def _hash(first: Array, *others: Array) -> Array:
    hashed = np.zeros(first.shape, np.uint64)
    for part in first, *others:
        hashed = (hashed ^ part.astype(np.uint64)) * _SCATTER
        hashed ^= hashed >> _FOLD
    return np.where(first != 0, hashed.view(np.int64) | 1, 0)


def index_keys(runs: Array) -> Array:
    """The keys that finished runs are indexed under. Failed and very short runs have their own, so hide no others."""
    failed, short = (runs["status"] == FAILED) | (runs["status"] == CANCELLED), is_short(runs)
    indexed = np.repeat(~failed[:, None], len(_KINDS), axis=1)
    indexed[:, [OWN_FAILED, APPLICATION_FAILED, FAMILY_FAILED]] = failed[:, None]
    indexed[:, [OWN_FAMILY, FAMILY, FAMILY_FAILED]] &= (runs["family"] != runs["application"])[:, None]
    indexed[:, [LONG_TWIN, USER_LIMIT, *_SPARSENESS]] &= ~short[:, None]
    indexed[:, SHORT_TWIN] &= short
    indexed[:, list(_SPARSENESS)] &= runs["number"][:, None] % list(_SPARSENESS.values()) == 0
    keys: Array = keys_of(runs) * indexed
    return keys


def find_neighbours(store: RunStore, jobs: Array) -> Array:
    """For each job, the numbers of runs that had ended at its submission: newest first, then zeros."""
    rows = np.zeros((len(jobs), NEIGHBOURS), np.int64)
    moments = zip(jobs["submit"].tolist(), jobs["number"].tolist(), strict=True)
    for row, keys, moment in zip(rows, keys_of(jobs).tolist(), moments, strict=True):
        found: set[int] = set()
        for kind, quota in _QUOTAS:
            if key := keys[kind]:
                latest = store.recent(key, moment, quota)
                if len(found) + len(latest) > NEIGHBOURS:
                    latest = [number for number in latest if number not in found][: NEIGHBOURS - len(found)]
                found.update(latest)
                if len(found) == NEIGHBOURS:
                    break
        row[: len(found)] = list(found)
    return -np.sort(-rows)


def fetch_neighbours(store: RunStore, jobs: Array) -> Array:
    """The runs themselves, with the latest to end first even where an older log was read after a newer one."""
    past = store.runs(find_neighbours(store, jobs))
    ends = past["end"]
    if (ends[:, 1:] > ends[:, :-1]).any():
        return past.take(np.argsort(-ends, axis=1, kind="stable") + np.arange(len(jobs))[:, None] * NEIGHBOURS)
    return past


def relations(jobs: Array, past: Array) -> Array:
    """Each neighbour's index into BASES."""
    job = jobs[:, None]
    same_user = (past["user"] == job["user"]) & (job["user"] != 0)
    # One user's `bash` says nothing of another's.
    same_application = (past["application"] == job["application"]) & (
        (job["generic"] == 0) | same_user | (job["user"] == 0)
    )
    similar_name = (past["stem"] == job["stem"]) & (job["stem"] != 0)
    # Unrelated jobs are worth comparing only with a job that states more than its name.
    described = ~np.isnan(job["requested"]).all(axis=-1)
    relation = np.where(same_user, SAME_USER, np.where(described, SAME_SITE, UNRELATED))
    relation[similar_name] = SIMILAR_NAME
    relation[same_application] = SAME_APPLICATION
    relation[past["number"] == 0] = UNRELATED
    return relation


def own_runs(jobs: Array, past: Array, relation: Array) -> Array:
    """Neighbours of the job's application, and of its user if it names one."""
    user = jobs["user"][:, None]
    own: Array = (relation == SAME_APPLICATION) & ((past["user"] == user) | (user == 0))
    return own


def kill_floors(past: Array, own: Array, resource: int) -> tuple[Array, Array]:
    """The least estimate and upper bound that recent kills allow, or 0."""
    kills = own & killed(past, resource)
    if not kills.any():
        return np.zeros(len(past)), np.zeros(len(past))
    shown = needed(past, resource)
    place = np.cumsum(own & ~np.isnan(shown), axis=1)
    shown = np.nan_to_num(shown)
    latest = np.where(kills & (place == 1), shown, 0).max(axis=1)
    recent = np.where(kills & (place <= KILL_MEMORY_RUNS), shown, 0).max(axis=1)
    # Where a run has needed less again after an earlier kill, the latest is no sign of growth.
    since_a_kill = np.cumsum(kills[:, ::-1], axis=1)[:, ::-1] > 0
    recovered = (own & since_a_kill & ~kills & (shown > 0) & (shown * KILLED_NEEDED < latest[:, None])).any(axis=1)
    return latest * ~recovered, recent * KILL_HEADROOM / KILLED_NEEDED
