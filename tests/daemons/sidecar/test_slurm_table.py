"""The table and the script that reads it. tests/slurm runs both inside a real Slurm."""

import random
import subprocess
from pathlib import Path
from uuid import UUID

import pytest

from harness.programs import need
from harness.sidecar import append, install_job_submit, line
from loadvane.common.errors import InputError
from loadvane.jobs.families import family_of

GIB = 2**30
SHAPE = {"user": "ann", "cpus": 2, "run_time": 600, "memory": GIB, "memory_scope": "node"}
UNTOUCHED = [None, None, None]


@pytest.fixture
def submit(rig):
    def runs(count, name, **fields):
        return (line(20 * n, name, **SHAPE | fields) for n in range(count))

    append(rig.log, *runs(20, "a|b"), *runs(14, "few"), *runs(20, "mpi", tasks=2), *runs(20, "wrap"))
    append(
        rig.log, *(line(20 * n, f"sample_{n:04}", **SHAPE) for n in range(20)), *runs(20, "step_1"), *runs(20, "ALIGN")
    )
    append(
        rig.log,
        *runs(3, "part_9", memory=8 * GIB),
        *(line(20 * n + 99, f"part_{n}0", **SHAPE) for n in range(2, 22)),
        *runs(20, "brief", run_time=35, memory_sampled=True),
    )
    append(rig.log, *runs(20, "tight", requested_memory=1.01 * GIB), *runs(20, "train", gpus=2))
    rig.jobs()

    def submit(job="", partition="", fill_in=True, dry_run=False):
        install_job_submit(script := rig.folder / "job_submit.lua", rig.table, fill_in, dry_run)
        command = [need("lua", "lua5.1"), Path(__file__).with_name("submit.lua"), script, job, partition]
        *messages, figures = subprocess.check_output(command, text=True).splitlines()
        return "".join(messages), [None if figure == "nil" else int(figure) for figure in figures.split()]

    return submit


def test_by_default_it_only_advises(submit):
    message, figures = submit(fill_in=False)
    assert message.startswith("Loadvane suggests --time=1")
    assert figures == UNTOUCHED
    assert "suggests --time" in submit("time_limit = 600, min_mem_per_node = 1500", fill_in=False)[0]
    assert submit("time_limit = 15, min_mem_per_node = 1500") == ("", [15, 1500, None])


def test_it_fills_in_what_is_missing_within_the_limits(submit):
    _, (minutes, per_node, _) = submit()
    assert 10 <= minutes < 40
    assert 1024 <= per_node < 4096
    assert submit("time_limit = 3")[1] == [3, per_node, None]
    assert submit("min_mem_per_cpu = 7")[1] == [minutes, None, 7]
    assert submit("min_mem_per_node = 0")[1] == [minutes, 0, None]
    assert submit(partition="max_time = 8, max_mem_per_cpu = 300")[1] == [8, 600, None]
    assert submit("name = 'tight'")[1][1] <= 1035
    _, (_, per_node, per_cpu) = submit("name = 'mpi'")
    assert (per_node, 512 < per_cpu < 768) == (None, True)


def test_a_dry_run_logs_what_it_would_do_and_tells_the_user_nothing(submit):
    _, (minutes, per_node, _) = submit()
    logged = f"log: loadvane: would set --time={minutes} --mem={per_node}M for user=ann name=a%7Cb runs=20"
    assert submit(dry_run=True) == (logged, UNTOUCHED)
    assert submit(fill_in=False, dry_run=True)[0].startswith("log: loadvane: would suggest --time=")


def test_what_was_filled_in_is_added_to_the_admin_s_comment(submit):
    assert submit()[0].endswith(" [loadvane-filled-in=time+mem]")
    assert submit("time_limit = 15, admin_comment = 'ours'")[0].endswith(" [ours loadvane-filled-in=mem]")


