"""Each job counts once, whatever happens to its log."""

import gzip
import itertools
import json
import os
import shutil
import time

import pytest

from harness.sidecar import append, kill_under_load, line
from loadvane.common.errors import InputError
from loadvane.daemons.sidecar import poller
from loadvane.jobs.sources.files import FileSource


@pytest.fixture(params=["with ids", "anonymous"])
def rows(request):
    """Makes the next so many lines. Only their place in the log tells anonymous ones apart."""
    numbers = itertools.count(1)
    write = line if request.param == "with ids" else lambda n: f'{{"application": "a", "run_time": {n // 2 + 1}}}\n'
    return lambda count: [write(next(numbers)) for _ in range(count)]


@pytest.fixture(params=["running", "restarted"])
def between(request, rig):
    return rig.stop if request.param == "restarted" else lambda: None


def test_rename_then_truncation(rig, between):
    row = '{"application": "a", "run_time": 5}\n'
    append(rig.log, row * 3)
    assert rig.jobs() == 3
    between()
    rig.log.rename(rig.folder / "jobs.log.1")
    assert rig.health("up") == 0
    append(rig.log, row * 2)
    assert (rig.jobs(), rig.health("up")) == (5, 1)
    between()
    rig.log.write_text(row)
    assert rig.metrics()['loadvane_job_runs{application="a"}'] == 6


@pytest.mark.parametrize("how", ["jobs.log.1", "elsewhere", "gzip", "copytruncate"])
def test_the_last_lines_before_a_rotation_are_kept(rig, rows, between, how):
    append(rig.log, *rows(3))
    assert rig.jobs() == 3
    between()
    append(rig.log, *rows(2))
    if how == "gzip":
        (rig.folder / "jobs.log.1.gz").write_bytes(gzip.compress(rig.log.read_bytes()))
        rig.log.unlink()
    elif how == "copytruncate":
        shutil.copy(rig.log, rig.folder / "jobs.log-20240131")
    else:
        rig.log.rename(rig.folder / how)
    rig.log.write_text("".join(rows(8)))
    rig.age(5)
    assert rig.jobs() == rig.jobs() == 13


def test_a_deleted_log_is_read_to_its_end(rig, rows):
    append(rig.log, *rows(1))
    assert rig.jobs() == 1
    append(rig.log, *rows(2))
    rig.log.unlink()
    assert rig.jobs() == 3


def test_a_log_replaced_by_a_longer_copy(rig, rows, between):
    append(rig.log, *rows(3))
    assert rig.jobs() == 3
    between()
    append(draft := rig.folder / "draft", rig.log.read_text(), *rows(2))
    draft.replace(rig.log)
    assert rig.jobs() == 5


def test_a_restart_in_the_middle_of_an_archive(rig, rows, monkeypatch):
    monkeypatch.setattr(poller, "BATCH", 4)
    monkeypatch.setattr("loadvane.daemons.sidecar.sidecar._STEP_SECONDS", 0)
    rig.log.write_bytes(gzip.compress("".join(rows(10)).encode()))
    rig.age(5)
    rig.start()
    rig.sidecar.step()
    rig.start()
    assert (rig.jobs(), rig.health("jobs"), rig.health("duplicates")) == (10, 6, 0)


def test_reused_ids_are_new_jobs_and_repeated_records_are_not(rig):
    append(rig.log, line(1), line(1), line(1, start_time=1_700_500_000))
    assert (rig.jobs(), rig.health("duplicates")) == (2, 1)


@pytest.mark.parametrize("rotated", [False, True])
def test_half_a_line_waits_for_the_rest(rig, between, rotated):
    append(rig.log, "application,run_time\na,1\na,12")
    rig.age(5)
    assert rig.jobs() == 1
    between()
    if rotated:
        rig.log.rename(rig.folder / "jobs.log.1")
    append(rig.log, "34\na,5\n")
    assert (rig.jobs(), rig.health("skipped")) == (3, 0)
    assert rig.ask("runs", application="a")["resources"]["run_time"]["used"] == [1, 1234, 5]


def test_a_last_line_without_an_end_is_taken_once_it_lies_still_and_makes_sense(rig):
    append(rig.log, "application,run_time,memory\na,1,1\na,2")
    rig.age(100)
    assert (rig.jobs(), rig.health("skipped")) == (1, 0)
    append(rig.log, "2,2")
    rig.age(100)
    assert rig.jobs() == 2


