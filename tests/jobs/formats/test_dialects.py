"""What single formats do in their own way."""

import csv
import json
import shutil
from pathlib import Path

import msgspec
import pytest

from loadvane.jobs.formats.snakemake import rule_in
from loadvane.jobs.record import Job
from loadvane.jobs.sources.files import FileSource
from tests.jobs.formats.test_formats import GIB, SAMPLES, read

SCRIPTS = [
    "\n    bwa mem x > y\n\n    samtools index y\n    ",
    '\n\tawk \'{print $1\t"a,b;c}\'\n\techo "1\t2\t3\t4\t5\t6\t7\t8\t9"\n\t',
    "\ncat <<END\nname\n12\nEND\n",
    "true",
]


@pytest.fixture
def read_text(tmp_path):
    def run(text):
        (log := tmp_path / "log").write_text(text)
        return read(log)

    return run


@pytest.mark.parametrize(
    ("path", "rule"),
    [
        ("benchmarks/A.bwa.benchmark.txt", "bwa"),
        ("benchmarks/liver.bwa.benchmark.txt", "bwa"),
        ("benchmarks/bwa.SRR0421.tsv", "bwa"),
        ("benchmarks/bwa_map_sample_01.tsv", "bwa_map"),
        ("benchmarks/bowtie2/liver.tsv", "bowtie2"),
        ("benchmarks/align/run1/liver.tsv", "align"),
        ("benchmarks/S1/align.tsv", "align"),
        ("benchmarks/A.tsv", "A"),
        ("times/align/run1/A.tsv", "align"),
        ("results/count/2024-01-31/benchmark.txt", "count"),
        ("old/step_2.tsv.gz", "step_2"),
        ("old/HISAT2.TSV", "HISAT2"),
    ],
)
def test_a_benchmarks_path_names_its_rule(path, rule):
    assert rule_in(Path("/home/ann/project", path)) == rule


