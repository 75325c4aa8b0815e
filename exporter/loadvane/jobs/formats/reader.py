"""From a log's bytes to lines, records and jobs, with a position from which reading can resume."""

import math
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from io import BufferedReader, RawIOBase
from itertools import chain
from pathlib import PurePath

import msgspec

from loadvane.common.errors import InputError
from loadvane.common.files import MAX_LINE, discard
from loadvane.common.text import printable
from loadvane.jobs.formats.format import Format
from loadvane.jobs.formats.normalise import normalise
from loadvane.jobs.formats.registry import NotAJobLogError, recognise
from loadvane.jobs.record import LARGEST_AMOUNT, Job

MAX_DOCUMENT_BYTES = 512 * 2**20
_HEAD_LINES, HEAD_BYTES = 100, 2**16
MAX_RECORD_BYTES, MAX_RECORD_LINES = 64 * 2**20, 200_000
# Seconds for which a growing log must be unchanged before its last record, or a last line with no end, counts as whole.
RECORD_WAIT, LINE_WAIT = 2, 60
OPENING_BYTES = 1024
_NEWLINE = ord("\n")
_FAULTS = (ValueError, msgspec.DecodeError, RecursionError)

Skip = Callable[[str], None]
# Its lines, the number of the first and of the last, the offset at which it ends, and the bytes just before that.
_RawRecord = tuple[list[str], int, int, int, bytes]


@dataclass
class ReadPosition:
    """How far a log has been read, in whole records."""

    offset: int = 0
    line: int = 0
    header: str = ""
    fragment: bytes = b""  # a line that was left half written, here or in the file that this one follows
    opening: bytes = b""  # the first and the last of what was read, to recognise the file later
    ending: bytes = b""


class LogReader:
    """`idle` is the seconds since the log last changed, or None if it is not being followed."""

    def __init__(self, stream: BufferedReader, path: PurePath, skip: Skip, idle: float | None = None) -> None:
        self._path, self._skip = PurePath(printable(str(path))), skip
        self._lines = LogLines(stream, self._path)
        self._growing, self._idle = idle is not None, math.inf if idle is None else idle
        self.resumes_exactly = False  # whether reading on from a position gives what reading from the start would

    def jobs(self, position: ReadPosition) -> Iterator[Job]:
        """The jobs after `position`, which is past each job's record by the time that the job is yielded."""
        head = self._lines.head
        rejoined = decode(position.fragment + head[0]) if position.fragment and not position.offset and head else ""
        if (parser := self._recognise(head, rejoined, position.header)) is None:
            return
        self.resumes_exactly = not (parser.one_document or parser.learns_from_rows)
        position.opening = b"".join(head)[:OPENING_BYTES]
        if parser.one_document:
            yield from self._document(parser, position)
            return
        if position.header:
            _parse(parser, [position.header])
        if rejoined and _parse(parser, [decode(head[0]) or "?"])[1] and (jobs := _parse(parser, [rejoined])[0]):
            position.offset, position.line, position.ending, position.fragment = len(head[0]), 1, head[0], b""
            position.header = parser.header or rejoined  # it may be the only whole line to know the format by
            yield from jobs
        position.fragment = b""
        for record, first_line, last_line, offset, ending in self._records(parser, position):
            jobs, causes = _parse(parser, record) if record else ([], [])
            for cause in causes:
                if self._growing and not ending.endswith(b"\n"):
                    position.fragment = ending
                    return
                self._skip(f"{self._path}:{first_line}: {cause}")
            position.offset, position.line, position.ending = offset, last_line, ending
            position.header = parser.header or position.header
            yield from jobs

    def _recognise(self, head: list[bytes], rejoined: str, earlier_header: str) -> Format | None:
        """Rotation may leave the header behind, or the start of the first line."""
        whole = list(filter(self._is_whole, head))
        lines = list(filter(None, map(decode, whole)))
        heads = [lines, *([first, *lines] for first in (rejoined, earlier_header) if first)] if whole else []
        refusals = []
        for candidate in filter(None, heads):
            try:
                return recognise(candidate, self._path)
            except NotAJobLogError as refusal:
                refusals.append(refusal)
        if refusals:
            raise refusals[0]
        return None

    def _is_whole(self, raw: bytes) -> bool:
        if raw.endswith(b"\n") or len(raw) == MAX_LINE or self._idle >= LINE_WAIT:
            return True
        return raw[:1] + raw[-1:] in (b"{}", b"[]")

    def _document(self, parser: Format, position: ReadPosition) -> Iterator[Job]:
        if self._idle < RECORD_WAIT:
            return
        document, position.line = self._lines.document(), 0
        try:
            for record in parser.records_in(document):
                if isinstance(record, ValueError):
                    self._skip(f"{self._path}: {str(record)[:200]}")
                    continue
                position.line += 1
                jobs, causes = _parse(parser, [str(record, "utf-8", "backslashreplace")])
                for cause in causes:
                    self._skip(f"{self._path}: record {position.line}: {cause}")
                yield from jobs
        except _FAULTS as error:
            self._skip(f"{self._path}: {_cause(error)}")
        position.offset, position.opening = len(document), position.opening.rstrip(b"]\r\n ")  # an array may grow

    def _records(self, parser: Format, position: ReadPosition) -> Iterator[_RawRecord]:
        lines = self._lines.after(position.offset)
        offset, number, ending = position.offset, position.line, position.ending
        record: list[str] = []
        first_line = full_at = 0
        continues, unfinished = parser.continues, parser.unfinished
        for raw in lines:
            size = len(raw)
            if raw[-1] != _NEWLINE:
                if not self._is_whole(raw):
                    position.fragment = raw
                    return
                while len(raw) == MAX_LINE and not raw.endswith(b"\n"):
                    size += len(raw := next(lines, b""))
                    if size > MAX_RECORD_BYTES and not self._growing:
                        self._endless(number + 1)
            line = decode(raw) if size < MAX_LINE else None
            if record and (line is None or (line and not continues(record, line))):
                yield record, first_line, number, offset, ending
                record = []
            offset, number, ending = offset + size, number + 1, raw
            if line is None:
                self._skip(f"{self._path}:{number}: the line is longer than the limit of 1 MiB")
            elif line:
                if not record:
                    first_line, full_at = number, offset + MAX_RECORD_BYTES
                elif offset > full_at or number - first_line >= MAX_RECORD_LINES:
                    self._endless(first_line)
                    record = []
                    continue
                record.append(line)
                if not unfinished(record):
                    yield record, first_line, number, offset, ending
                    record = []
        if not record or self._idle >= RECORD_WAIT:
            yield record, first_line, number, offset, ending

    def _endless(self, line: int) -> None:
        """A command stops, since the input may be infinite. A daemon skips the record."""
        cause = f"{self._path}:{line}: the record goes on past the limit of 64 MiB or 200,000 lines"
        if not self._growing:
            raise InputError(cause)
        self._skip(cause)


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
                jobs.append(normalise(found, from_scheduler=parser.from_scheduler))
    except _FAULTS as error:
        causes.append(_cause(error))
    return jobs, causes


