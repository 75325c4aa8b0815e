import numpy as np
import pytest

from loadvane.forecast.paths.jumps import jumps_since
from loadvane.forecast.paths.window import Window

CALM = [0.0] * 100


def all_jumps(values):
    window = Window(np.array([values], float), 300)
    return jumps_since(window)[0, -1] * window.scale[0]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([*CALM, 9], 9),
        ([*CALM, -9, -9, -9], -9),
        ([*CALM, 3, 9, 9], 9),  # split between two samples
        ([*CALM, 9, 0], 0),  # a spike is a rise and a fall
        ([*CALM, 9, np.nan], 9),
        ([*CALM, 3, 6, 9], 0),  # a leak
        ([*CALM, 1, 2, 3, *[np.nan] * 8, 12], 0),  # a leak through a gap
        ([*range(100), 1099], 1000),
        ([9, *CALM], 0),  # long ago
        ([0, 9], 0),  # too few samples to tell
    ],
)
def test_only_a_change_that_stands_alone_is_a_jump(values, expected):
    assert all_jumps(values) == pytest.approx(expected, rel=0.01, abs=1e-3)
