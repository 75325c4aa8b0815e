"""One pass over a log: the new records in its rotated copies, and then in the log itself."""

import contextlib
import os
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import BinaryIO

import msgspec

from loadvane.common.errors import InputError
from loadvane.common.files import GZIP_MAGIC, MAX_LINE, open_bytes
from loadvane.common.text import printable
from loadvane.jobs import order
from loadvane.jobs.estimator.runs import ending
from loadvane.jobs.formats.reader import LINE_WAIT, RECORD_WAIT, LogReader, ReadPosition
from loadvane.jobs.history.file_rows import FileRow, NewFile
from loadvane.jobs.record import Job
from loadvane.jobs.sources.cursor import CursorIndex, FileCursor
from loadvane.jobs.sources.rotation import copies_of, in_order, reopenable
from loadvane.jobs.sources.source import Entry, JobSource, SavedPosition

_CURSORS_KEPT = 20  # of files that are gone, in case a copy turns up
_SAVING_SECONDS = 60  # a new file is compared with earlier ones for so long, as it may be only half written
_decode_cursors = msgspec.msgpack.Decoder(list[FileCursor]).decode


class _OutOfOrderError(Exception):
    """An earlier file of this log has yet to be read, and may end in the first half of the next one's first line."""


class LogScan:
    """A log's saved position is a list with a cursor for each of its files, in the order of reading."""

    def __init__(self, path: Path, source: JobSource, saved: SavedPosition, now: float) -> None:
        self._path, self._source, self._saved, self._now = path, source, saved, now
        self.key = printable(str(path))
        self._cursors = CursorIndex(_saved_cursors(saved, self.key))
        self._present: set[int] = set()  # the generations that this scan has found a file of
        self.moved = False
        self._place: ReadPosition | None = None  # in the file that is being read
        self._passed: FileCursor | None = None
        self._pieces: list[bytes] = []  # of a cut line, from the files just passed that hold no whole one

    @property
    def cursors(self) -> list[FileCursor]:
        return self._cursors.all()

    def take_position(self) -> bytes:
        if self._place:
            self.cursors[-1].move_to(self._place)
        self.moved = self._place is not None
        return msgspec.msgpack.encode(self.cursors)

    def entries(self, files: list[Path]) -> Iterator[Entry]:
        unreadable = None
        for path in in_order(self._path, files):
            try:
                with path.open("rb") as file:
                    yield from self._file(path, file, files)
            except (FileNotFoundError, _OutOfOrderError):
                break  # a rotation is under way, and the next scan will find the files in order
            except OSError as error:
                unreadable = error
        if len(self.cursors) > len(files) + _CURSORS_KEPT:
            self._cursors = CursorIndex(self.cursors[-len(files) - _CURSORS_KEPT :])
        if unreadable:
            raise unreadable

    def _file(self, path: Path, file: BinaryIO, listed: list[Path]) -> Iterator[Entry]:
        status, content, rotated = os.fstat(file.fileno()), reopenable(file), path != self._path
        state, idle = (status.st_size, status.st_mtime_ns), abs(self._now - status.st_mtime)
        cursor = self._cursors.by_inode.get(status.st_ino)
        if cursor is None or cursor.finished_at != state:
            compressed = file.read(2) == GZIP_MAGIC
            if compressed and idle < RECORD_WAIT:
                raise _OutOfOrderError
            cursor = self._cursors.of(content, status.st_ino, rotated, self._passed)
            if not rotated and not cursor.offset and self.cursors and not set(copies_of(path)) <= set(listed):
                raise _OutOfOrderError  # it was rotated since the files were listed
            # In a rotated file, a line without an end is one that the rotation cut.
            assumed_idle = min(idle, RECORD_WAIT) if rotated else LINE_WAIT if compressed else idle
            # An edit that keeps the length shows only in the time of the last change.
            if cursor.has_rows and not rotated and status.st_size == cursor.offset:
                cursor.read_again |= status.st_mtime_ns > cursor.modified_ns
            yield from self._read(path, content, cursor, assumed_idle, status.st_mtime_ns)
            settled = idle >= (RECORD_WAIT if rotated or compressed else LINE_WAIT)
            if settled or cursor.problem or cursor.offset == status.st_size:
                cursor.finished_at = state
        if status.st_nlink:
            self._present.add(cursor.generation)
        if cursor.offset:
            self._passed, self._pieces = cursor, []
        elif rotated:
            self._add_piece(content)

    def _read(
        self, path: Path, content: Path, cursor: FileCursor, assumed_idle: float, modified_ns: int
    ) -> Iterator[Entry]:
        self._cursors.begin(cursor)
        cursor.finished_at = cursor.problem = None
        cursor.modified_ns = max(modified_ns, cursor.modified_ns + 1)
        cursor.lines_read = max(cursor.lines_read, cursor.line)
        if cursor.read_again:
            cursor.read_again, cursor.last_end = False, None
            place = ReadPosition(header=cursor.header, fragment=self._fragment_before(cursor))
        else:
            place = cursor.place(b"".join(self._pieces))
        if not cursor.offset:
            cursor.first_seen = self._now
        self._place, self.moved = place, True
        try:
            with open_bytes(content) as stream:
                name = path if path.parent == self._path.parent else self._path
                jobs = LogReader(stream, name, self._source.skip, assumed_idle).jobs(place)
                for line, on_line in groupby(jobs, lambda _: place.line):
                    for index, job in enumerate(on_line):
                        yield self._identify(job, cursor, name, line, index), job
        except InputError as error:
            cursor.problem = str(error).replace(str(content), printable(str(path)))
            if cursor.problem not in self._cursors.problems:
                self._source.skip(cursor.problem)
        finally:
            self._place = None
            cursor.move_to(place)
            self._cursors.end(cursor)
        if cursor.has_rows and cursor.first_seen is not None:
            self._source.new_files.append(NewFile(self._name(cursor), partial(self._is_gone, cursor.generation)))
            if self._now - cursor.first_seen > _SAVING_SECONDS:
                cursor.first_seen = None

    def _fragment_before(self, cursor: FileCursor) -> bytes:
        passed = self._passed
        return passed.fragment + b"".join(self._pieces) if passed and passed.generation < cursor.generation else b""

    def _name(self, cursor: FileCursor) -> str:
        return f"{cursor.generation} {self.key}"

    def _identify(self, job: Job, cursor: FileCursor, path: Path, line: int, index: int) -> str | FileRow:
        cursor.last_end = order.last_usual_end(cursor.last_end, job, self._now)
        if (identity := job.identity()) and job.has_id_and_time():
            return identity
        cursor.has_rows, file, place = True, self._name(cursor), None
        if ending(job) is None:
            place = order.undated_place(job, cursor.last_end, cursor.modified_ns, path.name, line, index)
        return FileRow(identity or f"{file} {line} {index}", file, line, place, again=line <= cursor.lines_read)

    def _is_gone(self, generation: int, earlier: str) -> bool:
        """Whether the file named `earlier` has disappeared, so that the file of this generation may replace it."""
        number, key = earlier.split(" ", 1)
        if key == self.key:
            between = any(int(number) < cursor.generation < generation and cursor.has_rows for cursor in self.cursors)
            return int(number) < generation and int(number) not in self._present and not between
        if not self._source.followed(log := Path(key)):
            return True
        cursors = [cursor for cursor in _saved_cursors(self._saved, key) if cursor.generation == int(number)]
        try:
            files = [*copies_of(log), *([log] if log.exists() else [])]
            return not any(cursor.resumes_in(file) for file in files for cursor in cursors)
        except OSError as error:
            return isinstance(error, FileNotFoundError)

    def _add_piece(self, content: Path) -> None:
        with contextlib.suppress(InputError), open_bytes(content) as stream:
            if (piece := stream.read(MAX_LINE)) not in self._pieces:  # as a file and its archive both give it
                self._pieces.append(piece)


def _saved_cursors(saved: SavedPosition, key: str) -> list[FileCursor]:
    return _decode_cursors(position) if (position := saved(key)) else []
