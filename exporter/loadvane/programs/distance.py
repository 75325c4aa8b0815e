"""DAMICORE's first step: what is compared of each file, and the normalised compression distance between them.

With C a compressed size, NCD(a, b) = (C(ab) - min(C(a), C(b))) / max(C(a), C(b)).
"""

import bz2
import lzma
import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import zstandard
from numpy.typing import NDArray

from loadvane.programs.elf import Unreadable, read_strings, read_whole
from loadvane.programs.terms import count_words

Matrix = NDArray[np.float64]
# Given a, and files that are no longer, the size C(ab) for each of them.
JointSizes = Callable[[bytes, Sequence[bytes]], Iterator[int]]

_ZSTD_LEVEL = 3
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


def _zstd(first: bytes, others: Sequence[bytes]) -> Iterator[int]:
    """`first` is indexed once as a prefix, so that each pair costs only the compression of its shorter file."""
    reach = max((2 * len(first)).bit_length(), 12)
    parameters = zstandard.ZstdCompressionParameters.from_level(
        _ZSTD_LEVEL, window_log=reach, hash_log=min(reach - 1, 22), chain_log=min(reach - 1, 22)
    )
    alone = len(zstandard.ZstdCompressor(compression_params=parameters).compress(first))
    prefix = zstandard.ZstdCompressionDict(first, dict_type=zstandard.DICT_TYPE_RAWCONTENT)
    prefix.precompute_compress(compression_params=parameters)
    compress = zstandard.ZstdCompressor(dict_data=prefix, compression_params=parameters).compress
    framing = len(compress(b""))
    return (alone + len(compress(other)) - framing for other in others)


def _concatenating(compress: Callable[[bytes], bytes]) -> JointSizes:
    return lambda first, others: (len(compress(first + other)) for other in others)


COMPRESSORS: dict[str, JointSizes] = {
    "zstd": _zstd,
    "zlib": _concatenating(zlib.compress),
    "bzip2": _concatenating(bz2.compress),
    "xz": _concatenating(partial(lzma.compress, preset=2)),
}


def distance_matrix(
    contents: Sequence[bytes], compressor: str, advance: Callable[[int], None] = lambda pairs: None
) -> Matrix:
    """All pairwise distances, on every core (the compressors release the GIL). `advance` counts finished pairs."""
    order = sorted(range(len(contents)), key=lambda index: (len(contents[index]), contents[index]), reverse=True)
    longest_first = [contents[index] for index in order]

    def row(rank: int) -> list[int]:
        return list(COMPRESSORS[compressor](longest_first[rank], [b"", *longest_first[rank + 1 :]]))

    joint = np.zeros((len(order), len(order)))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for rank, sizes in enumerate(pool.map(row, range(len(order)))):
            joint[order[rank], order[rank:]] = joint[order[rank:], order[rank]] = sizes
            advance(len(sizes) - 1)
    alone = joint.diagonal()
    distances: Matrix = (joint - np.minimum.outer(alone, alone)) / np.maximum.outer(alone, alone)
    kinds: dict[bytes, int] = {}
    kind = np.array([kinds.setdefault(content, len(kinds)) for content in contents])
    distances[np.equal.outer(kind, kind)] = 0  # a compressor spends a few bytes even on a copy
    return distances.clip(min=0)
