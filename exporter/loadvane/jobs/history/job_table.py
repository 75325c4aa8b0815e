"""The `jobs` table: each job's most complete record, and its place in the order of learning."""

import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

import msgspec
import numpy as np

from loadvane.jobs.families import family_of
from loadvane.jobs.history.summaries import SummaryCache
from loadvane.jobs.order import time_at
from loadvane.jobs.packed import decode, encode
from loadvane.jobs.record import Job
from loadvane.jobs.resources import RESOURCES

OUTCOME = np.dtype([(name, "<f4", len(RESOURCES)) for name in ("used", "requested", "estimate", "upper")])
_NO_OUTCOME = np.full(1, np.nan, OUTCOME).tobytes()  # of the full size, so that a row does not grow when it is learned


class StoredJob(NamedTuple):
    key: int
    place: bytes
    job: Job
    seen: float  # when it was first read
    learned: bool = False  # at least once
    migrated: bool = False  # an earlier release read it, and it has not been read since


class JobTable:
    def __init__(self, connection: sqlite3.Connection, summaries: SummaryCache) -> None:
        self._db, self._summaries = connection, summaries

    def select(self, condition: str, *parameters: object) -> list[StoredJob]:
        rows = self._db.execute(
            f"SELECT key, place, record, seen, learned, migrated FROM jobs WHERE {condition}", parameters
        )
        return [StoredJob(key, place, decode(record), *rest) for key, place, record, *rest in rows]

    def find(self, keys: Iterable[int]) -> dict[int, StoredJob]:
        found = self.select("key IN (SELECT value FROM json_each(?))", msgspec.json.encode(list(keys)).decode())
        return {stored.key: stored for stored in found}

    def insert(self, jobs: Iterable[StoredJob]) -> None:
        rows = [
            (key, place, time_at(place), job.application, family_of(job.application), job.status, seen, migrated,
             _NO_OUTCOME, encode(job))
            for key, place, job, seen, _, migrated in jobs
        ]  # fmt: skip
        self._db.executemany("INSERT INTO jobs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, 0, ?, ?)", rows)
        if rows:
            self._db.execute("UPDATE totals SET jobs = jobs + ?", (len(rows),))

    def remove(self, jobs: Iterable[StoredJob]) -> None:
        """Also marks the place from which learning must be repeated."""
        for stored in jobs:
            self._db.execute("DELETE FROM jobs WHERE key = ?", (stored.key,))
            self._db.execute("UPDATE totals SET jobs = jobs - 1")
            if stored.learned:
                self._db.execute("UPDATE totals SET stale_from = min(coalesce(stale_from, ?1), ?1)", (stored.place,))
                self._summaries.remove_run(stored.job)

    def resize_outcomes(self) -> None:
        """Those that were stored for another number of resources are blank until their jobs are learned again."""
        self._db.execute("UPDATE jobs SET outcome = ?1 WHERE length(outcome) != length(?1)", (_NO_OUTCOME,))

    def count(self, condition: str, *parameters: object) -> int:
        return int(self._db.execute(f"SELECT count(*) FROM jobs WHERE {condition}", parameters).fetchone()[0])
