"""`loadvane jobs report`. tests/slurm compares it with a real Slurm's own sums."""

import csv
import json
import random
import time

import pytest
from click.testing import CliRunner

from harness.browser import cells, flaws, lead
from harness.processes import loadvane
from loadvane.cli.main import main
from loadvane.common.dates import local_date
from loadvane.jobs.report.ledger import COLUMNS
from loadvane.jobs.report.summary import UsageRow
from tests.support.sacct import Run, Step, write_sacct

GIB, HOUR, DAY = 2**30, 3600, 86_400
START = 1_700_006_400  # a midnight in UTC
USUAL = {"application": "align", "user": "ann", "run_time": HOUR, "cpus": 8, "cpu_time": 2 * HOUR}
USUAL |= {"memory": GIB, "requested_memory": 16 * GIB, "requested_time": 10 * HOUR}


def invoke(*arguments):
    return CliRunner().invoke(main, ["jobs", "report", *map(str, arguments)])


def report(*arguments):
    done = invoke(*arguments, "--json")
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


def hours(row, unit):
    """Held, used, idle, unknown and lost."""
    return pytest.approx([row[f"{kind}{unit}_hours"] for kind in ("", "used_", "idle_", "unknown_", "lost_")])


@pytest.fixture
def log(tmp_path):
    """Writes jobs that differ so from USUAL, an hour apart."""

    def write(*jobs, name="jobs.jsonl"):
        records = (USUAL | {"job_id": str(n), "start_time": START + n * HOUR} | job for n, job in enumerate(jobs))
        (tmp_path / name).write_text("".join(json.dumps(record) + "\n" for record in records))
        return tmp_path / name

    return write


def test_idle_is_what_lies_above_cpu_time_and_peak_memory(log):
    gpus = {"user": "bob", "gpus": 4, "gpu_time": HOUR, "run_time": 2 * HOUR}
    found = report(log({}, {"cpu_time": 20 * HOUR, "memory": 20 * GIB}, gpus))
    bob, ann = found["rows"]
    assert (ann["name"], ann["jobs"], bob["name"], found["total"]["jobs"]) == ("ann", 2, "bob", 3)
    assert hours(ann, "core") == [16, 10, 6, 0, 0]  # a job above its allocation hides no other job's waste
    assert hours(ann, "gib") == [32, 17, 15, 0, 0]
    assert hours(bob, "gpu") == [8, 1, 7, 0, 0]
    assert set(ann) == {"name", *COLUMNS} == set(UsageRow.__struct_fields__) - {"previous"}


def test_unknown_use_is_never_idle(log):
    largest_task_only = {"cpu_time": None, "memory_scope": "task", "gpus": 1}
    total = report(log({"cpu_time": None, "memory": None, "gpus": 1}, largest_task_only))["total"]
    assert hours(total, "core") == [16, 0, 0, 16, 0]
    assert hours(total, "gib") == [32, 0, 0, 32, 0]
    assert hours(total, "gpu") == [2, 0, 0, 2, 0]


def test_gpus_that_show_zero_are_idle_only_if_their_type_is_measured(log):
    zero = {"gpus": 1, "gpu_time": 0}
    jobs = zero | {"gpu_type": "a100"}, zero | {"gpu_type": "1g.10gb"}
    path = log(*jobs, {"user": "bob", "gpus": 1, "gpu_type": "a100", "gpu_time": HOUR})
    assert hours(report(path, "--user=ann")["total"], "gpu") == [2, 0, 1, 1, 0]


def test_gpu_memory_does_not_prove_that_use_is_measured(log):
    path = log(*[{"gpus": 2, "gpu_type": "1g.10gb", "gpu_time": 0, "gpu_memory": GIB}] * 5)
    found = report(path, "--user=ann")
    assert hours(found["total"], "gpu") == [10, 0, 0, 10, 0]
    assert "busy" not in found["note"]


def test_one_job_s_gpus_are_idle_or_unknown_as_in_the_sums(log):
    zero, busy = {"gpus": 1, "gpu_time": 0}, {"gpus": 1, "gpu_time": HOUR}
    others = busy | {"gpu_type": "a100", "user": "bob"}, busy | {"gpu_type": "h100"}
    path = log(zero | {"gpu_type": "a100"}, zero | {"gpu_type": "1g.10gb"}, *others)
    assert [report(path, "--job", job)["runs"][0]["resources"]["gpu"]["used"] for job in "01"] == [0, None]


