"""Each sample starts with the same run, as its format would record it."""

import gzip
import json
import re
import shutil
from datetime import datetime
from pathlib import Path

import msgspec
import pytest

from harness.processes import loadvane
from loadvane.common.errors import InputError
from loadvane.jobs.formats import Skipped, read_logs

SAMPLES = Path(__file__).with_name("samples")
GIB = 2**30
FIRST = {
    "job_id": "7",
    "application": "align",
    "status": "completed",
    "run_time": 600,
    "memory": 2 * GIB,
    "cpu_time": 1800,
    "start_time": 1700000100,
    "cpus": 4,
    "requested_time": 3600,
    "requested_memory": 8 * GIB,
}
TWO_TASKS = {"tasks": 2, "memory": 4 * GIB, "memory_scope": "node"}
UNDATED = {"job_id": None, "start_time": None}
# How the first job differs from FIRST, and then what is telling about the others.
EXPECTED = {
    "jobs.jsonl": [{}, {"status": "timeout", "run_time": 61.5, "memory": None}],
    "jobs.csv": [{}, {"status": "timeout", "run_time": 61.5, "memory": None}],
    "jobs.swf": [{"application": "12", "memory_scope": "cpu"}, {"application": "user-3", "end_time": 1700000111}],
    "sacct.txt": [TWO_TASKS, {"run_time": 86420, "memory": None, "cpu_time": None}],
    "sacct.json": [TWO_TASKS, {"job_id": "8_3", "status": "timeout", "requested_time": 60, "memory": None}],
    "jobcomp.txt": [
        {"memory": None, "cpu_time": None},
        {"job_id": "8_3", "application": "sort by Name=x", "run_time": 61, "requested_time": None},
    ],
    "pbs.log": [{"nodes": 2}, {"status": "timeout", "run_time": 61, "memory": None}],
    "gridengine.txt": [{}, {"job_id": "8.3", "status": "timeout", "memory": 5e6, "end_time": 1700000261}],
    "gridengine.jsonl": [{}],
    "qacct.txt": [{}, {"status": "failed"}],
    "lsb.acct": [
        {"nodes": 2, "requested_memory": None},
        {"job_id": "8[3]", "application": "sort", "status": "out_of_memory", "memory": None},
    ],
    "nextflow.tsv": [{"arguments": ("liver",)}, {"status": "out_of_memory", "run_time": 61, "memory": None}],
    "align.benchmark.tsv": [UNDATED | dict.fromkeys(("cpus", "requested_time", "requested_memory")), {"memory": None}],
    "snakemake.jsonl": [UNDATED | {"arguments": ("sample=liver",), "input_size": 2 * 2**20}],
}


def read(*paths):
    skipped = Skipped()
    jobs = list(read_logs(paths, skipped))
    assert skipped.causes == []
    return jobs


@pytest.mark.parametrize("name", EXPECTED)
def test_a_format_is_recognised_and_read(name):
    first, *others = EXPECTED[name]
    for job, expected in zip(read(SAMPLES / name), [FIRST | first, *others], strict=True):
        assert {field: getattr(job, field) for field in expected} == expected


@pytest.mark.parametrize("name", EXPECTED)
def test_windows_text_and_gzip_read_the_same(name, tmp_path):
    content = b"\xef\xbb\xbf" + (SAMPLES / name).read_bytes().replace(b"\n", b"\r\n\r\n").rstrip()
    (tmp_path / name).write_bytes(gzip.compress(content))
    assert read(tmp_path / name) == read(SAMPLES / name)


@pytest.mark.parametrize("name", EXPECTED)
def test_what_we_print_reads_back(name, tmp_path):
    jobs = read(SAMPLES / name)
    (tmp_path / "copy").write_bytes(msgspec.json.Encoder().encode_lines(jobs))
    assert read(tmp_path / "copy") == jobs


