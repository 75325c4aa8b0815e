"""The applications, and each user's part of them, that have run lately, with what was last worked out about each."""

import math
import sqlite3
import time
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

import msgspec

from loadvane.jobs.families import family_of
from loadvane.jobs.record import Job

_FRESHENED_AT_ONCE = 25  # and one a second on average
_SECONDS_AT_ONCE = 0.5
_BATCH = 32
_ONE = "user = ? AND application = ?"
_RUNS_OF_ITS_OWN = 3  # from then on, a user's exact name is offered beside its family


class SummaryKey(NamedTuple):
    user: str
    application: str  # a family, or an exact name


Summarise = Callable[[list[SummaryKey]], Iterable[bytes]]


class SummaryFilter(NamedTuple):
    """The `most` subjects with the most runs: users' own if `own`. Without `applications`, names go by family."""

    own: bool
    applications: Collection[str] | None
    most: int

    def condition(self) -> str:
        if self.applications is None:
            return "own = :own AND offered = 1"
        return f"user {'!=' if self.own else '='} '' AND application IN (SELECT value FROM json_each(:names))"

    def parameters(self) -> dict[str, object]:
        names = None if self.applications is None else msgspec.json.encode(self.applications).decode()
        return {"own": self.own, "names": names, "most": self.most}


class SummaryCache:
    """Summaries are stored, so that a restart works out nothing again."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection
        self._freshened_until = dict.fromkeys((False, True), -math.inf)

    def note(self, jobs: Iterable[tuple[Job, float]]) -> None:
        """Each with the time when it was read."""
        runs: dict[SummaryKey, tuple[float, int]] = {}
        for job, seen in jobs:
            for subject in _keys_of(job):
                latest, count = runs.get(subject, (seen, 0))
                runs[subject] = max(latest, seen), count + 1
        self._db.executemany(
            f"INSERT INTO subjects VALUES (?1, ?2, ?1 != '', ?3 OR (?1 != '' AND ?5 >= {_RUNS_OF_ITS_OWN}), ?4, ?5,"
            " NULL, NULL) ON CONFLICT (user, application) DO UPDATE SET seen = max(seen, ?4), runs = runs + ?5,"
            f" revision = NULL, offered = ?3 OR (own AND runs + ?5 >= {_RUNS_OF_ITS_OWN})",
            ((user, name, name == family_of(name), *figures) for (user, name), figures in runs.items()),
        )

    def withdraw(self, job: Job) -> None:
        for subject in _keys_of(job):
            self._db.execute(f"UPDATE subjects SET runs = runs - 1, revision = NULL WHERE {_ONE}", subject)
            self._db.execute(f"DELETE FROM subjects WHERE {_ONE} AND runs < 1", subject)

    def outdate(self, jobs: Iterable[Job]) -> None:
        subjects = {subject for job in jobs for subject in _keys_of(job)}
        self._db.executemany(f"UPDATE subjects SET revision = NULL WHERE {_ONE}", subjects)

    def expire(self, before: float) -> None:
        self._db.execute("DELETE FROM subjects WHERE seen < ?", (before,))

    def adopt_settings(self, settings: str) -> None:
        if self._db.execute("UPDATE totals SET settings = ?1 WHERE settings != ?1", (settings,)).rowcount:
            self._db.execute("UPDATE subjects SET revision = NULL WHERE revision IS NOT NULL")

    def count(self, selection: SummaryFilter) -> int:
        return int(
            self._db.execute(
                f"SELECT count(*) FROM subjects WHERE {selection.condition()}", selection.parameters()
            ).fetchone()[0]
        )

    def summaries(self, selection: SummaryFilter, summarise: Summarise) -> tuple[list[bytes], bool]:
        """Also says whether some that have new runs are still to be done.

        What is learned from one application moves the others' estimates a little, so those are redone a few at a time.
        """
        (current,) = self._db.execute("SELECT revision FROM totals").fetchone()
        rows = self._db.execute(
            "SELECT coalesce(revision, -1), rowid, summary, user, application"
            f" FROM subjects WHERE {selection.condition()} ORDER BY runs DESC, seen DESC LIMIT :most",
            selection.parameters(),
        ).fetchall()
        summaries = {row[1]: row[2] for row in rows}
        due = sorted((row for row in rows if row[0] < current), key=lambda row: row[0])
        changed = sum(row[0] < 0 for row in due)
        since = max(self._freshened_until[selection.own], time.monotonic() - _FRESHENED_AT_ONCE)
        freshened = min(int(time.monotonic() - since), len(due) - changed)
        self._freshened_until[selection.own] = since + freshened
        deadline, done = time.monotonic() + _SECONDS_AT_ONCE, 0
        while done < changed + freshened and time.monotonic() <= deadline:
            batch = due[done : min(done + _BATCH, changed + freshened)]
            made = dict(zip((row[1] for row in batch), summarise([SummaryKey(*row[3:]) for row in batch]), strict=True))
            self._db.executemany(
                "UPDATE subjects SET revision = ?, summary = ? WHERE rowid = ?",
                ((current, summary, rowid) for rowid, summary in made.items()),
            )
            summaries |= made
            done += len(batch)
        return [summary for summary in summaries.values() if summary], done < changed


def _keys_of(job: Job) -> list[SummaryKey]:
    names = {job.application, family_of(job.application)}
    return [SummaryKey(user, name) for user in {"", job.user or ""} for name in names]
