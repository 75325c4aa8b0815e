"""From a log to sbatch's flags: the jobs that careless advice kills, refuses or inflates."""

import json
import math
from dataclasses import replace

import pytest
from click.testing import CliRunner

from loadvane.cli.main import main
from loadvane.jobs import slurm_site
from tests.support.sacct import GIB, Run, Step, write_sacct

MIB = 2**20
SHELL = 4 * MIB


@pytest.fixture
def advice(tmp_path):
    """The flags, with memory in MiB, and the warnings. Runs are Slurm's, or records of our own."""

    def advice(runs, *options, application="align"):
        if isinstance(runs[0], Run):
            log = write_sacct(tmp_path / "log", runs)
        else:
            records = (
                {"application": "align", "job_id": str(n), "start_time": 1e9 + 2e5 * n} | run
                for n, run in enumerate(runs)
            )
            (log := tmp_path / "log").write_text("".join(json.dumps(record) + "\n" for record in records))
        command = ["jobs", "estimate", str(log), f"--application={application}", "--format=sbatch", *options]
        done = CliRunner().invoke(main, command, catch_exceptions=False)
        assert done.exit_code == 0, done.stderr
        flags = dict(flag.removeprefix("--").split("=") for flag in done.stdout.split())
        return {name: int(value.removesuffix("M")) for name, value in flags.items()}, done.stderr

    return advice


def test_steps_side_by_side_add_up_and_steps_in_a_row_do_not(advice):
    farm = Run(cpus=8, memory_limit=64 * GIB, batch=SHELL, steps=[Step(4 * GIB)] * 8)
    assert 4096 < advice([farm] * 20)[0]["mem-per-cpu"] < 6000
    in_a_row = replace(farm, steps=[Step(4 * GIB, cpus=8, start=n / 8, end=(n + 1) / 8) for n in range(8)])
    assert 4096 < advice([in_a_row] * 20)[0]["mem"] < 6000


def test_a_large_serial_step_is_not_multiplied_by_another_step_s_tasks(advice):
    prepost = Run(cpus=64, memory_limit=120 * GIB, batch=60 * GIB, steps=[Step(GIB / 2, tasks=64, cpus=64)])
    assert 60 * 1024 < advice([prepost] * 20)[0]["mem"] <= 120 * 1024


def test_memory_per_cpu_holds_a_step_that_has_few_of_the_cpus_and_the_script_beside_one_task(advice, monkeypatch):
    monkeypatch.setattr(slurm_site, "memory_request_scope", lambda _: "cpu")
    serial_first = Run(cpus=2, memory_limit=6 * GIB, batch=2 * GIB, steps=[Step(GIB / 8, tasks=2, cpus=2)])
    assert 2048 < advice([serial_first] * 20)[0]["mem-per-cpu"] <= 3072
    steps = [Step(6 * GIB, end=0.5), Step(GIB / 4, tasks=4, cpus=4, start=0.5)]
    assert advice([Run(cpus=4, memory_limit=64 * GIB, batch=SHELL, steps=steps)] * 20)[0]["mem-per-cpu"] > 6144


def test_one_large_rank_leaves_the_memory_alone(advice):
    wrf = Run(cpus=256, nodes=2, memory_limit=240 * GIB, batch=SHELL, steps=[Step(20 * GIB, 256, 256, 2)])
    flags, warnings = advice([wrf] * 20)
    assert (list(flags), "does not tell what a node held" in warnings) == (["time"], True)


def test_mpirun_keeps_its_layout_and_its_daemons_hold_a_node_s_memory(advice):
    one_node = Run(cpus=32, busy=31, memory_limit=120 * GIB, batch=32 * GIB)
    flags, warnings = advice([one_node] * 20)
    assert (list(flags), warnings) == (["time", "mem"], "")
    assert "cpus-per-task" not in advice([one_node] * 20, "--cpus=32")[0]
    four_nodes = replace(one_node, cpus=128, nodes=4, steps=[Step(32 * GIB, 3, 96, 3, name="orted")])
    flags, _ = advice([four_nodes] * 20)
    assert list(flags) == ["time", "mem-per-cpu"]
    assert 1024 < flags["mem-per-cpu"] < 1536


def test_one_odd_run_does_not_set_the_layout(advice):
    usual = Run(cpus=128, nodes=4, memory_limit=120 * GIB, batch=SHELL, steps=[Step(GIB, 128, 128, 4)])
    flags, _ = advice([usual] * 19 + [Run(batch=8 * GIB, seconds=50_000)])
    assert 1024 < flags["mem-per-cpu"] < 1536
    assert flags["time"] < 120


