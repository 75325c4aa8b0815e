"""The sidecar's job history: each job once, with what was predicted for it."""

import math
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from loadvane.common.hashing import key_of
from loadvane.jobs import order
from loadvane.jobs.estimator.estimator import Estimator
from loadvane.jobs.estimator.runs import Array
from loadvane.jobs.families import family_of
from loadvane.jobs.history import migration
from loadvane.jobs.history.database import connect, transaction
from loadvane.jobs.history.file_rows import FileRow, FileRowIndex, NewFile
from loadvane.jobs.history.fill_ins import FillIns, count_fill_ins, read_fill_ins
from loadvane.jobs.history.job_table import OUTCOME, JobTable, StoredJob
from loadvane.jobs.history.learning import OrderedLearning
from loadvane.jobs.history.summaries import SummaryCache
from loadvane.jobs.record import Job, Status, fuller
from loadvane.jobs.settings import EstimateSettings, HistorySettings

Entry = tuple[str | FileRow, Job]  # a job's identity, or its row if it has no id or time, and the job

_FORGOTTEN_AT_ONCE = 2000
# Deleting old jobs has a fixed cost, so it waits until a limit is exceeded by this much.
_SLACK_SECONDS, _SLACK_SHARE = 3600, 0.0005


@dataclass
class RecentRuns:
    """Oldest first. `outcomes` has the fields used, requested, estimate and upper, each by resource."""

    times: Sequence[float]
    statuses: Sequence[Status]
    outcomes: Array


