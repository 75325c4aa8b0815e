"""Normalised compression distance: NCD(a, b) = (C(ab) - min(C(a), C(b))) / max(C(a), C(b))."""

import bz2
import lzma
import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import zstandard
from numpy.typing import NDArray

Matrix = NDArray[np.float64]
# Given a, and files that are no longer, the size C(ab) for each of them.
JointSizes = Callable[[bytes, Sequence[bytes]], Iterator[int]]

_ZSTD_LEVEL = 3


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
    """All pairwise distances, on every core (the compressors release the GIL). `advance` hears of finished pairs."""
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
