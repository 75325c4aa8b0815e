"""Logs of JSON objects: one on each line or, as `jq` and most libraries save them, indented or in an array."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import Any, ClassVar

import msgspec

from loadvane.jobs.formats.format import Format

_DOCUMENT = re.compile(r'\s*(\[\s*\{|\{(.*,)?[ \t]*\n\s*")')
_values = msgspec.json.Decoder(msgspec.Raw).decode_lines  # which may span lines

# Fractions stay text, for the readers in values.py. An id or an exit status of 7.0 is 7.
decode_fields = msgspec.json.Decoder(dict[str, Any], float_hook=lambda text: text.removesuffix(".0")).decode


class JsonFormat(Format):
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
