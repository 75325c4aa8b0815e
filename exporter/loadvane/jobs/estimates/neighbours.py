"""Finds the few dozen past runs that a job is compared with, at a cost that does not grow with the history."""

from itertools import islice

import numpy as np

from loadvane.jobs.estimates.runs import MEMORY, RUN_TIME, Array
from loadvane.jobs.estimates.store import Store

NEIGHBOURS = 64
TWIN, OWN, USER, APPLICATION, STEM, SHAPE, SITE = range(7)
# How many of the latest runs each kind of kin offers. Earlier kinds are served first.
_OFFERS = 24, 24, 20, 24, 16, 24, 16


def _key(kind: int, *parts: Array) -> Array:
    """One number for several labels, or 0 where the first of them is unknown."""
    mixed = np.full(len(parts[0]), kind + 1, np.uint64)
    for part in parts:
        mixed = (mixed ^ part.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
    return np.where(parts[0] != 0, mixed.view(np.int64) | 1, 0)


def keys_of(runs: Array) -> Array:
    """The keys that each run is filed under, one for each kind of kin."""
    application, user = runs["application"], runs["user"]
    requested = np.nan_to_num(runs["requested"])
    time_limit = np.rint(requested[:, RUN_TIME] / runs["speed"])
    memory_limit = np.rint(requested[:, MEMORY])
    shape = runs["cpus"], *(np.minimum(limit, 2.0**62) for limit in (time_limit, memory_limit)), runs["queue"]
    return np.column_stack(
        [
            _key(TWIN, application, user, runs["arguments"], *shape),
            _key(OWN, user, application),
            _key(USER, user),
            application,
            _key(STEM, runs["stem"]),
            _key(SHAPE, np.ones_like(user), *shape),
            _key(SITE, np.ones_like(user)),
        ]
    )


def find_neighbours(store: Store, jobs: Array) -> Array:
    """For each job, runs that had ended at its submission: newest first, then blank rows."""
    numbers = np.zeros((len(jobs), NEIGHBOURS), np.int64)
    moments = zip(jobs["submit"].tolist(), jobs["number"].tolist(), strict=True)
    for row, keys, moment in zip(numbers, keys_of(jobs).tolist(), moments, strict=True):
        found: set[int] = set()
        for key, offer in zip(keys, _OFFERS, strict=True):
            if key and (room := NEIGHBOURS - len(found)):
                found.update(islice((n for n in store.recent(key, moment, offer) if n not in found), room))
        row[: len(found)] = sorted(found, reverse=True)
    return store.runs(numbers)