def test_a_benchmark_has_one_rule_however_it_is_reached(tmp_path, monkeypatch):
    for name in ("align/run1/A.tsv", "align/run1/B.tsv", "count/run1/A.tsv", "A.bwa.benchmark.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(SAMPLES / "align.benchmark.tsv", tmp_path / name)
    monkeypatch.chdir(tmp_path)
    followed = [job for _, job in FileSource(Path()).entries(lambda _: None, now=4e9)]
    for jobs in (read(tmp_path), read(Path()), read(*Path().rglob("*.t??")), followed):
        assert sorted(job.application for job in jobs) == ["align"] * 4 + ["bwa"] * 2 + ["count"] * 2
    monkeypatch.chdir("align/run1")
    assert {job.application for job in read(Path())} == {"align"}


def test_an_unpaired_quote_in_a_snakemake_parameter_loses_no_row(read_text):
    rows = "".join(f"{time}\t0:00:01\t{{'size': '5\"'}}\tcut\n" for time in (1, 2, 3))
    jobs = read_text(f"s\th:m:s\tparams\trule_name\n{rows}")
    assert [(job.application, job.run_time) for job in jobs] == [("cut", 1), ("cut", 2), ("cut", 3)]


@pytest.mark.parametrize("tag", ['5"', '"5'])
def test_an_unpaired_quote_in_a_nextflow_tag_loses_no_row(tag, read_text):
    jobs = read_text("process\ttag\trealtime\n" + f"cut\t{tag}\t1s\n" * 3)
    assert [(job.arguments, job.run_time) for job in jobs] == [((tag,), 1)] * 3


@pytest.mark.parametrize("separator", "\t,")
@pytest.mark.parametrize(
    "header",
    [
        "task_id hash name status realtime script peak_rss",
        "task_id name realtime peak_rss script",
        "name status env script realtime peak_rss",
        "hash script status env name realtime peak_rss",
    ],
)
def test_a_nextflow_script_may_hold_anything(header, separator, read_text):
    task = {"task_id": "1", "hash": "ab/00cd12", "name": "P (s1)", "status": "COMPLETED", "env": "A=1\nB=2\n"}
    tasks = [task | {"realtime": f"{n + 1}s", "peak_rss": "2 GB", "script": text} for n, text in enumerate(SCRIPTS)]
    rows = [header.split(), *([task[column] for column in header.split()] for task in tasks)]
    jobs = read_text("".join(separator.join(row) + "\n" for row in rows))
    assert [(job.application, job.run_time, job.memory) for job in jobs] == [("P", n, 2 * GIB) for n in (1, 2, 3, 4)]


def test_a_nextflow_trace_may_give_the_inputs_size(read_text):
    jobs = read_text("name,realtime,input_size\na,1s,2 GB\na,1s,1024\na,1s,-\n")
    assert [job.input_size for job in jobs] == [2 * GIB, 1024, None]


@pytest.mark.parametrize(
    ("requests", "time", "memory"),
    [
        ("h_rt=1:00:00,h_vmem=INFINITY", 3600, None),
        ("h_rt=infinity,s_rt=1::,h_vmem=INFINITY,mem_free=1G", 3600, 4 * GIB),
        ("h_rt=0x10,h_vmem=2G", None, 8 * GIB),
    ],
)
def test_no_grid_engine_request_loses_the_run(requests, time, memory, read_text):
    row = f"q:n1:lab:ann:a:7:sge:0:1700000000:1700000100:1700000700:0:0:600:590:10:2048:{'0:' * 14}NONE:d:smp:4:0:600"
    (job,) = read_text(f"{row}:1.5:0.1:-l {requests}:0.000000:NONE:3000000000.0:0:0\n")
    assert (job.run_time, job.requested_time, job.requested_memory) == (600, time, memory)


@pytest.mark.parametrize(
    ("fields", "statuses"),
    [
        ("owner=ann@login", ["out_of_memory", "timeout", "failed"]),
        ("exec_vnode=(n1:ncpus=1) run_count=1", ["failed", "cancelled", "timeout"]),
    ],
    ids=["Torque", "OpenPBS"],
)
def test_negative_exit_codes_mean_what_their_scheduler_says(fields, statuses, read_text):
    rows = (f"11/14/2023 22:27:00;E;{code};{fields} Exit_status=-{code}\n" for code in (10, 11, 29))
    assert [job.status for job in read_text("".join(rows))] == statuses


@pytest.mark.parametrize(
    ("sample", "sampled"),
    [
        ("pbs.log", [True, False]),
        ("lsb.acct", [True, False]),
        ("gridengine.txt", [False, True]),  # ru_maxrss, then maxvmem
        ("nextflow.tsv", [False, False]),
        ("snakemake.jsonl", [False]),
    ],
)
def test_memory_that_a_scheduler_polls_is_marked(sample, sampled):
    assert [job.memory_sampled for job in read(SAMPLES / sample)] == sampled


def test_every_field_reads_back_as_json_with_other_fields_and_as_csv(read_text, tmp_path):
    fields = dict.fromkeys(Job.__struct_fields__, 2) | {"status": "timeout", "arguments": ["x"], "end_time": 4}
    fields |= dict.fromkeys(("job_id", "application", "user", "group", "queue", "host", "job_name", "executable"), "a")
    fields |= {"memory_scope": "node", "requested_memory_scope": "cpu", "memory_sampled": True, "parallel_steps": True}
    fields |= {"account": "a", "gpu_type": "a", "time_filled_in": True, "memory_filled_in": True}
    expected = [msgspec.convert(fields, Job)]
    assert read_text(json.dumps(fields)) == read_text(json.dumps(fields | {"note": "mine"})) == expected
    with (tmp_path / "table").open("w") as table:
        csv.writer(table).writerows([fields, (fields | {"arguments": "x"}).values()])
    assert read(tmp_path / "table") == expected
