"""Finds the few dozen past runs that a job is compared with, at a cost that does not grow with the history."""

import numpy as np

from loadvane.jobs.estimator.runs import CANCELLED, FAILED, MEMORY, RUN_TIME, Array, is_short
from loadvane.jobs.estimator.store import Store

NEIGHBOURS = 56
# Kinds of kin, in the order that they are served. A twin has the job's application, user, arguments and requests;
# "own" runs have its application and user.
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
) = range(17)
# How many of its latest runs each kind offers.
_OFFERS = 2, 18, 8, 20, 4, 4, 4, 6, 16, 8, 16, 16, 16, 0, 0, 0, 0
# These kinds file only one run in so many, so that no burst of jobs can hide all that came before it.
_SPARSENESS = {OWN_SPARSE: 8, OWN_SPARSER: 64, OWN_SPARSEST: 512}
_SCATTER, _FOLD = np.uint64(0x9E3779B97F4A7C15), np.uint64(29)


def keys_of(jobs: Array) -> Array:
    """Where to look for each kind of kin: one number made of several labels, or 0 if the first is unknown."""
    application, user, anyone = jobs["application"], jobs["user"], np.ones(len(jobs), np.int64)
    requested = np.minimum(np.fmax(jobs["requested"], 0), 2.0**62)
    time_limit, memory_limit = np.rint(requested[:, RUN_TIME] / jobs["speed"]), np.rint(requested[:, MEMORY])
    shape = _mixed(anyone, np.rint(jobs["cpus"] * 1000), time_limit, memory_limit, jobs["queue"])
    own = _mixed(application, user)
    twin = _mixed(application, user, jobs["arguments"], shape)
    limit, stem, family = _mixed(anyone, user, time_limit), jobs["stem"], jobs["family"]
    kin = own, twin, twin, own, own, own, own, limit, application, user, stem, shape, anyone, application
    keys = _mixed(np.column_stack([*kin, _mixed(family, user), family, family]), np.arange(len(_OFFERS)))
    keys[:, APPLICATION] = application
    return keys


def _mixed(first: Array, *others: Array) -> Array:
    mixed = np.zeros(first.shape, np.uint64)
    for part in first, *others:
        mixed = (mixed ^ part.astype(np.uint64)) * _SCATTER
        mixed ^= mixed >> _FOLD
    return np.where(first != 0, mixed.view(np.int64) | 1, 0)


def filing_keys(runs: Array) -> Array:
    """The keys that finished runs are filed under. Failures and very short runs are kept from crowding out the rest."""
    failed, short = (runs["status"] == FAILED) | (runs["status"] == CANCELLED), is_short(runs)
    filed = np.repeat(~failed[:, None], len(_OFFERS), axis=1)
    filed[:, [OWN_FAILED, APPLICATION_FAILED, FAMILY_FAILED]] = failed[:, None]
    filed[:, [OWN_FAMILY, FAMILY, FAMILY_FAILED]] &= (runs["family"] != runs["application"])[:, None]
    filed[:, [LONG_TWIN, USER_LIMIT, *_SPARSENESS]] &= ~short[:, None]
    filed[:, SHORT_TWIN] &= short
    filed[:, list(_SPARSENESS)] &= runs["number"][:, None] % list(_SPARSENESS.values()) == 0
    keys: Array = keys_of(runs) * filed
    return keys


def latest_runs(store: Store, key: int, count: int) -> Array:
    """Those that are filed under a key, newest first."""
    return store.runs(np.array(store.recent(key, (np.inf, 0), count), np.int64))


def find_neighbours(store: Store, jobs: Array) -> Array:
    """For each job, the numbers of runs that had ended at its submission: newest first, then zeros."""
    rows: list[int] = []
    moments = zip(jobs["submit"].tolist(), jobs["number"].tolist(), strict=True)
    for keys, moment in zip(keys_of(jobs).tolist(), moments, strict=True):
        found: set[int] = set()
        for key, offer in zip(keys, _OFFERS, strict=True):
            if key and offer:
                offered = store.recent(key, moment, offer)
                if len(found) + len(offered) > NEIGHBOURS:
                    offered = [number for number in offered if number not in found][: NEIGHBOURS - len(found)]
                found.update(offered)
                if len(found) == NEIGHBOURS:
                    break
        rows += found
        rows += [0] * (NEIGHBOURS - len(found))
    return -np.sort(-np.array(rows).reshape(len(jobs), NEIGHBOURS))


def fetch_neighbours(store: Store, jobs: Array) -> Array:
    """The runs themselves, with the latest to end first even where an older log was read after a newer one."""
    past = store.runs(find_neighbours(store, jobs))
    ends = past["end"]
    if (ends[:, 1:] > ends[:, :-1]).any():
        return past.take(np.argsort(-ends, axis=1, kind="stable") + np.arange(len(jobs))[:, None] * NEIGHBOURS)
    return past