def test_a_killed_job_loses_all_that_it_held_and_one_out_of_memory_left_none_idle(log):
    total = report(log({"status": "timeout"}, {"status": "out_of_memory"}, {"status": "failed"}))["total"]
    assert (total["killed_jobs"], total["lost_core_hours"]) == (2, 16)
    assert hours(total, "gib") == [48, 18, 30, 0, 32]


def test_slurm_s_memory_counts_on_every_node(tmp_path):
    run = Run(seconds=HOUR, cpus=8, nodes=2, busy=6, batch=0, steps=[Step(GIB, tasks=8, cpus=8, nodes=2)])
    total = report(write_sacct(tmp_path / "sacct.txt", [run]))["total"]
    assert (hours(total, "core"), hours(total, "gib")) == ([8, 6, 2, 0, 0], [32, 8, 24, 0, 0])


@pytest.mark.parametrize(
    ("by", "names"),
    [
        ("user", ["ann", "(unknown)"]),
        ("account", ["lab", "staff"]),
        ("application", ["run_001", "run_002"]),
        ("family", ["run_*"]),
        ("queue", ["long", "(unknown)"]),
        ("gpu_type", ["a100", "(no GPUs)"]),
    ],
)
def test_rows_by_each_name(log, by, names):
    first = {"application": "run_001", "account": "lab", "group": "staff", "queue": "long"}
    second = {"application": "run_002", "user": None, "group": "staff", "cpus": 4}
    path = log(first | {"gpus": 1, "gpu_type": "a100"}, second)
    assert [row["name"] for row in report(path, "--by", by)["rows"]] == names


def test_a_log_without_users_goes_by_account_or_else_by_application(log):
    assert report(log({"user": None, "account": "etl"}))["by"] == "account"
    assert report(log({"user": None}))["by"] == "application"


def test_a_run_counts_once_by_its_fullest_record_whatever_the_order(log, monkeypatch):
    monkeypatch.setattr("loadvane.jobs.report.ledger._CHUNK", 7)
    full, bare = log(*[{}] * 20), log(*[{"cpu_time": None}] * 30, name="bare.jsonl")
    copy = log(*[{}] * 20, name="copy.jsonl")
    for paths in (full, bare, copy), (bare, copy, full, full):
        assert hours(report(*paths)["total"], "core") == [240, 40, 120, 80, 0]


def test_jobs_without_an_id_or_a_date_all_count_except_in_a_period(log):
    path = log({}, *[{"job_id": None, "start_time": None}] * 3)
    assert report(path, path)["total"]["jobs"] == 4
    found = report(path, "--since", START)
    assert (found["total"]["jobs"], found["warnings"]) == (1, ["no period includes the 3 jobs without dates"])


def test_a_job_across_the_start_of_the_period_is_shared_with_the_one_before(log):
    across = {"start_time": START - HOUR, "run_time": 4 * HOUR}
    path = log(across, {"user": "bob"}, {"user": "cyd", "start_time": START - DAY}, {"start_time": START + DAY})
    found = report(path, "--since=1d", "--until=2023-11-16T00:00Z")
    assert (found["previous_since"], found["since"], found["until"]) == (START - DAY, START, START + DAY)
    ann, bob = found["rows"]
    assert (ann["core_hours"], ann["previous"]["core_hours"], "previous" in bob) == (24, 8, False)
    assert (found["total"]["core_hours"], found["total"]["previous"]["core_hours"]) == (32, 16)
    assert "idle before" in invoke(path, "--since", START, "--until", START + DAY).stdout


def test_a_duration_counts_back_from_now_and_a_short_log_is_pointed_out(log):
    found = report(log(*({"start_time": time.time() - days * DAY} for days in (1, 6, 8))), "--since=7d")
    assert (found["total"]["jobs"], found["total"]["previous"]["jobs"]) == (2, 1)
    assert "may be incomplete" in found["warnings"][0]


