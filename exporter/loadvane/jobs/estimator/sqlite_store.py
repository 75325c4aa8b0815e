"""The estimator's store as tables in the caller's database, written in the caller's transaction."""

import sqlite3
from collections import Counter
from itertools import chain, pairwise

import msgspec
import numpy as np

from loadvane.jobs.estimator.neighbours import index_keys
from loadvane.jobs.estimator.runs import RUN, Array
from loadvane.jobs.estimator.store import Moment

_SCHEMA = (
    "TABLE IF NOT EXISTS estimator_runs (number INTEGER PRIMARY KEY, time REAL, run BLOB)",
    "INDEX IF NOT EXISTS estimator_runs_by_time ON estimator_runs (time)",
    "TABLE IF NOT EXISTS estimator_filed (key INTEGER, time REAL, number INTEGER,"
    " PRIMARY KEY (key, time, number)) WITHOUT ROWID",
    "TABLE IF NOT EXISTS estimator_counts (key INTEGER PRIMARY KEY, runs INTEGER)",
    "TABLE IF NOT EXISTS estimator_recorded (key INTEGER, time REAL, number INTEGER, value BLOB,"
    " UNIQUE (key, time, number))",
    "INDEX IF NOT EXISTS estimator_recorded_by_time ON estimator_recorded (time, number)",
    "TABLE IF NOT EXISTS estimator_state (key INTEGER PRIMARY KEY, value BLOB)",
    # A checkpoint is a count of runs. `undo` has each key's state at it, if that changed before the next checkpoint.
    "TABLE IF NOT EXISTS estimator_checkpoints (number INTEGER PRIMARY KEY, label BLOB)",
    "TABLE IF NOT EXISTS estimator_undo (checkpoint INTEGER, key INTEGER, value BLOB, UNIQUE (checkpoint, key))",
)
_GAP_PER_AGE = 3  # checkpoints thin out with age, so a rewind undoes at most four times as many runs as it must
_LATEST = "WHERE key = ? AND (time, number) < (?, ?) ORDER BY time DESC, number DESC LIMIT"


