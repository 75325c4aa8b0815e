"""Following a log file, or a folder of them, through rotation, truncation and restarts."""

import contextlib
import os
import re
from collections import defaultdict
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import BinaryIO

import msgspec

from loadvane.common.errors import InputError
from loadvane.common.files import open_bytes
from loadvane.common.text import printable
from loadvane.jobs.follow.cursor import Cursor, cursor_for
from loadvane.jobs.follow.source import Entry, SavedPosition, Source
from loadvane.jobs.history.database import FILE_NAME
from loadvane.jobs.logs import files_under
from loadvane.jobs.logs.reader import LINE_SETTLES, RECORD_SETTLES, LogReader, Place

# What logrotate and its kin add to a name: `.1`, `.2.gz`, `-20240131`, `.old`.
_ROTATION = re.compile(r"(\.\d{1,3}|[.-]\d{4}-?\d\d-?\d\d[\d_-]*|\.old)?(\.gz)?$")
_CURSORS_KEPT = 20  # of files that are gone, in case a copy turns up
_decode_cursors = msgspec.msgpack.Decoder(list[Cursor]).decode


class _OutOfOrderError(Exception):
    """An earlier file of this log has yet to be read, and may end in the first half of the next one's first line."""


class FileSource(Source):
    """A log is a file together with its rotated copies, and has one position: a list of cursors."""

    def __init__(self, path: Path) -> None:
        super().__init__(printable(str(path)))
        self._path = path.absolute()
        self._held: BinaryIO | None = None  # so that we can finish a file that is moved away or deleted
        self._moved: dict[str, list[Cursor]] = {}
        self._reading: tuple[str, list[Cursor], Place] | None = None

    def check(self, saved: SavedPosition) -> None:
        """A file that is missing may yet appear."""
        if self.name == "-" or (self._path.exists() and not self._path.is_file() and not self._path.is_dir()):
            raise InputError(f"{self.name}: only files and folders can be followed, not pipes")
        if self._path.is_file() and saved(_key(self._path)) is None:
            with open_bytes(self._path) as stream:
                reader = LogReader(stream, Path(self.name), lambda _: None, still=0)
                next(reader.jobs(Place()), None)
            self.admit(reader.format_name, saved)

    def positions(self) -> dict[str, bytes]:
        moved, self._moved = self._moved, {}
        if self._reading:
            key, cursors, place = self._reading
            cursors[-1].move_to(place)
            moved[key] = cursors
        return {key: msgspec.msgpack.encode(cursors) for key, cursors in moved.items()}

    def entries(self, saved: SavedPosition, now: float) -> Generator[Entry]:
        yield from self._folder(saved, now) if self._path.is_dir() else self._file(saved, now)

    def _file(self, saved: SavedPosition, now: float) -> Iterator[Entry]:
        cursors = _load(saved, self._path)
        renamed = {cursor.inode: cursor for cursor in cursors if not _has_inode(self._path, cursor.inode)}
        with os.scandir(self._path.parent) as neighbours:
            files = [
                Path(entry.path)
                for entry in neighbours
                if entry.is_file() and (_is_copy(entry.name, self._path.name) or _is_renamed(entry, renamed))
            ]
        if self._held and not _has_inode(self._path, os.fstat(self._held.fileno()).st_ino):
            files.append(_reopenable(self._held))
        yield from self._log(self._path, [*files, self._path], cursors, saved, now)
        file, self._held = self._held, self._path.open("rb")
        if file:
            file.close()
        inode = os.fstat(self._held.fileno()).st_ino
        if problem := next((cursor.problem for cursor in cursors if cursor.inode == inode), None):
            raise InputError(problem)

    def _folder(self, saved: SavedPosition, now: float) -> Iterator[Entry]:
        logs = defaultdict(list)
        for path in files_under(self._path):
            if not path.name.startswith(FILE_NAME):  # closing a second handle on it would drop SQLite's locks
                logs[path.with_name(_ROTATION.sub("", path.name, count=1) or path.name)].append(path)
        unreadable = None
        for log in sorted(logs, key=lambda log: _modified(logs[log][0])):
            try:
                yield from self._log(log, logs[log], _load(saved, log), saved, now)
            except OSError as error:
                unreadable = error
        if unreadable:
            raise unreadable

    def _log(
        self, log: Path, files: list[Path], cursors: list[Cursor], saved: SavedPosition, now: float
    ) -> Iterator[Entry]:
        unreadable = None
        for path in sorted(files, key=lambda path: (path == log, _modified(path))):
            try:
                with path.open("rb") as file:
                    yield from self._read(log, path, file, files, cursors, saved, now)
            except (FileNotFoundError, _OutOfOrderError):
                break  # a rotation is under way, and the next look will find the files in order
            except OSError as error:
                unreadable = error
        del cursors[: -len(files) - _CURSORS_KEPT]
        if unreadable:
            raise unreadable

    def _read(
        self,
        log: Path,
        path: Path,
        file: BinaryIO,
        listed: list[Path],
        cursors: list[Cursor],
        saved: SavedPosition,
        now: float,
    ) -> Iterator[Entry]:
        status, content = os.fstat(file.fileno()), _reopenable(file)
        state, still = (status.st_size, status.st_mtime_ns), abs(now - status.st_mtime)
        if any(cursor.inode == status.st_ino and cursor.finished_at == state for cursor in cursors):
            return
        packed = file.read(2) == b"\x1f\x8b"
        if packed and still < RECORD_SETTLES:
            raise _OutOfOrderError
        try:
            cursor = cursor_for(content, status.st_ino, cursors, rotated=path != log)
        except InputError:
            cursor = Cursor(len(cursors), status.st_ino)  # a damaged archive, as reading it will say
        if cursors and not cursor.offset and path == log and not set(_copies(log)) <= set(listed):
            raise _OutOfOrderError
        for other in cursors:
            if other.inode == cursor.inode and other is not cursor:
                other.inode, other.finished_at = 0, None
        cursors[:] = [*(other for other in cursors if other is not cursor), cursor]
        reported = {other.problem for other in cursors}
        cursor.finished_at = cursor.problem = None
        key, place = _key(log), cursor.place()
        # In a rotated file, a line without an end is one that the rotation cut.
        patience = LINE_SETTLES if packed else still if path == log else min(still, RECORD_SETTLES)
        self._reading = key, cursors, place
        try:
            with open_bytes(content) as stream:
                reader = LogReader(stream, log if path.parent != log.parent else path, self.skip, patience)
                for job in reader.jobs(place):
                    self.admit(reader.format_name, saved)
                    yield job.identity() or f"{key} {cursor.generation} {place.line} {job.figures()}", job
        except InputError as error:
            cursor.problem = str(error).replace(str(content), printable(str(path)))
            if cursor.problem not in reported:
                self.skip(cursor.problem)
        finally:
            self._reading, self._moved[key] = None, cursors
            cursor.move_to(place)
        if packed or cursor.problem or place.offset == status.st_size or still >= LINE_SETTLES:
            cursor.finished_at = state


def _key(log: Path) -> str:
    return printable(str(log))


def _load(saved: SavedPosition, log: Path) -> list[Cursor]:
    return _decode_cursors(position) if (position := saved(_key(log))) else []


def _copies(log: Path) -> list[Path]:
    return [path for path in log.parent.iterdir() if _is_copy(path.name, log.name) and path.is_file()]


def _is_copy(name: str, log_name: str) -> bool:
    return name != log_name and name.startswith(log_name) and bool(_ROTATION.fullmatch(name, len(log_name)))


def _is_renamed(entry: os.DirEntry[str], cursors: dict[int, Cursor]) -> bool:
    with contextlib.suppress(OSError, InputError):
        return entry.inode() in cursors and cursors[entry.inode()].opens(Path(entry.path))
    return False


def _reopenable(file: BinaryIO) -> Path:
    """A name for the very file that is open, whatever has become of its own."""
    return Path(f"/dev/fd/{file.fileno()}")


def _has_inode(path: Path, inode: int) -> bool:
    with contextlib.suppress(FileNotFoundError):
        return path.stat().st_ino == inode
    return False


def _modified(path: Path) -> int:
    with contextlib.suppress(OSError):
        return path.stat().st_mtime_ns
    return 0
