"""What is done to every record, whichever log it came from."""

import random

import pytest
from msgspec.structs import replace

from loadvane.jobs.formats.normalise import normalise
from loadvane.jobs.record import Job
from tests.jobs.formats.test_formats import GIB, SAMPLES, read

START = 1_700_000_000
UUID = "0b9d0c52-7d0a-4c6e-9a57-3f1c2d4e5f60"


def job(**fields):
    return normalise(Job(**{"application": "a"} | fields))


@pytest.mark.parametrize(
    ("status", "run_time", "expected"),
    [
        ("failed", 3600, "timeout"),
        ("failed", 3540, "timeout"),
        ("cancelled", 3700, "timeout"),
        ("failed", 3000, "failed"),
        ("failed", 7200, "failed"),
        ("completed", 3600, "completed"),
        ("out_of_memory", 3600, "out_of_memory"),
    ],
)
def test_a_run_that_failed_at_its_time_limit_was_killed(status, run_time, expected):
    assert job(status=status, run_time=run_time, requested_time=3600).status == expected


@pytest.mark.parametrize(
    ("status", "scope", "gibibytes", "expected"),
    [
        ("failed", "job", 15.9, "out_of_memory"),
        ("failed", "job", 8, "failed"),
        ("failed", "job", 40, "failed"),
        ("failed", "node", 8, "out_of_memory"),
        ("failed", "node", 2, "failed"),
        ("failed", "task", 2, "out_of_memory"),
        ("failed", "task", 8, "out_of_memory"),
        ("failed", "task", 4, "failed"),
        ("cancelled", "job", 16, "cancelled"),
        ("cancelled", "job", 17, "out_of_memory"),
        ("completed", "job", 16, "completed"),
    ],
)
def test_a_run_that_failed_at_its_share_of_the_memory_limit_was_killed(status, scope, gibibytes, expected):
    shape = {"cpus": 8, "tasks": 8, "nodes": 2, "requested_memory": 16 * GIB}
    assert job(status=status, memory=gibibytes * GIB, memory_scope=scope, **shape).status == expected


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("JobID|State|Elapsed|Timelimit\n7|FAILED|01:00:00|01:00:00\n", "timeout"),
        ("application,status,memory,requested_memory\na,failed,4G,4G\n", "out_of_memory"),
        ("name,status,exit,realtime,time\na,FAILED,143,1h,1h\n", "timeout"),
        ("name,status,exit,realtime,time\na,FAILED,137,1h,1h\n", "timeout"),
        ("name,status,exit,realtime,time\na,FAILED,137,5m,1h\n", "out_of_memory"),
        ("name,status,exit,peak_rss,memory\na,FAILED,1,4 GB,4 GB\n", "out_of_memory"),
        ("11/14/2023 22:27:00;E;8;Exit_status=1 resources_used.mem=4gb Resource_List.mem=4gb\n", "out_of_memory"),
        ("1 0 0 3600 1 -1 -1 1 3600 -1 0 1 1 1 1 -1 -1 -1\n", "failed"),  # an SWF request need not be a limit
    ],
)
def test_kills_are_recognised_in_logs(text, status, tmp_path):
    (log := tmp_path / "log").write_text(text)
    assert [found.status for found in read(log)] == [status]


@pytest.mark.parametrize(
    ("scope", "cpus", "cores", "kept"),
    [
        ("node", 2, 95, False),
        ("task", 2, 95, False),
        ("cpu", 2, 95, True),
        ("task", 2, 4, True),
        ("job", 2, 95, True),
        ("job", 2, 1e6, False),
        ("job", None, 5000, True),
    ],
)
def test_cpu_time_is_dropped_only_where_it_is_impossible(scope, cpus, cores, kept):
    found = job(run_time=1000, cpu_time=1000 * cores, cpus=cpus, memory_scope=scope)
    assert found.per_second(found.cpu_time) == (cores if kept else None)


def test_impossible_cpu_time_in_sacct_leaves_the_other_figures(tmp_path):
    (log := tmp_path / "log").write_text("JobID|State|Elapsed|AllocCPUS|TotalCPU\n5|COMPLETED|00:24:38|2|39:50:57\n")
    assert [found.figures() for found in read(log)] == [(1478, None, None)]


