"""Types and small functions for numpy arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Ints = NDArray[np.int64]


def clamp(values: Floats, least: Floats | float, most: Floats | float) -> Floats:
    """`np.clip`, whose checks cost more than the work on arrays as small as ours."""
    return np.minimum(np.maximum(values, least), most)


def softmax(scores: NDArray[Any]) -> NDArray[Any]:
    """Along the last axis. scipy has one too, but comes only with the extra."""
    # The floor keeps denormal numbers, which are very slow, out of the gradients.
    shares: NDArray[Any] = np.exp(np.maximum(scores - scores.max(axis=-1, keepdims=True), -30))
    shares /= shares.sum(axis=-1, keepdims=True)
    return shares
