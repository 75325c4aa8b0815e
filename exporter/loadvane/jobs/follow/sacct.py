"""Asking `sacct` for the jobs that have ended since we last did."""

import os
import secrets
import shutil
import subprocess
import tempfile
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import groupby
from pathlib import PurePath
from typing import IO

from loadvane.common.errors import InputError
from loadvane.jobs.follow.source import Entry, SavedPosition, Source
from loadvane.jobs.logs.sacct import COLUMNS, Sacct
from loadvane.jobs.record import application_name

_DAY = 86_400  # the longest span of one query, since sites limit it
_FIRST_REACH = 30 * _DAY
_SETTLING = 5  # seconds that a job's steps get to reach the database
# Records can reach the database late, so each query overlaps the last, and now and then by much more.
_OVERLAP, _DEEP_OVERLAP, _DEEP_EVERY = 600, _DAY, 3600
_TIMEOUT = 300
_ENDED = "BF,CA,CD,DL,F,NF,OOM,PR,RQ,TO"


class SacctSource(Source):
    def __init__(self, all_users: bool) -> None:
        super().__init__("sacct")
        self._whose = "--allusers" if all_users else f"--user={os.getuid()}"  # root would get everyone's by default
        self._key = f"sacct {self._whose}"
        self._moved: dict[str, bytes] = {}
        self._next_deep = 0.0
        self._parser = Sacct([COLUMNS], PurePath("sacct"))

    def check(self, saved: SavedPosition) -> None:
        if not shutil.which("sacct"):
            raise InputError("sacct is not on the PATH: run this where Slurm's commands are installed")
        self.admit(Sacct.name, saved)

    def positions(self) -> dict[str, bytes]:
        moved, self._moved = self._moved, {}
        return moved

    def entries(self, saved: SavedPosition, now: float) -> Generator[Entry | None]:
        until, deep = int(now) - _SETTLING, now >= self._next_deep
        position = saved(self._key)
        since = min(int(position), until) - (_DEEP_OVERLAP if deep else _OVERLAP) if position else until - _FIRST_REACH
        for start in range(since, until, _DAY):
            end = min(start + _DAY, until)
            with closing(self._ask(start, end)) as answer:
                for entry in answer:
                    if entry:
                        self.admit(Sacct.name, saved)
                    yield entry
            self._moved[self._key] = b"%d" % max(end, min(int(position or 0), until))
        if deep:
            self._next_deep = now + _DEEP_EVERY

    def _ask(self, start: int, end: int) -> Generator[Entry | None]:
        delimiter = f"|{secrets.token_hex(6)}|"  # which no job's name can hold, so none can forge a row
        since, until = (time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(moment)) for moment in (start, end))
        command = ["sacct", self._whose, "--parsable", "--noheader", "--noconvert", "--duplicates"]
        command += [f"--delimiter={delimiter}", f"--format={COLUMNS}", f"--state={_ENDED}", "-S", since, "-E", until]
        environment = os.environ | {"TZ": "UTC", "SLURM_TIME_FORMAT": "%s"}
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=errors, env=environment)
            try:
                deadline = time.monotonic() + _TIMEOUT
                while process.poll() is None:
                    if time.monotonic() > deadline:
                        raise InputError(f"sacct gave no answer in {_TIMEOUT} s")
                    yield None
            finally:
                process.kill()
                process.wait()
            errors.seek(0)
            complaint = errors.read(500).decode(errors="replace").strip()
            if process.returncode or "error:" in complaint:  # it exits with 0 after some failed queries
                raise InputError(complaint or f"sacct exited with {process.returncode}")
            output.seek(0)
            yield from self._jobs(self._rows(output, delimiter))

    def _rows(self, output: IO[bytes], delimiter: str) -> Iterator[list[str]]:
        columns, pending = self._parser.columns, ""
        for line in output:
            pending += line.decode(errors="backslashreplace")
            if len(cells := pending.split(delimiter)) > len(columns):
                yield cells
                pending = ""
        if pending.strip():
            raise InputError("sacct's output is not in the format that was asked for")

    def _jobs(self, rows: Iterator[list[str]]) -> Iterator[Entry]:
        job_rows = 0

        def job_number(row: list[str]) -> int:
            nonlocal job_rows
            job_rows += "." not in row[0]
            return job_rows

        for _, group in groupby(rows, job_number):
            record = list(group)
            try:
                if job := self._parser.job_of(record):
                    job.application = application_name(job.application)
                    yield job.identity() or "", job
            except ValueError as error:
                self.skip(f"sacct: job {record[0][0]}: {error}")