@pytest.mark.parametrize("name", [name for name in EXPECTED if name.endswith(".jsonl")])
@pytest.mark.parametrize(
    "save",
    [
        json.dumps,
        lambda records: "\ufeff" + json.dumps(records, indent=2),
        lambda records: "\n".join(json.dumps(record, indent="\t") for record in records),
        lambda records: re.sub(r"(?<=: )\d+(?=,)", r"\g<0>.0", "\n".join(map(json.dumps, records))),
    ],
    ids=["array", "indented array", "indented objects", "whole numbers with a point"],
)
def test_json_reads_the_same_however_it_is_laid_out(name, save, tmp_path):
    (tmp_path / name).write_text(save([json.loads(line) for line in (SAMPLES / name).read_text().splitlines()]))
    assert read(tmp_path / name) == read(SAMPLES / name)


def test_one_run_in_several_logs_counts_once():
    jobs = read(SAMPLES / "sacct.txt", SAMPLES / "jobcomp.txt", SAMPLES / "sacct.txt")
    assert [job.job_id for job in jobs] == ["7", "8", "8_3"]


def test_a_folder_names_snakemake_rules_and_explains_strangers(tmp_path):
    (folder := tmp_path / "benchmarks" / "map").mkdir(parents=True)
    shutil.copy(SAMPLES / "align.benchmark.tsv", folder / "liver.tsv")
    (folder / "README").write_text("Benchmarks of the mapping step\n")
    skipped = Skipped()
    assert {job.application for job in read_logs([tmp_path], skipped)} == {"map"}
    assert "README: not a job log" in skipped.causes[0]


@pytest.mark.parametrize(
    "text",
    [
        "Application,Runtime,Memory (GB)\nalign,1:30:00,4\n",
        "application;run time [min];memory_mb\nalign;90;4096\n",
        "application,run_time_hours,memory_gb\nalign,1.5,4096M\n",
        "application,runtime,run_time,memory_kb,memory\nalign,python,5400,1,4G\n",
        '{"jobs": [{"application": "align", "runtime_s": 5400, "memory": "4G"}]}',
        '{\n "jobs": [\n  {"job_id": null,\n "application": "align", "run_time": 5400, "memory": "4G"}\n ]\n}\n',
    ],
)
def test_a_column_may_name_its_unit_and_a_list_its_jobs(text, tmp_path):
    (log := tmp_path / "log").write_text(text)
    assert [(job.run_time, job.memory) for job in read_logs([log])] == [(5400, 4 * 2**30)]


def test_a_whole_id_loses_its_point(tmp_path):
    (log := tmp_path / "log").write_text("job_id,application,run_time\n7.0,a,1\n7.1,a,1\nv1.0,a,1\n")
    assert [job.job_id for job in read_logs([log])] == ["7", "7.1", "v1.0"]


def test_a_spreadsheets_row_of_totals_is_no_job(tmp_path):
    (log := tmp_path / "jobs.csv").write_text("application,job_id,run_time\nalign,,60\nTotal,7,30\nTotal,,90\n")
    skipped = Skipped()
    assert [job.run_time for job in read_logs([log], skipped)] == [60, 30]
    assert skipped.causes == [f"{log}:4: `Total` is taken for a row of totals: if it is a job, give it a job_id"]


def test_a_csv_as_people_write_it(tmp_path):
    (log := tmp_path / "log").write_text(
        'Our jobs, May\n;;;\nNote;Run Time;APPLICATION;Memory;Status\n"two\nlines";1,5;"a;b";2 GB;Out of memory\n'
        ";;;;\n;00:10:00;c;N/A;\napplication,cpu_time\nd,5\n"
    )
    assert [(job.application, job.status, job.figures()) for job in read(log)] == [
        ("a;b", "out_of_memory", (1.5, 2 * GIB, None)),
        ("c", "completed", (600, None, None)),
        ("d", "completed", (None, None, 5)),
    ]


@pytest.mark.parametrize("rows", ["a;1.800;0,5", "a;1,800;0.5", "a;1 800;0,5"])
def test_other_numbers_settle_what_a_thousands_mark_means(rows, tmp_path):
    (log := tmp_path / "log").write_text(f"application;run_time;cpu_time\r{rows}\r")
    assert [job.figures() for job in read(log)] == [(1800, None, 0.5)]


