"""A log's bytes as lines, each of bounded length."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from functools import partial
from io import BufferedReader, RawIOBase
from itertools import chain
from pathlib import PurePath

from loadvane.common.errors import InputError
from loadvane.common.files import MAX_LINE
from loadvane.jobs.formats.registry import NotAJobLogError

MAX_DOCUMENT_BYTES = 512 * 2**20
_HEAD_LINES, _HEAD_BYTES = 100, 2**16


class LogLines:
    """The first lines are read at once, as `head`, to detect the format. A line beyond the limit comes in pieces."""

    def __init__(self, stream: BufferedReader, path: PurePath) -> None:
        start = stream.peek().rstrip(b"\r")
        bare_returns = b"\r" in start and b"\n" not in start  # as spreadsheets on macOS may end lines
        self._stream, self._path = BufferedReader(_ReturnsAsNewlines(stream)) if bare_returns else stream, path
        self.head = self._head()

    def _rest(self) -> Iterator[bytes]:
        return iter(partial(self._stream.readline, MAX_LINE), b"")

    def _head(self) -> list[bytes]:
        head, size, filled = [], 0, 0
        for line in self._rest():
            head.append(line)
            size, filled = size + len(line), filled + bool(line.strip(b" \t\r\n\0"))
            if filled >= _HEAD_LINES or (filled and size >= _HEAD_BYTES):
                break
            if size >= MAX_LINE:
                raise NotAJobLogError(f"{self._path}: not a job log: it starts with 1 MiB of blank space")
        return head

    def after(self, offset: int) -> Iterator[bytes]:
        if offset and self._stream.seekable():
            self._stream.seek(offset)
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
