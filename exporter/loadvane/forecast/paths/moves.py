"""What followed earlier moments: where the series ended, and how high and low it went on the way."""

import numpy as np

from loadvane.common.arrays import Floats, Ints
from loadvane.common.units import DAY, WEEK
from loadvane.forecast.paths.arrays import FIVE, THREE, Named, otherwise, quantiles, spread
from loadvane.forecast.paths.window import Window

_ANALOGUES = 16


def find_analogues(window: Window) -> Ints:
    """[series, analogue]: the moments most like now, by the value and its recent means. They lie well apart."""
    span = min(window.span, 8192)
    size = span // 128
    distance = np.zeros((len(window.rows), min(span, window.length)), np.float32)
    for values in (window.values, window.moving_mean(12)):
        distance += np.abs(values[:, : distance.shape[1]] - otherwise(values[:, :1], window.last))
    blocks = np.full((len(distance), 128, size), np.inf, np.float32)
    blocks.reshape(len(distance), -1)[:, : distance.shape[1]] = otherwise(distance, np.inf)[:, : 128 * size].round(3)
    blocks[:, 0] = np.inf  # now is most like itself
    best = np.argsort(blocks.min(axis=2), axis=1, kind="stable")[:, :_ANALOGUES]
    moments: Ints = best * size + blocks[window.rows[:, None], best].argmin(axis=2)
    return moments


def past_moves(window: Window, analogues: Ints, knots: Ints) -> Named:
    """[series, item, kind, knot], where the kinds are the end, the maximum and the minimum of `knot` steps.

    A knot may be at most twice the one before it. Where the history is too short, the knot before stands in.
    """
    day, week = window.steps(DAY), window.steps(WEEK)
    starts = {
        "recent": knots[:, None] + np.stack([spread(max(4 * knot, 48), 16) for knot in knots.tolist()])[None],
        "earlier": knots[:, None] + np.stack([spread(max(16 * knot, 2048), 48) for knot in knots.tolist()])[None],
        "days": np.rint((np.ceil(knots / day)[:, None] + np.arange(7)) * day).astype(np.intp)[None],
        "weeks": np.rint((np.ceil(knots / week)[:, None] + np.arange(3)) * week).astype(np.intp)[None],
        "analogues": np.repeat(analogues[:, None], len(knots), axis=1),
    }
    shared = np.concatenate([back[0] for name, back in starts.items() if name != "analogues"], axis=1)
    ends = np.minimum(shared - knots[:, None], window.length)
    outcomes = np.empty((len(window.rows), 3, len(knots), shared.shape[1] + _ANALOGUES), np.float32)
    rolled = [window.values] * 3  # each sample, and the maximum and minimum of the `covered` steps that end with it
    covered = 1
    for index, knot in enumerate(knots.tolist()):
        if 0 < (more := knot - covered) < window.length:
            rolled[1:] = _widened(np.fmax, rolled[1], more), _widened(np.fmin, rolled[2], more)
        covered = knot
        for kind, values in enumerate(rolled):
            outcomes[:, kind, index, :-_ANALOGUES] = values.take(ends[index], axis=1)
            outcomes[:, kind, index, -_ANALOGUES:] = window.at(analogues - knot, values)

    found = {}
    last = window.last[..., None, None]
    parts = np.split(outcomes, np.cumsum([back.shape[-1] for back in starts.values()])[:-1], axis=-1)
    for (name, back), part, levels in zip(starts.items(), parts, (THREE, FIVE, THREE, (0.5,), THREE), strict=True):
        before = window.at(back)[:, None]
        found[f"{name}: values"] = quantiles(part + 0 * before, levels)  # only where the start is known
        if name != "analogues":
            found[f"{name}: moves"] = last + quantiles(part - before, levels)
    for values in found.values():
        for index in range(len(knots)):
            values[..., index] = otherwise(values[..., index], values[..., index - 1] if index else last[..., 0])
    return found


def _widened(extreme: np.ufunc, values: Floats, more: int) -> Floats:
    wider = np.empty_like(values)
    extreme(values[:, :-more], values[:, more:], out=wider[:, :-more])
    wider[:, -more:] = values[:, -more:]
    return wider
