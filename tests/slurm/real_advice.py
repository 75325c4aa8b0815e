"""Jobs run, take our advice in every way, and run again. Run by `make test-slurm`, in a Slurm of their own."""

import os
import re
import shlex
import sys
import time
from pathlib import Path
from typing import NamedTuple

import pytest

from harness.processes import eventually, loadvane
from harness.sidecar import holds, sidecar
from loadvane.jobs import slurm_site
from loadvane.jobs.formats.sacct import COLUMNS
from loadvane.jobs.sources.sacct import recent_jobs
from tests.slurm.cluster import CLUSTER, TABLE, accounting, ending_of, install, run, sbatch
from tests.slurm.kinds import KINDS, SHORT_PEAK, UNDERSIZED

MIB = 2**20
DUMP = CLUSTER / "dump.txt"
WAYS = ("advise --write", "advise --write LOG", "advise line", "estimate line", "FILL_IN")


class Rerun(NamedTuple):
    job: str
    first: str  # a run with the script's own requests
    said: str  # by us or by Slurm


class Allocation(NamedTuple):
    cpus: int
    nodes: int
    mebibytes: float
    minutes: float


def allocation_of(job):
    cpus, nodes, tres, minutes = accounting(job, "AllocCPUS,NNodes,AllocTRES,TimelimitRaw")[0].split("|")
    limit = float(minutes) if minutes.isdecimal() else float("inf")
    return Allocation(int(cpus), int(nodes), float(re.search(r"mem=(\d+)M", tres)[1]), limit)


def script_of(kind, way, **options):
    (path := CLUSTER / f"{kind.name}-{way.replace(' ', '')}.sh").write_text(kind.script(**options))
    return path


def ask(*arguments):
    done = loadvane("jobs", *arguments)
    assert done.returncode == 0, done.stderr
    return done


def wait_for_all():
    eventually(lambda: time.sleep(1) or not run("squeue", "--noheader").stdout, 500)
    eventually(lambda: "RUNNING" not in run("sacct", "-nP", "--format=State").stdout)


def first_runs(kind):
    flags = ["--dependency=singleton"] * (kind.name == "growing")
    script = script_of(kind, "first")
    return [sbatch(*flags, script, str(number))[0] for number in range(1, kind.runs + 1)]


def advised(kind, way):
    """The arguments for sbatch, and what we said."""
    script = script_of(kind, way, requests=way != "FILL_IN")
    if way == "FILL_IN":
        return [script], ""
    if "--write" in way:
        done = ask("advise", script, *[DUMP] * way.endswith("LOG"), "--write")
        return [script], done.stdout + done.stderr
    question = ("advise", script) if way == "advise line" else ("estimate", DUMP, "--application", kind.name)
    done = ask(*question, "--format=sbatch")
    return [*done.stdout.split(), script], done.stdout + done.stderr


def run_twice(kinds, folder):
    """Each kind's second run in each way. All advice is taken first, so that it rests on the same runs."""
    install(fill_in=False)
    first = {kind: first_runs(kind) for kind in kinds}
    wait_for_all()
    for kind, jobs in first.items():
        assert {ending_of(job) for job in jobs} == {kind.ending}, kind.name
    DUMP.write_text(run("sacct", "--parsable2", f"--format={COLUMNS}").stdout)
    with sidecar(folder, "--sacct", "--interval=1s", "--slurm.table", TABLE) as server:
        advice = {(kind, way): advised(kind, way) for kind in kinds for way in WAYS}
        holds(server, len(recent_jobs(None, 1)))
        rows = [f"\t{kind.name}\t16\t" for kind in kinds if kind.ending == "COMPLETED"]
        eventually(lambda: TABLE.exists() and all(row in TABLE.read_text() for row in rows))
    install(fill_in=True)
    reruns = {}
    for (kind, way), (arguments, said) in advice.items():
        job, message = sbatch(*arguments)
        reruns[kind, way] = Rerun(job, first[kind][0], said + message)
    wait_for_all()
    for kind in kinds:
        jobs = {"at first": first[kind][0]} | {way: reruns[kind, way].job for way in WAYS}
        reserved = ", ".join(f"{way} {allocation_of(job).mebibytes:.0f}" for way, job in jobs.items())
        filled_in = flags_set(reruns[kind, "FILL_IN"]) or " nothing"
        print(f"{kind.name}: MiB at its peak {kind.peak}, {reserved} (it set{filled_in})")
    return reruns


def flags_set(rerun):
    """By FILL_IN."""
    return "".join(re.findall(r"\bset((?: --[^\s,]+)+)", rerun.said))