def test_the_memory_flag_is_the_one_that_the_job_had(advice, monkeypatch):
    monkeypatch.setattr(slurm_site, "memory_request_scope", lambda _: "cpu")
    flags, _ = advice([Run(cpus=4, busy=4)] * 20)
    assert list(flags) == ["time", "mem-per-cpu"]
    assert 256 < flags["mem-per-cpu"] < 384


def test_steps_that_share_out_a_node_s_memory_keep_it(advice, monkeypatch):
    monkeypatch.setattr(slurm_site, "memory_request_scope", lambda _: "node")
    flags, warnings = advice([Run(cpus=8, memory_limit=64 * GIB, batch=SHELL, steps=[Step(4 * GIB)] * 8)] * 20)
    assert (list(flags), "wait for each other" in warnings) == (["time"], True)


THREADS = [{"run_time": 3600, "cpu_time": 30_600, "cpus": 16, "tasks": 1, "memory": 8e9, "requested_time": 86_400}] * 30


def test_time_covers_the_cpu_time_on_the_cpus_asked_for(advice):
    flags, _ = advice(THREADS, "--cpus=2")
    assert (255 < flags["time"] < 510, flags["cpus-per-task"]) == (True, 2)
    assert "needed more time" in advice(THREADS, "--cpus=2", "--time=2h")[1]


def test_cpus_are_lowered_only_for_a_job_that_is_said_to_be_one_task(advice):
    kept, _ = advice(THREADS)
    lowered, _ = advice(THREADS, "--tasks=1")
    assert ("cpus-per-task" in kept, lowered["cpus-per-task"]) == (False, 11)
    assert lowered["time"] > kept["time"]
    assert "cpus-per-task" not in advice([run | {"requested_time": 4200} for run in THREADS], "--tasks=1")[0]


def test_more_cpus_than_ever_get_no_advice_on_memory(advice):
    assert "mem" not in advice(THREADS, "--cpus=64")[0]


SIZED = [
    {"input_size": (1 + n % 4) * GIB, "memory": 30 * GIB + (1 + n % 4) * GIB / 10, "run_time": 600} for n in range(40)
]


def test_a_larger_input_than_ever_is_extrapolated_to_a_little_and_says_so(advice):
    flags, warnings = advice(SIZED, "--input-size=6G")
    assert (flags["mem"] > 30.6 * 1024, "extrapolates" in warnings) == (True, True)
    flags, warnings = advice(SIZED, "--input-size=40G")
    assert (flags, "too far to extrapolate" in warnings) == ({}, True)
    assert "no input sizes" in advice(THREADS, "--input-size=40G")[1]


def test_a_small_input_gets_less_than_a_large_one(advice):
    runs = [{"input_size": (1 + n % 9) * GIB, "memory": (1 + n % 9) * GIB, "run_time": 600} for n in range(40)]
    assert 1024 < advice(runs, "--input-size=1G")[0]["mem"] < 1536
    assert advice(runs)[0]["mem"] > 9 * 1024


def test_a_job_that_grows_at_every_run_gets_room_to_grow_again(advice):
    runs = [Run(batch=GIB * 1.3**n, memory_limit=100 * GIB) for n in range(8)]
    assert advice(runs)[0]["mem"] > 1024 * 1.3**8


def test_memory_is_not_cut_on_a_few_samples_or_a_few_runs(advice, monkeypatch):
    brief = [Run(seconds=35, batch=20 * MIB)] * 20
    flags, warnings = advice(brief)
    assert (flags, "sampled every 30s" in warnings) == ({"time": 5}, True)
    flags, warnings = advice([Run()] * 2)
    assert (flags, "advice needs 3" in warnings) == ({}, True)
    monkeypatch.setattr(slurm_site, "sampling_interval", lambda: 1)
    assert advice(brief)[0] == {"time": 5, "mem": 128}


def test_memory_grows_faster_after_a_second_kill_and_does_not_fall_back(advice):
    runs, limit = [], 100
    while limit * MIB < 600e6:
        runs.append(Run(state="OUT_OF_MEMORY", seconds=200, batch=7 * MIB, memory_limit=limit * MIB))
        limit = advice(runs)[0]["mem"]
    assert len(runs) == 2
    flags, warnings = advice(runs + [Run(batch=7 * MIB, memory_limit=limit * MIB)] * 5)
    assert ("mem" in flags, "miss the peak" in warnings) == (False, True)


def test_an_array_that_is_killed_at_one_limit_counts_as_one_kill(advice):
    assert advice([Run(state="OUT_OF_MEMORY", memory_limit=GIB)] * 30)[0]["mem"] == 2048


def array_of(needs, limit, day=0):
    """Submitted at once, and run one after another."""
    task = {"submit_time": 1e9 + 1e5 * day, "run_time": 200, "requested_memory": limit, "memory_sampled": True}
    return [
        task
        | {"start_time": 1e9 + 1e5 * day + 200 * n, "memory": min(need, limit)}
        | {"status": "out_of_memory" if need > limit else "completed"}
        for n, need in enumerate(needs)
    ]


