"""Appending to a JSON Lines log that other runs may be appending to."""

import fcntl
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from loadvane.common.errors import InputError

_LONGEST_LINE = 2**20
_FIGURES = ("runtime", "memory", "cputime", "endtime")
_CUT_RECORD = re.compile(rb'\{"(job_id|application)".*(\n\{|\Z)')  # its writer died in mid-line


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
