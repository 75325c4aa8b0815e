"""The table and the script that reads it. tests/slurm runs both inside a real Slurm."""

import subprocess
from pathlib import Path

import pytest

from loadvane.common.errors import InputError
from tests.support.programs import need
from tests.support.sidecar import append, install_job_submit, line

GIB = 2**30
UNTOUCHED = [None, None, None]


@pytest.fixture
def submit(rig):
    def runs(count, name, **fields):
        shape = {"user": "ann", "cpus": 2, "run_time": 600, "memory": GIB, "memory_scope": "task"}
        return (line(20 * n, name, **shape | fields) for n in range(count))

    append(rig.log, *runs(20, "a|b"), *runs(14, "few"), *runs(20, "mpi", tasks=2), *runs(20, "wrap"))
    append(rig.log, *runs(20, "tight", requested_memory=1.01 * GIB))
    rig.jobs()

    def submit(job="", partition="", fill_in=True):
        install_job_submit(script := rig.folder / "job_submit.lua", rig.table, fill_in)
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
    assert (per_node, per_cpu >= 1024) == (None, True)


def test_it_fills_in_nothing_on_thin_evidence(submit):
    for job in (
        "name = 'few'",
        "name = 'wrap'",
        "user_name = 'bob'",
        "min_cpus = 8",
        "partition = 'other'",
        "name = nil",
    ):
        assert submit(job)[1] == UNTOUCHED, job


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
