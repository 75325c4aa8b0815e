"""What the gate would be shown on a host, and what then came true."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from loadvane.forecast.live.block import Block, Shape
from loadvane.forecast.live.methods.auto.gate import gate_inputs
from loadvane.forecast.live.methods.auto.panel import CANDIDATES, Panel
from loadvane.forecast.live.outcomes import Outcomes
from loadvane.forecast.live.strides import STRIDE
from tools.train_gate import made_up

MADE_UP_HOSTS = 800
_CAUTION = 2  # extra weight where the last value is hard to beat: losing to it is worse than winning is good
_SPELL = 1500  # rows; each spell of a series counts nearly alike, so that one incident is not learned by heart


class Host(NamedTuple):
    shape: Shape
    start: float
    values: np.ndarray  # [row, signal]
    weight: float  # of each of its series
    kept: float  # roughly the share of its rows that become cases


class Cases(NamedTuple):
    """In units of each series' usual error."""

    inputs: np.ndarray  # [case, input]
    candidates: np.ndarray  # [case, candidate]
    changes: np.ndarray
    weights: np.ndarray


def variants(random: np.random.Generator, interval: float, start: float, values: np.ndarray) -> Iterator[Host]:
    """A recorded host as it is, then at a slower and a faster pace, and as if the exporter had just started."""
    rows, signals = values.shape

    def stretch(source: np.ndarray, length: int) -> np.ndarray:
        first = random.integers(max(len(source) - length, 1))
        return source[first : first + length] * random.choice([-1, 1], signals)

    yield Host(Shape(interval, signals, (1, 5, 15, 60)), start, values, 1, min(3500 / rows, 0.7))
    yield Host(Shape(interval / 4, signals, (2, 4, 20, 240), (60, 240)), start, stretch(values, 9000), 0.3, 0.12)
    if rows > 10_000:
        slower = values[: rows // 5 * 5].reshape(-1, 5, signals).mean(axis=1)
        yield Host(Shape(5 * interval, signals, (1, 3, 12, 48), (12,)), start, stretch(slower, 4500), 0.4, 0.12)
    for _ in range(4):
        yield Host(Shape(interval, signals, (1, 5, 15, 60), (15, 60)), start, stretch(values, 1000), 0.15, 0.12)


def made_up_hosts(random: np.random.Generator) -> Iterator[Host]:
    for _ in range(MADE_UP_HOSTS):
        interval, rows = random.choice([5, 15, 15, 15, 60, 60, 300]), random.choice([700, 700, 2500, 5000])
        horizons = (1, 5, 15, 60) if interval > 15 else (1, 4, 20, random.choice([60, 240]))
        shape = Shape(interval, 1, horizons, (random.choice([15, 60, 240]),))
        yield Host(shape, 0, made_up.signal(random, rows, interval)[:, None], 60 / MADE_UP_HOSTS, 0.12)


def cases_of(random: np.random.Generator, host: Host) -> Cases:
    shape, rows = host.shape, len(host.values)
    outcomes, panel = Outcomes(shape).at(host.values), Panel(shape)
    parts = (
        Block(tick, host.start + tick * shape.interval, shape.interval, values, outcomes[tick : tick + STRIDE], values)
        for tick in range(0, rows, STRIDE)
        for values in [host.values[tick : tick + STRIDE]]
    )
    shown = np.concatenate(
        [
            np.concatenate((advice.changes[:CANDIDATES], gate_inputs(advice)), dtype="f4")
            for advice in map(panel.consult, parts)
        ],
        axis=-1,
    )
    changes = np.full(shown.shape[1:], np.nan)
    for target, reach in enumerate(shape.reach):
        changes[:, target, :-reach] = (outcomes[reach:, :, target] - host.values[:-reach]).T
    known, changes = ~np.isnan(changes), np.nan_to_num(changes)

    # Rows where little is at stake are mostly left out, and those that stay stand for them.
    stakes = (changes**2 + np.square(shown[:CANDIDATES]).mean(axis=0)) * known
    chances = np.minimum(host.kept * (0.25 + (stakes / (stakes.mean(axis=-1, keepdims=True) + 1e-30)) ** 0.75), 1)
    signal, target, row = chosen = np.nonzero(random.random(chances.shape) < chances * known)

    squares = (0.8 * (changes - shown[2]) ** 2 + 0.2 * changes**2) * known
    spells = np.arange(0, rows, _SPELL)
    usual = squares.mean(axis=-1)[signal, target] + 1e-30
    in_spell = (np.add.reduceat(squares, spells, axis=-1) / np.diff(spells, append=rows))[signal, target, row // _SPELL]
    weights = host.weight / (rows * chances[chosen] * (in_spell / usual + 0.02) ** 0.8)
    weights *= 1 + _CAUTION * np.clip(5 * usual / (np.square(changes).mean(axis=-1)[signal, target] + 1e-30) - 4, 0, 1)
    cases, unit = shown[:, *chosen].T, np.sqrt(usual)
    parts = cases[:, CANDIDATES:], cases[:, :CANDIDATES] / unit[:, None], changes[chosen] / unit, weights
    return Cases(*(part.astype("f4", order="C") for part in parts))


def joined(parts: Sequence[Cases]) -> Cases:
    return Cases(*map(np.concatenate, zip(*parts, strict=True)))
