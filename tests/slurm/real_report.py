"""The report beside sreport and seff's formulas, and the plugin's dry run and kill count, in a real Slurm with GPUs.

Run by `make test-slurm`, through with_slurm.sh.
"""

import json
import shlex
import time
from collections import Counter
from datetime import datetime
from pathlib import Path

import pytest

from harness.processes import eventually, loadvane
from harness.sidecar import holds, sidecar
from loadvane.common.units import parse_clock
from loadvane.jobs.formats.sacct import COLUMNS
from tests.slurm.cluster import CLUSTER, TABLE, accounting, ending_of, install, run, sbatch

MIB, HOUR = 2**20, 3600
ACCOUNTS = {"daemon": "physics", "bin": "physics", "nobody": "biology"}
TRES = {"cpu": ("core_hours", HOUR), "mem": ("gib_hours", HOUR * 1024), "gres/gpu": ("gpu_hours", HOUR)}


def hold(mebibytes, seconds=6):
    return f"/usr/bin/python3 -c {shlex.quote(Path(__file__).with_name('hold.py').read_text())} {mebibytes} {seconds}"


SPIN = "timeout 2 sh -c 'while :; do :; done'"
JOBS = {
    "threads": ("daemon", "-c8", "--mem=1G", f"{SPIN}; {hold(100)}"),
    "ranks": ("daemon", "-N1", "-n4", "--mem-per-cpu=300M", f"srun {hold(120)}"),
    "two_nodes": ("bin", "-N2", "-n2", "-c3", "--mem=500M", "--gres=gpu:a100:1", f"srun {hold(200)}"),
    "train": ("nobody", "-c4", "--mem=800M", "--gres=gpu:v100:1", f"{SPIN}; {hold(150)}"),
    "any_gpus": ("nobody", "-N1", "--gpus=2", "--mem-per-gpu=400M", hold(60)),
    "array": ("bin", "--array=1-3", "-c2", hold(50)),
    "whole_node": ("nobody", "--exclusive", "--mem=0", hold(50)),
    "too_large": ("bin", "-c2", "--mem=100M", f"sleep 3; {hold(500)}"),
}


