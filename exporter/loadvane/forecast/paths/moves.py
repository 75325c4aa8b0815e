"""What followed earlier moments: where the series ended, and how high and low it went on the way."""

import numpy as np

from .window import DAY, FIVE, THREE, WEEK, Floats, Ints, Named, Window, otherwise, quantiles, spread

_ANALOGUES = 16


def find_analogues(window: Window) -> Ints:
    """[series, analogue]: the moments most like now, by the value and its recent means. They lie well apart."""
    span = min(window.span, 8192)
    size = span // 128
    distance = np.zeros((len(window.rows), min(span, window.length)), np.float32)
    for values in (window.values, window.moving_mean(4), window.moving_mean(24)):
        distance += np.abs(values[:, : distance.shape[1]] - otherwise(values[:, :1], window.last))
    blocks = np.full((len(distance), 128, size), np.inf, np.float32)
    blocks.reshape(len(distance), -1)[:, : distance.shape[1]] = otherwise(distance, np.inf)[:, : 128 * size].round(3)
    blocks[:, 0] = np.inf  # now is most like itself
    best = np.argsort(blocks.min(axis=2), axis=1, kind="stable")[:, :_ANALOGUES]
    return best * size + blocks[window.rows[:, None], best].argmin(axis=2)


def past_moves(window: Window, analogues: Ints, knots: Ints) -> Named:
    """[series, item, kind, knot], where the kinds are the end, the maximum and the minimum of `knot` steps.

    A knot may be at most twice the one before it. Where the history is too short, the knot before stands in.
    """
    day, week = window.steps(DAY), window.steps(WEEK)
    starts = {
        "recent": knots[:, None] + np.stack([spread(max(4 * knot, 48), 24) for knot in knots.tolist()])[None],
        "earlier": knots[:, None] + np.stack([spread(max(16 * knot, 2048), 64) for knot in knots.tolist()])[None],
        "days": np.rint((np.ceil(knots / day)[:, None] + np.arange(7)) * day).astype(np.intp)[None],
        "weeks": np.rint((np.ceil(knots / week)[:, None] + np.arange(3)) * week).astype(np.intp)[None],
        "analogues": np.repeat(analogues[:, None], len(knots), axis=1),
    }
    outcomes: dict[str, list[Floats]] = {name: [] for name in starts}
    highest, lowest, covered = window.values.copy(), window.values.copy(), 1
    for index, knot in enumerate(knots.tolist()):
        if 0 < (more := knot - covered) < window.length:
            for extreme, values in ((np.fmax, highest), (np.fmin, lowest)):
                values[:, : -more - 1] = extreme(values[:, : -more - 1], values[:, more:-1])
        covered = knot
        for name, back in starts.items():
            ends = back[:, index] - knot
            outcomes[name].append(np.stack([window.at(ends, each) for each in (window.values, highest, lowest)], 1))

    found = {}
    last = window.last[..., None, None]
    for name, levels in (
        ("recent", THREE),
        ("earlier", FIVE),
        ("days", THREE),
        ("weeks", (0.5,)),
        ("analogues", THREE),
    ):
        before = window.at(starts[name])[:, None]
        reached = np.stack(outcomes[name], axis=2) + 0 * before
        found[f"{name}: values"] = quantiles(reached, levels)
        if name != "analogues":
            found[f"{name}: moves"] = last + quantiles(reached - before, levels)
    for values in found.values():
        for index in range(len(knots)):
            values[..., index] = otherwise(values[..., index], values[..., index - 1] if index else last[..., 0])
    return found
