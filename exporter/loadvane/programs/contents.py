"""What DAMICORE compresses of each file."""

from collections.abc import Callable
from pathlib import Path

from loadvane.programs.elf import Unreadable, read_strings, read_whole
from loadvane.programs.words import count_words

_WORDS_KEPT = 200


def _commonest_words(path: Path) -> bytes:
    """The same number from every program, since between files of unequal length NCD mostly measures the lengths."""
    words = [word for word, _ in count_words(read_strings(path)).most_common() if len(word) > 3]
    if not words:
        raise Unreadable("has no words in its string sections")
    return b" ".join(sorted(words[:_WORDS_KEPT]))


def _sections(path: Path) -> bytes:
    strings = read_strings(path)
    return strings.dynstr + strings.rodata


CONTENTS: dict[str, Callable[[Path], bytes]] = {"strings": _commonest_words, "sections": _sections, "whole": read_whole}
