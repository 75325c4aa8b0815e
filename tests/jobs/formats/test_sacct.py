import time
from pathlib import Path

import pytest

from loadvane.common.errors import InputError
from loadvane.jobs.formats import Skipped, read_logs
from loadvane.jobs.formats.sacct import COLUMNS

GIB = 2**30


@pytest.fixture
def read(tmp_path):
    def read(*rows):
        (tmp_path / "dump").write_text("\n".join(rows) + "\n")
        skipped = Skipped()
        return list(read_logs([tmp_path / "dump"], skipped)), skipped.causes

    return read


def test_a_pipe_in_a_name_and_its_command_line_shifts_nothing(read):
    [job], causes = read("JobID|JobName|State|Elapsed|SubmitLine", "7|a|b|COMPLETED|00:01:00|sbatch -J a|b run.sh")
    assert (job.application, job.run_time, causes) == ("a|b", 60, [])


def test_a_pipe_that_could_be_in_either_column_rejects_the_row(read):
    [job], [cause] = read("JobID|Elapsed|JobName|Comment", "7|00:01:00|a|b|c", "8|00:01:00|d|")
    assert job.job_id == "8"
    assert cause.endswith(":2: 5 fields under a header of 4")


@pytest.mark.parametrize(
    "rows",
    [
        ["JobID|JobName|Elapsed|MaxRSS", "7|two\nlines|01:00|", "7.0|x\ny|01:00|1G", "8|next|02:00|"],
        ["JobID|Elapsed|MaxRSS|JobName", "7|01:00||two\nlines", "7.0|01:00|1G|x\ny", "8|02:00||next"],
    ],
)
def test_a_line_break_in_a_name_is_rejoined(read, rows):
    jobs, causes = read(*rows)
    assert [(job.application, job.memory) for job in jobs] == [("two\nlines", GIB), ("next", None)]
    assert not causes


def test_memory_is_the_largest_step_s_or_unknown(read):
    steps = ["7.batch|01:00|6044K", "7.extern|01:00|1330K", "7.0|01:00|39503310K"]
    jobs, _ = read("JobID|Elapsed|MaxRSS", "7|01:00|", *steps, "8|01:00|", "8.batch|01:00|", "8.extern|01:00|0")
    assert [job.memory for job in jobs] == [39503310 * 1024, None]


@pytest.mark.parametrize(
    ("written", "total"),
    [("2Gc", 8 * GIB), ("2Gn", 4 * GIB), ("2G", 2 * GIB), ("0c", None), ("0?", None), ("2147484672Mn", 4 * GIB)],
)
def test_requested_memory_is_the_whole_job_s(read, written, total):
    [job], _ = read("JobID|Elapsed|AllocCPUS|NNodes|ReqMem", f"7|01:00|4|2|{written}")
    assert job.requested_memory == total


def test_a_request_that_multiplies_out_of_range_is_skipped(read):
    jobs, [cause] = read("JobID|Elapsed|AllocCPUS|ReqMem", "7|01:00|999999999|9Tc", "8|01:00|1|1G")
    assert (len(jobs), "more than 1e18" in cause) == (1, True)


def test_a_step_killed_for_memory_marks_its_job(read):
    [job], _ = read("JobID|State|Elapsed", "7|FAILED|01:00", "7.0|OUT_OF_MEMORY|01:00")
    assert job.status == "out_of_memory"


def test_steps_out_of_order_are_given_to_no_job(read):
    jobs, causes = read("JobID|Elapsed|MaxRSS", "6.0|01:00|1G", "7|01:00|", "9.0|01:00|1G", "8|01:00|")
    assert ([job.job_id for job in jobs], len(causes)) == (["8"], 2)


def test_joined_dumps_may_differ_in_their_columns(read):
    jobs, causes = read("JobID|Elapsed|MaxRSS|JobName", "7|01:00||a", "ElapsedRaw|JobID|", "5|8|", "6|9|")
    assert ([(job.job_id, job.run_time) for job in jobs], causes) == ([("7", 60), ("8", 5), ("9", 6)], [])


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_records_of_a_job_the_one_with_memory_counts(order):
    samples = Path(__file__).with_name("samples")
    jobs = read_logs([samples / "jobcomp.txt", samples / "sacct.txt"][::order])
    assert [job.memory for job in jobs if job.job_id == "7"] == [4 * GIB]


def test_jobs_with_the_same_request_share_nothing_else(read):
    jobs, _ = read("JobID|State|Elapsed|MaxRSS", "7|FAILED|01:00|", "7.0|OUT_OF_MEMORY|01:00|1G", "8|FAILED|02:00|")
    assert [(job.status, job.memory) for job in jobs] == [("out_of_memory", GIB), ("failed", None)]


