"""From scores to shares. scipy has one too, but comes only with the extra."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def softmax(scores: NDArray[Any]) -> NDArray[Any]:
    """Along the last axis."""
    # The floor keeps denormal numbers, which are very slow, out of the gradients.
    shares: NDArray[Any] = np.exp(np.maximum(scores - scores.max(axis=-1, keepdims=True), -30))
    shares /= shares.sum(axis=-1, keepdims=True)
    return shares
