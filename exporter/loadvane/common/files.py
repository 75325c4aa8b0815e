"""Opening input files, plain or gzip, within limits."""

import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, cast

from loadvane.common.errors import InputError

STDIN = Path("-")
GZIP_MAGIC = b"\x1f\x8b"
MAX_LINE = 1 << 20  # characters
MAX_EXPANSION = 200  # logs and traces pack 5 to 30 times; only repeated filler packs more than this
_ANY_EXPANSION = 1 << 20  # up to this many unpacked bytes, any ratio is allowed


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader]:
    """The content of a file or of standard input (`-`), unpacked if it is gzip."""
    with nullcontext(cast(io.BufferedReader, sys.stdin.buffer)) if path == STDIN else path.open("rb") as file:
        yield (
            io.BufferedReader(_BoundedGzipReader(file, path), 1 << 16) if file.peek(2).startswith(GZIP_MAGIC) else file
        )


def discard(stream: io.BufferedReader, count: int) -> None:
    """Move on by so many bytes, in a stream that cannot seek."""
    while count and (passed := stream.read(min(count, MAX_LINE))):
        count -= len(passed)


def read_lines(path: Path) -> Iterator[str]:
    """Each line with its `\\n`. Bytes that are not UTF-8 read as `\\xNN`, so that different names stay different."""
    with open_bytes(path) as file:
        text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="backslashreplace")
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), 1):
            if len(line) > MAX_LINE:
                raise InputError(f"{path}:{number}: the line is longer than the limit of 1 MiB")
            yield line


def count_lines(path: Path, limit: int) -> int:
    """Without parsing them, and only until `limit` is passed. 0 for a pipe, which can be read only once."""
    total = 0
    if path != STDIN and path.is_file():
        with open_bytes(path) as file:
            while total <= limit and (count := file.read(MAX_LINE).count(b"\n")):
                total += count
    return total


class _CountingReader:
    """Counts what gzip takes, since a pipe cannot tell its position."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.count = file, 0

    def read(self, size: int) -> bytes:
        data = self._file.read(min(size, 4096))  # what is taken ahead would count as if it had been unpacked
        self.count += len(data)
        return data


class _BoundedGzipReader(io.RawIOBase):
    def __init__(self, file: IO[bytes], path: Path) -> None:
        self._path, self._packed = path, _CountingReader(file)
        self._gzip = gzip.GzipFile(fileobj=cast(IO[bytes], self._packed), mode="rb")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        try:
            count = self._gzip.readinto(buffer)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"{self._path}: the gzip data is damaged or cut short ({error})") from None
        if self._gzip.tell() > max(_ANY_EXPANSION, MAX_EXPANSION * self._packed.count):
            raise InputError(
                f"{self._path}: expands more than {MAX_EXPANSION} times: if that is right, unpack it first"
            )
        return count
