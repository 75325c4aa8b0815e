"""The sidecar and the commands give the same numbers for the same records, however those arrive."""

import json
import os
import random
import shutil
import time
from pathlib import Path

import pytest

from harness.sidecar import append, line
from loadvane.common.config import Duration
from loadvane.daemons.sidecar import publisher
from loadvane.jobs.estimator.estimator import Estimator
from loadvane.jobs.estimator.sqlite_store import SqliteRunStore
from loadvane.jobs.formats import Skipped
from loadvane.jobs.formats.ordered import read_in_order
from loadvane.jobs.history import learning
from loadvane.jobs.record import Job
from loadvane.jobs.settings import EstimateSettings, HistorySettings, JobsConfig
from loadvane.jobs.sources import cursor
from loadvane.jobs.sources.files import FileSource

SAMPLES = Path(__file__).parents[2] / "jobs/formats/samples"
NAMES = "align", "sort", "count"
IN_2106, IN_1971 = 2**32 - 1, 40_000_000


def site(count):
    """Jobs that overlap, many of which end in the same second. They are listed by their start."""
    chance = random.Random(count)
    return [
        line(n // 2, chance.choice(NAMES), job_id=str(n), run_time=60 * chance.randint(1, 9 + n // 50), user="ann")
        for n in range(count)
    ]


def numbers(estimator):
    answers = estimator.estimate_each([Job(application=name) for name in NAMES])
    needs = [(answer.runs, need.estimate, need.upper) for answer in answers for need in answer.needs.values()]
    return [figure for need in needs for figure in need] + estimator.scores.totals.ravel().tolist()


def in_order(logs, skipped=None):
    return [job.unpack() for job in read_in_order(logs, skipped or Skipped())]


def of_the_command(*logs, settings=None):
    estimator = Estimator(settings)
    estimator.learn(in_order(logs))
    return pytest.approx(numbers(estimator), rel=1e-4)


def of_the_sidecar(rig):
    rig.metrics()
    with rig.sidecar._history_file.reader() as history:
        history.estimator.scores = rig.sidecar._history_file._writer.estimator.scores
        return numbers(history.estimator)


def counters(rig):
    return {name: value for name, value in rig.metrics().items() if "_total{method" in name}


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("dated", [True, False])
def test_the_order_of_the_files_does_not_matter(rig, order, dated):
    lines = site(600)
    if not dated:
        lines = [json.dumps({key: json.loads(one)[key] for key in ("application", "run_time")}) + "\n" for one in lines]
    logs = [rig.folder / "old.log", rig.folder / "new.log"]
    append(logs[0], *lines[:451])
    rig.age(5)
    append(logs[1], *lines[451:])
    rig.start(*map(FileSource, logs[::order]))
    assert in_order(logs) == in_order(logs[::-1])
    assert of_the_sidecar(rig) == of_the_command(*logs)


def test_records_that_come_late_by_little_and_by_much(rig):
    lines = site(1300)
    for part in lines[5:600], lines[700:1100], lines[600:700], lines[:5], lines[1100:1280]:
        append(rig.log, *part)
        rig.start()
        assert of_the_sidecar(rig) == of_the_command(rig.log)
    for one in lines[1280:]:
        before = counters(rig)
        append(rig.log, one)
        assert all(counters(rig)[name] >= before[name] for name in list(before)[:8])
    assert of_the_sidecar(rig) == of_the_command(rig.log)


def test_a_record_that_is_a_little_late_costs_little(rig, monkeypatch):
    append(rig.log, *map(line, range(1500)))
    rig.jobs()
    learned, learn = [], Estimator.learn
    monkeypatch.setattr(Estimator, "learn", lambda self, jobs: learned.extend(jobs) or learn(self, jobs))
    append(rig.log, line(1494.5))
    assert rig.jobs() == 1501
    assert 6 <= len(learned) <= 2 * learning.BATCH


def test_a_late_record_does_not_recompute_the_other_applications_at_once(rig, monkeypatch):
    names = [first + second for first in "abcdefghij" for second in "klmnopqrst"]
    append(rig.log, *(line(n, name) for n, name in enumerate(names)))
    rig.jobs()
    computed, summarise = [], publisher.summarise
    monkeypatch.setattr(publisher, "summarise", lambda history, due: computed.extend(due) or summarise(history, due))
    append(rig.log, line(0.5, "late"))
    assert rig.metrics()['loadvane_job_runs{application="late"}'] == 1
    assert len(computed) < len(names) / 2


def test_while_it_learns_again_it_answers_as_before_and_a_stop_loses_nothing(rig, monkeypatch):
    lines = site(600)
    append(rig.log, *lines[20:])
    before, answer = counters(rig), rig.ask("estimate", application="align")
    monkeypatch.setattr("loadvane.daemons.sidecar.sidecar._STEP_SECONDS", 0)
    append(rig.log, *lines[:20])
    time.sleep(2e-3)
    for _ in range(3):
        rig.sidecar.step()
    assert rig.sidecar._history_file._writer.learning.relearning
    assert rig.ask("estimate", application="align") == answer
    rig.start()
    assert of_the_sidecar(rig) == of_the_command(rig.log)
    scored = 'loadvane_job_bounds_scored_total{method="auto",resource="run_time"}'
    assert 15 <= counters(rig)[scored] - before[scored] <= 25
    assert all(value >= before[name] for name, value in counters(rig).items())


def test_late_records_count_at_once_while_learning_again_must_wait(rig):
    lines = site(200)
    append(rig.log, *lines[20:])
    rig.jobs()
    rig.sidecar._history_file._writer.learning._allowed_from = time.monotonic() + 1000
    append(rig.log, *lines[:20])
    assert sum(value for name, value in rig.metrics().items() if "job_runs" in name) == 200
    rig.start()
    assert of_the_sidecar(rig) == of_the_command(rig.log)


def test_new_jobs_are_learned_while_learning_again_keeps_failing(rig, monkeypatch):
    def full_disk(*_):
        raise OSError("no space")

    monkeypatch.setattr(SqliteRunStore, "rewind", full_disk)
    append(rig.log, line(5))
    rig.jobs()
    append(rig.log, line(1), line(9))
    for _ in range(2):
        rig.metrics(history_up=False)
    assert rig.metrics()['loadvane_job_runs{application="align"}'] == 3


@pytest.mark.parametrize("dates", [[IN_2106], [IN_1971], [IN_1971, IN_2106]])
def test_a_wild_date_affects_no_other_job(rig, dates, caplog):
    rig.config = JobsConfig(history=HistorySettings(Duration(86_400)))
    lines, wild = site(300), [line(0, start_time=date) for date in dates]
    append(tame := rig.folder / "tame", *lines)
    for part in wild[:1], lines[:200], wild[1:], lines[200:]:
        append(rig.log, *part)
        rig.jobs()
    assert of_the_sidecar(rig) == of_the_command(tame)
    assert "over a year from now: 1" in caplog.text
    assert in_order([rig.log], skipped := Skipped()) == in_order([tame])
    assert (skipped.count, skipped.causes[0].startswith(f"{rig.log}:1: the job ends")) == (len(dates), True)


def test_a_log_that_counts_from_its_own_start_is_learned(rig):
    append(rig.log, *(line(n, start_time=100 * n + 1) for n in range(30)), line(0, start_time=IN_2106))
    assert rig.metrics()['loadvane_job_runs{application="align"}'] == 30
    assert of_the_sidecar(rig) == of_the_command(rig.log)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("poorer", ["sacct -X", "jobcomp"])
def test_the_fuller_record_counts(rig, poorer, order):
    full = (SAMPLES / "sacct.txt").read_text().splitlines(keepends=True)[:4]
    texts = [full[:2] if poorer == "sacct -X" else (SAMPLES / "jobcomp.txt").read_text().splitlines(True)[:1], full]
    rig.start(FileSource(folder := rig.folder / "dumps"))
    folder.mkdir()
    for name, text in list(zip("ab", texts, strict=True))[::order]:
        append(folder / name, *text)
        rig.age(5, "dumps/*")
        assert rig.jobs() == 1
    assert rig.metrics()['loadvane_job_estimate{application="align",resource="memory"}'] > 2**30
    assert of_the_sidecar(rig) == of_the_command(folder)


def test_a_record_with_a_workflow_s_rule_replaces_one_without(rig):
    for fields in {"application": "workflow"}, {"job_name": "workflow"}:
        append(rig.log, line(1, **fields))
        assert rig.jobs() == 1
    assert [name for name in rig.metrics() if "job_runs" in name] == ['loadvane_job_runs{application="align"}']


def test_another_layout_is_learned_afresh_from_the_stored_records(rig, monkeypatch):
    append(rig.log, *site(300))
    before, expected = counters(rig), of_the_command(rig.log)
    rig.sidecar._history_file._writer._db.execute("UPDATE estimator_runs SET run = x'00'")
    rig.log.unlink()
    monkeypatch.setattr(learning, "layout", lambda: "another")
    rig.start()
    assert of_the_sidecar(rig) == expected
    assert counters(rig) == pytest.approx(before)


def test_settings_that_change_what_is_learned_apply_to_the_past(rig):
    append(rig.log, *site(100))
    rig.jobs()
    rig.config = JobsConfig(estimates=EstimateSettings(min_run_time=200))
    rig.sidecar.reload()
    assert of_the_sidecar(rig) == of_the_command(rig.log, settings=rig.config.estimates)


def test_counters_go_on_when_forgotten_jobs_cannot_be_scored_again(rig):
    rig.config = JobsConfig(history=HistorySettings(max_jobs=50))
    scored = 'loadvane_job_bounds_scored_total{method="auto",resource="run_time"}'
    append(rig.log, *map(line, range(150)))
    before = counters(rig)[scored]
    for numbers_ in [105.5], range(150, 160):
        append(rig.log, *map(line, numbers_))
        rig.jobs()
    assert counters(rig)[scored] == before + 10


TABLES = {
    "anonymous": lambda n, seconds: f"{NAMES[n % 3]},{seconds},\n",
    "with ids": lambda n, seconds: f"{NAMES[n % 3]},{seconds},{n}\n",
}
EDITS = {
    "a cell near the top": lambda text: text.replace(",101,", ",7,"),
    "a cell in the middle, at the same length": lambda text: text.replace(",250,", ",950,"),
    "a cell and a new row above it": lambda text: text.replace(",250,", ",9,").replace("id\n", "id\nsort,5,\n"),
    "as a spreadsheet saves it": lambda text: text.replace(",", ";").replace("\n", "\r\n"),
    "sorted": lambda text: "".join(text.splitlines(True)[:1] + sorted(text.splitlines(True)[1:])),
    "not at all": lambda text: text,
}


@pytest.fixture(params=TABLES)
def table(request):
    return "application,run_time,job_id\n" + "".join(TABLES[request.param](n, 100 + n) for n in range(200))


@pytest.mark.parametrize("renamed", [False, True], ids=["in place", "by renaming"])
@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_table_counts_once(rig, table, edit, renamed):
    rig.log.write_text(table)
    rig.age(5)
    assert rig.jobs() == 200
    (draft := rig.folder / "draft" if renamed else rig.log).write_text(edited := EDITS[edit](table))
    draft.replace(rig.log)
    assert rig.jobs() == rig.health("jobs") == edited.count("\n") - 1
    assert of_the_sidecar(rig) == of_the_command(rig.log)


@pytest.mark.parametrize("how", ["within a folder", "between starts"])
def test_a_moved_table_counts_once(rig, table, how):
    (folder := rig.folder / "tables").mkdir()
    (folder / "a.csv").write_text(table)
    rig.start(FileSource(folder if how == "within a folder" else folder / "a.csv"))
    assert rig.jobs() == 200
    append((folder / "a.csv").rename(folder / "b.csv"), "sort,5,\n")
    if how == "between starts":
        rig.start(FileSource(folder / "b.csv"))
    assert rig.jobs() == 201
    assert of_the_sidecar(rig) == of_the_command(folder)


def test_equal_tables_side_by_side_are_separate_runs(rig):
    (folder := rig.folder / "tables").mkdir()
    rig.start(FileSource(folder))
    for count, name in enumerate("ab", 1):
        (folder / name).write_text("application,run_time\nsort,5\nsort,5\nsort,6\n")
        assert rig.jobs() == 3 * count
    assert of_the_sidecar(rig) == of_the_command(folder)


def test_a_table_of_the_latest_runs_keeps_those_that_have_left_it(rig):
    for first in 0, 5:
        rig.log.write_text("application,run_time\n" + "".join(f"sort,{100 + n}\n" for n in range(first, first + 20)))
        assert rig.jobs() == first + 20


@pytest.mark.parametrize("alike", [False, True])
def test_each_dated_copy_is_opened_a_few_times(tmp_path, monkeypatch, alike):
    for day in range(200):
        append(copy := tmp_path / f"jobs.log-2024-01-01-{day}", *(line(n + 3 * day * (not alike)) for n in range(3)))
        os.utime(copy, (1e9 + day,) * 2)
    shutil.copy(copy, tmp_path / "jobs.log")
    opened, open_bytes = [], cursor.open_bytes
    monkeypatch.setattr(cursor, "open_bytes", lambda path: opened.append(path) or open_bytes(path))
    assert len(list(FileSource(tmp_path / "jobs.log").entries({}.get, time.time()))) == (3 if alike else 600)
    assert len(opened) < 6 * 200
