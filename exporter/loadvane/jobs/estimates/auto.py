"""`auto`: quantiles of the closest kin."""

import numpy as np

from loadvane.jobs.estimates.evidence import UNRELATED, kill_floors, kinship, needed, own_runs
from loadvane.jobs.estimates.runs import Array
from loadvane.jobs.estimates.store import Store
from loadvane.jobs.record import RESOURCES


class Auto:
    def __init__(self, store: Store) -> None:
        self._store = store

    def estimate(self, jobs: Array, past: Array, miss_rate: float) -> tuple[Array, Array]:
        estimate, upper = np.full((2, len(jobs), len(RESOURCES)), np.nan)
        kin = kinship(jobs, past)
        for resource in range(len(RESOURCES)):
            values = needed(past, resource)
            usable = np.where(np.isnan(values), UNRELATED, kin)
            closest = (usable == usable.min(axis=1, keepdims=True)) & (usable < UNRELATED)
            ordered, count = np.sort(np.where(closest, values, np.nan)), closest.sum(axis=1)
            floors = kill_floors(past, own_runs(jobs, past, kin), resource)
            rows = np.arange(len(jobs))
            estimate[:, resource] = np.maximum(ordered[rows, count // 2], floors[0])
            high = ordered[rows, (count * (1 - miss_rate)).astype(int)] * (1.1 + 1 / count.clip(1))
            upper[:, resource] = np.maximum(high, floors[1])
        return estimate, upper
