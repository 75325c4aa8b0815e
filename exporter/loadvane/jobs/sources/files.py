"""Following a log file, or a folder of them, through rotation, truncation and restarts."""

import os
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import BinaryIO

from loadvane.common.errors import InputError
from loadvane.common.files import open_bytes
from loadvane.common.text import printable
from loadvane.jobs.formats import files_under
from loadvane.jobs.formats.reader import LogReader, ReadPosition
from loadvane.jobs.history.database import FILE_NAME
from loadvane.jobs.sources.log_scan import LogScan
from loadvane.jobs.sources.rotation import by_log, copies_of, has_inode, reopenable
from loadvane.jobs.sources.source import Entry, JobSource, SavedPosition


def logs_under(folder: Path) -> list[Path]:
    """Leaves out our own database: closing a second handle on it would drop SQLite's locks."""
    return [file for file in files_under(folder) if not file.name.startswith(FILE_NAME)]


class FileSource(JobSource):
    def __init__(self, path: Path) -> None:
        super().__init__(printable(str(path)))
        self._path = path.absolute()
        self._held: BinaryIO | None = None  # so that we can finish a file that is moved away or deleted
        self._logs: list[LogScan] = []  # the one being read, and those whose positions are yet to be taken

    def check(self, saved: SavedPosition) -> None:
        """A missing file is no error, since it may appear later."""
        if self.name == "-" or (self._path.exists() and not self._path.is_file() and not self._path.is_dir()):
            raise InputError(f"{self.name}: only files and folders can be followed, not pipes")
        if self._path.is_file() and not LogScan(self._path, self, saved, now=0).cursors:
            with open_bytes(self._path) as stream:
                reader = LogReader(stream, Path(self.name), lambda _: None, idle=0)
                next(reader.jobs(ReadPosition()), None)

    def follows(self, log: Path) -> bool:
        return log.is_relative_to(self._path)

    def positions(self) -> dict[str, bytes]:
        moved = {log.key: log.take_position() for log in self._logs if log.moved}
        self._logs = self._logs[-1:]
        return moved

    def entries(self, saved: SavedPosition, now: float) -> Generator[Entry]:
        yield from self._folder(saved, now) if self._path.is_dir() else self._file(saved, now)

    def _file(self, saved: SavedPosition, now: float) -> Iterator[Entry]:
        log = self._open(self._path, saved, now)
        files = copies_of(self._path, log.cursors)
        if self._held and not has_inode(self._path, os.fstat(self._held.fileno()).st_ino):
            files.append(reopenable(self._held))
        yield from log.entries([*files, self._path])
        file, self._held = self._held, self._path.open("rb")
        if file:
            file.close()
        inode = os.fstat(self._held.fileno()).st_ino
        if problem := next((cursor.problem for cursor in log.cursors if cursor.inode == inode), None):
            raise InputError(problem)

    def _folder(self, saved: SavedPosition, now: float) -> Iterator[Entry]:
        unreadable = None
        for path, files in by_log(logs_under(self._path)):
            try:
                yield from self._open(path, saved, now).entries(files)
            except OSError as error:
                unreadable = error
        if unreadable:
            raise unreadable

    def _open(self, path: Path, saved: SavedPosition, now: float) -> LogScan:
        if self._logs and not self._logs[-1].moved:
            self._logs.pop()
        self._logs.append(LogScan(path, self, saved, now))
        return self._logs[-1]
