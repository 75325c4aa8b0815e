"""Counts of the jobs whose requests job_submit.lua filled in, and of those that were then killed at that limit."""

import sqlite3
from collections import Counter
from collections.abc import Iterable

import msgspec

from loadvane.jobs.record import Job
from loadvane.jobs.resources import RESOURCES

_FLAGS = {"run_time": "time_filled_in", "memory": "memory_filled_in"}


class FillIns(msgspec.Struct):
    resource: str
    jobs: int
    killed: int


def count_fill_ins(db: sqlite3.Connection, changes: Iterable[tuple[Job | None, Job]]) -> None:
    """Each new record comes after the one that it replaces, if any. The counts never fall."""
    added = Counter(event for old, new in changes for event in _events(new) - _events(old))
    db.executemany(
        "INSERT INTO fill_ins VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET jobs = jobs + ?3",
        ((*event, jobs) for event, jobs in added.items()),
    )


def read_fill_ins(db: sqlite3.Connection) -> list[FillIns]:
    counts = Counter({(name, event): jobs for name, event, jobs in db.execute("SELECT * FROM fill_ins")})
    return [FillIns(name, counts[name, "filled"], counts[name, "killed"]) for name in _FLAGS]


def _events(job: Job | None) -> set[tuple[str, str]]:
    if job is None:
        return set()
    filled = [name for name, flag in _FLAGS.items() if getattr(job, flag)]
    killed = [name for name in filled if job.status == RESOURCES[name].kill_status]
    return {(name, "filled") for name in filled} | {(name, "killed") for name in killed}
