"""Where the estimator keeps what it has learned."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Callable
from typing import Protocol

import numpy as np

from loadvane.jobs.estimator.runs import RUN, Array

# A time, then a run's number to break ties. Runs are numbered from 1 as they are learned.
Moment = tuple[float, int]
# Keys that are hashes are odd. These hold what belongs to no application.
PROGRESS_KEY, LEARNER_KEY, SURPLUS_KEY, WEIGHTS_KEY, VERSION_KEY = 2, 4, 6, 8, 10
_COPIED_AT_ONCE = 8192


class RunStore(Protocol):
    def add(self, runs: Array, keys: Array) -> None:
        """Index each run, by its end, under its row of keys. The key 0 is skipped."""

    def recent(self, key: int, before: Moment, count: int) -> list[int]:
        """The numbers of the latest runs under a key, newest first."""

    def latest(self, key: int, count: int) -> Array:
        """The latest runs themselves, whenever they ended, newest first."""

    def runs(self, numbers: Array) -> Array:
        """Runs in the shape of `numbers`, with zeros for a number that has none."""

    def count(self, key: int) -> int: ...

    def record(self, key: int, moment: Moment, value: bytes) -> None:
        """Add to a key's values through time."""

    def recall(self, key: int, before: Moment) -> bytes | None:
        """The last value recorded before a moment."""

    def put(self, key: int, value: bytes) -> None:
        """Replace a key's working state."""

    def get(self, key: int) -> bytes | None: ...


class MemoryRunStore:
    """For one pass over a log."""

    def __init__(self) -> None:
        self._runs = np.zeros(1024, RUN)
        self._ends: list[Moment] = [(0, 0)]
        self._filed: dict[int, list[int]] = defaultdict(list)
        self._recorded: dict[int, list[tuple[Moment, bytes]]] = defaultdict(list)
        self._state: dict[int, bytes] = {}

    def add(self, runs: Array, keys: Array) -> None:
        while len(self._runs) <= runs["number"][-1]:
            self._runs = np.concatenate([self._runs, np.zeros_like(self._runs)])
        self._runs[runs["number"]] = runs
        ends = self._ends
        for end, number, row in zip(runs["end"].tolist(), runs["number"].tolist(), keys.tolist(), strict=True):
            ends.append((end, number))
            for key in filter(None, row):
                filed = self._filed[key]
                if filed and end < ends[filed[-1]][0]:
                    insort(filed, number, key=ends.__getitem__)
                else:
                    filed.append(number)

    def recent(self, key: int, before: Moment, count: int) -> list[int]:
        if not (filed := self._filed.get(key)):
            return []
        stop = bisect_left(filed, before, key=self._ends.__getitem__)
        return filed[stop - 1 : stop - count - 1 if stop > count else None : -1] if stop else []

    def latest(self, key: int, count: int) -> Array:
        return self.runs(np.array(self.recent(key, (np.inf, 0), count), np.int64))

    def runs(self, numbers: Array) -> Array:
        return self._runs.take(numbers)

    def count(self, key: int) -> int:
        return len(self._filed.get(key, ()))

    def record(self, key: int, moment: Moment, value: bytes) -> None:
        insort(self._recorded[key], (moment, value))

    def recall(self, key: int, before: Moment) -> bytes | None:
        recorded = self._recorded.get(key, [])
        stop = bisect_left(recorded, (before,))
        return recorded[stop - 1][1] if stop else None

    def put(self, key: int, value: bytes) -> None:
        self._state[key] = value

    def get(self, key: int) -> bytes | None:
        return self._state.get(key)

    def copy_to(self, empty: RunStore, keys_of: Callable[[Array], Array]) -> None:
        """`keys_of` gives the keys that the runs were added with."""
        runs = self._runs[1 : len(self._ends)]
        for start in range(0, len(runs), _COPIED_AT_ONCE):
            empty.add(part := runs[start : start + _COPIED_AT_ONCE], keys_of(part))
        for key, recorded in self._recorded.items():
            for moment, value in recorded:
                empty.record(key, moment, value)
        for key, value in self._state.items():
            empty.put(key, value)
