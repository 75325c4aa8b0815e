"""What a route is: a function from the query's parameters to a reply."""

import struct
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import msgspec

from loadvane.common.errors import InputError

_MIN_GZIP_BYTES = 1024
_GZIP_HEADER, _LAST_BLOCK = b"\x1f\x8b\x08\0\0\0\0\0\0\x03", b"\x03\0"


@dataclass(frozen=True)
class Reply:
    body: bytes
    content_type: str = "text/plain; charset=utf-8"
    status: int = 200
    encoding: str = ""  # of a body that is compressed already
    allow: str = "GET, HEAD"  # for a 405
    location: str = ""  # for a redirect

    @cached_property
    def gzipped(self) -> bytes:
        """Compressed once, however many scrapers ask. Higher levels double the CPU for a tenth fewer bytes."""
        return zlib.compress(self.body, level=1, wbits=31)

    def encoded(self, accepts_gzip: bool) -> tuple[bytes, str]:
        """What to send, and its Content-Encoding."""
        if accepts_gzip and not self.encoding and len(self.body) > _MIN_GZIP_BYTES:
            return self.gzipped, "gzip"
        return self.body, self.encoding


class Fragment(NamedTuple):
    """A part of a large reply, compressed beforehand so that it can be joined with others."""

    plain: bytes
    deflated: bytes

    @classmethod
    def of(cls, plain: bytes) -> "Fragment":
        compressor = zlib.compressobj(level=1, wbits=-15)
        return cls(plain, compressor.compress(plain) + compressor.flush(zlib.Z_SYNC_FLUSH))


@dataclass(frozen=True)
class JoinedReply(Reply):
    """Its fragments stand in place of a body. They become one gzip member, since not all clients read a second."""

    fragments: Sequence[Fragment] = ()

    def encoded(self, accepts_gzip: bool) -> tuple[bytes, str]:
        if not accepts_gzip:
            return b"".join(part.plain for part in self.fragments), ""
        checksum = size = 0
        for part in self.fragments:
            checksum, size = zlib.crc32(part.plain, checksum), size + len(part.plain)
        trailer = struct.pack("<II", checksum, size % 2**32)
        return b"".join((_GZIP_HEADER, *(part.deflated for part in self.fragments), _LAST_BLOCK, trailer)), "gzip"


class ForbiddenError(Exception):
    """Becomes a 403. The message says how to get in."""


class UnavailableError(Exception):
    """Becomes a 503."""


Query = Mapping[str, str]
Route = Callable[[Query], Reply]  # runs in the client's thread; an InputError becomes a 400


@dataclass(frozen=True)
class PostRoute:
    """A route that takes the body of a POST, and refuses other methods."""

    answer: Callable[[bytes], Reply]

    def __call__(self, _: Query) -> Reply:
        return replace(error_reply(405, "use POST"), allow="POST")


def parameters(query: Query, parsers: Mapping[str, Callable[[str], object]]) -> dict[str, Any]:
    """The values of those that are not empty. A parser raises ValueError with the cause."""
    values = {}
    for name, text in query.items():
        if name not in parsers:
            raise InputError(f"unknown parameter `{name[:40]}`: choose from {', '.join(parsers)}")
        try:
            if text:
                values[name] = parsers[name](text)
        except ValueError as error:
            raise InputError(f"{name}: {str(error)[:200]}") from None
    return values


def json_reply(value: object, status: int = 200) -> Reply:
    return Reply(msgspec.json.encode(value), "application/json", status)


def error_reply(status: int, cause: str) -> Reply:
    return json_reply({"error": cause}, status)


def html_reply(page: str) -> Reply:
    return Reply(page.encode(), "text/html; charset=utf-8")


def metrics_reply(text: bytes | Sequence[Fragment]) -> Reply:
    """Every Prometheus accepts this format, so there is nothing to negotiate."""
    kind = "text/plain; version=0.0.4; charset=utf-8"
    return Reply(text, kind) if isinstance(text, bytes) else JoinedReply(b"", kind, fragments=text)
