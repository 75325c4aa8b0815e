"""What an engine has learned, as named arrays.

One rule serves every part: public array attributes are learned, at any depth, and private ones are derived.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loadvane.forecast.live.block import Shape

Arrays = Mapping[str, NDArray[Any]]


def learned(part: object) -> Arrays:
    """The arrays themselves, not copies."""
    return dict(_walk("", part))


def restore(part: object, saved: Arrays) -> bool:
    """Put back what `learned` gave. False, with nothing changed, if it was of another layout."""
    arrays = learned(part)
    if _layout(arrays) != _layout(saved):
        return False
    for name, array in arrays.items():
        array[...] = saved[name]
    return True


def _layout(arrays: Arrays) -> dict[str, object]:
    return {name: (array.shape, array.dtype) for name, array in arrays.items()}


def _walk(path: str, part: object) -> Iterator[tuple[str, NDArray[Any]]]:
    if isinstance(part, np.ndarray):
        yield path.removeprefix("."), part
    elif isinstance(part, list | tuple):
        yield from _walk(path, dict(enumerate(part)))
    elif not isinstance(part, Shape):
        for name, member in (part if isinstance(part, dict) else getattr(part, "__dict__", {})).items():
            if not str(name).startswith("_"):
                yield from _walk(f"{path}.{name}", member)
