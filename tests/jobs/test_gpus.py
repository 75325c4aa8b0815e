"""GPUs and accounts, from each scheduler's log to the estimates and the advice."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from loadvane.cli.main import main
from loadvane.jobs.formats import Skipped, read_logs

GIB = 2**30
SAMPLES = Path(__file__).with_name("formats") / "samples"
HEADER = "JobID|Account|State|Start|End|AllocCPUS|NTasks|ReqMem|AllocTRES|{}|JobName"


def read(tmp_path, *lines):
    (log := tmp_path / "log").write_text("\n".join(lines) + "\n")
    [job] = read_logs([log], skipped := Skipped())
    assert skipped.causes == []
    return job


def slurm_job(tmp_path, tres, *steps, column="TRESUsageInTot"):
    """It runs for 1000 s. A step is its id, start, end, tasks and usage."""
    rows = [
        f"7.{name}|lab|COMPLETED|{1700000000 + start}|{1700000000 + end}|8|{tasks}|||{usage}|x"
        for name, start, end, tasks, usage in steps
    ]
    return read(tmp_path, HEADER.format(column), f"7|lab|COMPLETED|1700000000|1700001000|8||4G|{tres}||train", *rows)


@pytest.mark.parametrize(
    ("tres", "expected"),
    [
        ("cpu=8,gres/gpu=2", (2, None)),
        ("gres/gpu:a100=2,gres/gpu=2,mem=4G", (2, "a100")),
        ("gres/gpu:v100=1,gres/gpu:a100=2", (3, "a100+v100")),
        ("gres/gpumem=4G,gres/gpuutil=100,gres/shard=2", (None, None)),
    ],
)
def test_slurm_s_gpus_are_counted_once(tmp_path, tres, expected):
    job = slurm_job(tmp_path, tres)
    assert (job.gpus, job.gpu_type, job.account, job.gpu_time) == (*expected, "lab", None)


def test_gpu_time_adds_up_the_steps_and_memory_only_those_that_overlap(tmp_path):
    job = slurm_job(
        tmp_path,
        "gres/gpu=4",
        ("batch", 0, 1000, 1, "cpu=00:00:01,gres/gpumem=0,gres/gpuutil=0"),
        ("0", 0, 400, 2, "gres/gpumem=30G,gres/gpuutil=150"),
        ("1", 400, 1000, 1, "gres/gpumem=20G,gres/gpuutil=50"),
    )
    assert (job.gpu_time, job.gpu_memory) == (1.5 * 400 + 0.5 * 600, 30 * GIB)


@pytest.mark.parametrize("column", ["TRESUsageInAve", "TRESUsageInMax"])
def test_a_figure_for_one_task_counts_for_each(tmp_path, column):
    job = slurm_job(tmp_path, "gres/gpu=4", ("0", 0, 1000, 4, "gres/gpumem=2G,gres/gpuutil=50"), column=column)
    assert (job.gpu_time, job.gpu_memory) == (2000, 8 * GIB)


def test_a_step_without_figures_leaves_the_use_unknown(tmp_path):
    steps = ("batch", 0, 1000, 1, "gres/gpumem=0,gres/gpuutil=0"), ("0", 0, 1000, 1, "")
    assert slurm_job(tmp_path, "gres/gpu=1", *steps).gpu_time is None


def test_memory_that_was_allocated_beyond_the_request_is_kept(tmp_path):
    assert slurm_job(tmp_path, "mem=8G").allocated_memory == 8 * GIB
    assert slurm_job(tmp_path, "mem=4096M").allocated_memory is None


def test_slurm_s_json_has_the_same_figures(tmp_path):
    def gres(**counts):
        return [{"type": "gres", "name": name.replace("_", ":"), "count": count} for name, count in counts.items()]

    step = {"step": {"id": "7.batch"}, "tres": {"requested": {"total": gres(gpuutil=150, gpumem=GIB)}}}
    record = {"job_id": 7, "state": {"current": "COMPLETED"}, "time": {"elapsed": 1000}, "account": "lab"}
    record |= {"tres": {"allocated": gres(gpu=2, gpu_a100=2)}, "steps": [step]}
    job = read(tmp_path, json.dumps({"jobs": [record]}))
    assert (job.gpus, job.gpu_type, job.gpu_time, job.gpu_memory, job.account) == (2, "a100", 1500, GIB, "lab")


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("Resource_List.ngpus=0 project=_pbs_project_default", (None, None, None)),
        ('Resource_List.ngpus=4 Resource_List.select=2:ngpus=2:gpu_type=a100 account="P1"', (4, "a100", "P1")),
        ("Resource_List.ngpus=1 Resource_List.gpu_type=v100 project=maps", (1, "v100", "maps")),
        ("Resource_List.nodes=2:ppn=8:gpus=2:shared+n7:gpus=1", (5, None, None)),
        ("exec_gpus=n1-gpu/0+n1-gpu/2-3 Resource_List.nodes=1:gpus=1", (3, None, None)),
    ],
)
def test_pbs_s_gpus_and_accounts(tmp_path, fields, expected):
    job = read(tmp_path, f"11/14/2023 22:25:00;E;7.head;Exit_status=0 resources_used.walltime=00:10:00 {fields}")
    assert (job.gpus, job.gpu_type, job.account) == expected


@pytest.mark.parametrize(
    ("requirement", "gpus"),
    [
        ("select[ngpus>0] rusage[mem=10.00:ngpus_physical=2.00]", 4),
        ("rusage[ngpus_physical=2.00/task]", 8),
        ("select[ngpus_physical>1] rusage[mem=10.00]", None),
    ],
)
def test_lsf_s_gpus_are_for_each_of_its_two_hosts_or_four_tasks(tmp_path, requirement, gpus):
    first, second, _ = (SAMPLES / "lsb.acct").read_text().splitlines()
    job = read(tmp_path, first, f'{second} 1024 "{requirement}" ""')
    assert (job.gpus, job.account, job.requested_time) == (gpus, "lab", 3600)


@pytest.fixture
def jobs(tmp_path):
    """Runs a command on a log in which `train` and `align` keep 1 of 16 CPUs busy, and only `train` has GPUs."""
    shared = {"user": "ann", "run_time": 3600, "cpus": 16, "cpu_time": 3600, "requested_time": 36000}
    gpus = {"gpus": 4, "gpu_time": 5400, "gpu_memory": 30 * GIB}
    records = (
        shared | {"application": name, "job_id": str(n), "end_time": 1.7e9 + 4000 * n} | fields
        for n, (name, fields) in enumerate([("train", gpus), ("align", {})] * 20)
    )
    (log := tmp_path / "jobs.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))

    def run(*arguments):
        done = CliRunner().invoke(main, ["jobs", *map(str, arguments), str(log), "--json"])
        assert done.exit_code == 0, done.output
        return json.loads(done.stdout)

    return run


def test_a_gpu_that_shows_only_its_memory_is_not_estimated_to_be_idle(jobs, tmp_path):
    log = tmp_path / "jobs.jsonl"
    log.write_text(log.read_text().replace('"gpu_time": 5400', '"gpu_time": 0'))
    assert set(jobs("estimate", "--application=train")["needs"]) == {"run_time", "cpu", "gpu_memory"}


def test_only_an_application_with_gpus_gets_their_estimates(jobs):
    train = jobs("estimate", "--application=train", "--user=ann")
    assert train["gpus"] == 4
    assert train["needs"]["gpu"]["estimate"] == pytest.approx(1.5, rel=0.02)
    assert train["needs"]["gpu_memory"]["estimate"] == pytest.approx(30 * GIB, rel=0.02)
    for name in "align", "new":
        assert set(jobs("estimate", f"--application={name}", "--user=ann")["needs"]) == {"run_time", "cpu"}


def test_a_job_with_gpus_keeps_its_cpus(jobs, tmp_path):
    def cpus(*flags):
        return jobs("estimate", "--tasks=1", *flags)["needs"]["cpu"]["safe"]

    assert cpus("--application=align") == 1
    assert cpus("--application=train") is cpus("--application=align", "--gpus=1") is None
    (script := tmp_path / "job.sh").write_text("#!/bin/sh\n#SBATCH -J train -c 16\ntrain\n")  # GPUs come by a flag
    assert jobs("advise", script, "--user=ann")["flags"][2]["advised"] is None


@pytest.mark.parametrize(
    ("flags", "tried"),
    [
        ("--gres=gpu:a100:4", True),
        ("-N 2 --gpus-per-node=2", True),
        ("-n 4 --gpus-per-task=1", True),
        ("--gres=gpu:a100", False),
        ("-G 2", False),
    ],
)
def test_time_is_advised_only_for_as_many_gpus_as_were_tried(jobs, tmp_path, flags, tried):
    (script := tmp_path / "job.sh").write_text(f"#!/bin/sh\n#SBATCH -J train -c 16 -t 900 {flags}\ntrain\n")
    time = jobs("advise", script, "--user=ann")["flags"][0]
    assert (time["advised"] is not None, "no recent run completed on" not in time["reason"]) == (tried, tried)


def test_the_backtest_saves_the_idle_cores_of_jobs_without_gpus(jobs):
    savings = {saving["application"]: saving for saving in jobs("backtest")["savings"]}
    align, train = savings["align"], savings["train"]
    assert align["requested_core_hours"] == 16 * align["runs"]
    assert 12 * align["runs"] < align["saved_core_hours"] <= 15 * align["runs"]
    assert train["saved_core_hours"] == 0
    assert train["saved_limit_core_hours"] == pytest.approx(16 * train["saved_hours"])
