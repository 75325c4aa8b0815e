"""Job logs of any supported format, as Job records."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from loadvane.common.errors import InputError
from loadvane.common.files import open_bytes
from loadvane.jobs.formats.reader import LogReader, ReadPosition
from loadvane.jobs.formats.registry import NotAJobLogError
from loadvane.jobs.record import Job, fuller

_EXPLAINED = 10

Record = TypeVar("Record")
FileReader = Callable[[Path, "Skipped"], Iterable[Record]]


@dataclass
class Skipped:
    """What could not be read. Only the first causes are kept."""

    count: int = 0
    causes: list[str] = field(default_factory=list)

    def add(self, cause: str) -> None:
        self.count += 1
        if self.count <= _EXPLAINED:
            self.causes.append(cause)

    def extend(self, later: "Skipped") -> None:
        self.count, self.causes = self.count + later.count, (self.causes + later.causes)[:_EXPLAINED]

    def warnings(self) -> list[str]:
        rest = [f"skipped {self.count} in all"] if self.count > _EXPLAINED else []
        return [f"skipped {cause}" for cause in self.causes] + rest


def read_logs(paths: Iterable[Path], skipped: Skipped | None = None) -> Iterator[Job]:
    """Each run in these logs, once, in the logs' order. Of a run's records, the most complete is kept."""
    runs: dict[str | int, Job] = {}
    for place, job in enumerate(read_records(paths, skipped or Skipped())):
        if (first := runs.setdefault(key := job.identity() or place, job)) is not job:
            runs[key] = fuller(first, job)
    yield from runs.values()


def read_records(paths: Iterable[Path], skipped: Skipped) -> Iterator[Job]:
    """Each finished job's record in these files, folders or standard input (`-`), repeats included."""
    return read_files(paths, skipped, _read_file)


def read_files(paths: Iterable[Path], skipped: Skipped, read: FileReader[Record]) -> Iterator[Record]:
    """What `read` gives for each of these files, and for each file in these folders."""
    for path in paths:
        found, before = False, skipped.count
        for record in _read_folder(path, skipped, read) if path.is_dir() else read(path, skipped):
            found = True
            yield record
        if not found and skipped.count > before:
            cause = skipped.causes[before] if before < _EXPLAINED else f"{path}: every record is bad"
            raise InputError(f"no job could be read: {cause}")


def files_under(folder: Path) -> list[Path]:
    """Leaves out hidden files and folders, which are drafts and caches."""
    files = []
    for path in sorted(folder.iterdir()):
        if not path.name.startswith("."):
            files += [path] if path.is_file() else files_under(path) if path.is_dir() and not path.is_symlink() else []
    return files


def _read_folder(folder: Path, skipped: Skipped, read: FileReader[Record]) -> Iterator[Record]:
    if not (files := files_under(folder)):
        raise InputError(f"{folder}: the folder holds no files")
    for path in files:
        try:
            yield from read(path, skipped)
        except NotAJobLogError as error:
            skipped.add(str(error))


def _read_file(path: Path, skipped: Skipped) -> Iterator[Job]:
    with open_bytes(path) as stream:
        yield from LogReader(stream, path, skipped.add).jobs(ReadPosition())
