"""The applications, and each user's part of them, that have run lately, with what was last worked out about each."""

import math
import sqlite3
import time
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

import msgspec

from loadvane.jobs.estimates.runs import memory_shares
from loadvane.jobs.record import Job

_FRESHENED_AT_ONCE = 25  # and one a second on average
_SECONDS_AT_ONCE = 0.5
_BATCH = 32
_LISTED = "own = :own AND (:names IS NULL OR application IN (SELECT value FROM json_each(:names)))"


class Subject(NamedTuple):
    user: str
    application: str
    # The most that the scheduler ever allowed it, with memory in the log's scope. Infinite if there was no limit.
    longest_grant: float
    largest_grant: float


Summarise = Callable[[list[Subject]], Iterable[bytes]]


class Selection(NamedTuple):
    """The `most` subjects with the most runs: users' own if `own`, else whole applications."""

    own: bool
    applications: Collection[str] | None
    most: int

    def parameters(self) -> dict[str, object]:
        names = None if self.applications is None else msgspec.json.encode(self.applications).decode()
        return {"own": self.own, "names": names, "most": self.most}


class Subjects:
    """Summaries are stored, so that a restart works out nothing again."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection
        self._freshened_until = dict.fromkeys((False, True), -math.inf)

    def note(self, jobs: Iterable[Job], now: float) -> None:
        seen: dict[tuple[str, str], tuple[int, float, float]] = {}
        for job in jobs:
            memory = (job.requested_memory or math.inf) / memory_shares(
                job.memory_scope, job.cpus, job.tasks, job.nodes
            )
            for user in {"", job.user or ""}:
                runs, longest, largest = seen.get((user, job.application), (0, 0, 0))
                seen[user, job.application] = (
                    runs + 1,
                    max(longest, job.requested_time or math.inf),
                    max(largest, memory),
                )
        self._db.executemany(
            "INSERT INTO subjects VALUES (?, ?, ?, ?, ?, ?, ?, NULL, NULL) ON CONFLICT (user, application) DO UPDATE"
            " SET seen = excluded.seen, runs = runs + excluded.runs, revision = NULL,"
            " longest_grant = max(longest_grant, excluded.longest_grant),"
            " largest_grant = max(largest_grant, excluded.largest_grant)",
            ((user, application, bool(user), now, *figures) for (user, application), figures in seen.items()),
        )

    def expire(self, before: float) -> None:
        self._db.execute("DELETE FROM subjects WHERE seen < ?", (before,))

    def adopt_settings(self, settings: str) -> None:
        if self._db.execute("UPDATE totals SET settings = ?1 WHERE settings != ?1", (settings,)).rowcount:
            self._db.execute("UPDATE subjects SET revision = NULL WHERE revision IS NOT NULL")

    def count(self, selection: Selection) -> int:
        return int(
            self._db.execute(f"SELECT count(*) FROM subjects WHERE {_LISTED}", selection.parameters()).fetchone()[0]
        )

    def summaries(self, selection: Selection, summarise: Summarise) -> tuple[list[bytes], bool]:
        """Also says whether some that have new runs are still to be done.

        What is learned from one application moves the others' estimates a little, so those are redone a few at a time.
        """
        (current,) = self._db.execute("SELECT revision FROM totals").fetchone()
        rows = self._db.execute(
            "SELECT coalesce(revision, -1), rowid, summary, user, application, longest_grant, largest_grant"
            f" FROM subjects WHERE {_LISTED} ORDER BY runs DESC, seen DESC LIMIT :most",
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
            made = dict(zip((row[1] for row in batch), summarise([Subject(*row[3:]) for row in batch]), strict=True))
            self._db.executemany(
                "UPDATE subjects SET revision = ?, summary = ? WHERE rowid = ?",
                ((current, summary, rowid) for rowid, summary in made.items()),
            )
            summaries |= made
            done += len(batch)
        return [summary for summary in summaries.values() if summary], done < changed