class SqliteRunStore:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection
        self._create()

    def _create(self) -> None:
        for statement in _SCHEMA:
            self._db.execute(f"CREATE {statement}")

    def clear(self) -> None:
        """Whatever layout the tables had."""
        tables = self._db.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name GLOB 'estimator_*'")
        for (table,) in tables.fetchall():
            self._db.execute(f"DROP TABLE {table}")
        self._create()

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

    def latest(self, key: int, count: int) -> Array:
        rows = self._db.execute(
            "SELECT run FROM estimator_filed AS filed JOIN estimator_runs USING (number)"
            " WHERE key = ? ORDER BY filed.time DESC, filed.number DESC LIMIT ?",
            (key, count),
        )
        return _as_runs(rows)

    def runs(self, numbers: Array) -> Array:
        wanted, places = np.unique(numbers, return_inverse=True)
        rows = self._db.execute(
            "SELECT ifnull(run, zeroblob(?)) FROM json_each(?) LEFT JOIN estimator_runs ON number = value ORDER BY key",
            (RUN.itemsize, msgspec.json.encode(wanted.tolist()).decode()),
        )
        return _as_runs(rows).take(places.reshape(numbers.shape))

    def count(self, key: int) -> int:
        row = self._db.execute("SELECT runs FROM estimator_counts WHERE key = ?", (key,)).fetchone()
        return int(row[0]) if row else 0

    def record(self, key: int, moment: Moment, value: bytes) -> None:
        self._db.execute("INSERT INTO estimator_recorded VALUES (?, ?, ?, ?)", (key, *moment, value))

    def recall(self, key: int, before: Moment) -> bytes | None:
        row = self._db.execute(f"SELECT value FROM estimator_recorded {_LATEST} 1", (key, *before)).fetchone()
        return bytes(row[0]) if row else None

    def put(self, key: int, value: bytes) -> None:
        self._db.execute(
            "INSERT INTO estimator_undo SELECT number, ?1, (SELECT value FROM estimator_state WHERE key = ?1)"
            " FROM (SELECT number FROM estimator_checkpoints ORDER BY number DESC LIMIT 1)"
            " WHERE NOT EXISTS (SELECT 1 FROM estimator_undo WHERE checkpoint = number AND key = ?1)",
            (key,),
        )
        self._db.execute("INSERT OR REPLACE INTO estimator_state VALUES (?, ?)", (key, value))

    def get(self, key: int) -> bytes | None:
        row = self._db.execute("SELECT value FROM estimator_state WHERE key = ?", (key,)).fetchone()
        return bytes(row[0]) if row else None

    def checkpoint(self, learned: int, label: bytes, spacing: int) -> None:
        """Make it possible to come back to this moment, unless the last such is fewer than `spacing` runs ago."""
        numbers = [number for (number,) in self._db.execute("SELECT number FROM estimator_checkpoints ORDER BY 1")]
        if learned - max(numbers, default=0) < spacing:
            return
        self._db.execute("INSERT INTO estimator_checkpoints VALUES (?, ?)", (learned, label))
        before = 0
        for number, after in pairwise([*numbers, learned]):
            if after - before > _GAP_PER_AGE * (learned - after):
                before = number
                continue
            if before:
                self._db.execute(
                    "UPDATE OR IGNORE estimator_undo SET checkpoint = ? WHERE checkpoint = ?", (before, number)
                )
            self._drop_checkpoints(number, number)

    def last_checkpoint(self, before: bytes) -> tuple[int, bytes]:
        """The last with a lower label, and that label. The empty store is checkpoint 0."""
        query = "SELECT number, label FROM estimator_checkpoints WHERE label < ? ORDER BY number DESC LIMIT 1"
        number, label = self._db.execute(query, (before,)).fetchone() or (0, b"")
        return number, label

    def rewind(self, checkpoint: int, most: int) -> bool:
        """Undo up to `most` runs. Returns whether the store is back at the checkpoint: until then it is unusable."""
        if not checkpoint:
            self.clear()
            return True
        runs = self._select("number > ? ORDER BY number DESC LIMIT ?", checkpoint, most)
        if len(runs):
            self._unfile(runs)
            self._db.execute(
                "DELETE FROM estimator_recorded WHERE (time, number) >= (?1, ?2) AND number >= ?2",
                (float(runs["end"].min()), int(runs["number"].min())),
            )
        if len(runs) == most:
            return False
        for key, value in self._db.execute(
            "SELECT key, value FROM estimator_undo WHERE checkpoint >= ? ORDER BY checkpoint DESC", (checkpoint,)
        ):
            self._db.execute("DELETE FROM estimator_state WHERE key = ?", (key,))
            if value is not None:
                self._db.execute("INSERT INTO estimator_state VALUES (?, ?)", (key, value))
        self._db.execute("DELETE FROM estimator_undo WHERE checkpoint >= ?", (checkpoint,))
        self._db.execute("DELETE FROM estimator_checkpoints WHERE number > ?", (checkpoint,))
        return True

    def _drop_checkpoints(self, first: int, last: int) -> None:
        self._db.execute("DELETE FROM estimator_checkpoints WHERE number BETWEEN ? AND ?", (first, last))
        self._db.execute("DELETE FROM estimator_undo WHERE checkpoint BETWEEN ? AND ?", (first, last))

    def _select(self, condition: str, *parameters: float) -> Array:
        return _as_runs(self._db.execute(f"SELECT run FROM estimator_runs WHERE {condition}", parameters))

    def _unfile(self, runs: Array) -> list[int]:
        """Returns the keys that are left with no run."""
        self._db.executemany("DELETE FROM estimator_runs WHERE number = ?", zip(runs["number"].tolist()))
        entries = _entries(runs, index_keys(runs))
        self._db.executemany("DELETE FROM estimator_filed WHERE (key, time, number) = (?, ?, ?)", entries)
        dropped = Counter(key for key, _, _ in entries)
        self._db.executemany("UPDATE estimator_counts SET runs = runs - ?2 WHERE key = ?1", dropped.items())
        emptied = [key for key in dropped if not self.count(key)]
        self._db.executemany("DELETE FROM estimator_counts WHERE key = ?", zip(emptied))
        return emptied

    def forget(self, before: float) -> None:
        """Drop the runs that ended before a time, and all that is known of applications left with none.

        Runs from a log without times sit at time 0, and stay.
        """
        while len(runs := self._select("time > 0 AND time < ? LIMIT 2000", before)):
            emptied = list(zip(self._unfile(runs)))
            for table in "state", "recorded":
                self._db.executemany(f"DELETE FROM estimator_{table} WHERE key = ?", emptied)
            self._drop_checkpoints(0, int(runs["number"].max()) - 1)  # a forgotten run cannot be undone
        # A key's last value from before that time is still its value after it.
        self._db.execute(
            "DELETE FROM estimator_recorded AS old WHERE time < ?1 AND EXISTS (SELECT 1 FROM estimator_recorded"
            " WHERE key = old.key AND (time, number) > (old.time, old.number) AND time < ?1)",
            (before,),
        )


def _as_runs(rows: sqlite3.Cursor) -> Array:
    return np.frombuffer(b"".join(chain.from_iterable(rows)), RUN)


def _entries(runs: Array, keys: Array) -> list[tuple[int, float, int]]:
    rows = zip(keys.tolist(), runs["end"].tolist(), runs["number"].tolist(), strict=True)
    return [(key, end, number) for row, end, number in rows for key in row if key]
