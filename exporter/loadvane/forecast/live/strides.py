"""What is learned is refitted at fixed ticks, so that forecasts do not depend on how the input was cut into blocks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.forecast.live.block import Block

STRIDE = 128  # rows between refits


class Stride(NamedTuple):
    """As much of a stride as one block holds."""

    given: slice  # those rows, within the block
    rows: slice  # the same, within the stride
    size: int  # their number
    complete: bool  # whether they end the stride, so that a refit is due
    end: int  # the tick at which the next stride begins
    time: float  # of the stride's first row


def strides_of(block: Block, length: int = STRIDE) -> list[Stride]:
    strides = []
    for edge in range(-(block.tick % length), len(block), length):
        start, stop = max(edge, 0), min(edge + length, len(block))
        end, time = block.tick + edge + length, block.time + edge * block.interval
        given, rows = slice(start, stop), slice(start - edge, stop - edge)
        strides.append(Stride(given, rows, stop - start, rows.stop == length, end, time))
    return strides


def joined(results: Sequence[Sequence[Floats]]) -> Sequence[Floats]:
    """From each stride's arrays to the block's. The row is their last axis."""
    if len(results) == 1:
        return results[0]
    return [np.concatenate(parts, axis=-1) for parts in zip(*results, strict=True)]
