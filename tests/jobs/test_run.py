"""`loadvane run`, always as a real process."""

import csv
import json
import os
import pty
import signal
import subprocess
import sys

import msgspec
import psutil
import pytest

from harness.processes import LOADVANE, eventually, loadvane
from loadvane.jobs.measure.invocation import Invocation
from loadvane.jobs.measure.supervisor import CommandResult
from loadvane.jobs.measure.usage import TreeUsage
from loadvane.jobs.record import Job

MIB = 2**20
PYTHON = [sys.executable, "-S", "-c"]
RUN = [*LOADVANE, "run", "--"]
COUNT_INTERRUPTS = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGWINCH})
print("ready", flush=True)
while signal.sigwait({signal.SIGINT, signal.SIGWINCH}) == signal.SIGINT:
    print("interrupt", flush=True)
"""


@pytest.fixture(autouse=True)
def log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOADVANE_LOG", "log.jsonl")
    return tmp_path / "log.jsonl"


@pytest.fixture
def measure(log):
    def run(*command, **options):
        result = loadvane("run", *command, **options)
        assert result.stderr == ""
        return json.loads(log.read_text().splitlines()[-1])

    return run


@pytest.fixture
def start():
    """Starts a command in a process group of its own, and waits for its first line."""
    started = []

    def run(*command):
        started.append(process := subprocess.Popen([*RUN, *command], stdout=subprocess.PIPE, process_group=0))
        process.stdout.readline()
        return process

    yield run
    for process in started:
        process.kill()
        process.communicate()


def test_streams_and_exit_code_pass_through(log):
    data = bytes(range(256)) * 1000
    result = subprocess.run([*RUN, "sh", "-c", "cat; echo oops >&2; exit 7"], input=data, capture_output=True)
    assert (result.returncode, result.stdout, result.stderr) == (7, data, b"oops\n")
    assert json.loads(log.read_text())["status"] == "failed"


def test_the_record_is_a_job(measure):
    record = measure("true", "argument")
    assert record.keys() <= set(Job.__struct_fields__)
    job = msgspec.convert(record, Job)
    assert (job.application, job.status, len(job.arguments)) == ("true", "completed", 1)


@pytest.mark.parametrize("probe", ["env", "ls /proc/self/fd", "grep -E ^Sig(Blk|Ign) /proc/self/status"])
def test_the_command_starts_as_it_would_alone(probe, log):
    environment = {name: os.environ[name] for name in ("PATH", "XDG_STATE_HOME")} | {"BASH_FUNC_a%%": "() { :; }"}

    def ignore_some_signals():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)

    with log.open("w") as extra:
        options = {"env": environment, "pass_fds": [extra.fileno()], "preexec_fn": ignore_some_signals}
        assert subprocess.check_output([*RUN, *probe.split()], **options) == subprocess.check_output(
            probe.split(), **options
        )


def test_a_command_that_cannot_start_exits_as_in_a_shell(log, tmp_path):
    script = tmp_path / "script"
    script.write_text('echo "no interpreter line: $1"')
    missing = loadvane("run", "no-such-program")
    assert (missing.returncode, missing.stderr) == (
        127,
        "Error: cannot run no-such-program: No such file or directory\n",
    )
    assert loadvane("run", script).returncode == 126
    assert log.read_text() == ""
    script.chmod(0o700)
    assert loadvane("run", script, "--help").stdout == "no interpreter line: --help\n"


def test_a_signal_is_forwarded_and_ends_both(start, log):
    process = start("sh", "-c", "echo; exec sleep 60")
    process.terminate()
    assert process.wait() == -signal.SIGTERM
    assert json.loads(log.read_text())["status"] == "cancelled"


def test_each_signal_arrives_once_whoever_it_was_sent_to(start):
    process = start(*PYTHON, COUNT_INTERRUPTS)
    os.kill(process.pid, signal.SIGINT)
    assert process.stdout.readline() == b"interrupt\n"
    os.killpg(process.pid, signal.SIGINT)
    assert process.stdout.readline() == b"interrupt\n"
    os.kill(process.pid, signal.SIGWINCH)
    assert process.stdout.read() == b""
    assert process.wait() == 0


def test_ctrl_c_on_a_terminal_arrives_once():
    keyboard, terminal = pty.openpty()
    with subprocess.Popen(
        [*RUN, *PYTHON, COUNT_INTERRUPTS], stdout=subprocess.PIPE, preexec_fn=lambda: take_terminal(terminal)
    ) as process:
        process.stdout.readline()
        os.write(keyboard, b"\x03")
        assert process.stdout.readline() == b"interrupt\n"
        process.send_signal(signal.SIGWINCH)
        assert process.stdout.read() == b""
    os.close(keyboard)
    os.close(terminal)


def take_terminal(terminal):
    os.setsid()
    os.open(os.ttyname(terminal), os.O_RDWR)


def test_stop_continue_and_kill_reach_the_command(start):
    process = start("sh", "-c", "echo; exec sleep 60")
    both = [wrapper := psutil.Process(process.pid)]
    both += eventually(lambda: [child for child in wrapper.children() if child.name() == "sleep"])
    process.send_signal(signal.SIGTSTP)
    eventually(lambda: all(each.status() == "stopped" for each in both))
    process.send_signal(signal.SIGCONT)
    eventually(lambda: all(each.status() != "stopped" for each in both))
    process.kill()
    assert process.stdout.read() == b""  # the pipe closes only once `sleep` is gone


def test_a_small_command_is_not_charged_with_our_memory(measure):
    assert 0 < measure("sleep", "0.3")["memory"] < 5 * MIB
    assert (measure("true")["memory"] or 0) < 5 * MIB


def test_a_brief_peak_is_not_missed(measure):
    assert 100 * MIB < measure(*PYTHON, "b'x' * 100 * 2**20")["memory"] < 120 * MIB


def test_memory_adds_up_over_the_tree_and_counts_shared_pages_once(measure):
    program = """
