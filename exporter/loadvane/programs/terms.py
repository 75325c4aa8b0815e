"""The words in an executable, and its terms for the classifier: counts of hashed words and imported symbols."""

import re
import zlib
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from loadvane.programs.elf import Unreadable, read_strings

_TEXT = re.compile(rb"[\t\n -~]{4,}")
_WORD = re.compile(rb"[A-Z]?[a-z]{3,20}|[A-Z]{3,20}(?![a-z])")  # splits snake_case and CamelCase
_MAX_SCANNED_BYTES = 2**20
_RUNS_OTHER_CODE = re.compile(
    r"(python|pypy|perl|ruby|php|node|nodejs|java|julia|R|Rscript|tclsh|(ba|da|k|z|c|tc)?sh|busybox"
    r"|env|nice|nohup|time|timeout|xargs|sudo|srun|mpirun|mpiexec|orterun|docker|podman|apptainer|singularity)[\d.]*"
)


class Terms(NamedTuple):
    """Sorted ids, odd for an imported symbol and even for a word, and how often each occurs (at most 255)."""

    ids: NDArray[np.uint32]
    counts: NDArray[np.uint8]


def read_terms(path: Path) -> Terms:
    strings = read_strings(path)
    if _RUNS_OTHER_CODE.fullmatch(path.resolve().name):
        raise Unreadable("an interpreter or launcher: its work depends on what it is given to run")
    if not strings.imports:
        raise Unreadable("statically linked: its own text can't be told from that of its libraries")
    counts = Counter({zlib.crc32(symbol) | 1: 1 for symbol in strings.imports})
    for word, count in (count_words(strings.rodata) + count_words(strings.dynstr)).items():
        counts[zlib.crc32(word) & ~1] += count
    ids = sorted(counts)
    return Terms(np.array(ids, np.uint32), np.array([min(counts[term], 255) for term in ids], np.uint8))


def count_words(section: bytes) -> Counter[bytes]:
    text = b" ".join(_TEXT.findall(_evenly_sampled(section)))
    return Counter(map(bytes.lower, _WORD.findall(text)))


def _evenly_sampled(section: bytes, piece: int = 4096) -> bytes:
    stride = piece * (len(section) // _MAX_SCANNED_BYTES + 1)
    return b"".join(section[start : start + piece] for start in range(0, len(section), stride))
