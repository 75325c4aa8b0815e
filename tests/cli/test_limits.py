"""Input past a limit of docs/limits.md is refused by the real command, under a cap on memory."""

import gzip
import os
import resource

import pytest

from harness.processes import loadvane

MIB = 2**20
TRACE, LOG = b"timestamp,x\n", b"application,run_time\n"
DEEP = b"[" * 500_000 + b"]" * 500_000  # from Python 3.14 on, only the size of the stack limits the depth
COMMANDS = {"trace": ["backtest"], "log": ["jobs", "read"], "config": ["node", "--config.check", "--config.file"]}


def plain(start, filler=b"", times=0):
    return lambda path: path.write_bytes(start + filler * times)


def packed(start, filler):
    """A gigabyte, once unpacked."""
    return lambda path: path.write_bytes(gzip.compress(start) + gzip.compress(filler * (MIB // len(filler))) * 1024)


def sparse(start):
    """Zeros follow, up to 4 GiB."""

    def write(path):
        path.write_bytes(start)
        os.truncate(path, 4096 * MIB)

    return write


def columns(header, count):
    return header[:-1] + b"".join(b",c%d" % number for number in range(count - 2)) + b"\n"


ALIASES = b"".join(b"a%d: &a%d [%s]\n" % (level + 1, level + 1, b"*a%d," % level * 9) for level in range(30))
CASES = {
    "trace: gzip of newlines": (packed(TRACE, b"\n"), "expands more than 200 times"),
    "trace: gzip of rows": (packed(TRACE, b"1700000000,1\n"), "expands more than 200 times"),
    "trace: endless line": (sparse(TRACE), ":2: the line is longer than the limit of 1 MiB"),
    "trace: columns": (plain(columns(TRACE, 10_001)), "more than 10,000 columns"),
    "trace: cells": (plain(columns(TRACE, 10_000), b"1\n", 5001), "more than 50,000,000 cells"),
    "log: gzip of rows": (packed(LOG, b"a" * 60 + b",1\n"), "expands more than 200 times"),
    "log: gzip of one line": (packed(LOG, b"1"), "expands more than 200 times"),
    "log: zeros": (sparse(b""), "starts with 1 MiB of blank space"),
    "log: endless line": (sparse(LOG), ":2: the record goes on past the limit"),
    "log: endless line after bare returns": (sparse(b"application,run_time\ra,1\r"), ":3: the record goes on"),
    "log: open quote": (plain(LOG + b'a,"', b"x\n", 200_001), ":2: the record goes on past the limit"),
    "log: columns": (plain(columns(LOG, 100_000)), "more than 10,000 columns"),
    "log: document": (sparse(b'{"jobs": [\n'), "may hold 512 MiB"),
    "log: deep line": (plain(b'{"application": "a", "x": %s}\n' % DEEP), "nested too deeply"),
    "log: deep array": (plain(b'[{"job_number": 1, "qname": %s}]' % DEEP), "nested too deeply"),
    "log: deep sacct": (plain(b'{"jobs": [], "meta": %s}' % DEEP), "nested too deeply"),
    "config: size": (sparse(b""), "at most 1 MiB"),
    "config: nesting": (plain(b"horizons: " + DEEP), "nested deeper than 32"),
    "config: values": (plain(b"horizons:\n", b"- 1\n", 50_000), "at most 50,000 keys and values"),
    "config: aliases": (plain(b"a0: &a0 [x]\n" + ALIASES), "aliases expand the file"),
}


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (1024 * MIB,) * 2)


@pytest.mark.parametrize("case", CASES)
def test_input_past_a_limit_is_refused(case, tmp_path):
    write, cause = CASES[case]
    write(path := tmp_path / "input")
    done = loadvane(*COMMANDS[case.partition(":")[0]], path, preexec_fn=capped)
    path.unlink()
    assert done.returncode == 2, done.stderr
    assert str(path) in done.stderr
    assert cause in done.stderr