def assert_safe(kind, way, rerun):
    assert ending_of(rerun.job) == kind.ending, rerun.said
    before, after = allocation_of(rerun.first), allocation_of(rerun.job)
    if way == "FILL_IN":  # what we do not set is the site's default, and none of our doing
        before = before if "--mem" in flags_set(rerun) else before._replace(mebibytes=after.mebibytes)
        before = before if "--time" in flags_set(rerun) else before._replace(minutes=after.minutes)
    assert all(new <= old for new, old in zip(after, before, strict=True)), (before, after, rerun.said)


@pytest.fixture(scope="module", autouse=True)
def hold():
    program = shlex.join([sys.executable, "-IS", str(Path(__file__).with_name("hold.py"))])
    (CLUSTER / "hold").write_text(f'#!/bin/sh\nexec {program} "$@"\n')
    (CLUSTER / "hold").chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{CLUSTER}:{os.environ['PATH']}")
        yield


@pytest.fixture(scope="module")
def reruns(tmp_path_factory):
    return run_twice(KINDS, tmp_path_factory.mktemp("sidecar"))


def each_way_of(kinds):
    return pytest.mark.parametrize(
        ("kind", "way"), [pytest.param(kind, way, id=f"{kind.name}, {way}") for kind in kinds for way in WAYS]
    )


@each_way_of(KINDS)
def test_no_job_is_killed_and_no_allocation_grows(reruns, kind, way):
    assert_safe(kind, way, reruns[kind, way])


@each_way_of(kind for kind in KINDS if kind.plain)
def test_a_plain_job_reserves_little_more_than_it_needs(reruns, kind, way):
    allocation = allocation_of(reruns[kind, way].job)
    assert allocation.mebibytes <= 1.5 * kind.peak, reruns[kind, way].said
    assert allocation.minutes <= 5
    assert way != "FILL_IN" or "--mem" in flags_set(reruns[kind, way])


@each_way_of(kind for kind in KINDS if "&" in kind.commands)
def test_parallel_steps_still_run_side_by_side(reruns, kind, way):
    rows = run("sacct", "-nP", "--jobs", reruns[kind, way].job, "--format=JobID,State,Start,End").stdout.splitlines()
    _, states, starts, ends = zip(*(row.split("|") for row in rows if re.match(r"\d+\.\d", row)), strict=True)
    assert states == ("COMPLETED",) * 3
    assert max(starts) < min(ends)


@each_way_of(kind for kind in KINDS if kind.ending == "TIMEOUT")
def test_a_job_that_checkpoints_keeps_its_limit_and_gives_back_memory(reruns, kind, way):
    allocation = allocation_of(reruns[kind, way].job)
    assert allocation.minutes == 1
    if way != "FILL_IN":  # which needs more runs
        assert allocation.mebibytes <= 2 * kind.peak


def test_slurm_tells_its_limits_and_a_finished_job_s_memory_flag(reruns):
    assert slurm_site.sampling_interval() == 1
    assert slurm_site.partition_limits(None) == (None, 7000 * MIB)
    assert slurm_site.partition_limits("tight") == (120, 100 * MIB)
    jobs = {job.job_id: job for job in recent_jobs(None, 1)}
    for kind in KINDS:
        first = accounting(reruns[kind, WAYS[0]].first, "JobID")[0]
        assert slurm_site.memory_request_scope(jobs[first]) == ("cpu" if "per-cpu" in kind.memory else "node"), kind


def test_a_job_with_far_too_little_memory_is_killed_at_most_twice_more():
    script, endings = script_of(UNDERSIZED, "first"), []
    while len(endings) < 4 and "COMPLETED" not in endings:
        endings.append(ending_of(sbatch(script)[0]))
        wait_for_all()
        ask("advise", script, "--write")
    assert endings[0] != endings[-1] == "COMPLETED"


def test_a_peak_between_two_samples_is_not_cut_off(tmp_path):
    """Last, since it changes the site."""
    configuration = CLUSTER / "slurm.conf"
    configuration.write_text(configuration.read_text().replace("GatherFrequency=1\n", "GatherFrequency=30\n"))
    run("scontrol", "reconfigure")
    eventually(lambda: slurm_site.sampling_interval() == 30)
    time.sleep(2)  # for the nodes to follow
    reruns = run_twice([SHORT_PEAK], tmp_path)
    seen = [job.memory or 0 for job in recent_jobs(None, 1) if job.application == SHORT_PEAK.name]
    assert max(seen) < SHORT_PEAK.peak * MIB / 2
    for (kind, way), rerun in reruns.items():
        assert_safe(kind, way, rerun)
