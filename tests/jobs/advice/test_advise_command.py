"""`loadvane jobs advise`. tests/slurm submits what it writes."""

import json
import subprocess

import pytest
from click.testing import CliRunner

from harness.programs import need
from harness.sidecar import holds, sidecar
from loadvane.cli.main import main
from loadvane.jobs import slurm_site
from loadvane.jobs.advice.script import parse_time
from tests.support.sacct import GIB, Run, Step, write_sacct

SERIAL = [Run()] * 20
THREADED = [Run(cpus=16, busy=2, batch=4 * GIB)] * 20


@pytest.fixture
def advise(tmp_path):
    def advise(lines, *options, runs=SERIAL, commands="./align\n"):
        (tmp_path / "align").write_text(f"#!/bin/bash\n{lines}\n{commands}")
        log = [write_sacct(tmp_path / "log", runs)] if runs else []
        return CliRunner().invoke(
            main, ["jobs", "advise", *map(str, (tmp_path / "align", *log, "--user=ann", *options))]
        )

    return advise


@pytest.fixture
def changes(advise):
    def changes(flags, **details):
        done = advise(f"#SBATCH {flags}", "--json", **details)
        assert done.exit_code == 0, done.output
        return {one["flag"]: one["advised"] for one in json.loads(done.stdout)["flags"] if one["advised"]}

    return changes


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("#SBATCH --time=1-00:00:00\n#SBATCH --mem=16G  # plenty", "#SBATCH --time=0-{H}\n#SBATCH --mem={M}  # plenty"),
        ("#SBATCH -t 1440 --mem '16G' -J align", "#SBATCH -t {N} --mem {M} -J align"),
        (
            "#SBATCH -t24:00:00\n\n# why\n#SBATCH --mem-per-cpu=16384",
            "#SBATCH -t{H}\n\n# why\n#SBATCH --mem-per-cpu={M}",
        ),
        (
            "##SBATCH -t 9\n#SBATCH --job=align",
            "##SBATCH -t 9\n#SBATCH --job=align\n#SBATCH --time={H}\n#SBATCH --mem={M}",
        ),
        (
            "#SBATCH -t 9 --comment '-t 5'\n#SBATCH -t 999 --mem=9g",
            "#SBATCH -t 9 --comment '-t 5'\n#SBATCH -t {N} --mem={M}",
        ),
    ],
)
def test_write_changes_the_values_and_nothing_else(advise, changes, tmp_path, before, after):
    found = changes("-t 1440")
    minutes, memory = int(found["time"]), found["mem"]
    assert (30 < minutes < 60, 1024 < int(memory[:-1]) < 1536) == (True, True)
    assert advise(before, "--write").exit_code == 0
    expected = after.format(N=minutes, H=f"00:{minutes}:00", M=memory)
    assert (tmp_path / "align").read_text() == f"#!/bin/bash\n{expected}\n./align\n"
    assert "Nothing to change" in advise(expected).stdout


def test_the_diff_is_what_write_does_and_a_link_stays_a_link(tmp_path):
    log, script, link = write_sacct(tmp_path / "log", SERIAL), tmp_path / "real.sh", tmp_path / "align"
    script.write_bytes(before := b"#!/bin/sh\n# caf\xe9 \x0c\n#SBATCH --time=9:00:00")
    script.chmod(0o750)
    link.symlink_to(script)
    diff = CliRunner().invoke(main, ["jobs", "advise", str(link), str(log), "--diff"]).stdout_bytes
    assert script.read_bytes() == before
    subprocess.run([need("patch"), "-s", "-o", tmp_path / "patched", script], input=diff, check=True)
    CliRunner().invoke(main, ["jobs", "advise", str(link), str(log), "--write"])
    assert before != script.read_bytes() == (tmp_path / "patched").read_bytes()
    assert (link.is_symlink(), script.stat().st_mode & 0o777) == (True, 0o750)


def test_fewer_cpus_get_more_time_and_the_same_memory(changes):
    found = changes("-c 16 -t 1440 --mem-per-cpu=1G", runs=THREADED)
    assert found["cpus-per-task"] == "3"
    assert int(found["time"]) > 30 + 60 / 3 - 60 / 16
    assert 4096 < 3 * int(found["mem-per-cpu"][:-1]) < 6144


@pytest.mark.parametrize(
    ("flags", "commands", "changed"),
    [
        ("-n 16", "./align", "time mem"),
        ("-n 16 --mem-per-cpu=1G", "./align", "time"),
        ("-n 16 -N 1 --mem-per-cpu=1G", "./align", "time mem-per-cpu"),
        ("-c 16 --mincpus=16", "./align", "time mem"),
        ("-n 16 --mem=16G", "./align --tmp /dev/shm", "time"),
        ("-n 16 --mem=16G", "java -Xmx14g -jar align.jar", "time"),
        ("-c 16", "mpirun -np 16 ./align", "time mem"),
        ("-c 16 --gres=gpu:1", "./align", "time mem"),
        ("-c 16 -G1 --mem-per-gpu=9G", "./align", "time"),
        ("-c 16 --exclusive", "./align", "time"),
        ("-n 16 --mem=0", "./align", "time"),
        ("-n 16 --mem=16G", "srun -n1 --mem=8G ./align", "time"),
        ("-n 16 --mem=16G --signal=B:USR1@600", "./align", "mem"),
        ("-n 16 --mem=16G --time-min=600", "./align", "mem"),
        ("-n 16 --mem=16G --acctg-freq=task=600", "./align", "time"),
        ("-c 16 -t 35", "./align", "mem"),
    ],
)
def test_what_the_script_counts_on_is_left_alone(changes, flags, commands, changed):
    assert list(changes(flags, runs=THREADED, commands=commands)) == changed.split()