@pytest.mark.parametrize("header", ["JobID,Start,End", "application,start_time,end_time"])
def test_a_spreadsheet_s_day_numbers_are_not_taken_for_seconds(read, header):
    with pytest.raises(InputError, match="day numbers"):
        read(header, "7,45322.5,45322.75")
    assert read(header, "7,0.5,45322.5")[0][0].run_time == 45322


def manual_row(**cells):
    return "|".join(str(cells.get(column, "")) for column in COLUMNS.split(","))


@pytest.mark.parametrize(("comment", "name"), [("a|b", "c"), ("a", "b|c"), ("a|b|", "|c|d"), ("a\nb", "c")])
def test_the_manual_s_columns_tell_a_pipe_in_a_comment_from_one_in_a_name(read, comment, name):
    rows = [
        manual_row(JobID=7, State="COMPLETED", ElapsedRaw=60, Comment=comment, AllocTRES="cpu=1", JobName=name),
        manual_row(JobID="7.batch", State="COMPLETED", MaxRSS="1G", JobName="batch"),
    ]
    [job], causes = read(COLUMNS.replace(",", "|"), *rows)
    assert (job.application, job.run_time, job.memory, causes) == (name, 60, GIB, [])


@pytest.mark.parametrize(
    ("comment", "names"),
    [
        ("rule_align_wildcards_s0", ("align", "b8a1abcd")),
        ("rule_bwa_map_wildcards_a_wildcards_b/c d", ("bwa_map", "b8a1abcd")),
        ("rule_all", ("all", "b8a1abcd")),
        ("rule_of thumb", ("b8a1abcd", None)),
    ],
)
def test_snakemake_s_jobs_are_known_by_the_rule_in_their_comment(read, comment, names):
    [job], _ = read("JobID|Elapsed|Comment|JobName", f"7|01:00|{comment}|b8a1abcd")
    assert (job.application, job.job_name) == names


def test_an_array_s_shortened_id_is_not_a_step_of_the_job_before(read):
    rows = "7|COMPLETED|01:00|", "7.batch|COMPLETED|01:00|1G", "8_[3,7,15...]|CANCELLED by 1|00:00|", "9|FAILED|01:00|"
    jobs, causes = read("JobID|State|Elapsed|MaxRSS", *rows)
    assert ([(job.job_id, job.memory) for job in jobs], causes) == ([("7", GIB), ("9", None)], [])


@pytest.fixture
def central_europe(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("start", "end", "minutes", "minutes_by_dates"),
    [
        ("10-25T02:50", "10-25T02:10", 20, 20),
        ("10-25T02:10", "10-25T02:30", 80, None),
        ("10-25T01:50", "10-25T03:10", 140, 140),
        ("03-29T01:50", "03-29T03:10", 20, 20),
    ],
)
def test_a_clock_change_gives_no_wrong_run_time(read, central_europe, start, end, minutes, minutes_by_dates):
    start, end = f"2026-{start}:00", f"2026-{end}:00"
    row = manual_row(JobID=7, State="COMPLETED", Start=start, End=end, ElapsedRaw=minutes * 60)
    assert read(COLUMNS.replace(",", "|"), row)[0][0].run_time == minutes * 60
    jobcomp = (
        "JobId=7 UserId=ann(1) GroupId=lab(1) Name=a JobState=COMPLETED Partition=p TimeLimit=500 "
        f"StartTime={start} EndTime={end} NodeList=n1 NodeCnt=1 ProcCnt=1"
    )
    for lines in ["JobID|Start|End", f"7|{start}|{end}"], [jobcomp]:
        assert read(*lines)[0][0].run_time == (minutes_by_dates and minutes_by_dates * 60)


@pytest.mark.parametrize(
    ("memory", "command", "scope"),
    [
        ("2Gc", "", "cpu"),
        ("2Gn", "", "node"),
        ("2G", "sbatch -J a --mem 2G job.sh", "node"),
        ("2G", "sbatch --mem-per-cpu=1G job.sh", "cpu"),
        ("2G", "sbatch -N1 job.sh --mem=2G", None),
        ("2G", "sbatch --wrap srun --mem=2G work", None),
    ],
)
def test_the_memory_flag_is_known_only_where_the_record_tells(read, memory, command, scope):
    [job], _ = read("JobID|Elapsed|AllocCPUS|NNodes|ReqMem|SubmitLine", f"7|01:00|2|1|{memory}|{command}")
    assert job.requested_memory_scope == scope


@pytest.mark.parametrize("mark", ".,")
def test_whole_numbers_may_have_a_spreadsheet_s_thousands_mark(read, mark):
    [job], _ = read("JobID|ElapsedRaw|TimelimitRaw", f"7|2{mark}068|1{mark}440")
    assert (job.run_time, job.requested_time) == (2068, 86_400)
