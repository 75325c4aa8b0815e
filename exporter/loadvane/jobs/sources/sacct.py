"""Polling `sacct` for the jobs that have ended."""

import logging
import math
import os
import secrets
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from itertools import groupby
from pathlib import PurePath
from typing import IO

from loadvane.common.errors import InputError
from loadvane.jobs import slurm_site
from loadvane.jobs.formats.normalise import normalise
from loadvane.jobs.formats.sacct import COLUMNS, Sacct, is_step
from loadvane.jobs.record import Job
from loadvane.jobs.sources.source import Entry, JobSource, SavedPosition

log = logging.getLogger(__name__)

_DAY = 86_400  # the longest span of one query, since sites limit it
_FIRST_REACH = 30 * _DAY
_STEP_DELAY = 5  # seconds that a job's steps get to reach the database
# Records can reach the database late, so each query overlaps the last, and now and then by much more.
_OVERLAP, _DEEP_OVERLAP, _DEEP_EVERY = 600, _DAY, 3600
_TIMEOUT = 300
_LONGEST_ERROR = 500
_ENDED = "BF,CA,CD,DL,F,NF,OOM,PR,RQ,TO"


class SacctSource(JobSource):
    def __init__(self, all_users: bool) -> None:
        super().__init__("sacct")
        self._all_users = all_users
        self._whose = "--allusers" if all_users else _user_flag(None)
        self._key = f"sacct {self._whose}"
        self._moved: dict[str, bytes] = {}
        self._next_deep = 0.0

    def check(self, saved: SavedPosition) -> None:
        _require_sacct()

    def positions(self) -> dict[str, bytes]:
        moved, self._moved = self._moved, {}
        return moved

    def entries(self, saved: SavedPosition, now: float) -> Generator[Entry | None]:
        until, deep = int(now) - _STEP_DELAY, now >= self._next_deep
        if deep and self._all_users and slurm_site.hides_other_users_jobs():
            raise InputError(
                "Slurm hides other users' jobs from this user (PrivateData=jobs): give it AdminLevel=Operator "
                "with sacctmgr, or leave out --sacct.all-users"
            )
        position = saved(self._key)
        since = min(int(position), until) - (_DEEP_OVERLAP if deep else _OVERLAP) if position else until - _FIRST_REACH
        for start, end in _spans(since, until):
            with closing(_ask(self._whose, start, end, self.skip)) as answer:
                for job in answer:
                    yield (job.identity() or "", job) if job else None
            self._moved[self._key] = b"%d" % max(end, min(int(position or 0), until))
        if deep:
            self._next_deep = now + _DEEP_EVERY


def recent_jobs(user: str | None, days: float) -> list[Job]:
    """The jobs of a user, by default our own, that ended in the last `days`, rounded up."""
    _require_sacct()
    jobs, until = {}, int(time.time()) + 1
    for start, end in _spans(until - max(math.ceil(days), 1) * _DAY, until):
        for job in _ask(_user_flag(user), start, end, lambda cause: log.warning("skipped %s", cause)):
            if job:
                jobs[job.identity()] = job
            else:
                time.sleep(0.002)
    return list(jobs.values())


def _require_sacct() -> None:
    if not shutil.which("sacct"):
        raise InputError("sacct is not on the PATH: run this where Slurm's commands are installed")


def _user_flag(user: str | None) -> str:
    return f"--user={user or os.getuid()}"  # root would get everyone's by default


def _spans(since: int, until: int) -> Iterator[tuple[int, int]]:
    return ((start, min(start + _DAY, until)) for start in range(since, until, _DAY))


def _ask(whose: str, start: int, end: int, skip: Callable[[str], None]) -> Generator[Job | None]:
    """The jobs that ended in this span. None means that sacct has not answered yet."""
    delimiter = f"|{secrets.token_hex(6)}|"  # which no job's name can hold, so none can forge a row
    since, until = (time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(moment)) for moment in (start, end))
    flags = [whose, "--parsable", "--noheader", "--noconvert", "--duplicates", f"--delimiter={delimiter}"]
    flags += [f"--format={COLUMNS}", f"--state={_ENDED}", "-S", since, "-E", until]
    with tempfile.TemporaryFile() as output:
        errors = yield from _run(flags, output)
        # It exits with 0 after some failed queries. Errors about slurm.conf come with any flag, and are harmless.
        if errors and not os.fstat(output.fileno()).st_size:
            with tempfile.TemporaryFile() as version:
                harmless = yield from _run(["--version"], version)
            if failures := [error for error in errors if error not in harmless]:
                raise InputError("\n".join(failures)[:_LONGEST_ERROR])
        output.seek(0)
        yield from _jobs(output, delimiter, skip)


def _run(flags: list[str], output: IO[bytes]) -> Generator[None, None, list[str]]:
    """Returns the errors that sacct printed."""
    environment = os.environ | {"TZ": "UTC", "SLURM_TIME_FORMAT": "%s"}
    with tempfile.TemporaryFile() as errors:
        try:
            process = subprocess.Popen(
                ["sacct", *flags], stdin=subprocess.DEVNULL, stdout=output, stderr=errors, env=environment
            )
        except OSError as error:
            raise InputError(f"cannot run sacct: {error.strerror}") from None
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
        message = errors.read(2**16).decode(errors="replace").strip()
    if process.returncode:
        raise InputError(message[-_LONGEST_ERROR:] or f"sacct exited with {process.returncode}")
    return [line for line in message.splitlines() if "error:" in line]


def _rows(output: IO[bytes], delimiter: str, columns: int) -> Iterator[list[str]]:
    pending = ""
    for line in output:
        pending += line.decode(errors="backslashreplace")
        if len(cells := pending.split(delimiter)) > columns:
            yield cells
            pending = ""
    if pending.strip():
        raise InputError("sacct's output is not in the format that was asked for")


def _jobs(output: IO[bytes], delimiter: str, skip: Callable[[str], None]) -> Iterator[Job]:
    parser, job_rows = Sacct([COLUMNS], PurePath("sacct")), 0

    def job_number(row: list[str]) -> int:
        nonlocal job_rows
        job_rows += not is_step(row[0])
        return job_rows

    for _, group in groupby(_rows(output, delimiter, len(parser.columns)), job_number):
        record = list(group)
        try:
            if job := parser.job_of(record):
                yield normalise(job)
        except ValueError as error:
            skip(f"sacct: job {record[0][0]}: {error}")
