"""Weeks ahead, the band is so wide that its edge may reach the limit of a series that is going nowhere."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from loadvane.common.units import WEEK


def is_baseless(seconds: ArrayLike, halfway: ArrayLike, end: ArrayLike) -> NDArray[np.bool_]:
    """Whether to leave out a small chance that a limit is reached after so many seconds.

    `halfway` and `end` are the room between the median peak and the limit, at those points of the forecast. Beyond a
    week the chance counts only if that room shrinks fast enough to be gone in half as long again.
    """
    return np.greater(seconds, WEEK) & np.greater(np.multiply(2, end), halfway) & np.greater(end, 0)
