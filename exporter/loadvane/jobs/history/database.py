"""The SQLite file: its layout, its version, and opening it safely."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from loadvane.common.errors import DamagedStateError, InputError

FILE_NAME = "jobs.sqlite"
VERSION = 2  # the estimator's tables have a layout of their own, and are filled again if it changes
_SCHEMA = (
    # `key` is a hash of the job's identity, and `place` is its sort key from order.py.
    # `outcome` holds what it used and requested, and our estimate and upper bound at its submission.
    "TABLE jobs (number INTEGER PRIMARY KEY, key INTEGER UNIQUE, place BLOB, time REAL, application TEXT, family TEXT,"
    " status TEXT, seen REAL, migrated INTEGER, learned INTEGER, outcome BLOB, record BLOB)",
    "INDEX jobs_by_place ON jobs (place)",
    "INDEX jobs_unlearned ON jobs (place) WHERE learned = 0",
    "INDEX jobs_by_family ON jobs (family, place) WHERE learned = 1",
    "INDEX jobs_by_application ON jobs (application, place) WHERE learned = 1 AND application != family",
    "TABLE files (id INTEGER PRIMARY KEY, name TEXT)",
    "TABLE file_rows (file INTEGER, line INTEGER, key INTEGER, digest INTEGER, place BLOB,"
    " PRIMARY KEY (file, line, key)) WITHOUT ROWID",
    "INDEX file_rows_by_key ON file_rows (key)",
    "INDEX file_rows_by_digest ON file_rows (digest, file)",
    "TABLE positions (source TEXT PRIMARY KEY, position BLOB)",
    "TABLE fill_ins (resource TEXT, event TEXT, jobs INTEGER, PRIMARY KEY (resource, event))",
    "TABLE totals (jobs INTEGER, revision INTEGER, forgotten_before REAL, settings TEXT, stale_from BLOB,"
    " learning BLOB)",
    # `user` is '' for all users together. `by_default` is 0 if it is published only when the settings list it.
    # `revision` is that of `totals` when the summary was computed, or NULL if it has had new runs since.
    "TABLE summaries (user TEXT, application TEXT, per_user INTEGER, by_default INTEGER, seen REAL, runs INTEGER,"
    " revision INTEGER, summary BLOB, PRIMARY KEY (user, application))",
    "INDEX summaries_by_rank ON summaries (per_user, by_default, runs, seen)",
    "INDEX summaries_by_age ON summaries (seen)",
)
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CONSTRAINT)


def connect(path: Path) -> sqlite3.Connection:
    if not path.exists():
        path.touch(0o600)  # SQLite gives its other files the same mode
    connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
    try:
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > VERSION:
            raise InputError(f"{path} is from a newer Loadvane: upgrade, or choose another --state.dir")
        # A power cut may lose the last commits, but their positions go with them, so those jobs are read again.
        connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA temp_store = MEMORY;"
            "PRAGMA cache_size = -6000; PRAGMA journal_size_limit = 33554432"
        )
        # One batch of jobs can change a thousand pages of a large history, and by default each would be a checkpoint.
        connection.execute("PRAGMA wal_autocheckpoint = 7000")
        if version == 0:
            with transaction(connection):
                create_tables(connection)
    except BaseException:
        connection.close()
        raise
    return connection


def create_tables(connection: sqlite3.Connection) -> None:
    for statement in _SCHEMA:
        connection.execute(f"CREATE {statement}")
    connection.execute("INSERT INTO totals VALUES (0, 0, 0, '', NULL, NULL)")
    connection.execute(f"PRAGMA user_version = {VERSION}")


@contextmanager
def transaction(connection: sqlite3.Connection) -> Iterator[None]:
    with connection:
        connection.execute("BEGIN")
        yield


def is_damage(error: Exception) -> bool:
    """As opposed to a disk that is full, read-only or failing, which may pass."""
    if code := getattr(error, "sqlite_errorcode", 0):
        return code & 0xFF in _DAMAGE or str(error).startswith(("no such column", "no such table"))
    # Python's own OperationalError, without a code, is for stored text that is not UTF-8.
    return isinstance(error, sqlite3.OperationalError | UnicodeDecodeError | msgspec.DecodeError | DamagedStateError)
