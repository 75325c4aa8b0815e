"""The base classes of log formats. That of tables is in table.py."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePath
from typing import Any, ClassVar

import msgspec

from loadvane.jobs.record import Job

_DOCUMENT = re.compile(r'\s*(\[\s*\{|\{(.*,)?[ \t]*\n\s*")')
_values = msgspec.json.Decoder(msgspec.Raw).decode_lines  # which may span lines

# Fractions stay text, for the readers in values.py. An id or an exit status of 7.0 is 7.
decode_fields = msgspec.json.Decoder(dict[str, Any], float_hook=lambda text: text.removesuffix(".0")).decode


class Format:
    """A parser for one log. It gets lines without their line ends, and no blank ones."""

    from_scheduler = True  # its names are a scheduler's, so `nf-ALIGN_(s1)` is read as the process ALIGN
    one_document = False  # its records are not on lines of their own: see `records_in`
    learns_from_rows = False  # a row may change how later ones are read, in a way that `header` does not hold

    def __init__(self, head: Sequence[str], path: PurePath) -> None:
        self.path = path
        self.header = ""  # the last line that changed how records are read; parsed again when reading resumes

    @classmethod
    def recognises(cls, head: Sequence[str]) -> bool:
        """Whether a log that starts so is of this format. A near miss raises ValueError, with the remedy."""
        raise NotImplementedError

    def unfinished(self, record: Sequence[str]) -> bool:
        """Whether these lines may be only the start of a record."""
        return False

    def continues(self, record: Sequence[str], line: str) -> bool:
        """Whether `line` belongs to an unfinished record."""
        return True

    def records_in(self, document: bytearray) -> Iterable[msgspec.Raw | ValueError]:
        """The records of a whole file. An error that the file itself reports is yielded as a ValueError."""
        raise NotImplementedError

    def parse(self, record: Sequence[str]) -> Iterable[Job | ValueError]:
        """The finished jobs in a record. Raise a ValueError for a bad record, and yield one for a bad part."""
        raise NotImplementedError


class JsonFormat(Format):
    """JSON objects: one on each line or, as `jq` and most libraries save them, indented or in an array."""

    keys: ClassVar[tuple[str, ...]]  # that tell this format from others

    def __init__(self, head: Sequence[str], path: PurePath) -> None:
        super().__init__(head, path)
        self.one_document = _is_document(head)

    @classmethod
    def recognises(cls, head: Sequence[str]) -> bool:
        objects = ["".join(head)] if _is_document(head) else [line for line in head if line.lstrip()[0] == "{"]
        return any(all(re.search(rf'"{key}"\s*:', text, re.IGNORECASE) for key in cls.keys) for text in objects)

    def records_in(self, document: bytearray) -> Iterator[msgspec.Raw]:
        for value in _values(document):
            is_array = memoryview(value)[0] == ord("[")
            yield from msgspec.json.decode(value, type=list[msgspec.Raw]) if is_array else [value]


def _is_document(head: Sequence[str]) -> bool:
    return bool(_DOCUMENT.match("\n".join(head[:2])))