@pytest.mark.parametrize(
    ("fields", "changes"),
    [
        ({"end_time": START - 2400, "run_time": 1200}, {"end_time": START + 1200}),
        ({"end_time": START - 1}, {"end_time": None}),
        ({"submit_time": START + 60}, {"submit_time": None}),
        ({"end_time": START + 600, "run_time": START}, {"run_time": 600}),
        ({"end_time": START + 1200, "run_time": 4800}, {}),  # the clocks went back
        ({"end_time": START + 9000, "run_time": 600}, {}),  # suspended
        ({"end_time": START, "run_time": 9000}, {}),  # dates without a time of day
        ({"submit_time": START - 9000, "end_time": START + 5, "run_time": 9000}, {}),  # the start was noted late
        ({"end_time": START + 5, "run_time": 9000, "cpu_time": 9000, "cpus": 1, "memory_scope": "node"}, {}),
        ({"cpus": 1, "nodes": 4}, {"cpus": None}),
        ({"memory": 2.0**54, "nodes": 1}, {"memory": None}),
        ({"memory": 2.0**47, "nodes": 1000}, {}),
    ],
)
def test_a_contradiction_is_corrected_or_dropped(fields, changes):
    assert job(start_time=START, **fields) == Job(application="a", start_time=START, **fields | changes)


@pytest.mark.parametrize(
    ("name", "application", "tag"),
    [
        ("nf-ALIGN_(s1)", "ALIGN", "s1"),
        ("nf-NFCORE_MAG_MAG_FASTP_(a_(b))", "NFCORE_MAG_MAG_FASTP", "a_(b)"),
        ("nf-sayHello_(cut_sho", "sayHello", "cut_sho"),
        ("nf-NFCORE_MAG_MAG_MULTIQC", "NFCORE_MAG_MAG_MULTIQC", None),
        ("snakejob.align.12.sh", "align", None),
        (f"snakejob.mapping_align_sort.{UUID}.sh", "mapping_align_sort", None),
        (f"Snakemake_rule_bwa_map:sample=A___({UUID})", "bwa_map", "sample=A"),
        (f"Snakemake_rule_plot___({UUID})", "plot", None),
    ],
)
def test_a_workflows_job_is_known_by_process_or_rule(name, application, tag):
    found = job(application=name, job_id="7", start_time=START)
    assert (found.application, found.job_name, found.arguments) == (application, name, tag and (tag,))
    assert found.identity() == Job(application=name, job_id="7", start_time=START).identity()


@pytest.mark.parametrize("name", ["nf-core-rnaseq", "nf-head", "nf-NFCORE_MAG_M", "nf-", "snakejob.sh", "my_(job)"])
def test_other_names_stay(name):
    assert job(application=name) == Job(application=name)


@pytest.mark.parametrize(
    ("sample", "application"),
    [*((name, "MAP") for name in ("sacct.txt", "pbs.log", "lsb.acct", "qacct.txt")), ("jobs.csv", "nf-MAP_(s1)")],
)
def test_only_a_schedulers_names_are_changed(sample, application, tmp_path):
    (log := tmp_path / "log").write_text((SAMPLES / sample).read_text().replace("align", "nf-MAP_(s1)"))
    assert read(log)[0].application == application


def test_a_second_pass_changes_nothing():
    chance = random.Random(1)
    choices = {
        "application": ["a", "nf-A_(1)", "snakejob.nf-A.1.sh"],
        "status": ["completed", "failed", "cancelled"],
        "memory_scope": ["job", "task", "cpu", "node"],
        **dict.fromkeys(("run_time", "cpu_time", "requested_time"), (None, 0, 60, 9000, 1e9)),
        **dict.fromkeys(("submit_time", "start_time", "end_time"), (None, START, START + 60, START + 9000)),
        **dict.fromkeys(("memory", "requested_memory"), (None, GIB, 4 * GIB, 2**50)),
        **dict.fromkeys(("cpus", "tasks", "nodes"), (None, 1, 4)),
    }
    for _ in range(20_000):
        once = job(**{name: chance.choice(values) for name, values in choices.items()})
        assert normalise(replace(once)) == once
