"""Saves and restores an engine, as named arrays.

The state is every public array attribute, at any depth. Private attributes must follow from the settings.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loadvane.forecast.live.block import Shape

Arrays = Mapping[str, NDArray[Any]]


def state_of(part: object) -> Arrays:
    """The arrays themselves, not copies."""
    return dict(_walk("", part))


def restore(part: object, saved: Arrays) -> bool:
    """Put back what `state_of` gave. False, with nothing changed, if the names or shapes differ."""
    arrays = state_of(part)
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
