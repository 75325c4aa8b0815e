"""The words in a program's string sections."""

import re
from collections import Counter

_TEXT = re.compile(rb"[\t\n -~]{4,}")
_WORD = re.compile(rb"[A-Z]?[a-z]{3,20}|[A-Z]{3,20}(?![a-z])")  # splits snake_case and CamelCase
_MAX_SCANNED_BYTES = 2**20


def count_words(section: bytes) -> Counter[bytes]:
    text = b" ".join(_TEXT.findall(_evenly_sampled(section)))
    return Counter(map(bytes.lower, _WORD.findall(text)))


def _evenly_sampled(section: bytes, piece: int = 4096) -> bytes:
    stride = piece * (len(section) // _MAX_SCANNED_BYTES + 1)
    return b"".join(section[start : start + piece] for start in range(0, len(section), stride))
