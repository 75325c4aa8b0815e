"""How far each file has been read. Files are recognised by content, since names change and inodes are reused."""

import io
import itertools
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from loadvane.common.errors import InputError
from loadvane.common.files import discard, open_bytes
from loadvane.jobs.formats.reader import OPENING_BYTES, ReadPosition

_Digest = tuple[int, int]  # the length and CRC of some bytes


def _digest(content: bytes) -> _Digest:
    return len(content), zlib.crc32(content.replace(b"\r", b"\n"))


class FileCursor(msgspec.Struct):
    """A saved ReadPosition. Field names are stored in the history."""

    generation: int  # goes up whenever the log starts afresh; copies of a file share it
    inode: int = 0
    finished_at: tuple[int, int] | None = None  # the size and modification time at which nothing was left to read
    problem: str | None = None
    offset: int = 0
    line: int = 0
    header: str = ""
    fragment: bytes = b""
    opening: _Digest = (0, 0)
    ending: _Digest = (0, 0)
    # For jobs that lack an id or a time.
    has_rows: bool = False
    first_seen: float | None = None  # None once we stop comparing it with earlier files
    modified_ns: int = 0  # never decreases within a log, since undated jobs are sorted by it
    last_end: float | None = None
    read_again: bool = False  # from the start, at the next scan
    lines_read: int = 0  # the most so far: a file may be read again

    def place(self, piece: bytes) -> ReadPosition:
        """`piece` is the content of the files just before this one that are too short to hold a whole line."""
        fragment = self.fragment if self.offset else (self.fragment + piece).rpartition(b"\n")[2]
        return ReadPosition(self.offset, self.line, self.header, fragment)

    def move_to(self, place: ReadPosition) -> None:
        if not place.offset:
            return  # `fragment` stays that of the file before
        if place.offset != self.offset:
            self.opening, self.ending = _digest(place.opening[: place.offset]), _digest(place.ending)
        self.offset, self.line, self.header, self.fragment = place.offset, place.line, place.header, place.fragment

    def matches_start(self, path: Path) -> bool:
        return self.offset > 0 and _has_bytes(path, 0, self.opening)

    def resumes_in(self, path: Path) -> bool:
        return self.matches_start(path) and _has_bytes(path, self.offset - self.ending[0], self.ending)

    def is_distinctive(self) -> bool:
        """False if only a header or the end of a split line was read, since many files may start with that."""
        return self.line > 1 or not self.header

    def is_copied_in(self, path: Path, may_have_grown: bool) -> bool:
        if not self.resumes_in(path):
            return False
        return self.is_distinctive() or _has_bytes(
            path, self.offset, _digest(self.fragment), to_the_end=not may_have_grown
        )


class CursorIndex:
    """A log's cursors, the last read last. Indexed, so that a new file costs the same beside any number of copies."""

    def __init__(self, cursors: Iterable[FileCursor]) -> None:
        self._all: dict[int, FileCursor] = {}  # by id
        self._counter, self._order = itertools.count(), dict[int, int]()
        self.by_inode: dict[int, FileCursor] = {}
        # By the opening's length, its CRC, and then all else that tells one content from another.
        self._by_opening: dict[int, dict[int, dict[object, FileCursor]]] = defaultdict(lambda: defaultdict(dict))
        self._latest: list[FileCursor] = []
        self.problems: set[str | None] = set()
        for cursor in cursors:
            self.begin(cursor)
            self.end(cursor)

    def all(self) -> list[FileCursor]:
        return list(self._all.values())

    def begin(self, cursor: FileCursor) -> None:
        """Call this before reading at the cursor, and `end` afterwards."""
        self._all[id(cursor)] = self._all.pop(id(cursor), cursor)
        self._order[id(cursor)] = next(self._counter)
        if (other := self.by_inode.get(cursor.inode, cursor)) is not cursor:
            other.inode, other.finished_at = 0, None
        self.by_inode[cursor.inode] = cursor

    def end(self, cursor: FileCursor) -> None:
        length, crc = cursor.opening
        self._by_opening[length][crc][cursor.generation, cursor.offset, cursor.ending, cursor.fragment] = cursor
        self._latest = list(_newest_and_last_read(self._in_order([*self._latest, cursor])))
        self.problems.add(cursor.problem)

    def of(self, path: Path, inode: int, rotated: bool, passed: FileCursor | None) -> FileCursor:
        """The file's cursor, which may be a new one. `passed` is that of the file just read to its end."""
        head = b""
        with suppress(InputError), open_bytes(path) as stream:
            head = stream.read(OPENING_BYTES)
        alike = (group.get(_digest(head[:length])[1], {}) for length, group in self._by_opening.items() if length)
        known = [*self._latest, *filter(None, [self.by_inode.get(inode)]), *(one for g in alike for one in g.values())]
        return _cursor_for(path, inode, self._in_order(known), rotated, passed)

    def _in_order(self, cursors: list[FileCursor]) -> list[FileCursor]:
        return sorted({id(cursor): cursor for cursor in cursors}.values(), key=lambda cursor: self._order[id(cursor)])


def _newest_and_last_read(known: Sequence[FileCursor]) -> tuple[FileCursor, FileCursor]:
    return (
        max(reversed(known), key=lambda cursor: (cursor.generation, cursor.offset)),
        max(reversed(known), key=lambda cursor: (cursor.offset > 0, cursor.generation, cursor.offset)),
    )


def _cursor_for(
    path: Path, inode: int, known: Sequence[FileCursor], rotated: bool, passed: FileCursor | None
) -> FileCursor:
    if not known:
        return FileCursor(0, inode)
    newest, last_read = _newest_and_last_read(known)
    for cursor in sorted(known, key=lambda cursor: (cursor.offset == 0, cursor.inode != inode, -cursor.offset)):
        same_file = cursor.inode == inode
        # A file of which nothing was read is known by its inode alone, which a later one may have taken.
        if same_file and not cursor.offset and cursor is newest:
            cursor.header, cursor.fragment = last_read.header, last_read.fragment  # that one may have grown since
            return cursor
        may_have_grown = cursor is last_read and (same_file or (rotated and cursor is not passed))
        if cursor.is_copied_in(path, may_have_grown):
            return cursor if same_file else msgspec.structs.replace(cursor, inode=inode)
    # A copy made just before the last lines that we read. The opening is short if the file grew while it was read.
    for cursor in reversed(known if rotated else ()):
        if (
            cursor.is_distinctive()
            and cursor.opening[0] >= min(cursor.offset, OPENING_BYTES)
            and cursor.matches_start(path)
        ):
            return FileCursor(cursor.generation, inode, modified_ns=cursor.modified_ns, lines_read=cursor.lines_read)
    return FileCursor(
        newest.generation + 1,
        inode,
        header=last_read.header,
        fragment=last_read.fragment,
        modified_ns=newest.modified_ns,
    )


def _has_bytes(path: Path, offset: int, digest: _Digest, to_the_end: bool = False) -> bool:
    with suppress(InputError), open_bytes(path) as stream:  # a damaged archive, as reading it will say
        _advance(stream, offset)
        return _digest(stream.read(digest[0] + to_the_end)) == digest
    return False


def _advance(stream: io.BufferedReader, count: int) -> None:
    if stream.seekable():
        stream.seek(count)
    else:
        discard(stream, count)
