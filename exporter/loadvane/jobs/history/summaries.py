"""A cache of what is published about each recently active application, and about each user's runs of it."""

import math
import sqlite3
import time
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

import msgspec

from loadvane.jobs.families import family_of
from loadvane.jobs.record import Job

_MAX_REFRESHES = 25  # in one call; on average, one a second
_MAX_SECONDS = 0.5  # of one call
_BATCH = 32
_BY_KEY = "user = ? AND application = ?"
_MIN_RUNS = 3  # with so many runs of an exact name, a user gets a summary for it as well as for its family


class SummaryKey(NamedTuple):
    user: str  # empty for all users together
    application: str  # a family, or an exact name


class SummaryFilter(NamedTuple):
    """Selects the `limit` summaries with the most runs. Without `applications`, names are grouped by family."""

    per_user: bool
    applications: Collection[str] | None
    limit: int

    def condition(self) -> str:
        if self.applications is None:
            return "per_user = :per_user AND by_default = 1"
        return f"user {'!=' if self.per_user else '='} '' AND application IN (SELECT value FROM json_each(:names))"

    def parameters(self) -> dict[str, object]:
        return self._asdict() | {"names": msgspec.json.encode(self.applications).decode()}


class SummaryCache:
    """It is kept in the database, so that a restart computes nothing again."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection
        self._refreshed_until = dict.fromkeys((False, True), -math.inf)  # by `per_user`

    def add_runs(self, jobs: Iterable[tuple[Job, float]]) -> None:
        """Count these jobs and invalidate their summaries. Each comes with the time when it was read."""
        runs: dict[SummaryKey, tuple[float, int]] = {}
        for job, seen in jobs:
            for key in _keys_of(job):
                latest, count = runs.get(key, (seen, 0))
                runs[key] = max(latest, seen), count + 1
        self._db.executemany(
            f"INSERT INTO summaries VALUES (?1, ?2, ?1 != '', ?3 OR (?1 != '' AND ?5 >= {_MIN_RUNS}), ?4, ?5,"
            " NULL, NULL) ON CONFLICT (user, application) DO UPDATE SET seen = max(seen, ?4), runs = runs + ?5,"
            f" revision = NULL, by_default = ?3 OR (per_user AND runs + ?5 >= {_MIN_RUNS})",
            ((user, name, name == family_of(name), *figures) for (user, name), figures in runs.items()),
        )

    def remove_run(self, job: Job) -> None:
        for key in _keys_of(job):
            self._db.execute(f"UPDATE summaries SET runs = runs - 1, revision = NULL WHERE {_BY_KEY}", key)
            self._db.execute(f"DELETE FROM summaries WHERE {_BY_KEY} AND runs < 1", key)

    def expire(self, before: float) -> None:
        self._db.execute("DELETE FROM summaries WHERE seen < ?", (before,))

    def invalidate_if_changed(self, settings: str) -> None:
        if self._db.execute("UPDATE totals SET settings = ?1 WHERE settings != ?1", (settings,)).rowcount:
            self._db.execute("UPDATE summaries SET revision = NULL WHERE revision IS NOT NULL")

    def count(self, wanted: SummaryFilter) -> int:
        query = f"SELECT count(*) FROM summaries WHERE {wanted.condition()}"
        return int(self._db.execute(query, wanted.parameters()).fetchone()[0])

    def get(
        self, wanted: SummaryFilter, compute: Callable[[list[SummaryKey]], Iterable[bytes]]
    ) -> tuple[list[bytes], bool]:
        """The summaries, and whether invalid ones are left for the next call.

        Each job also moves the estimates of other applications a little. Those are refreshed at a limited rate.
        """
        (current,) = self._db.execute("SELECT revision FROM totals").fetchone()
        rows = self._db.execute(
            "SELECT coalesce(revision, -1), rowid, summary, user, application"
            f" FROM summaries WHERE {wanted.condition()} ORDER BY runs DESC, seen DESC LIMIT :limit",
            wanted.parameters(),
        ).fetchall()
        summaries = {row[1]: row[2] for row in rows}
        due = sorted((row for row in rows if row[0] < current), key=lambda row: row[0])
        invalid = sum(row[0] < 0 for row in due)
        since = max(self._refreshed_until[wanted.per_user], time.monotonic() - _MAX_REFRESHES)
        refreshes = min(int(time.monotonic() - since), len(due) - invalid)
        self._refreshed_until[wanted.per_user] = since + refreshes
        deadline, done = time.monotonic() + _MAX_SECONDS, 0
        while done < invalid + refreshes and time.monotonic() <= deadline:
            batch = due[done : min(done + _BATCH, invalid + refreshes)]
            made = dict(zip((row[1] for row in batch), compute([SummaryKey(*row[3:]) for row in batch]), strict=True))
            self._db.executemany(
                "UPDATE summaries SET revision = ?, summary = ? WHERE rowid = ?",
                ((current, summary, rowid) for rowid, summary in made.items()),
            )
            summaries |= made
            done += len(batch)
        return [summary for summary in summaries.values() if summary], done < invalid


def _keys_of(job: Job) -> list[SummaryKey]:
    names = {job.application, family_of(job.application)}
    return [SummaryKey(user, name) for user in {"", job.user or ""} for name in names]
