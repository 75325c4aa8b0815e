"""Histories of version 1. The samples were written by that release: slurm.sqlite.gz from sacct.txt and table.csv."""

import gzip
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from harness.sidecar import append, line
from loadvane.common.errors import DamagedStateError
from loadvane.jobs.history import migration
from loadvane.jobs.history.job_history import JobHistory
from loadvane.jobs.settings import EstimateSettings
from loadvane.jobs.sources.files import FileSource

SAMPLES = Path(__file__).with_name("version1")
GIB, JOBS = 2**30, 24


def unpack(rig, name):
    rig.state.mkdir()
    (rig.state / "jobs.sqlite").write_bytes(gzip.decompress((SAMPLES / name).read_bytes()))


def execute(rig, statement, *parameters):
    with closing(sqlite3.connect(rig.state / "jobs.sqlite")) as database, database:
        return database.execute(statement, parameters).fetchall()


def stored(rig, name):
    with rig.sidecar._history_file.reader() as history:
        return [one.job for one in history.latest_records(name, 100)]


@pytest.fixture
def old(rig):
    unpack(rig, "slurm.sqlite.gz")
    execute(rig, "UPDATE positions SET source = replace(source, '/logs', ?)", str(rig.folder))
    execute(rig, "UPDATE subjects SET seen = ?", time.time())
    return rig


def test_a_log_with_ids_adds_only_its_new_job(rig):
    unpack(rig, "plain.sqlite.gz")
    append(rig.log, *(line(n, memory=2 * GIB) for n in range(21)))
    assert (rig.jobs(), rig.health("jobs")) == (21, 1)
    memory = rig.metrics()['loadvane_job_estimate{application="align",resource="memory"}']
    assert memory == pytest.approx(2 * GIB, rel=0.01)


def test_without_the_logs_every_job_stays_and_wrong_figures_stop_counting(old):
    assert old.jobs() == JOBS
    serial = stored(old, "serial")
    assert {(job.memory_scope, job.memory, job.memory_sampled) for job in serial} == {("node", GIB, True)}
    assert {(job.memory_scope, job.tasks) for job in stored(old, "farm")} == {("task", None)}
    assert [job.cpu_time for job in stored(old, "miscounted") + stored(old, "odd")] == [None] * 5
    assert [old.metrics()[f'loadvane_job_runs{{application="{name}"}}'] for name in ("ALIGN", "twins")] == [4, 3]


def test_the_logs_are_read_again_and_no_job_counts_twice(old):
    logs = [Path(shutil.copy(SAMPLES / name, old.folder)) for name in ("sacct.txt", "table.csv")]
    append(logs[0], "99|other|ann|COMPLETED|1700099000|600|01:00:00|1|1||00:00|8G|\n")
    append(logs[1], "twins,30,1,20\n")
    old.age(5, "*.txt")
    old.start(*map(FileSource, logs))
    assert old.jobs() == JOBS + 2
    assert {(job.memory_scope, job.memory // GIB) for job in stored(old, "farm")} == {("node", 4)}
    assert [len(stored(old, name)) for name in ("twins", "odd", "plain", "ALIGN")] == [4, 1, 4, 4]
    assert old.ask("estimate", application="farm")["runs"] == 4


def test_sacct_is_asked_again_from_the_oldest_job(old):
    execute(old, "INSERT INTO positions VALUES ('sacct --allusers', ?)", b"1800000000")
    old.jobs()
    assert execute(old, "SELECT position FROM positions WHERE source = 'sacct --allusers'") == [(b"1700001600",)]


def test_an_interrupted_migration_goes_on(old, monkeypatch):
    monkeypatch.setattr(migration, "_AT_ONCE", 5)
    for _ in range(3):
        with closing(JobHistory(old.state / "jobs.sqlite", EstimateSettings())) as history:
            history.migrate(time.time())
            assert (history.migrating, history.size()) == (True, JOBS)
    assert old.jobs() == JOBS


@pytest.mark.parametrize("error", [sqlite3.OperationalError("no such column: x"), DamagedStateError("x")])
def test_a_failed_migration_is_not_damage(old, monkeypatch, caplog, error):
    def fail(job):
        raise error

    with monkeypatch.context() as patch:
        patch.setattr(migration, "normalise", fail)
        old.metrics(history_up=False)
    assert "could not be upgraded" in caplog.text
    assert (old.jobs(), list(old.state.glob("*.damaged-*"))) == (JOBS, [])


def test_a_job_whose_record_has_rotted_keeps_its_name(old):
    execute(old, "UPDATE jobs SET record = x'7b' WHERE application = 'odd'")
    assert (old.jobs(), len(stored(old, "odd"))) == (JOBS, 1)
