"""`jobs estimate` and `jobs backtest`, and the flags and settings that they write."""

import csv
import json
import re

import pytest
from click.testing import CliRunner

from loadvane.cli.main import main
from loadvane.programs import guess
from tests.support.sacct import Run, write_sacct

GIB = 2**30
HOSTILE = "=a'b\\ $(x) </script><img src=x onerror=alert(1)>\x1b[2J"


def jobs(*arguments):
    return CliRunner().invoke(main, ["jobs", *map(str, arguments)])


@pytest.fixture
def log(tmp_path):
    run = {"run_time": 3600, "memory": GIB, "cpu_time": 7200, "cpus": 8}
    run |= {"requested_time": 36_000, "requested_memory": 16 * GIB}
    records = [{"application": "align", **run}] * 20 + [{"application": HOSTILE, "job_id": "=1+1", **run}]
    (path := tmp_path / "jobs.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def test_estimate_prints_human_units_and_json(log):
    assert re.search(r"run_time +1h .*20 recent runs", jobs("estimate", log, "--application=align").stdout)
    found = json.loads(jobs("estimate", log, "--application=align", "--json").stdout)
    assert (found["runs"], found["needs"]["cpu"]["estimate"]) == (20, pytest.approx(2))
    assert "\\x1b[2J" in jobs("estimate", log).stdout


def test_the_user_s_own_figures_reach_the_flags(log):
    done = jobs("estimate", log, "--application=align", "--format=sbatch", "--time=2m", "--memory=64M", "--cpus=3")
    assert done.stdout == "--time=2 --mem=64M --cpus-per-task=3\n"


def test_an_executable_gives_only_a_guess_at_cpu_and_only_without_history(log, monkeypatch):
    monkeypatch.setattr(guess, "likely_cpu", lambda _: guess.CpuGuess(1.0, "a guess"))
    new, old = (
        json.loads(jobs("estimate", log, f"--application={name}", "--executable=xz", "--json").stdout)["needs"]
        for name in ("packer", "align")
    )
    assert list(new) == ["cpu"]
    assert (new["cpu"]["basis"], new["cpu"]["estimate"], old["cpu"]["basis"]) == ("executable", 1, "application")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("estimate", "--application=alighn"), "did you mean `align`"),
        (("estimate", "--format=sbatch"), "--application"),
        (("estimate", "--miss-rate=5"), "like 1% or 0.01"),
        (("backtest", "--methods=mode"), "unknown method `mode`"),
    ],
)
def test_mistakes_are_explained(log, arguments, message):
    done = jobs(*arguments, log)
    assert (done.exit_code, message in done.stderr) == (2, True)


def test_results_never_overwrite_a_log(log):
    before = log.read_bytes()
    assert jobs("backtest", log, "--predictions", log).exit_code == 2
    assert log.read_bytes() == before


def test_savings_follow_from_the_predictions(log, tmp_path):
    done = jobs("backtest", log, "--methods=auto,max", "--predictions", tmp_path / "out.csv", "--json")
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert {"job_id": "16", "resource": "cpu", "method": "max", "estimate": "2", "upper": ""} in rows
    assert rows[19]["job_id"] == "'=1+1"
    limits = [float(row["upper"]) for row in rows[:19]]
    saving = next(saving for saving in json.loads(done.stdout)["savings"] if saving["application"] == "align")
    assert (saving["runs"], saving["requested_hours"], saving["killed"]) == (19, 190, 0)
    assert saving["saved_hours"] == pytest.approx(190 - sum(min(limit, 36_000) for limit in limits) / 3600)
    assert 19 * 10 < saving["saved_memory_gib_hours"] < 19 * 15


def test_the_report_draws_and_keeps_names_as_text(log, tmp_path, page):
    assert jobs("backtest", log, "--html", tmp_path / "report.html").exit_code == 0
    page.goto((tmp_path / "report.html").as_uri())
    page.wait_for_selector("svg path", state="attached")
    assert "<img src=x" in page.inner_text("table >> nth=0")
    assert page.locator("img").count() == 0


