"""From horizons in seconds to a Shape in samples."""

import math
from collections.abc import Sequence

from loadvane.common.units import duration_label
from loadvane.forecast.live.block import Shape

USUAL_HORIZONS = (60, 300, 900, 3600)
WINDOWS = (900, 3600)
MAX_HORIZONS, MAX_SAMPLES_AHEAD = 16, 40_000


def shape_for(
    interval: float, signals: int, horizons: Sequence[float] = (), history: int = 10, windows: Sequence[float] = WINDOWS
) -> Shape:
    """ValueError if a horizon that was asked for does not fall on a sample. The usual ones move to the next."""
    if len(horizons) > MAX_HORIZONS:
        raise ValueError(f"there may be at most {MAX_HORIZONS} horizons")
    for horizon in horizons:
        samples, step = horizon / interval, duration_label(interval)
        if samples > MAX_SAMPLES_AHEAD:
            raise ValueError(
                f"the horizon {duration_label(horizon)} is over {MAX_SAMPLES_AHEAD} samples of {step} ahead"
            )
        if samples < 0.5 or not math.isclose(samples, round(samples)):
            raise ValueError(f"the horizon {duration_label(horizon)} is not a multiple of the interval, {step}")

    def in_samples(spans: Sequence[float]) -> tuple[int, ...]:
        return tuple(sorted({min(math.ceil(span / interval * (1 - 1e-9)), MAX_SAMPLES_AHEAD) for span in spans}))

    return Shape(interval, signals, in_samples(horizons or USUAL_HORIZONS), in_samples(windows), history)


def labels(shape: Shape, spans: Sequence[int]) -> list[str]:
    """`5m` for 20 samples of 15 s."""
    return [duration_label(samples * shape.interval) for samples in spans]
