"""From a stream of bytes to jobs, keeping the place so that reading can resume."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from io import BufferedReader, BytesIO
from itertools import chain
from pathlib import PurePath
from typing import IO

import msgspec

from loadvane.common.errors import InputError
from loadvane.common.files import MAX_LINE
from loadvane.common.text import printable
from loadvane.jobs.logs.format import Format
from loadvane.jobs.logs.formats import NotAJobLogError, recognise
from loadvane.jobs.record import LARGEST_AMOUNT, Job, application_name

MAX_RECORD_BYTES = 64 * 2**20
MAX_DOCUMENT_BYTES = 2**30
# How long a growing log must lie still before we believe that its last record, or its unended last line, is whole.
RECORD_SETTLES, LINE_SETTLES = 2, 60
_HEAD_LINES, _HEAD_BYTES, _OPENING_BYTES = 100, 2**16, 1024
_NEWLINE = ord("\n")

Skip = Callable[[str], None]
# Its lines, the number of the first and of the last, the offset at which it ends, and the bytes just before that.
_Record = tuple[list[str], int, int, int, bytes]


@dataclass
class Place:
    """How far a log has been read, in whole records."""

    offset: int = 0
    line: int = 0
    header: str = ""
    fragment: bytes = b""  # a line that was left half written, here or in the file that this one follows
    opening: bytes = b""  # the first and the last of what was read, to know the content again
    ending: bytes = b""


class LogReader:
    """`still` is for a log that may grow: the seconds since it last did."""

    def __init__(self, stream: BufferedReader, path: PurePath, skip: Skip, still: float | None = None) -> None:
        start = stream.peek().rstrip(b"\r")
        bare_returns = b"\r" in start and b"\n" not in start  # as spreadsheets on macOS may end lines
        self._stream: IO[bytes] = BytesIO(stream.read().replace(b"\r", b"\n")) if bare_returns else stream
        self._path, self._skip = PurePath(printable(str(path))), skip
        self._growing, self._still = still is not None, math.inf if still is None else still
        self.format_name = ""  # known by the first job

    def jobs(self, place: Place) -> Iterator[Job]:
        """The jobs after `place`, which is past each job's record by the time that the job is yielded."""
        head = self._head()
        cut_off = [place.fragment + head[0]] if head and place.fragment and not place.offset else []
        if (parser := self._recognise(head + cut_off, place.header)) is None:
            return
        self.format_name, place.opening = parser.name, b"".join(head)[:_OPENING_BYTES]
        if parser.one_document:
            yield from self._document(parser, head, place)
            return
        if place.header:
            _parse(parser, [place.header])
        if place.fragment and not place.offset and (jobs := _rejoined(parser, place.fragment, head[0])):
            place.offset, place.line, place.ending = len(head[0]), 1, head[0]
            yield from jobs
        place.fragment = b""
        for record, first_line, last_line, offset, ending in self._records(parser, self._after(head, place), place):
            jobs, causes = _parse(parser, record) if record else ([], [])
            for cause in causes:
                if self._growing and not ending.endswith(b"\n"):
                    place.fragment = ending
                    return
                self._skip(f"{self._path}:{first_line}: {cause}")
            place.offset, place.line, place.ending, place.header = offset, last_line, ending, parser.header
            yield from jobs

    def _lines(self) -> Iterator[bytes]:
        return iter(partial(self._stream.readline, MAX_LINE), b"")

    def _head(self) -> list[bytes]:
        head, size, filled = [], 0, 0
        for line in self._lines():
            head.append(line)
            size, filled = size + len(line), filled + bool(line.strip())
            if filled >= _HEAD_LINES or (filled and size >= _HEAD_BYTES):
                break
            if size >= MAX_LINE:
                raise NotAJobLogError(f"{self._path}: not a job log: it starts with 1 MiB of blank space")
        return head

    def _recognise(self, head: list[bytes], earlier_header: str) -> Format | None:
        if not (lines := [line for raw in head if self._is_whole(raw) and (line := _decode(raw))]):
            return None
        try:
            return recognise(lines, self._path)
        except NotAJobLogError:
            if not earlier_header:
                raise
            return recognise([earlier_header, *lines], self._path)  # rotation may leave the header behind

    def _is_whole(self, raw: bytes) -> bool:
        if raw.endswith(b"\n") or len(raw) == MAX_LINE or self._still >= LINE_SETTLES:
            return True
        return raw.startswith(b"{") and raw.endswith(b"}")

    def _document(self, parser: Format, head: list[bytes], place: Place) -> Iterator[Job]:
        if self._still < RECORD_SETTLES:
            return
        document = bytearray().join(head)
        while more := self._stream.read(MAX_LINE):
            if len(document) > MAX_DOCUMENT_BYTES:
                raise InputError(f"{self._path}: a JSON document may hold 1 GiB: dump a shorter period into each file")
            document += more
        jobs, causes = _parse(parser, [document.decode("utf-8-sig", "backslashreplace")])
        for cause in causes:
            self._skip(f"{self._path}: {cause}")
        yield from jobs
        place.offset = len(document)

    def _after(self, head: list[bytes], place: Place) -> Iterator[bytes]:
        if place.offset and self._stream.seekable():
            self._stream.seek(place.offset)
            return self._lines()
        lines, unwanted = chain(head, self._lines()), place.offset
        while unwanted > 0 and (passed := next(lines, b"")):
            unwanted -= len(passed)
        return lines

    def _records(self, parser: Format, lines: Iterator[bytes], place: Place) -> Iterator[_Record]:
        offset, number, ending = place.offset, place.line, place.ending
        record: list[str] = []
        first_line = full_at = 0
        continues, unfinished = parser.continues, parser.unfinished
        for raw in lines:
            size = len(raw)
            if raw[-1] != _NEWLINE:
                if not self._is_whole(raw):
                    place.fragment = raw
                    return
                while len(raw) == MAX_LINE and not raw.endswith(b"\n"):
                    size += len(raw := next(lines, b""))
            line = _decode(raw) if size < MAX_LINE else None
            if record and (line is None or offset > full_at or (line and not continues(record, line))):
                yield record, first_line, number, offset, ending
                record = []
            offset, number, ending = offset + size, number + 1, raw
            if line is None:
                self._skip(f"{self._path}:{number}: the line is longer than the limit of 1 MiB")
            elif line:
                if not record:
                    first_line, full_at = number, offset + MAX_RECORD_BYTES
                record.append(line)
                if not unfinished(record):
                    yield record, first_line, number, offset, ending
                    record = []
        if not record or self._still >= RECORD_SETTLES:
            yield record, first_line, number, offset, ending


def _decode(line: bytes) -> str:
    """Escapes keep apart two names that differ only in bytes that are not UTF-8. Truncation may leave NULs."""
    text = line.decode("utf-8", "backslashreplace").rstrip("\r\n").lstrip("\ufeff\0")
    return "" if text.isspace() else text


def _rejoined(parser: Format, fragment: bytes, first_line: bytes) -> list[Job]:
    """The job in a line that rotation cut in two."""
    _, causes = _parse(parser, [_decode(first_line) or "?"])
    return _parse(parser, [_decode(fragment + first_line) or "?"])[0] if causes else []


def _parse(parser: Format, record: Sequence[str]) -> tuple[list[Job], list[str]]:
    """The record's jobs, and the causes of what had to be skipped."""
    jobs, causes = [], []
    try:
        for found in parser.parse(record):
            if not isinstance(found, Job):
                causes.append(str(found)[:200])
            elif (found.cpu_time or 0) + (found.requested_memory or 0) + (found.requested_time or 0) > LARGEST_AMOUNT:
                causes.append("its CPU time and requests add up to more than 1e18")
            else:
                found.application = application_name(found.application)
                jobs.append(found)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        causes.append(str(error)[:200])
    return jobs, causes