def test_memory_per_node_stays_where_the_nodes_may_differ_next_time(changes):
    runs = [Run(cpus=8, nodes=2, batch=1, steps=[Step(GIB, 8, 8, 2)])] * 20
    assert ["mem" in changes(f"-n 8 --mem=16G {nodes}", runs=runs) for nodes in ("", "-N 1-2", "-N 2")] == [0, 0, 1]


def test_a_figure_is_raised_only_if_it_would_fail_and_no_further_than_slurm_allows(changes, monkeypatch):
    assert changes("-t 31 --mem=1030M") == {}
    assert list(changes("-t 20 --mem=900M")) == ["time", "mem"]
    kills = [Run(state="TIMEOUT", seconds=3600, minutes_limit=60), Run(state="OUT_OF_MEMORY", memory_limit=4 * GIB)]
    assert changes("-t 60 --mem=4G", runs=kills) == {"time": "120", "mem": "8G"}
    monkeypatch.setattr(slurm_site, "partition_limits", lambda _: (5400, 6 * GIB))
    kills[1].minutes_limit, kills[0].memory_limit = 60, 4 * GIB
    assert changes("-t 60 --mem=4G", runs=kills) == {"time": "90", "mem": "6G"}


def test_cpus_stay_if_the_log_shows_a_step_that_the_script_does_not(changes):
    runs = [Run(cpus=16, batch=1, steps=[Step(GIB, cpus=16)])] * 20
    assert "cpus-per-task" not in changes("-c 16", runs=runs, commands="bash inner.sh")


def test_a_figure_that_its_owner_has_just_raised_is_not_cut_unsaid(advise, changes):
    assert changes("--mem=32G", runs=[Run(state="OUT_OF_MEMORY", memory_limit=4 * GIB)]) == {}
    assert "no recent run asked for as much --mem" in advise("#SBATCH --mem=500G").stderr


def test_the_reason_says_whose_runs_they_are(advise):
    done = advise("#SBATCH -J call_1", runs=[Run(name=f"call_2{n}", user="bob") for n in range(3)])
    assert "3 recent runs of similar names by other users" in done.stdout


def test_a_job_without_history_is_left_as_it_is(advise):
    done = advise("#SBATCH -J new -t 5", "--write")
    assert (done.exit_code, "no completed run of this name" in done.stdout, "Nothing to change" in done.stdout) == (
        0,
        True,
        True,
    )


def test_a_directive_below_a_command_is_pointed_out(advise):
    assert "ignores the #SBATCH on line 3" in advise("cd /data\n#SBATCH -t 5").stderr


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("-t soon", "align:2: --time: 'soon' is not a time"),
        ("--mem=1.5G", "align:2: --mem: '1.5G' is not a size"),
        ("-c $N", "align:2: --cpus-per-task"),
        ("--mem=1G --mem-per-cpu=1G", "align:2: sbatch refuses --mem beside"),
        ("--time", "align:2: --time needs a value"),
        ("-J 'a", "align:2: a quote is not closed"),
        ("hetjob", "align:2: each part of a heterogeneous job"),
    ],
)
def test_a_bad_line_is_named(advise, line, cause):
    done = advise(f"#SBATCH {line}", "--write")
    assert (done.exit_code, cause in done.stderr) == (2, True)


def test_a_log_in_the_script_s_place_is_refused(tmp_path):
    log = str(write_sacct(tmp_path / "log", SERIAL))
    assert "not a batch script" in CliRunner().invoke(main, ["jobs", "advise", log, log, "--write"]).stderr


def test_slurm_s_six_spellings_of_a_time():
    spellings = "90", "90:30", "1:30:00", "2-1", "2-1:30", "2-1:30:10"
    assert list(map(parse_time, spellings)) == [5400, 5430, 5400, 176_400, 178_200, 178_210]


def test_the_sidecar_gives_the_log_s_advice(advise, tmp_path):
    line = "#SBATCH -c 16 -t 1440 --mem=16G"
    from_log = advise(line, "--format=sbatch", runs=THREADED).stdout
    with sidecar(tmp_path, tmp_path / "log") as server:
        holds(server, 20)
        assert advise(line, "--format=sbatch", f"--sidecar.url={server.url}", runs=None).stdout == from_log
    assert "--cpus-per-task=3" in from_log
    assert "cannot ask the sidecar" in advise(line, f"--sidecar.url={server.url}", runs=None).stderr
