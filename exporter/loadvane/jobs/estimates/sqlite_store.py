"""The estimator's store as tables in the caller's database, written in the caller's transaction."""

import sqlite3
from collections import Counter

import msgspec
import numpy as np

from loadvane.jobs.estimates.neighbours import filing_keys
from loadvane.jobs.estimates.runs import RUN, Array
from loadvane.jobs.estimates.store import Moment

_SCHEMA = (
    "TABLE IF NOT EXISTS estimator_runs (number INTEGER PRIMARY KEY, time REAL, run BLOB)",
    "INDEX IF NOT EXISTS estimator_runs_by_time ON estimator_runs (time)",
    "TABLE IF NOT EXISTS estimator_filed (key INTEGER, time REAL, number INTEGER,"
    " PRIMARY KEY (key, time, number)) WITHOUT ROWID",
    "TABLE IF NOT EXISTS estimator_counts (key INTEGER PRIMARY KEY, runs INTEGER)",
    "TABLE IF NOT EXISTS estimator_recorded (key INTEGER, time REAL, number INTEGER, value BLOB,"
    " UNIQUE (key, time, number))",
    "INDEX IF NOT EXISTS estimator_recorded_by_time ON estimator_recorded (time)",
    "TABLE IF NOT EXISTS estimator_state (key INTEGER PRIMARY KEY, value BLOB)",
)
_LATEST = "WHERE key = ? AND (time, number) < (?, ?) ORDER BY time DESC, number DESC LIMIT"


class SqliteStore:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection
        for statement in _SCHEMA:
            connection.execute(f"CREATE {statement}")

    def add(self, runs: Array, keys: Array) -> None:
        rows = zip(runs["number"].tolist(), runs["end"].tolist(), (run.tobytes() for run in runs), strict=True)
        self._db.executemany("INSERT INTO estimator_runs VALUES (?, ?, ?)", rows)
        entries = _entries(runs, keys)
        self._db.executemany("INSERT INTO estimator_filed VALUES (?, ?, ?)", entries)
        self._db.executemany(
            "INSERT INTO estimator_counts VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET runs = runs + excluded.runs",
            Counter(key for key, _, _ in entries).items(),
        )

    def recent(self, key: int, before: Moment, count: int) -> list[int]:
        rows = self._db.execute(f"SELECT number FROM estimator_filed {_LATEST} ?", (key, *before, count))
        return [number for (number,) in rows]

    def runs(self, numbers: Array) -> Array:
        wanted, places = np.unique(numbers, return_inverse=True)
        rows = self._db.execute(
            "SELECT run FROM json_each(?) LEFT JOIN estimator_runs ON number = value ORDER BY key",
            (msgspec.json.encode(wanted.tolist()).decode(),),
        )
        blank = bytes(RUN.itemsize)
        return np.frombuffer(b"".join(run or blank for (run,) in rows), RUN).take(places.reshape(numbers.shape))

    def count(self, key: int) -> int:
        row = self._db.execute("SELECT runs FROM estimator_counts WHERE key = ?", (key,)).fetchone()
        return int(row[0]) if row else 0

    def record(self, key: int, moment: Moment, value: bytes) -> None:
        self._db.execute("INSERT INTO estimator_recorded VALUES (?, ?, ?, ?)", (key, *moment, value))

    def recall(self, key: int, before: Moment) -> bytes | None:
        row = self._db.execute(f"SELECT value FROM estimator_recorded {_LATEST} 1", (key, *before)).fetchone()
        return bytes(row[0]) if row else None

    def put(self, key: int, value: bytes) -> None:
        self._db.execute("INSERT OR REPLACE INTO estimator_state VALUES (?, ?)", (key, value))

    def get(self, key: int) -> bytes | None:
        row = self._db.execute("SELECT value FROM estimator_state WHERE key = ?", (key,)).fetchone()
        return bytes(row[0]) if row else None

    def forget(self, before: float) -> None:
        """Drop the runs that ended before a time, and all that is known of applications left with none.

        Runs from a log without times sit at time 0, and stay.
        """
        while rows := self._db.execute(
            "SELECT run FROM estimator_runs WHERE time > 0 AND time < ? LIMIT 2000", (before,)
        ).fetchall():
            runs = np.frombuffer(b"".join(run for (run,) in rows), RUN)
            self._db.executemany("DELETE FROM estimator_runs WHERE number = ?", zip(runs["number"].tolist()))
            entries = _entries(runs, filing_keys(runs))
            self._db.executemany("DELETE FROM estimator_filed WHERE (key, time, number) = (?, ?, ?)", entries)
            for key, dropped in Counter(key for key, _, _ in entries).items():
                self._db.execute("UPDATE estimator_counts SET runs = runs - ? WHERE key = ?", (dropped, key))
                if not self.count(key):
                    for table in "counts", "state", "recorded":
                        self._db.execute(f"DELETE FROM estimator_{table} WHERE key = ?", (key,))
        # A key's last value from before that time is still its value after it.
        self._db.execute(
            "DELETE FROM estimator_recorded AS old WHERE time < ?1 AND EXISTS (SELECT 1 FROM estimator_recorded"
            " WHERE key = old.key AND (time, number) > (old.time, old.number) AND time < ?1)",
            (before,),
        )


def _entries(runs: Array, keys: Array) -> list[tuple[int, float, int]]:
    rows = zip(keys.tolist(), runs["end"].tolist(), runs["number"].tolist(), strict=True)
    return [(key, end, number) for row, end, number in rows for key in row if key]
