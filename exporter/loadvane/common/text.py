"""Escaping of text from outside, for a terminal, a log, JSON or CSV."""

import re
from collections.abc import Sequence

_UNESCAPED_CONTROL = re.compile("[\x80-\x9f\u202a-\u202e\u2066-\u2069]")  # C1, and those that reorder text


def printable(text: str) -> str:
    """For a terminal or a log: control characters are spelled out, so none moves the cursor or adds a line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def printable_json(text: bytes) -> bytes:
    """The same value. JSON must escape only the oldest control characters, and terminals obey others too."""
    return (
        text
        if text.isascii()
        else _UNESCAPED_CONTROL.sub(lambda char: f"\\u{ord(char[0]):04x}", text.decode()).encode()
    )


def listed(items: Sequence[object], most: int = 5) -> str:
    """For a message: `'a', 'b' and 7 more`."""
    return ", ".join(map(repr, items[:most])) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def csv_text(text: str) -> str:
    """For a CSV cell: a spreadsheet would run text that starts like a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def counted(number: float, noun: str) -> str:
    """Such as `1 run` and `2 runs`."""
    return f"{number:.10g} {noun}" if number == 1 else f"{number:.10g} {noun}s"
