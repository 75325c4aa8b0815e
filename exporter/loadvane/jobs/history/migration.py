"""From version 1 of the history to version 2.

One transaction changes the tables. The jobs then move over in steps, each a transaction, so that a large history does
not hold up the start and an interruption loses nothing.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec

from loadvane.common.errors import DamagedStateError, InputError
from loadvane.common.hashing import key_of
from loadvane.jobs import order
from loadvane.jobs.estimator.store import PROGRESS_KEY
from loadvane.jobs.formats.normalise import normalise
from loadvane.jobs.history.database import create_tables, transaction
from loadvane.jobs.history.file_rows import FileRowIndex
from loadvane.jobs.history.job_table import JobTable, StoredJob
from loadvane.jobs.history.learning import first_state
from loadvane.jobs.packed import decode
from loadvane.jobs.record import Job, Status, fuller

_AT_ONCE = 2000
_SLURM_ORIGIN = "origin of Slurm jobs"  # the name of a position in version 1
_SQL_ERRORS = sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT  # as opposed to errors of the disk


@contextmanager
def _step(db: sqlite3.Connection) -> Iterator[None]:
    """A transaction. A failure becomes an InputError, so that the file is not taken for damaged and set aside."""
    try:
        with transaction(db):
            yield
    except Exception as error:
        if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF not in _SQL_ERRORS:
            raise
        raise InputError(f"the history could not be upgraded, and has lost nothing: {error!r}") from error


def change_tables(db: sqlite3.Connection) -> None:
    if db.execute("PRAGMA user_version").fetchone() != (1,):
        return
    with _step(db):
        totals = db.execute("SELECT jobs, forgotten_before FROM totals").fetchone()
        counters = b""
        with suppress(msgspec.DecodeError, sqlite3.OperationalError):  # the counters then start at 0
            for (progress,) in db.execute("SELECT value FROM estimator_state WHERE key = ?", (PROGRESS_KEY,)):
                *_, counters = msgspec.msgpack.decode(progress, type=tuple[int, float, bytes])
        for index in "jobs_by_application", "jobs_by_time":
            db.execute(f"DROP INDEX {index}")
        for table in "jobs", "positions":
            db.execute(f"ALTER TABLE {table} RENAME TO {table}_v1")
        db.execute("DROP TABLE totals")
        create_tables(db)
        db.execute("INSERT INTO positions SELECT * FROM positions_v1")
        db.execute("DROP TABLE positions_v1")
        db.execute("UPDATE totals SET jobs = ?, forgotten_before = ?, learning = ?", (*totals, first_state(counters)))


def is_unfinished(db: sqlite3.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM sqlite_master WHERE name = 'jobs_v1'").fetchone())


def move_jobs(db: sqlite3.Connection, records: JobTable, rows: FileRowIndex, now: float) -> None:
    """Move the next few jobs to the new table, or finish if none is left."""
    with _step(db):
        old = db.execute(
            "SELECT number, jobs_v1.application, time, status, record, coalesce(seen, 0) FROM jobs_v1"
            " LEFT JOIN subjects ON user = '' AND subjects.application = jobs_v1.application"
            f" ORDER BY number LIMIT {_AT_ONCE}"
        ).fetchall()
        if not old:
            _finish(db)
            return
        origin = db.execute("SELECT position FROM positions WHERE source = ?", (_SLURM_ORIGIN,)).fetchone()
        moved: dict[int, StoredJob] = {}
        for number, application, time, status, record, seen in old:
            job = _corrected(record, application, status, from_sacct=origin == (b"sacct",))
            key = key_of(job.identity() or f"version 1, job {number}")
            # Two records that version 1 took for two jobs may now be known as one.
            if duplicate := moved.get(key) or records.find([key]).get(key):
                job = fuller(duplicate.job, job)
                records.remove([] if key in moved else [duplicate])
            after = time if order.is_usual(time, now) else None
            place = order.dated_place(job, key) or order.undated_place(job, after, 0, "", number, 0)
            moved[key] = StoredJob(key, place, job, seen, migrated=True)
        records.insert(moved.values())
        rows.add_migrated((key, stored.job) for key, stored in moved.items() if not stored.job.has_id_and_time())
        db.execute("DELETE FROM jobs_v1 WHERE number <= ?", (old[-1][0],))
        db.execute("UPDATE totals SET jobs = jobs - ?", (len(old),))


def _corrected(record: bytes, application: str, status: Status, from_sacct: bool) -> Job:
    try:
        job = decode(record)
    except (msgspec.DecodeError, UnicodeDecodeError, DamagedStateError):  # version 1 did not check its records
        return Job(application=application, status=status)
    if from_sacct and job.memory_scope == "task":
        # Version 1 stored the largest task's MaxRSS. With one CPU, that is also the node's memory.
        job.memory_sampled = True
        if job.cpus == 1:
            job.memory_scope = "node"
        else:
            job.tasks = None
    return normalise(job)


def _finish(db: sqlite3.Connection) -> None:
    """Every source is read again, so that today's records replace the old ones."""
    (oldest,) = db.execute(
        "SELECT min(time) FROM jobs WHERE time >= ? AND json_extract(CAST(record AS TEXT), '$.memory_sampled')",
        (order.EARLIEST_USUAL,),
    ).fetchone()
    db.execute("DELETE FROM positions WHERE source = ?", (_SLURM_ORIGIN,))
    for source, position in db.execute("SELECT * FROM positions").fetchall():
        if source.startswith("sacct "):
            position = b"%d" % min(int(position), oldest or int(position))
        elif source.startswith("/"):
            again = {"finished_at": None, "read_again": True}
            position = msgspec.msgpack.encode([cursor | again for cursor in msgspec.msgpack.decode(position)])
        db.execute("UPDATE positions SET position = ? WHERE source = ?", (position, source))
    db.execute("DROP TABLE jobs_v1")
    db.execute("DROP TABLE subjects")