def _cause(error: Exception) -> str:
    return "the JSON is nested too deeply" if isinstance(error, RecursionError) else str(error)[:200]


class LogLines:
    """The first lines are read at once, as `head`, to detect the format. A line beyond the limit comes in pieces."""

    def __init__(self, stream: BufferedReader, path: PurePath) -> None:
        start = stream.peek().rstrip(b"\r")
        bare_returns = b"\r" in start and b"\n" not in start  # as spreadsheets on macOS may end lines
        self._stream: BufferedReader = BufferedReader(_ReturnsAsNewlines(stream)) if bare_returns else stream
        self._path = path
        self.head = self._head()

    def _rest(self) -> Iterator[bytes]:
        return iter(partial(self._stream.readline, MAX_LINE), b"")

    def _head(self) -> list[bytes]:
        head, size, filled = [], 0, 0
        for line in self._rest():
            head.append(line)
            size, filled = size + len(line), filled + bool(line.strip(b" \t\r\n\0"))
            if filled >= _HEAD_LINES or (filled and size >= HEAD_BYTES):
                break
            if size >= MAX_LINE:
                raise NotAJobLogError(f"{self._path}: not a job log: it starts with 1 MiB of blank space")
        return head

    def after(self, offset: int) -> Iterator[bytes]:
        if offset and self._stream.seekable():
            self._stream.seek(offset)
            return self._rest()
        if offset > (in_head := sum(map(len, self.head))):
            discard(self._stream, offset - in_head)
            return self._rest()
        lines = chain(self.head, self._rest())
        while offset > 0 and (passed := next(lines, b"")):
            offset -= len(passed)
        return lines

    def document(self) -> bytearray:
        """The whole file, for JSON. Spaces replace a byte-order mark, so that offsets stay right."""
        document = bytearray().join(self.head)
        while more := self._stream.read(MAX_LINE):
            if len(document) + len(more) > MAX_DOCUMENT_BYTES:
                raise InputError(f"{self._path}: a JSON document may hold 512 MiB: put fewer jobs into each file")
            document += more
        if document.startswith(BOM_UTF8):
            document[:3] = b"   "
        return document


def decode(line: bytes) -> str:
    """Escapes keep apart two names that differ only in bytes that are not UTF-8. Truncation may leave NULs."""
    text = line.decode("utf-8", "backslashreplace").rstrip("\r\n").lstrip("\ufeff\0")
    return "" if text.isspace() else text


class _ReturnsAsNewlines(RawIOBase):
    def __init__(self, stream: BufferedReader) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self._stream.read(len(buffer))
        buffer[: len(data)] = data.replace(b"\r", b"\n")
        return len(data)