def report(*flags, **options):
    done = loadvane("jobs", "report", "--json", *flags, **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def date(moment):
    return datetime.fromtimestamp(moment).isoformat()


@pytest.fixture(scope="module")
def jobs():
    for account in set(ACCOUNTS.values()):
        run("sacctmgr", "--immediate", "add", "account", account)
    for user, account in ACCOUNTS.items():
        run("sacctmgr", "--immediate", "add", "user", user, f"account={account}")
    ids = {
        name: sbatch(f"--uid={user}", "-A", ACCOUNTS[user], "-J", name, "-o/dev/null", *flags, "--wrap", script)[0]
        for name, (user, *flags, script) in JOBS.items()
    }
    endings = {name: ending_of(job, seconds=300) for name, job in ids.items()}
    assert endings == dict.fromkeys(JOBS, "COMPLETED") | {"too_large": "OUT_OF_MEMORY"}
    eventually(lambda: "RUNNING" not in run("sacct", "-an", "--format=State").stdout)
    return ids


@pytest.fixture(scope="module")
def hour(jobs):
    """sreport knows only whole hours that are past. So the jobs are moved back, to lie across the start of this one."""
    start = (int(time.time()) // HOUR - 2) * HOUR
    shift = int(datetime.fromisoformat(accounting(jobs["threads"], "Start")[0]).timestamp()) + 3 - start
    for table, times in {"job": "submit eligible start end", "step": "start end", "event": "start"}.items():
        moved = ", ".join(f"time_{name} = time_{name} - {shift}" for name in times.split())
        run(
            "mariadb",
            "--no-defaults",
            f"--socket={CLUSTER}/database.socket",
            "slurm_acct_db",
            "-e",
            f"UPDATE test_{table}_table SET {moved}",
        )
    run("sacctmgr", "--immediate", "rollup", date(start - HOUR), date(start + HOUR))
    return start


def sreport(by, start):
    """Seconds of each TRES, by name, in the hour from `start`."""
    span = f"start={date(start)}", f"end={date(start + HOUR)}", "format=Account,Login,TRESName,Used"
    lines = run("sreport", "-nP", "-tseconds", "-T", ",".join(TRES), "cluster", "AccountUtilizationByUser", *span)
    sums = Counter()
    for account, user, tres, used in (line.split("|") for line in lines.stdout.splitlines()):
        if user:
            sums[user if by == "user" else account, tres] += int(used)
    return +sums


@pytest.mark.parametrize("by", ["user", "account"])
@pytest.mark.parametrize("source", ["sacct", "table", "json", "jobcomp"])
def test_both_periods_agree_with_sreport_to_the_second(jobs, hour, by, source):
    def seconds(rows):
        sums = {(row["name"], tres): round(row[field] * scale) for row in rows for tres, (field, scale) in TRES.items()}
        return +Counter(sums)

    now, before = sreport(by, hour), sreport(by, hour - HOUR)
    assert {tres for _, tres in now} == {tres for _, tres in before} == set(TRES)
    if source == "jobcomp":  # its dates were not moved, and it lacks the GPUs that came with a whole node
        [elapsed] = accounting(jobs["whole_node"], "ElapsedRaw")
        unasked = Counter({("nobody" if by == "user" else "biology", "gres/gpu"): 3 * int(elapsed)})
        assert seconds(report(CLUSTER / "jobcomp.txt", "--by", by)["rows"]) + unasked == now + before
        return
    flags = ["--by", by, "--since", date(hour), "--until", date(hour + HOUR)]
    if source == "sacct":
        rows = report(*flags)["rows"]
    else:
        form = ["--json"] if source == "json" else ["-P", f"--format={COLUMNS}"]
        rows = report("-", *flags, input=run("sacct", "-a", "-S", date(hour - HOUR), *form).stdout)["rows"]
    print(source, by, dict(now), dict(before))
    assert seconds(rows) == now
    assert seconds(row["previous"] for row in rows if "previous" in row) == before


def seff(job):
    """Its formulas: CPU time over cores times run time, and the largest MaxRSS times that step's tasks."""
    listed = run("sacct", "-nP", "--noconvert", f"--jobs={job}", "--format=AllocCPUS,ElapsedRaw,TotalCPU,MaxRSS,NTasks")
    (cpus, elapsed, cpu_time, _, _), *steps = (line.split("|") for line in listed.stdout.splitlines())
    largest, tasks = max((int(rss.removesuffix("K") or 0) * 1024 ** rss.endswith("K"), int(n)) for *_, rss, n in steps)
    return parse_clock(cpu_time) / (int(cpus) * int(elapsed)), largest * tasks, int(cpus) * int(elapsed), int(elapsed)


@pytest.mark.parametrize("name", [name for name in JOBS if name not in ("array", "too_large")])
def test_each_job_and_its_row_agree_with_seff(jobs, hour, name):
    cpu_efficiency, memory, core_seconds, elapsed = seff(jobs[name])
    [ours] = (one["resources"] for one in report("--job", jobs[name])["runs"])
    print(name, "CPU", ours["cpu"]["efficiency"], cpu_efficiency, "MiB", ours["memory"]["used"] / MIB, memory / MIB)
    assert ours["cpu"]["efficiency"] == pytest.approx(cpu_efficiency)
    # With srun, we add up the tasks and the script, where seff multiplies the largest task.
    assert ours["memory"]["used"] == pytest.approx(memory, rel=0.1 if "srun" in JOBS[name][-1] else 1e-9)
    [row] = (row for row in report("--by=application")["rows"] if row["name"] == name)
    assert row["idle_core_hours"] * HOUR == pytest.approx(core_seconds * (1 - cpu_efficiency))
    assert row["used_gib_hours"] * HOUR * 2**30 == pytest.approx(ours["memory"]["used"] * elapsed)


def test_gpus_have_their_types_and_their_unmeasured_use_is_not_idle(hour):
    found = report("--by=gpu_type")
    assert {"a100", "v100"} <= {row["name"] for row in found["rows"]}
    assert found["total"]["unknown_gpu_hours"] == found["total"]["gpu_hours"] > 0
    assert (found["total"]["idle_gpu_hours"], found["total"]["killed_jobs"]) == (0, 1)


def test_an_array_s_id_gives_its_tasks(jobs, hour):
    tasks = sorted(one["job_id"] for one in report("--job", jobs["array"])["runs"])
    assert tasks == [f"{jobs['array']}_{task}" for task in (1, 2, 3)]


def test_a_running_job_holds_hours_of_unknown_use(hour):
    job, _ = sbatch("-J", "running", "-c2", "--wrap", "srun true; sleep 300")
    eventually(lambda: int("".join(accounting(job, "ElapsedRaw")) or 0) > 2)
    [row] = report("--user=root", "--by=application")["rows"]
    run("scancel", job)
    assert row["core_hours"] == row["unknown_core_hours"] >= 2 * 2 / HOUR


def test_a_dry_run_only_logs_and_a_kill_after_a_fill_in_is_counted(hour, tmp_path):
    def counts():
        metrics, names = server.metrics(), ("loadvane_jobs_filled_in_total", "loadvane_jobs_killed_after_fill_in_total")
        return [metrics[f'{name}{{resource="{resource}"}}'] for name in names for resource in ("run_time", "memory")]

    def submit(mebibytes, *flags):
        return sbatch("-J", "small", *flags, "--wrap", hold(mebibytes, 7))

    with sidecar(tmp_path, "--sacct", "--interval=1s", "--slurm.table", TABLE) as server:
        assert ending_of(submit(30, "--array=1-16")[0]) == "COMPLETED"
        holds(server, 17)
        eventually(lambda: b"\tsmall\t16\t" in TABLE.read_bytes())
        install(fill_in=True, dry_run=True)
        untouched, message = submit(30)
        assert message == ""
        assert (
            "loadvane: would set --time=5 --mem=128M for user=root name=small"
            in (CLUSTER / "slurmctld.log").read_text()
        )
        install(fill_in=True)
        fits, too_large, with_gpu = submit(30)[0], submit(400)[0], submit(30, "--gres=gpu:1")[0]
        endings = list(map(ending_of, (untouched, with_gpu, fits, too_large)))
        assert endings == ["COMPLETED", "COMPLETED", "COMPLETED", "OUT_OF_MEMORY"]
        for job in untouched, with_gpu:
            assert accounting(job, "Timelimit,AdminComment") == ["UNLIMITED|"]
        holds(server, 21)
        assert counts() == [2, 2, 0, 1]
