"""One look at a log: what is new in its rotated copies, and then in itself."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import msgspec

from loadvane.common.errors import InputError
from loadvane.common.files import GZIP_MAGIC, MAX_LINE, open_bytes
from loadvane.common.text import printable
from loadvane.jobs.follow.cursor import Cursor, cursor_for
from loadvane.jobs.follow.rotation import copies_of, in_order, reopenable
from loadvane.jobs.follow.source import Entry, SavedPosition, Source
from loadvane.jobs.logs.reader import LINE_SETTLES, RECORD_SETTLES, LogReader, Place

_CURSORS_KEPT = 20  # of files that are gone, in case a copy turns up
_decode_cursors = msgspec.msgpack.Decoder(list[Cursor]).decode


class _OutOfOrderError(Exception):
    """An earlier file of this log has yet to be read, and may end in the first half of the next one's first line."""


class Log:
    """It has one position: a cursor for each of its files, the last read last."""

    def __init__(self, path: Path, source: Source, saved: SavedPosition, now: float) -> None:
        self._path, self._source, self._saved, self._now = path, source, saved, now
        self.key = printable(str(path))
        self.cursors = _decode_cursors(position) if (position := saved(self.key)) else []
        self.moved = False
        self._place: Place | None = None  # in the file that is being read
        self._passed: Cursor | None = None
        self._pieces: list[bytes] = []  # of a cut line, from the files just passed that hold no whole one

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
                break  # a rotation is under way, and the next look will find the files in order
            except OSError as error:
                unreadable = error
        del self.cursors[: -len(files) - _CURSORS_KEPT]
        if unreadable:
            raise unreadable

    def _file(self, path: Path, file: BinaryIO, listed: list[Path]) -> Iterator[Entry]:
        status, content, rotated = os.fstat(file.fileno()), reopenable(file), path != self._path
        state, still = (status.st_size, status.st_mtime_ns), abs(self._now - status.st_mtime)
        cursor = next((one for one in self.cursors if (one.inode, one.finished_at) == (status.st_ino, state)), None)
        if cursor is None:
            packed = file.read(2) == GZIP_MAGIC
            if packed and still < RECORD_SETTLES:
                raise _OutOfOrderError
            cursor = cursor_for(content, status.st_ino, self.cursors, rotated, self._passed)
            if self.cursors and not cursor.offset and not rotated and not set(copies_of(path)) <= set(listed):
                raise _OutOfOrderError  # it was rotated since the files were listed
            # In a rotated file, a line without an end is one that the rotation cut.
            patience = min(still, RECORD_SETTLES) if rotated else LINE_SETTLES if packed else still
            yield from self._read(path, content, cursor, patience)
            settled = still >= (RECORD_SETTLES if rotated or packed else LINE_SETTLES)
            if settled or cursor.problem or cursor.offset == status.st_size:
                cursor.finished_at = state
        if cursor.offset:
            self._passed, self._pieces = cursor, []
        elif rotated:
            self._add_piece(content)

    def _read(self, path: Path, content: Path, cursor: Cursor, patience: float) -> Iterator[Entry]:
        self._make_last(cursor)
        reported = {other.problem for other in self.cursors}
        cursor.finished_at = cursor.problem = None
        place = self._place = cursor.place(b"".join(self._pieces))
        self.moved = True
        try:
            with open_bytes(content) as stream:
                name = path if path.parent == self._path.parent else self._path
                reader = LogReader(stream, name, self._source.skip, patience)
                for job in reader.jobs(place):
                    self._source.admit(reader.format_name, self._saved)
                    yield job.identity() or f"{self.key} {cursor.generation} {place.line} {job.figures()}", job
        except InputError as error:
            cursor.problem = str(error).replace(str(content), printable(str(path)))
            if cursor.problem not in reported:
                self._source.skip(cursor.problem)
        finally:
            self._place = None
            cursor.move_to(place)

    def _make_last(self, cursor: Cursor) -> None:
        others = [other for other in self.cursors if other is not cursor]
        for other in others:
            if other.inode == cursor.inode:
                other.inode, other.finished_at = 0, None
        self.cursors = [*others, cursor]

    def _add_piece(self, content: Path) -> None:
        with contextlib.suppress(InputError), open_bytes(content) as stream:
            if (piece := stream.read(MAX_LINE)) not in self._pieces:  # as a file and its archive both give it
                self._pieces.append(piece)
