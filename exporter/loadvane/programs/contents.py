"""What DAMICORE compresses of each file."""

from collections.abc import Callable
from pathlib import Path

from loadvane.programs.elf import Unreadable, read_strings, read_whole
from loadvane.programs.words import count_words

_WORDS_KEPT = 200
_MIN_LETTERS = 4


def _commonest_words(path: Path) -> bytes:
    """The same number from every program, since between files of unequal length NCD mostly measures the lengths."""
    strings = read_strings(path)
    # Messages before symbol names, which say more of the language than of the work.
    ranked = [*count_words(strings.rodata).most_common(), *count_words(strings.dynstr).most_common()]
    words = list(dict.fromkeys(word for word, _ in ranked if len(word) >= _MIN_LETTERS))
    if not words:
        raise Unreadable("has no words in its string sections")
    return b" ".join(sorted(words[:_WORDS_KEPT]))


def _sections(path: Path) -> bytes:
    strings = read_strings(path)
    return strings.dynstr + strings.rodata


CONTENTS: dict[str, Callable[[Path], bytes]] = {"strings": _commonest_words, "sections": _sections, "whole": read_whole}
