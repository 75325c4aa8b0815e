"""What a route is: a function from the query's parameters to a reply."""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import msgspec

from loadvane.common.errors import InputError


@dataclass(frozen=True)
class Reply:
    body: bytes
    content_type: str = "text/plain; charset=utf-8"
    status: int = 200
    encoding: str = ""  # of a body that is compressed already
    allow: str = "GET, HEAD"  # for a 405

    @cached_property
    def gzipped(self) -> bytes:
        """Compressed once, however many scrapers ask. Higher levels double the CPU for a tenth fewer bytes."""
        return zlib.compress(self.body, level=1, wbits=31)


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


def metrics_reply(text: bytes) -> Reply:
    """Every Prometheus accepts this format, so there is nothing to negotiate."""
    return Reply(text, "text/plain; version=0.0.4; charset=utf-8")