class JobHistory:
    """Writes happen in `transaction`. After a rollback, make a new History."""

    def __init__(self, path: Path, settings: EstimateSettings) -> None:
        self._db = connect(path)
        try:
            migration.change_tables(self._db)
            self.migrating, self.summaries = migration.is_unfinished(self._db), SummaryCache(self._db)
            self._records = JobTable(self._db, self.summaries)
            self._rows = FileRowIndex(self._db, self._records)
            self.learning = OrderedLearning(self._db, self._records, self.summaries, settings)
        except BaseException:
            self._db.close()
            raise

    @property
    def estimator(self) -> Estimator:
        return self.learning.estimator

    def migrate(self, now: float) -> None:
        """One step, while `migrating`. Until then, no job may be added."""
        migration.move_jobs(self._db, self._records, self._rows, now)
        self.migrating = migration.is_unfinished(self._db)

    def transaction(self) -> AbstractContextManager[None]:
        return transaction(self._db)

    def close(self) -> None:
        self._db.close()

    def copy_to(self, path: Path) -> None:
        path.unlink(missing_ok=True)
        path.touch(0o600)
        with closing(sqlite3.connect(path)) as copy:
            self._db.backup(copy)

    def size(self) -> int:
        return int(self._db.execute("SELECT jobs FROM totals").fetchone()[0])

    def fill_ins(self) -> list[FillIns]:
        return read_fill_ins(self._db)

    def position(self, source: str) -> bytes | None:
        row = self._db.execute("SELECT position FROM positions WHERE source = ?", (source,)).fetchone()
        return bytes(row[0]) if row else None

    def save_positions(self, positions: Mapping[str, bytes]) -> None:
        self._db.executemany("INSERT OR REPLACE INTO positions VALUES (?, ?)", positions.items())

    def add(self, entries: Sequence[Entry], now: float) -> int:
        """Store jobs, and return how many were new. Jobs as old as deleted ones may be repeats, and are ignored."""
        (cutoff,) = self._db.execute("SELECT forgotten_before FROM totals").fetchone()
        keys = [key_of(name if isinstance(name, str) else name.identity) for name, _ in entries]
        stored = self._records.find(keys)
        latest, rows, new = dict(stored), [], 0
        for key, (name, job) in zip(keys, entries, strict=True):
            row = None if isinstance(name, str) else name
            incoming = StoredJob(key, order.dated_place(job, key) or (row and row.place) or b"\0", job, now)
            if order.DATED < incoming.place < order.at(cutoff):
                continue
            if key in latest:
                if row and latest[key].migrated:
                    self._rows.drop_migrated(key)
                latest[key] = _merged(latest[key], incoming)
            elif row and row.again and (old := self._take_earlier(row, job, keys)):
                # An edited row keeps its place among the others.
                place = incoming.place if old.migrated else order.dated_place(job, key) or old.place
                latest[key] = incoming._replace(seen=old.seen, place=place)
            else:
                latest[key], new = incoming, new + 1
            rows += [(row, key, job)] if row else []
        changed = [one for key, one in latest.items() if one != stored.get(key)]
        self._records.remove(stored[one.key] for one in changed if one.key in stored)
        self._records.insert(changed)
        count_fill_ins(self._db, ((stored[one.key].job if one.key in stored else None, one.job) for one in changed))
        self._rows.add(rows)
        if changed:
            self.learning.jobs_changed()
        return new

    def replace_earlier(self, file: NewFile) -> int:
        """If the file is an edited or moved earlier one, drop the earlier rows. Returns how many were dropped."""
        self.learning.jobs_changed()
        return self._rows.replace_earlier(file)

    def _take_earlier(self, row: FileRow, job: Job, read: list[int]) -> StoredJob | None:
        """Remove what this row was stored as before it was edited, or by an earlier release."""
        key = self._rows.take_edited(row, read) or self._rows.take_migrated(job)
        if old := None if key is None else self._records.find([key]).get(key):
            self._records.remove([old])
        return old

    def forget_old(self, now: float, limits: HistorySettings) -> bool:
        """Drop some of the oldest jobs, if there are too many or they are too old. Returns whether it did."""
        # Age counts back from the newest job, so that an old log, or an idle cluster, keeps its history.
        _, stop = self.learning.span(now)
        (last,) = self._db.execute("SELECT max(place) FROM jobs WHERE place < ?", (stop,)).fetchone()
        newest = order.time_at(last or order.FIRST)
        cutoff = min(newest, now) - limits.retention
        excess = self.size() - self._records.count("place >= ?", stop) - limits.max_jobs
        if self._nth_oldest(0) >= cutoff - _SLACK_SECONDS:
            cutoff = 0
        if excess > limits.max_jobs * _SLACK_SHARE:
            cutoff = max(cutoff, min(self._nth_oldest(min(excess, _FORGOTTEN_AT_ONCE)), newest))
        if cutoff <= self._nth_oldest(0):
            return False
        cutoff = min(cutoff, self._nth_oldest(_FORGOTTEN_AT_ONCE) + 1)
        dropped = self._db.execute(
            "DELETE FROM jobs WHERE place > ? AND place < ? RETURNING key", (order.DATED, order.at(cutoff))
        ).fetchall()
        self._db.execute(
            "UPDATE totals SET jobs = jobs - ?, revision = revision + 1, forgotten_before = max(forgotten_before, ?)",
            (len(dropped), cutoff),
        )
        self._rows.forget([key for (key,) in dropped])
        self.learning.store.forget(cutoff)
        self.learning.jobs_changed()
        return True

    def latest(self, name: str, count: int) -> RecentRuns:
        """The last runs of one exact name, or of a family."""
        rows = self._db.execute(
            f"SELECT time, status, outcome FROM jobs WHERE {_latest(name)}", (name, count)
        ).fetchall()
        times, statuses, outcomes = zip(*reversed(rows), strict=True) if rows else ((), (), ())
        return RecentRuns(times, statuses, np.frombuffer(b"".join(outcomes), OUTCOME))

    def latest_records(self, name: str, count: int) -> list[StoredJob]:
        return self._records.select(_latest(name), name, count)

    def learn_copies(self, records: Sequence[StoredJob], now: float) -> None:
        """Fill an empty history, at once, with some of another's records."""
        with self.transaction():
            self._records.insert(records)
        while self.learning.step(now, may_rewind=False):
            pass

    def _nth_oldest(self, index: int) -> float:
        """Its end time. Jobs without any date do not count, since they are never deleted."""
        row = self._db.execute(
            "SELECT place FROM jobs WHERE place > ? ORDER BY place LIMIT 1 OFFSET ?", (order.DATED, index)
        ).fetchone()
        return order.time_at(row[0]) if row else math.inf


def _latest(name: str) -> str:
    named = "family = ?" if name == family_of(name) else "application = ? AND application != family"
    return f"learned = 1 AND {named} ORDER BY place DESC LIMIT ?"


def _merged(known: StoredJob, incoming: StoredJob) -> StoredJob:
    """What is kept of two records under one key."""
    old, new = known.job, incoming.job
    if known.migrated:  # prefer the new record, unless its log has no memory figure
        if new.memory is None and old.memory is not None:
            return known
        job, place = new, incoming.place
    else:  # without an identity, the key is a line of a file, and that line has been edited
        job, place = new if new.identity() is None else fuller(old, new), min(known.place, incoming.place)
    place = order.dated_place(job, known.key) or place
    return known if (job, place) == (old, known.place) else known._replace(job=job, place=place, migrated=False)
