"""From a stream of bytes to jobs, keeping the place so that reading can resume."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import PurePath
from typing import IO

import msgspec

from loadvane.common.errors import InputError
from loadvane.common.files import MAX_LINE
from loadvane.jobs.logs.format import Format
from loadvane.jobs.logs.formats import recognise
from loadvane.jobs.record import UNNAMED, Job

MAX_RECORD_BYTES = 64 * 2**20
MAX_DOCUMENT_BYTES = 2**30
MAX_NAME_LENGTH = 256
_HEAD_LINES, _HEAD_BYTES = 100, 2**16

Skip = Callable[[str], None]


class Place(msgspec.Struct):
    """How far a log has been read, in whole records."""

    offset: int = 0
    line: int = 0
    header: str = ""


def _decode(line: bytes) -> str:
    # Escapes keep two names apart that differ only in bytes that are not UTF-8.
    text = line.decode(errors="backslashreplace").rstrip("\r\n").lstrip("\ufeff")
    return "" if text.isspace() else text


def read_stream(stream: IO[bytes], path: PurePath, skip: Skip, place: Place, growing: bool = False) -> Iterator[Job]:
    """The jobs after `place`, which is past each job's record by the time that the job is yielded.

    In a log that is `growing`, a last line or record that may be half written is left for the next call.
    """
    lines: Iterator[bytes] = iter(lambda: stream.readline(MAX_LINE), b"")
    head = _head(lines)
    whole = head[:-1] if growing and head and not head[-1].endswith(b"\n") else head
    if not (first_lines := [line for line in map(_decode, whole) if line]):
        return
    parser = recognise(first_lines, path)
    if parser.one_document:
        if not growing:
            document = b"".join(head) + stream.read(MAX_DOCUMENT_BYTES)
            if stream.read(1):
                raise InputError(f"{path}: a JSON document may hold 1 GiB: dump a shorter period into each file")
            yield from _parse(parser, [_decode(document)], 1, skip)
            place.offset = len(document)
        return
    if place.header:
        list(parser.parse([place.header]))
    if place.offset and stream.seekable():
        stream.seek(place.offset)
    else:
        lines, unwanted = chain(head, lines), place.offset
        while unwanted > 0 and (passed := next(lines, b"")):
            unwanted -= len(passed)
    for record, first_line, end, last_line in _records(parser, lines, place, skip, growing):
        jobs = _parse(parser, record, first_line, skip) if record else ()
        place.offset, place.line, place.header = end, last_line, parser.header
        yield from jobs


def _head(lines: Iterator[bytes]) -> list[bytes]:
    head, size, filled = [], 0, 0
    for line in lines:
        head.append(line)
        size, filled = size + len(line), filled + bool(line.strip())
        if filled >= _HEAD_LINES or (filled and size >= _HEAD_BYTES) or size >= MAX_LINE:
            break
    return head


def _records(
    parser: Format, lines: Iterator[bytes], place: Place, skip: Skip, growing: bool
) -> Iterator[tuple[list[str], int, int, int]]:
    """Each record's lines, the number of its first line, and the offset and line at which it ends."""
    offset, number = place.offset, place.line
    record: list[str] = []
    first_line = first_offset = 0
    for raw in lines:
        size = len(raw)
        if raw[-1] != 10:  # no line end: too long, or the last
            while len(raw) == MAX_LINE and raw[-1] != 10:
                size += len(raw := next(lines, b""))
            if growing and not raw.endswith(b"\n"):
                return
        line = _decode(raw) if size < MAX_LINE else None
        overlong = line is None or offset - first_offset > MAX_RECORD_BYTES
        if record and (overlong or (line and not parser.continues(record, line))):
            yield record, first_line, offset, number
            record = []
        offset, number = offset + size, number + 1
        if line is None:
            skip(f"{parser.path}:{number}: the line is longer than 1 MiB")
            yield [], number, offset, number
        elif line:
            if not record:
                first_line, first_offset = number, offset
            record.append(line)
            if not parser.unfinished(record):
                yield record, first_line, offset, number
                record = []
    if not (growing and record):
        yield record, first_line, offset, number


def _parse(parser: Format, record: Sequence[str], line: int, skip: Skip) -> list[Job]:
    jobs = []
    try:
        for found in parser.parse(record):
            if isinstance(found, Job):
                found.application = found.application[:MAX_NAME_LENGTH] or UNNAMED
                jobs.append(found)
            else:
                skip(f"{parser.path}:{line}: {str(found)[:200]}")
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        skip(f"{parser.path}:{line}: {str(error)[:200]}")
    return jobs
