"""Made-up disks after one large clean-up, and memory after a resize.

Both are too rare among the other examples for the network to learn that such a change seldom comes again.
"""

import numpy as np

from loadvane.common.units import DAY

from .made_up import Maker


def draw_one_off(random: np.random.Generator, step: int, known: int, ahead: int) -> np.ndarray | None:
    """A disk if days are forecast, memory if a few steps are, and otherwise None."""
    is_disk = ahead * step >= 4 * DAY and known * step >= 4 * DAY
    if not is_disk and (ahead > 96 or known < 48):
        return None
    now = int(known * min(random.uniform(0.25, 1.4), 1))
    maker = Maker(random, now + ahead, step)
    since = maker.index >= now - int(maker.between(max(now / 60, 2), max(now * 0.8, 3)))
    values = _disk(maker, now, since) if is_disk else _memory(maker, since)
    return maker.sign() * values


def _disk(maker: Maker, now: int, since: np.ndarray) -> np.ndarray:
    values = maker.writes() if maker.chance(0.6) else maker.index * maker.step / DAY
    size = maker.between(0.15, 3) * values[now]
    values = values - maker.sign(0.85) * size * since
    for again in maker.moments(12 * now):
        values -= size * maker.random.lognormal(-0.5, 0.7) * (maker.index >= again)
    return values + maker.chance(0.7) * maker.between(0.002, 0.5) * maker.noise()


def _memory(maker: Maker, since: np.ndarray) -> np.ndarray:
    """Noise and drift are shares of the size, which changes by a factor."""
    values = 1 + maker.between(0.002, 0.06) * maker.noise()
    values += maker.between(0.0005, 0.03) * maker.wander(maker.between(20, 2000))
    calmer = np.where(since, maker.between(0.2, 1.5), 1)
    return (1 + (values - 1) * calmer) * np.where(since, maker.between(1.5, 40) ** maker.sign(0.25), 1)
