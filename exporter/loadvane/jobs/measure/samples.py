"""A run's samples as a CSV trace."""

from collections.abc import Callable
from pathlib import Path

from loadvane.common.errors import InputError
from loadvane.jobs.measure.usage import Usage

_COLUMNS = ("user_time", "system_time", "memory", "data_size", "stack_size", "read_bytes", "written_bytes")
_HEADER = ",".join(("timestamp", *_COLUMNS)).encode() + b"\n"


class SampleFile:
    """Each row is written as it comes, so that a run can be watched. A full disk ends the samples, not the command."""

    def __init__(self, path: Path, warn: Callable[[str], None]) -> None:
        if path.is_file():
            with path.open("rb") as file:
                if file.read(len(_HEADER)) not in (b"", _HEADER):
                    raise InputError(f"{path} holds something other than samples: name another file with --samples")
        path.write_bytes(_HEADER)
        self._path, self._warn, self._failed = path, warn, False

    def add(self, timestamp: float, usage: Usage) -> None:
        if self._failed:
            return
        try:
            with self._path.open("a") as file:
                print(round(timestamp, 3), *(getattr(usage, column) for column in _COLUMNS), sep=",", file=file)
        except OSError as error:
            self._failed = True
            self._warn(f"{self._path}: {error.strerror}: no more samples will be written")