def test_kills_after_a_fill_in_are_counted_once_and_survive_a_restart(rig):
    def counts():
        metrics, names = rig.metrics(), ("loadvane_jobs_filled_in_total", "loadvane_jobs_killed_after_fill_in_total")
        return [metrics[f'{name}{{resource="{resource}"}}'] for name in names for resource in ("run_time", "memory")]

    both, only_time = {"time_filled_in": True, "memory_filled_in": True}, {"time_filled_in": True}
    assert counts() == [0, 0, 0, 0]
    append(rig.log, line(1, **both), line(2, status="timeout", **both), line(3, status="timeout"))
    append(rig.log, line(4, status="out_of_memory", **only_time))  # the memory was the user's own figure
    assert counts() == [3, 2, 1, 0]
    append(rig.log, line(1, status="out_of_memory", memory=GIB, **both))  # a fuller record of the first
    assert counts() == [3, 2, 1, 1]
    rig.start()
    assert counts() == [3, 2, 1, 1]


def test_it_fills_in_nothing_on_thin_evidence(submit):
    for job in (
        "name = 'few'",
        "name = 'wrap'",
        "user_name = 'bob'",
        "min_cpus = 8",
        "partition = 'other'",
        "name = nil",
        "name = 'step_2'",  # one name is no family
        "name = 'part_9'",  # it has runs of its own
        "name = 'train'",  # its runs had GPUs
        "tres_per_node = 'gres:gpu:1'",
    ):
        assert submit(job)[1] == UNTOUCHED, job


def test_a_new_name_gets_its_family_s_figures_and_a_workflow_s_job_its_process_s(submit):
    for job in "name = 'sample_0777'", "name = 'nf-ALIGN_(s1)'", "name = 'x', comment = 'rule_ALIGN_wildcards_s1'":
        minutes, per_node, _ = submit(job)[1]
        assert (10 < minutes < 30, 1024 < per_node < 1536) == (True, True), job


def test_it_leaves_alone_what_it_cannot_vouch_for(submit):
    minutes, per_node, _ = submit()[1]
    assert submit("name = 'brief'")[1] == [5, None, None]
    assert submit("acctg_freq = 'task=300'")[1] == submit("script = 'srun --mem=4G x'")[1] == [minutes, None, None]
    assert submit("script = '#SBATCH --signal=B:USR1@600'")[1] == [None, per_node, None]
    assert submit("min_cpus = 8", fill_in=False) == ("", UNTOUCHED)


def test_the_script_finds_the_same_families_as_the_sidecar(tmp_path):
    chance = random.Random(0)
    parts = [
        "a",
        "SRR",
        "user",
        "1",
        "38",
        "0101",
        "deadbeef1",
        "deadbeef",
        "_",
        "-",
        ".",
        " ",
        "*",
        "é",
        str(UUID(int=7)),
    ]
    names = ["".join(chance.choices(parts, k=chance.randint(1, 6))) for _ in range(3000)]
    install_job_submit(script := tmp_path / "families.lua", "", False)
    append(script, "for name in io.lines() do print(family_of(name)) end")
    found = subprocess.check_output([need("lua", "lua5.1"), script], input="\n".join(names), text=True)
    assert found.splitlines() == list(map(family_of, names))


def test_a_damaged_or_stale_table_changes_nothing(rig, submit):
    whole = rig.table.read_bytes()
    stale = b"loadvane-slurm-table 1 1700000000\n" + whole.partition(b"\n")[2]
    for content in (b"", whole[:-9], whole.replace(b"\t2\t", b"\tx\t"), b"\0\xff" * 100, stale):
        rig.table.write_bytes(content)
        assert submit() == ("", UNTOUCHED)
    rig.table.unlink()
    assert submit() == ("", UNTOUCHED)


def test_another_file_is_never_replaced_by_the_table(rig):
    append(rig.table, line(1))
    with pytest.raises(InputError, match="not one of our tables"):
        rig.start()
    assert rig.table.read_text() == line(1)
