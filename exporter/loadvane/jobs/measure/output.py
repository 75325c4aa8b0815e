"""The files that `loadvane run` writes: a JSON Lines log that other runs may share, and a CSV file of samples."""

import fcntl
import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from loadvane.common.errors import InputError
from loadvane.jobs.measure.usage import TreeUsage

_LONGEST_LINE = 2**20
_FIGURES = ("runtime", "memory", "cputime", "endtime")
_CUT_RECORD = re.compile(rb'\{"(job_id|application)".*(\n\{|\Z)')  # its writer died in mid-line

_COLUMNS = ("user_time", "system_time", "memory", "data_size", "stack_size", "read_bytes", "written_bytes")
_HEADER = ",".join(("timestamp", *_COLUMNS)).encode() + b"\n"


def check_appendable(path: Path) -> None:
    """Find out before a long run, not after it, that its record would have nowhere to go."""
    if path.is_fifo():
        raise InputError(f"{path} is a pipe: name a file with --log")
    try:
        with locked(path) as log:
            opening = os.pread(log.fileno(), _LONGEST_LINE, 0).strip()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}: name another file with --log") from None
    if opening and not _starts_with_a_job(opening):
        raise InputError(f"{path} is not a JSON Lines log of jobs: name another file with --log")


def _starts_with_a_job(opening: bytes) -> bool:
    try:
        record = json.loads(opening.partition(b"\n")[0])
    except (ValueError, RecursionError):
        return bool(_CUT_RECORD.match(opening))
    names = ["".join(filter(str.isalpha, name.lower())) for name in record] if isinstance(record, dict) else []
    return "application" in names and any(name.startswith(_FIGURES) for name in names)


def append(path: Path, record: dict[str, object]) -> None:
    line = json.dumps(record).encode() + b"\n"
    with locked(path) as log:
        size = log.seek(0, os.SEEK_END)
        if size and os.pread(log.fileno(), 1, size - 1) != b"\n":  # a writer died in mid-line
            line = b"\n" + line
        log.write(line)


@contextmanager
def locked(path: Path) -> Iterator[BinaryIO]:
    """An owner-only file to read and append to. O_APPEND alone would not keep writers apart on NFS."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with os.fdopen(os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600), "r+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield file


class SampleFile:
    """Each row is written as it comes, so that a run can be watched. A full disk ends the samples, not the command."""

    def __init__(self, path: Path, warn: Callable[[str], None]) -> None:
        if path.is_file():
            with path.open("rb") as file:
                if file.read(len(_HEADER)) not in (b"", _HEADER):
                    raise InputError(f"{path} holds something other than samples: name another file with --samples")
        path.write_bytes(_HEADER)
        self._path, self._warn, self._failed = path, warn, False

    def add(self, timestamp: float, usage: TreeUsage) -> None:
        if self._failed:
            return
        try:
            with self._path.open("a") as file:
                print(round(timestamp, 3), *(getattr(usage, column) for column in _COLUMNS), sep=",", file=file)
        except OSError as error:
            self._failed = True
            self._warn(f"{self._path}: {error.strerror}: no more samples will be written")