def test_every_task_of_an_array_counts_and_so_do_its_kills(advice):
    needs = [3 * GIB] * 3 + [GIB / 4] * 300
    assert advice(array_of(needs, 8 * GIB))[0]["mem"] > 3072
    assert advice(array_of(needs, GIB))[0]["mem"] == 2048


def test_a_kill_that_the_log_did_not_foresee_restores_the_limit_that_was_enough(advice):
    assert advice([Run()] * 30 + [Run(state="OUT_OF_MEMORY", memory_limit=2 * GIB)])[0]["mem"] == 16 * 1024


def test_runs_that_were_cancelled_after_using_far_more_stop_a_cut(advice):
    cancelled = Run(state="CANCELLED", seconds=40_000, batch=12 * GIB)
    flags, warnings = advice([Run()] * 4 + [cancelled] * 4)
    assert (flags, "had already used 12 GiB" in warnings) == ({}, True)
    assert list(advice([Run()] * 10 + [cancelled] + [Run()] * 10)[0]) == ["time", "mem"]


def test_a_job_that_checkpoints_keeps_its_limit_and_its_memory_counts(advice):
    md = Run(state="TIMEOUT", seconds=172_800, minutes_limit=2880, cpus=32, batch=2 * GIB, memory_limit=200 * GIB)
    flags, warnings = advice([md] * 20, "--tasks=1")
    assert (list(flags), flags["cpus-per-task"], "checkpoint" in warnings) == (["mem", "cpus-per-task"], 1, True)
    assert 2048 < flags["mem"] < 3072
    assert advice([Run()] * 19 + [replace(md, cpus=1)])[0]["time"] == 2 * 2880


def test_page_cache_does_not_make_the_advice_climb(advice):
    runs, limit = [], 4096
    for _ in range(10):
        runs += [Run(batch=limit * MIB, memory_limit=limit * MIB)] * 3
        limit = advice(runs)[0]["mem"]
    assert limit == 4096


def test_a_limit_caps_the_advice_exactly_and_only_if_it_is_enforced(advice):
    runs = [{"memory": 1000.2 * MIB, "requested_memory": 1000.5 * MIB}] * 20
    assert advice(runs)[0] == {"mem": 1001}
    assert advice([run | {"memory": 3000 * MIB} for run in runs])[0]["mem"] > 3000


def test_the_least_request_is_not_above_a_limit_that_was_enough(advice):
    assert advice([Run(seconds=160, minutes_limit=3, batch=MIB, memory_limit=50 * MIB)] * 5)[0] == {
        "time": 3,
        "mem": 50,
    }


def test_a_new_user_gets_the_same_advice_and_warnings_as_an_old_one(advice):
    runs = [Run()] * 10 + [Run(state="OUT_OF_MEMORY", memory_limit=20 * GIB)]
    old, new = (advice(runs, f"--user={user}", "--time=10m") for user in ("ann", "eve"))
    assert (
        old == new == ({"time": 10, "mem": 40 * 1024}, "Warning: align: recent runs needed more time than you give\n")
    )


def test_false_starts_do_not_hide_the_real_runs(advice):
    assert advice([Run()] * 5 + [Run(seconds=2, batch=MIB)] * 40)[0]["time"] > 30


def test_a_family_stands_in_for_a_new_name_but_not_for_one_with_runs_of_its_own(advice):
    samples = [Run(name=f"sample_{n:04}") for n in range(20)]
    assert 1024 < advice(samples, application="sample_0777")[0]["mem"] < 1536
    steps = [Run(name="step_2", batch=9 * GIB)] * 3 + [Run(name="step_1")] * 30
    assert advice(steps, application="step_2")[0]["mem"] > 9 * 1024
    assert advice(steps, application="step_3")[0] == {}


def test_a_family_is_listed_once(tmp_path):
    log = write_sacct(tmp_path / "log", [Run(name=name) for name in ("sample_0101", "sample_0102", "vasp1", "fit_7")])
    answers = json.loads(CliRunner().invoke(main, ["jobs", "estimate", str(log), "--json"]).stdout)
    assert {answer["application"]: answer["runs"] for answer in answers} == {"sample_*": 2, "vasp1": 1, "fit_7": 1}


def test_a_vague_name_gets_advice_only_if_it_has_always_been_one_job(advice):
    assert advice([Run(name="wrap", seconds=200 * math.e ** (n % 3)) for n in range(20)], application="wrap")[0] == {}
    assert list(advice([Run(name="job.sh")] * 20, application="job.sh")[0]) == ["time", "mem"]