def test_a_period_that_has_not_ended_is_compared_with_one_as_short(log):
    now = int(time.time())
    path = log(*({"start_time": now - (day + 0.5) * DAY} for day in range(40)))
    total = report(path, "--since", now - 3 * DAY, "--until", now + 27 * DAY)["total"]
    assert (total["jobs"], total["previous"]["jobs"]) == (3, 3)


def test_a_period_may_end_now(log):
    path = log(*({"start_time": time.time() - (day + 0.5) * DAY} for day in range(9)))
    assert report(path, "--since=3d", "--until=now")["total"]["jobs"] == 3


def test_a_log_that_ends_early_is_pointed_out_but_not_a_user_who_does(log):
    path, period = log(*[{}] * 30), ("--since", START + DAY, "--until", START + 2 * DAY)
    [warning] = report(path, *period)["warnings"]
    assert "so this period may be incomplete" in warning
    assert report(path, *period, "--user=ann")["warnings"] == []


def test_the_text_says_what_it_compares_with(log):
    text = invoke(log({}), "--since", START, "--until", START + DAY).stdout
    assert f"The period before is as long, from {local_date(START - DAY)}, and has no jobs" in text


def test_use_that_became_unknown_is_no_fall_in_idle_hours(log):
    bob = {"user": "bob"}
    path = log({}, bob, {"cpu_time": None}, bob | {"cpu_time": 8 * HOUR, "memory": 16 * GIB})
    rows = invoke(path, "--since", START + 2 * HOUR, "--until", START + 4 * HOUR).stdout.splitlines()[-2:]
    assert [row.split()[-1] for row in rows] == ["-", "-100%"]


def test_periods_and_rows_add_up_to_the_whole(log):
    chance = random.Random(0)
    jobs = [
        {"user": chance.choice("abc"), "run_time": chance.randrange(DAY), "cpu_time": chance.choice([None, 1, 9999])}
        for _ in range(200)
    ]
    path = log(*jobs)
    whole, later = report(path), report(path, "--since", START + 5 * DAY, "--until", START + 10 * DAY)["total"]
    for column in COLUMNS[2:]:
        assert later[column] + later["previous"][column] == pytest.approx(whole["total"][column])
        assert sum(row[column] for row in whole["rows"]) == pytest.approx(whole["total"][column])
    assert whole["total"]["core_hours"] == pytest.approx(sum(8 * job["run_time"] for job in jobs) / HOUR)


def test_names_stay_text_in_the_csv_and_on_the_terminal(log):
    names = ["=1+1", "@SUM(A1)", "+1", "a,b\n\x1b[2J"]
    path = log(*({"user": name, "cpus": 8 - n} for n, name in enumerate(names)))
    rows = list(csv.DictReader(invoke(path, "--format=csv").stdout.splitlines()))
    assert [row["name"] for row in rows] == ["'=1+1", "'@SUM(A1)", "'+1", "a,b\\n\\x1b[2J"]
    assert (rows[0]["core_hours"], rows[0]["idle_core_hours"], rows[0]["gpu_hours"]) == ("8", "6", "0")
    for flags in [], ["--user", names[3]], ["--job=3"]:
        assert "\\x1b[2J" in invoke(path, *flags).stdout


def test_a_long_name_is_shortened_only_in_the_text(log):
    path = log({"user": (name := "first" + "x" * 200 + "last")})
    shown = invoke(path).stdout.splitlines()[-1].split()[0]
    assert (len(shown), shown[:5], shown[-4:]) == (60, "first", "last")
    assert name in invoke(path, "--format=csv").stdout


def test_the_note_names_the_last_day_of_its_period(log):
    text = report(log({}), "--user=ann", "--since=2023-11-01", "--until=2023-12-01")["note"]
    assert "your 1 job from 2023-11-01 to 2023-11-30. It held 8 core-hours" in text


def note(path):
    return report(path, "--user=ann")["note"]


def test_the_note_names_the_few_changes_that_save_most(log):
    kinds = [{"application": name, "cpus": cpus} for name, cpus in zip("abcd", (64, 32, 16, 8), strict=True)]
    text = note(log(*kinds * 10, {"user": "bob", "application": "secret", "cpus": 9999}))
    assert [line for line in text.splitlines() if line[:1].isdigit()] == [
        "1. a (10 jobs)",
        "2. b (10 jobs)",
        "3. c (10 jobs)",
    ]
    assert "Ask for 3 cores instead of 64" in text
    assert "would have freed 610 core-hours" in text
    assert "secret" not in text