def test_a_job_waits_for_its_steps(rig, between):
    append(rig.log, "JobID|JobName|Elapsed|MaxRSS\n7|a|01:00|\n")
    assert rig.jobs() == 0
    between()
    append(rig.log, "7.batch|batch|01:00|1G\n")
    rig.age(5)
    assert rig.metrics()['loadvane_job_estimate{application="a",resource="memory"}'] == pytest.approx(2**30, rel=0.01)


def test_a_folder_gains_files_and_has_them_rewritten(rig):
    (folder := rig.folder / "benchmarks" / "map").mkdir(parents=True)
    rig.start(FileSource(folder.parent))
    (folder / "notes").write_text("not a log\n")
    for total, (sample, seconds) in enumerate([("liver", 10), ("lung", 10), ("liver", 111)], 1):
        (folder / f"{sample}.tsv").write_text(f"s\th:m:s\n{seconds}\t0:00:10\n")
        assert rig.metrics()['loadvane_job_runs{application="map"}'] == total
    assert (rig.health("up"), rig.health("skipped")) == (1, 1)


def test_the_state_folder_may_hold_the_log(rig):
    rig.start(FileSource(rig.state))
    append(rig.state / "runs.jsonl", line(1))
    assert (rig.jobs(), rig.health("skipped")) == (1, 0)


def test_what_is_no_job_log_stops_a_start_but_not_a_running_sidecar(rig):
    assert rig.health("up") == 0
    rig.log.write_text("dear diary\n")
    assert rig.health("up") == 0
    rig.log.write_text(line(1))
    assert (rig.jobs(), rig.health("up")) == (1, 1)
    (rig.folder / "diary").write_text("dear diary\n")
    with pytest.raises(InputError, match="diary: not a job log"):
        rig.start(FileSource(rig.folder / "diary"))


def test_kills_under_load_lose_and_repeat_nothing(tmp_path):
    written, stored, runs, output = kill_under_load(tmp_path, kills=5, rate=500, seed=1)
    assert stored == list(range(1, written + 1))
    assert runs == written
    assert "damaged" not in output


def test_a_cut_line_waits_for_the_archive_that_holds_its_start(rig):
    (rig.folder / "jobs.log.1.gz").write_bytes(gzip.compress((line(1) + line(2)[:20]).encode()))
    append(rig.log, line(2)[20:], line(3))
    rig.jobs()
    rig.age(5)
    assert (rig.jobs(), rig.health("skipped")) == (3, 0)


@pytest.mark.parametrize("folder", [False, True])
def test_a_line_cut_in_the_middle_of_a_poll_is_rejoined(tmp_path, folder):
    append(tmp_path / "jobs.log.2", line(1))
    append(log := tmp_path / "jobs.log", line(2), line(3)[:20])
    source = FileSource(tmp_path if folder else log)
    poll = source.entries({}.get, time.time())
    entries = [next(poll)]
    log.rename(tmp_path / "jobs.log.1")
    append(log, line(3)[20:], line(4))
    entries += [*poll, *source.entries(source.positions().get, time.time())]
    assert [job.job_id for _, job in entries] == ["1", "2", "3", "4"]


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    "pieces",
    [('{"app', 'lication": "a", "run_time": 12', "34}\n"), ("application,run_time\na,1", "23", "4\n")],
    ids=["json", "csv"],
)
def test_a_line_may_be_cut_over_files_that_hold_nothing_else(rig, between, pieces, packed):
    for number, piece in enumerate(pieces[:-1]):
        append(rig.log, piece)
        assert rig.jobs() == 0
        between()
        copy = rig.log.rename(rig.folder / f"jobs.log.{number}{'.gz' * packed}")
        if packed:
            copy.write_bytes(gzip.compress(piece.encode()))
        os.utime(copy, (time.time() - 10 + number,) * 2)
    append(rig.log, pieces[-1])
    assert (rig.jobs(), rig.health("skipped")) == (1, 0)
    assert rig.ask("runs", application="a")["resources"]["run_time"]["used"] == [1234]


def test_an_array_that_is_saved_again_with_more_jobs(rig):
    for count in (2, 3):
        rig.log.write_text(json.dumps([{"application": "a", "run_time": 5}] * count))
        rig.age(5)
        assert rig.jobs() == count
