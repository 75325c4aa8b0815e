"""Polling `sacct` for the jobs that have ended."""

import logging
import math
import os
import re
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
from loadvane.common.units import DAY
from loadvane.jobs import slurm_site
from loadvane.jobs.formats.normalise import normalise
from loadvane.jobs.formats.sacct import COLUMNS, Sacct, is_step
from loadvane.jobs.record import Job
from loadvane.jobs.sources.source import Entry, JobSource, SavedPosition

log = logging.getLogger(__name__)

_FIRST_REACH = 30 * DAY
_STEP_DELAY = 5  # seconds that a job's steps get to reach the database
# Records can reach the database late, so each query overlaps the last, and now and then by much more.
_OVERLAP, _DEEP_OVERLAP, _DEEP_EVERY = 600, DAY, 3600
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
            with closing(_ask(_ended(self._whose, start, end), self.skip)) as answer:
                for job in answer:
                    yield (job.identity() or "", job) if job else None
            self._moved[self._key] = b"%d" % max(end, min(int(position or 0), until))
        if deep:
            self._next_deep = now + _DEEP_EVERY


def recent_jobs(user: str | None, days: float) -> list[Job]:
    """The jobs of a user, by default our own, that ended in the last `days`, rounded up."""
    until = int(time.time()) + 1
    spans = _spans(until - max(math.ceil(days), 1) * DAY, until)
    jobs = (job for span in spans for job in _wait_for(_ended(_user_flag(user), *span), _log_skipped))
    return list({job.identity(): job for job in jobs}.values())


def jobs_during(user: str | None, since: float, until: float, skip: Callable[[str], None]) -> Iterator[Job]:
    """The jobs of a user, or of everyone, that ran in this period. Some come twice.

    One that is still running comes as if it had been cancelled now, and its use is unknown.
    """
    whose, last = _user_flag(user) if user else "--allusers", math.ceil(min(until, time.time()))
    for span in _spans(int(since), last):
        yield from _wait_for(_ended(whose, *span), skip)
    yield from _wait_for([whose, "--state=R", *_window(last - 1, last)], skip, running=True)


def jobs_with_id(job_id: str, skip: Callable[[str], None]) -> list[Job]:
    """The finished runs of a job, or of an array's tasks."""
    if not re.fullmatch(r"[0-9]{1,10}([_+][0-9]{1,10})?", job_id):
        raise InputError(f"{job_id[:40]!r} is not the id of a Slurm job, such as 4711 or 4711_3")
    return list(_wait_for(["--allusers", f"--jobs={job_id}"], skip))


def _log_skipped(cause: str) -> None:
    log.warning("skipped %s", cause)


def _wait_for(selection: list[str], skip: Callable[[str], None], running: bool = False) -> Iterator[Job]:
    _require_sacct()
    for job in _ask(selection, skip, running):
        if job:
            yield job
        else:
            time.sleep(0.002)


def _require_sacct() -> None:
    if not shutil.which("sacct"):
        raise InputError("sacct is not on the PATH: run this where Slurm's commands are installed")


def _user_flag(user: str | None) -> str:
    return f"--user={user or os.getuid()}"  # root would get everyone's by default


def _spans(since: int, until: int) -> Iterator[tuple[int, int]]:
    """A day each, since sites limit the span of a query."""
    return ((start, min(start + DAY, until)) for start in range(since, until, DAY))


def _ended(whose: str, start: int, end: int) -> list[str]:
    return [whose, f"--state={_ENDED}", *_window(start, end)]


def _window(start: int, end: int) -> list[str]:
    since, until = (time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(moment)) for moment in (start, end))
    return ["-S", since, "-E", until]


def _ask(selection: list[str], skip: Callable[[str], None], running: bool = False) -> Generator[Job | None]:
    """The jobs that these flags select. None means that sacct has not answered yet."""
    delimiter = f"|{secrets.token_hex(6)}|"  # which no job's name can hold, so none can forge a row
    flags = [*selection, "--parsable", "--noheader", "--noconvert", "--duplicates", f"--delimiter={delimiter}"]
    flags.append(f"--format={COLUMNS}")
    with tempfile.TemporaryFile() as output:
        errors = yield from _run(flags, output)
        # It exits with 0 after some failed queries. Errors about slurm.conf come with any flag, and are harmless.
        if errors and not os.fstat(output.fileno()).st_size:
            with tempfile.TemporaryFile() as version:
                harmless = yield from _run(["--version"], version)
            if failures := [error for error in errors if error not in harmless]:
                raise InputError("\n".join(failures)[:_LONGEST_ERROR])
        output.seek(0)
        yield from _jobs(output, delimiter, skip, running)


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
    """A name may hold line breaks, so a row goes on until it has all its cells. The id, which is first, holds none."""
    lines, cells = list[str](), 0
    for line in (raw.decode(errors="backslashreplace") for raw in output):
        if lines or line.strip():
            lines.append(line)
            if not (cells := cells + line.count(delimiter)):
                break
            if cells >= columns:
                yield "".join(lines).split(delimiter)
                lines, cells = [], 0
    if lines:
        raise InputError("sacct's output is not in the format that was asked for")


def _jobs(output: IO[bytes], delimiter: str, skip: Callable[[str], None], running: bool) -> Iterator[Job]:
    parser, job_rows = Sacct([COLUMNS], PurePath("sacct")), 0
    state, cpu_time = map(parser.columns.index, ("state", "totalcpu"))

    def job_number(row: list[str]) -> int:
        nonlocal job_rows
        job_rows += not is_step(row[0])
        return job_rows

    for _, group in groupby(_rows(output, delimiter, len(parser.columns)), job_number):
        record = list(group)
        if unfinished := running and record[0][state] in ("RUNNING", "SUSPENDED"):
            record = record[:1]  # only the steps that have ended have figures
            record[0][state], record[0][cpu_time] = "CANCELLED", ""
        try:
            if job := parser.job_of(record):
                job.requested_time = None if unfinished else job.requested_time  # near its limit is not yet killed
                yield normalise(job)
        except ValueError as error:
            skip(f"sacct: job {record[0][0]}: {error}")