@pytest.mark.parametrize(
    "text",
    [
        "name;realtime;%cpu\na;3.000;107,5\n",
        'name,realtime,%cpu\na,"3,000",107.5\n',
        "application;cpu_time\nb;0,5\nrun_time;application\n3,000;a\n",
        "Job ID;Job Name;Elapsed Raw;Max RSS\n7;a;3;1,5G\n",
    ],
)
def test_any_table_may_have_been_through_a_spreadsheet(text, tmp_path):
    (log := tmp_path / "log").write_text(text)
    assert [(job.application, job.run_time) for job in read(log)][-1] == ("a", 3)


@pytest.mark.parametrize(("later", "month", "day"), [("13/02/2024", 2, 1), ("01/13/2024", 1, 2)])
def test_other_dates_settle_the_order_of_day_and_month(later, month, day, tmp_path):
    (log := tmp_path / "log").write_text(f"JobID,Elapsed,Start\n7,01:00,01/02/2024 09:30\n8,01:00,{later} 10:00\n")
    assert read(log)[0].start_time == datetime(2024, month, day, 9, 30).timestamp()


def test_separators_in_a_nextflow_tag_shift_nothing(tmp_path):
    (log := tmp_path / "log").write_text("process;tag;name;realtime\nfilter;a;b;filter (a;b);1500\n")
    assert [(job.arguments, job.run_time) for job in read(log)] == [(("a;b",), 1.5)]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a,-1,", "run_time: '-1' is not a plain number"),
        ("a,inf,", "'inf' is not a plain number"),
        ('a,"1,234",', "ambiguous"),
        ("a,1,01/02/2024", "ambiguous"),
        ("a,,", "no run_time, memory or cpu_time"),
        (",1,", "no application"),
        ("a,1", "2 fields under a header of 3"),
        ('"a,1,', "1 fields"),
        pytest.param("a" * 2**21, "longer than the limit of 1 MiB", id="long"),
    ],
)
def test_a_bad_record_is_skipped_and_explained(row, cause, tmp_path):
    (log := tmp_path / "log").write_text(f"application,run_time,end_time\nfirst,1,\n{row}\nlast,2,\n")
    skipped = Skipped()
    assert [job.application for job in read_logs([log], skipped)] == ["first", "last"]
    assert skipped.count == 1
    assert skipped.causes[0].startswith(f"{log}:3: ")
    assert cause in skipped.causes[0]


@pytest.mark.parametrize(
    ("content", "remedy"),
    [
        (b"timestamp,load\n1,2\n", "not a job log"),
        (b"7|align|00:10:00|COMPLETED\n", "leave out -n"),
        (b"JobID   State\n------- ---------\n7       COMPLETED\n", "--parsable2"),
        (b"JobName|Elapsed\nalign|00:10:00\n", "needs the column JobID"),
        (b'[{"application": "a", "run_time": -1}]', "no job could be read: .*log: record 1: run_time"),
        ("application,run_time\na,1\n".encode("utf-16"), "UTF-8"),
        (b"application,run_time\na,soon\n", "no job could be read: .*:2: run_time"),
        (gzip.compress(b"application,run_time\na,1\n")[:-9], "cut short"),
        pytest.param(gzip.compress(b"application,run_time\n" + b"0" * 2**25), "expands more than", id="bomb"),
        pytest.param(gzip.compress(b"\n" * 2**21), "blank space", id="blank"),
    ],
)
def test_what_is_no_job_log_is_refused_with_the_remedy(content, remedy, tmp_path):
    (tmp_path / "log").write_bytes(content)
    with pytest.raises(InputError, match=remedy):
        read(tmp_path / "log")


def test_the_command_reads_standard_input_and_warns():
    done = loadvane("jobs", "read", "-", input="application,run_time\na,1\nb,\x1b[2J\n")
    assert (done.returncode, json.loads(done.stdout)["memory"]) == (0, None)
    assert "-:3: run_time" in done.stderr
    assert "\x1b" not in done.stderr