def test_the_note_leaves_out_what_is_right_or_has_been_put_right(log):
    fitting = {"cpus": 2, "requested_memory": 1.2 * GIB}
    assert "no change to suggest" in note(log(*[fitting] * 10))
    assert "no change to suggest" in note(log(*[{}] * 10, fitting))
    assert "no change to suggest" in note(log(*[{"cpu_time": None, "memory": None, "gpus": 2, "gpu_time": 0}] * 10))


def test_the_note_never_takes_cpus_from_a_gpu(log):
    text = note(log(*[{"gpus": 4, "gpu_time": HOUR, "gpu_memory": 9 * GIB, "cpus": 64}] * 10))
    assert "held 4 GPUs and kept up to 1.0 busy, so try it on 1" in text
    assert "cores" not in text


def test_the_note_says_what_kills_cost(log):
    killed = {"status": "timeout", "requested_time": HOUR, "cpus": 2}
    assert "Raise its time limit from 1h to 2h: 2 jobs hit that limit, which cost 4 core-hours" in note(
        log(killed, killed)
    )


def test_one_job_s_efficiency_and_advice_come_from_a_pipe_too(log):
    path = log(*[{}] * 10, {"user": "bob", "cpu_time": 8 * HOUR})
    found = json.loads(loadvane("jobs", "report", "-", "--job=3", "--json", input=path.read_text()).stdout)
    [run] = found["runs"]
    efficiency = {name: use["efficiency"] for name, use in run["resources"].items()}
    assert efficiency == {"run_time": 0.1, "cpu": 0.25, "memory": 1 / 16}
    assert found["advice"]["needs"]["cpu"]["safe"] == 3
    assert "CPU time: 2h, of 8h core-walltime" in invoke(path, "--job=3").stdout


def test_an_array_s_id_lists_its_tasks(log):
    path = log({"job_id": "7_1"}, {"job_id": "7_2"}, {"job_id": "71"})
    assert [run["job_id"] for run in report(path, "--job=7")["runs"]] == ["7_1", "7_2"]
    assert invoke(path, "--job=7").stdout.count("25.00%") == 2


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--since=30"], "neither a date"),
        (["--since=01/02/2024"], "ambiguous"),
        (["--since=99999w"], "before 1973"),
        (["--since=2024-02-01", "--until=2024-01-01"], "must be before"),
        (["--since=1d"], "they ran from 2023-11-1"),
        (["--user=bob"], "no job of `bob`"),
        (["--job=99"], "no finished job has the id"),
        (["--job=0", "--by=user"], "for one job"),
        (["--json", "--format=csv"], "either"),
    ],
)
def test_mistakes_are_explained(log, flags, message):
    done = invoke(log({}), *flags)
    assert (done.exit_code, message in done.stderr) == (2, True)


def test_the_page_leads_with_the_answer_and_reaches_every_row(log, tmp_path, page):
    jobs = [{"user": f"user{n}", "account": "lab", "cpus": 100 - n, "gpus": 1} for n in range(40)]
    path = log(*jobs, {"user": "<img src=x>", "cpus": 4, "status": "timeout"})
    assert invoke(path, "--html", tmp_path / "page.html").exit_code == 0
    page.goto((tmp_path / "page.html").as_uri())
    assert lead(page) == ("warning", "Jobs left 97% of their core-hours and 94% of their GiB-hours idle.")
    assert cells(page)[0][:4] == ["user0", "1", "100", "98"]
    assert flaws(page) == []
    page.get_by_label("Last page").click()
    assert cells(page)[-1][0] == "<img src=x>"
    page.get_by_label("Filter").fill("user17")
    assert [row[0] for row in cells(page)] == ["user17"]
    page.get_by_label("Filter").fill("")
    page.locator(".choice select").first.select_option("account")
    assert [row[:2] for row in cells(page)] == [["lab", "40"], ["(unknown)", "1"]]
