"""Training examples: the forecaster's own features at a few knots and steps, with what came next."""

from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

import numpy as np

from loadvane.common.units import DAY
from loadvane.forecast.paths.features import KNOTS, Features, joined, names
from loadvane.forecast.paths.window import Window, history_steps

from .made_up import Maker

STEPS = {15: 2.5, 30: 1.5, 60: 12, 120: 1.5, 300: 46, 420: 0.5, 600: 2, 900: 4, 1800: 3, 3600: 21}
STEPS |= {7200: 1, 14400: 1, 21600: 1, DAY: 3}  # seconds: percent of examples
BATCH, KNOTS_EACH, STEPS_EACH = 24, 5, 5
# From a step, the most samples of history and the samples after it, a series with both. None if it has no such series.
Draw = Callable[[np.random.Generator, int, int, int], np.ndarray | None]


class Examples(NamedTuple):
    series_inputs: np.ndarray  # [example, input]
    knot_inputs: np.ndarray  # [example, knot, input]
    candidates: np.ndarray  # [example, knot, step, candidate]; the first step is the knot itself
    truth: np.ndarray  # [example, knot, step]
    peak_candidates: np.ndarray  # [example, knot, maximum or minimum, candidate]
    peak_truth: np.ndarray  # [example, knot, maximum or minimum]


def input_names() -> dict[str, list[str]]:
    features = Features(Window(np.zeros((1, 1)), 300), 1)
    return {
        "series inputs": names(features.series_inputs),
        "knot inputs": names(features.knot_inputs()),
        "candidates": names(features.candidates(features.knots)),
        "peak candidates": names(features.peak_candidates()),
    }


def make_examples(draw: Draw, count: int, seed: list[int]) -> Examples:
    random, batches, made = np.random.default_rng(seed), [], 0
    while made < count:
        if batch := _batch(draw, random):
            batches.append(batch)
            made += len(batch.truth)
    return Examples(*(np.concatenate(parts)[:count] for parts in zip(*batches, strict=True)))


def _plan(random: np.random.Generator) -> tuple[int, np.ndarray, int]:
    """What a batch shares: its step, its knots and its longest history."""
    step = int(random.choice(list(STEPS), p=np.array(list(STEPS.values())) / 100))
    furthest = random.choice([48, 288, 1536, 2304, 30000], p=[0.2, 0.42, 0.18, 0.14, 0.06])
    if step >= 1800:
        furthest = random.choice([48, 192, 2304], p=[0.35, 0.53, 0.12])
    reachable = np.flatnonzero(min(furthest, 100 * DAY // step) >= KNOTS)
    shares = np.minimum(KNOTS[reachable], 24) ** 0.4
    chosen = np.sort(random.choice(reachable, KNOTS_EACH, replace=False, p=shares / shares.sum()))
    longest = min(history_steps(step), 8064 if random.random() < 0.85 else 50000)
    if random.random() < 0.22:
        longest = int(2 * (longest / 2) ** random.random() ** 0.5)
    return step, chosen, longest


def _batch(draw: Draw, random: np.random.Generator) -> Examples | None:
    """None if there are too few series for the plan that was drawn."""
    step, chosen, longest = _plan(random)
    ahead = np.array([_steps_around(knot, random) for knot in chosen])
    steps_ahead = int(ahead.max())
    drawn = (_series(draw, random, step, longest, steps_ahead) for _ in range(2 * BATCH))
    found = list(islice(filter(None, drawn), BATCH))
    if len(found) < BATCH:
        return None
    histories = np.array([np.pad(known, (longest - len(known), 0), constant_values=np.nan) for known, _ in found])
    futures = np.array([future for _, future in found])

    window = Window(histories, step)
    features = Features(window, steps_ahead)
    varies = window.scale > 1e-9 * np.abs(window.centre)
    futures = (futures - window.centre[:, None]) / np.where(varies, window.scale, 1)[:, None]
    peaks = np.stack([extreme.accumulate(futures, axis=1) for extreme in (np.maximum, np.minimum)], axis=-1)
    parts = (
        joined(features.series_inputs),
        joined(features.knot_inputs())[..., chosen].mT,
        joined(features.candidates(ahead.ravel())).mT.reshape(BATCH, *ahead.shape, -1),
        futures[:, ahead - 1],
        joined(features.peak_candidates())[..., chosen].transpose(0, 3, 2, 1),
        peaks[:, KNOTS[chosen] - 1],
    )
    return Examples(*(part[varies].clip(-6e4, 6e4).astype(np.float16) for part in parts))


def _steps_around(knot: int, random: np.random.Generator) -> list[int]:
    """The knot's step, and others as often as the knot's weights count there."""
    steps = random.triangular(KNOTS[max(knot - 1, 0)], KNOTS[knot], KNOTS[knot + 1], STEPS_EACH - 1)
    return [KNOTS[knot], *np.rint(steps).astype(int)]


def _series(
    draw: Draw, random: np.random.Generator, step: int, longest: int, ahead: int
) -> tuple[np.ndarray, np.ndarray] | None:
    if (values := draw(random, step, longest, ahead)) is None:
        return None
    maker, now = Maker(random, len(values), step), len(values) - ahead
    if maker.chance(0.1 if step < 1800 else 0.06):
        values = maker.with_event(values, now)
    if maker.chance(0.05):
        values = maker.with_outlier(values, now)
    return maker.with_gaps(values[:now]) if maker.chance(0.12) else values[:now], values[now:]