import os, time
shared = b"x" * 60 * 2**20
ready, tell = os.pipe()
child = os.fork()
own = b"y" * 60 * 2**20
os.read(ready, 1) if child else os.write(tell, b".")
time.sleep(1.5)
"""
    assert 180 * MIB < measure(*PYTHON, program)["memory"] < 210 * MIB


def test_time_and_io_include_orphans(measure):
    work = "import time\nwhile time.process_time() < 0.2: pass\nopen('out', 'wb').write(bytes(3_000_000))"
    job = measure("sh", "-c", '("$@" &) | cat', "sh", *PYTHON, work)
    assert 0.18 < job["cpu_time"] == pytest.approx(job["user_time"] + job["system_time"])
    assert job["written_bytes"] == 3_000_000


def test_samples_are_a_trace(measure, tmp_path):
    job = measure("--samples", "samples.csv", "sh", "-c", "head -c 5000 /dev/zero > out; sleep 1.3")
    first = next(csv.DictReader((tmp_path / "samples.csv").read_text().splitlines()))
    assert float(first["timestamp"]) > job["start_time"]
    assert min(int(first[size]) for size in ("memory", "data_size", "stack_size")) > 0
    assert int(first["written_bytes"]) == job["written_bytes"] == 5000


@pytest.mark.parametrize("command", [["wc", "in.csv"], ["sh", "-c", "wc in.csv"], ["true"]])
def test_samples_never_overwrite_another_kind_of_file(command, tmp_path):
    (tmp_path / "in.csv").write_text("a,b\n1,2\n")
    refused = loadvane("run", "--samples", "in.csv", "--", *command)
    assert (refused.returncode, refused.stdout, (tmp_path / "in.csv").read_text()) == (2, "", "a,b\n1,2\n")
    assert "--samples" in refused.stderr


def test_earlier_samples_are_replaced_unless_the_command_reads_them(measure, tmp_path):
    measure("--samples", "samples.csv", "true")
    measure("--samples", "samples.csv", "true")
    (tmp_path / "link").symlink_to("samples.csv")
    assert "the command uses" in loadvane("run", "--samples", "samples.csv", "dd", "if=link").stderr
    with (tmp_path / "samples.csv").open() as samples:
        assert "the command uses" in loadvane("run", "--samples", "samples.csv", "wc", stdin=samples).stderr


@pytest.mark.parametrize(
    "text",
    [
        '{\n  "application": "a",\n  "run_time": 1\n}\n',
        '{"application": "a",\n "run_time": 1}\n',
        '{"jobs": [{"application": "a", "run_time": 1}]}',
        '{"application": "shop", "version": 2}\n',
        '{"text": "one"}\n{"text": "two"}\n',
        '[{"application": "a", "run_time": 1}]',
    ],
)
def test_json_that_is_no_log_of_jobs_is_not_appended_to(text, log):
    log.write_text(text)
    refused = loadvane("run", "echo", "ran")
    assert (refused.returncode, refused.stdout, log.read_text()) == (2, "", text)


def test_another_programs_log_of_jobs_is_appended_to(measure, log):
    log.write_text('{"Application": "a", "Run time": "1h"}\n')
    assert measure("true")["application"] == "true"


@pytest.mark.parametrize(
    ("action", "log_name", "found_at"),
    [
        ("rm -r ../work", "../runs.jsonl", "runs.jsonl"),
        ("rm -r ../work", "runs.jsonl", "work/runs.jsonl"),
        ("mv ../work ../done", "runs.jsonl", "done/runs.jsonl"),
    ],
)
def test_a_command_may_remove_or_move_its_folder(action, log_name, found_at, tmp_path):
    (folder := tmp_path / "work").mkdir()
    (folder / "job").write_text(f"#!/bin/sh\n{action}\n")
    (folder / "job").chmod(0o700)
    assert loadvane("run", "--log", log_name, "./job", cwd=folder).stderr == ""
    assert json.loads((tmp_path / found_at).read_text())["executable"] == str(folder / "job")


@pytest.mark.parametrize("setup", ["true", "trap '' PIPE", "trap '' XFSZ HUP"])
def test_the_command_ignores_the_signals_that_its_shell_does(setup):
    script = f'{setup}; grep SigIgn /proc/self/status; "$@" grep SigIgn /proc/self/status; true'
    alone, measured = subprocess.check_output(["sh", "-c", script, "sh", *RUN]).splitlines()
    assert measured == alone


@pytest.mark.parametrize("closed", ["0", "1", "2", "012"])
def test_a_closed_stream_stays_closed(closed, log):
    check = " && ".join(f"test ! -e /proc/$$/fd/{number}" for number in closed)
    script = '"$@" ' + " ".join(f"{number}>&-" for number in closed)
    assert subprocess.run(["sh", "-c", script, "sh", *RUN, "sh", "-c", check]).returncode == 0
    assert json.loads(log.read_text())["status"] == "completed"


def test_arguments_are_stored_only_as_keyed_hashes(measure, log):
    first = measure("true", "--password=hunter2", "a")["arguments"]
    again = measure("true", "b\udcff", "--password=hunter2")["arguments"]
    other_key = measure("--state.dir", "other", "true", "--password=hunter2")["arguments"]
    assert first[0] == again[1] != other_key[0]
    assert first[1] != again[0]
    assert "hunter2" not in log.read_text()
    assert {path.stat().st_mode & 0o777 for path in (log, log.parent / "other/arguments.key")} == {0o600}


def test_input_size_leaves_out_what_the_run_wrote(measure, tmp_path):
    (tmp_path / "in").write_bytes(bytes(1234))
    (tmp_path / "out").write_bytes(bytes(99))
    os.utime(tmp_path / "out", (0, 0))
    job = measure("--application", "copy", "dd", "if=in", "of=out", "status=none", stdin=subprocess.DEVNULL)
    assert (job["application"], job["input_size"]) == ("copy", 1234)


def test_writers_keep_their_lines_whole_even_after_a_torn_one(log):
    log.write_text('{"application": "to')
    runs = [subprocess.Popen([*RUN, "true", "same"]) for _ in range(6)]
    assert [run.wait() for run in runs] == [0] * 6
    jobs = [json.loads(line) for line in log.read_text().splitlines()[1:]]
    assert len({job["job_id"] for job in jobs}) == 6
    assert len({tuple(job["arguments"]) for job in jobs}) == 1


def test_a_bad_log_is_refused_before_the_run_and_never_changes_the_exit_code_after_it(log):
    log.write_text("application,run_time\n")
    refused = loadvane("run", "echo", "ran")
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "not a JSON Lines log" in refused.stderr
    assert "is a pipe" in loadvane("run", "--log", "/dev/stdout", "true").stderr
    log.unlink()
    late = loadvane("run", "sh", "-c", "rm log.jsonl; mkdir log.jsonl; exit 3")
    assert late.returncode == 3
    assert "was not logged" in late.stderr


@pytest.mark.parametrize(
    ("exit_code", "kernel_ran_out", "status"),
    [(-9, True, "out_of_memory"), (137, True, "out_of_memory"), (-9, False, "failed"), (-24, False, "timeout")],
)
def test_status(exit_code, kernel_ran_out, status, tmp_path):
    outcome = CommandResult(exit_code, 0, 1, TreeUsage(), None, kernel_ran_out)
    assert Invocation(["true"], None, tmp_path).record(outcome)["status"] == status


def test_estimates_match_arguments_with_their_hashes(measure, log):
    fast, slow = (measure("--state.dir=state", "true", word) for word in ("fast", "slow"))
    runs = [
        run
        | {"run_time": seconds}
        | dict.fromkeys(("submit_time", "start_time", "end_time"), 1e9 + 3e4 * number + seconds)
        for number in range(20)
        for run, seconds in ((fast, 100), (slow, 10_000))
    ]
    log.write_text("".join(json.dumps(run) + "\n" for run in runs))
    ask = ("jobs", "estimate", log, "--application=true", "--json")
    for word, seconds in (("fast", 100), ("slow", 10_000)):
        needs = json.loads(loadvane(*ask, "--state.dir=state", "--argument", word).stdout)["needs"]
        assert needs["run_time"]["estimate"] == pytest.approx(seconds, rel=0.2)
    assert "has no arguments.key" in loadvane(*ask, "--state.dir=elsewhere", "--argument=fast").stderr


@pytest.mark.parametrize("flag", ["--state.dir", "--log"])
def test_a_place_that_cannot_be_written_is_refused_with_the_flag_to_change(flag):
    result = loadvane("run", flag, "/proc/none/x", "echo", "ran")
    assert (result.returncode, result.stdout) == (2, "")
    assert "/proc/none/x: " in result.stderr
    assert flag in result.stderr