def test_slurm_s_spelling_of_a_limit_is_read_or_refused_but_never_guessed(log):
    ask = ("estimate", log, "--application=align", "--format=sbatch")
    assert jobs(*ask, "--time=1-01:30:00").stdout.startswith("--time=1530 ")
    for flag in ("--time=90", "--time=1:30", "--memory=4000"):
        assert "needs a unit" in jobs(*ask, flag).stderr


def test_a_name_is_typed_as_it_was_submitted(tmp_path):
    (log := tmp_path / "dump").write_bytes(b"JobID|Elapsed|User|JobName\n1|10:00|\xe9|\xff" + b"x" * 300 + b"\n")
    found = json.loads(jobs("estimate", log, "--application=\udcff" + "x" * 300, "--user=\udce9", "--json").stdout)
    assert (found["runs"], found["user_runs"]) == (1, 1)


def test_an_executable_names_its_application(log):
    assert json.loads(jobs("estimate", log, "--executable=/opt/align", "--json").stdout)["runs"] == 20


def test_the_list_starts_with_the_most_runs_and_marks_memory_per_node(tmp_path):
    run = {"run_time": 600, "memory": GIB, "memory_scope": "node"}
    records = [{"application": "a", **run}] * 3 + [{"application": "mpi", "nodes": 2, **run}] * 4
    (log := tmp_path / "jobs.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    _, first, second, *_ = jobs("estimate", log).stdout.splitlines()
    assert (first.split()[0], first.count("/node"), second.count("/node")) == ("mpi", 2, 0)


def test_a_dump_without_steps_says_why_there_is_no_memory(tmp_path):
    (log := tmp_path / "dump").write_text("JobID|JobName|Elapsed|MaxRSS\n1|a|10:00|\n")
    assert "-X" in jobs("estimate", log, "--application=a", "--format=sbatch").stderr


def test_with_its_submit_time_a_job_gets_the_estimate_that_the_backtest_scores(tmp_path):
    records = [
        {"job_id": str(n), "application": "align", "run_time": 600 + n * 370 % 3000, "submit_time": 1.7e9 + 9000 * n}
        for n in range(30)
    ]
    whole, earlier, predictions = tmp_path / "whole.jsonl", tmp_path / "earlier.jsonl", tmp_path / "predictions.csv"
    for path, some in (whole, records), (earlier, records[:-1]):
        path.write_text("".join(json.dumps(record) + "\n" for record in some))
    jobs("backtest", whole, "--methods=auto", "--predictions", predictions)
    *_, scored = csv.DictReader(predictions.read_text().splitlines())

    def estimate(*flags):
        done = jobs("estimate", earlier, "--application=align", "--json", *flags)
        return json.loads(done.stdout)["needs"]["run_time"]

    asked = estimate(f"--submit-time={records[-1]['submit_time']:.0f}")
    assert (asked["estimate"], asked["upper"]) == pytest.approx((float(scored["estimate"]), float(scored["upper"])))
    assert estimate("--submit-time=now")["upper"] != estimate()["upper"]
    assert jobs("estimate", earlier, "--submit-time=soon").exit_code == 2


@pytest.fixture
def estimate(tmp_path):
    runs = [Run(user="ann")] * 5 + [Run(user="bob", batch=8 * GIB)] * 10 + [Run("sort", "bob")] * 20
    log = write_sacct(tmp_path / "log", runs)
    return lambda *flags: jobs("estimate", log, *flags)


def test_a_user_s_own_runs_are_counted_apart_and_come_first(estimate):
    assert "15 runs in the log, 5 of them by ann" in estimate("--application=align", "--user=ann").stdout
    rows = [line.split()[:3] for line in estimate("--user=ann").stdout.splitlines()[1:3]]
    assert rows == [["align", "15", "5"], ["sort", "20", "0"]]


def test_a_workflow_s_comment_counts_the_runs_that_its_peak_is_of(estimate):
    assert " 5 runs, peak 1 GiB" in estimate("--application=align", "--user=ann", "--format=nextflow").stdout
    assert "15 runs, peak 8 GiB" in estimate("--application=align", "--format=nextflow").stdout


def test_arguments_for_a_log_that_has_none_get_a_warning(estimate):
    assert "no job in the log has arguments" in estimate("--application=align", "--argument=-v").stderr
