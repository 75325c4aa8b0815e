import contextlib
import shutil
import sqlite3

import msgspec
import pytest

from harness.sidecar import append, line
from loadvane.common.config import Duration
from loadvane.common.errors import InputError
from loadvane.common.state import StateLock
from loadvane.jobs.history.database import VERSION
from loadvane.jobs.history.job_history import JobHistory
from loadvane.jobs.history.summaries import SummaryFilter
from loadvane.jobs.record import Job
from loadvane.jobs.settings import EstimateSettings, HistorySettings, JobsConfig, PublishSettings

GIB = 2**30
DAY = 86_400
MEMORY = 'loadvane_job_estimate{application="align",resource="memory"}'


def test_estimates_outlive_the_log_a_restart_and_their_own_old_age(rig):
    append(rig.log, *(line(n, memory=2 * GIB) for n in range(20)), line(1_000_000, "other"))
    before, answer = rig.metrics(), rig.ask("estimate", application="align")
    rig.stop()
    rig.log.unlink()
    assert rig.metrics()[MEMORY] == before[MEMORY] == pytest.approx(2 * GIB, rel=0.01)
    assert rig.ask("estimate", application="align") == answer
    assert {path.stat().st_mode & 0o077 for path in (rig.state, *rig.state.iterdir())} == {0}


def test_damaged_history_is_set_aside_and_the_log_read_again(rig):
    append(rig.log, line(1))
    rig.jobs()
    rig.stop()
    rig.log.rename(rig.folder / "away")
    content = (rig.state / "jobs.sqlite").read_bytes()
    (rig.state / "jobs.sqlite").write_bytes(content[:8192] + b"?" * (len(content) - 8192))
    assert not [name for name in rig.metrics(history_up=None) if "estimate" in name]
    assert len(list(rig.state.glob("*.damaged-*"))) == 1
    append(rig.log, line(1))
    assert rig.jobs() == 1


def test_text_that_has_rotted_counts_as_damage(rig):
    append(rig.log, line(1))
    rig.jobs()
    rig.stop()
    with contextlib.closing(sqlite3.connect(rig.state / "jobs.sqlite")) as database, database:
        database.execute("UPDATE jobs SET status = CAST(x'ff' AS TEXT)")
    append(rig.log, line(2))
    rig.metrics(history_up=False)
    assert rig.metrics()['loadvane_job_runs{application="align"}'] == 2
    assert len(list(rig.state.glob("*.damaged-*"))) == 1


@pytest.mark.parametrize("steps_on", [True, False], ids=["while it runs", "just before it stops"])
@pytest.mark.parametrize("delete", [shutil.rmtree, lambda state: (state / "jobs.sqlite").unlink()], ids=["all", "file"])
def test_a_deleted_history_is_written_back(rig, delete, steps_on):
    append(rig.log, *map(line, range(20)))
    rig.jobs()
    rig.log.unlink()
    delete(rig.state)
    if steps_on:
        append(rig.log, line(20))
        assert rig.jobs() == 21
        with pytest.raises(InputError, match="in use by another"):
            StateLock(rig.state, "jobs serve").renew()
    rig.start()
    assert rig.jobs() == rig.ask("estimate", application="align")["runs"] == 20 + steps_on
    assert {path.stat().st_mode & 0o077 for path in (rig.state, *rig.state.iterdir())} == {0}


def test_a_newer_release_s_history_is_refused_and_left_alone(rig):
    rig.state.mkdir()
    with contextlib.closing(sqlite3.connect(path := rig.state / "jobs.sqlite")) as database:
        database.execute(f"PRAGMA user_version = {VERSION + 1}")
    before = path.read_bytes()
    with pytest.raises(InputError, match="newer Loadvane"):
        rig.start()
    assert path.read_bytes() == before


@pytest.mark.parametrize("limits", [HistorySettings(Duration(10 * DAY)), HistorySettings(max_jobs=1)])
def test_the_oldest_jobs_go_and_do_not_come_back(rig, limits):
    rig.config = JobsConfig(history=limits)
    append(rig.log, line(1))
    assert rig.jobs() == 1
    append(rig.log, line(20 * 1440))
    assert rig.jobs() == 1
    append(rig.log, line(1))
    assert rig.metrics()['loadvane_job_runs{application="align"}'] == 1
    assert rig.health("jobs") == 2


def test_jobs_without_times_neither_expire_nor_age_others(rig):
    rig.config = JobsConfig(history=HistorySettings(Duration(10 * DAY)))
    undated = '{"application": "undated", "run_time": 5}\n'
    for lines in undated, line(1), undated, line(1_500_000, "recent"):
        append(rig.log, lines)
        rig.jobs()
    assert rig.jobs() == 2
    assert rig.ask("estimate", application="undated")["runs"] == 1


def test_series_are_capped_and_expire(rig):
    rig.config = JobsConfig(publish=PublishSettings(max_applications=10))
    append(
        rig.log,
        line(0),
        line(1),
        *(line(n, f"once{n:o}".translate(str.maketrans("01234567", "ghijklmn"))) for n in range(2, 2002)),
    )
    metrics = rig.metrics()
    assert sum(name.startswith("loadvane_job_runs") for name in metrics) == 10
    assert metrics['loadvane_job_runs{application="align"}'] == 2
    assert metrics["loadvane_job_applications_dropped"] == 1991
    rig.config = JobsConfig(publish=PublishSettings(expiry=Duration(1e-3)))
    rig.sidecar.reload()
    assert not [name for name in rig.metrics() if "application=" in name]
    assert rig.ask("estimate", application="align")["runs"] == 2


def test_numbered_names_share_their_family_s_series_unless_they_are_listed(rig):
    append(rig.log, *(line(n, f"sample_{n:04}") for n in range(300)))
    assert [name for name in rig.metrics() if "job_runs" in name] == ['loadvane_job_runs{application="sample_*"}']
    assert [len(rig.ask("runs", application=name)["times"]) for name in ("sample_*", "sample_0007")] == [300, 1]
    rig.config = JobsConfig(publish=PublishSettings(applications=frozenset({"sample_0007"})))
    rig.sidecar.reload()
    assert [name for name in rig.metrics() if "job_runs" in name] == ['loadvane_job_runs{application="sample_0007"}']


def test_a_user_s_exact_name_is_offered_beside_its_family_from_its_third_run(tmp_path):
    offered = []
    with contextlib.closing(JobHistory(tmp_path / "jobs.sqlite", EstimateSettings())) as history:
        for names in ["run_1", "run_1", "run_2", "run_2", "align"], ["run_1"]:
            history.summaries.add_runs((Job(application=name, user="ann"), 1) for name in names)
        history.summaries.get(SummaryFilter(True, None, 10), lambda due: offered.extend(due) or [b""] * len(due))
    assert offered == [("ann", "run_*"), ("ann", "run_1"), ("ann", "align")]


def test_a_reload_changes_the_method(rig):
    append(rig.log, *(line(n, memory=GIB) for n in range(20)), line(20, memory=3 * GIB), line(21, memory=GIB))
    assert rig.metrics()[MEMORY] < 2 * GIB
    rig.config = msgspec.structs.replace(rig.config, estimates=EstimateSettings(resources={"memory": "max"}))
    rig.sidecar.reload()
    assert rig.metrics()[MEMORY] == 3 * GIB
