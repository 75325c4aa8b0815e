"""Training cases: the gate's inputs and candidates on a host, and the change that followed."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from loadvane.forecast.live.block import REFIT_ROWS, Block, Shape, join_segments
from loadvane.forecast.live.methods.auto.candidates import CandidatePool, candidate_names
from loadvane.forecast.live.methods.auto.gate import GateInputs
from loadvane.forecast.live.targets import Outcomes
from training.gate import synthetic

_SYNTHETIC_WEIGHT = 60  # of all made-up hosts together; a recorded series has 1
_CAUTION = 2  # extra weight where the last value is hard to beat: losing to it is worse than winning is good
_CHUNK = 1500  # rows; each chunk of a series counts nearly alike, so that the gate does not overfit one incident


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


def synthetic_hosts(random: np.random.Generator, count: int) -> Iterator[Host]:
    for _ in range(count):
        interval, rows = random.choice([5, 15, 15, 15, 60, 60, 300]), random.choice([700, 700, 2500, 5000])
        horizons = (1, 5, 15, 60) if interval > 15 else (1, 4, 20, random.choice([60, 240]))
        shape = Shape(interval, 1, horizons, (random.choice([15, 60, 240]),))
        yield Host(shape, 0, synthetic.signal(random, rows, interval)[:, None], _SYNTHETIC_WEIGHT / count, 0.12)


def cases_of(random: np.random.Generator, host: Host) -> Cases:
    shape, rows = host.shape, len(host.values)
    outcomes, names = Outcomes(shape).at(host.values), candidate_names()
    pool, gate_inputs, parts = CandidatePool(shape), GateInputs(names), []
    for tick in range(0, rows, REFIT_ROWS):
        part, time = slice(tick, tick + REFIT_ROWS), host.start + tick * shape.interval
        features = pool.update(Block(tick, time, shape.interval, host.values[part], outcomes[part]))
        parts.append((features.stack(names).astype("f4"), gate_inputs.of(features).astype("f4")))
    candidates, inputs = join_segments(parts)
    changes = np.full(candidates.shape[1:], np.nan)
    for target, reach in enumerate(shape.reach):
        changes[:, target, :-reach] = (outcomes[reach:, :, target] - host.values[:-reach]).T
    known, changes = ~np.isnan(changes), np.nan_to_num(changes)

    # Importance sampling: rows with small changes are mostly left out, and those that stay get more weight.
    sizes = (changes**2 + np.square(candidates).mean(axis=0)) * known
    chances = np.minimum(host.kept * (0.25 + (sizes / (sizes.mean(axis=-1, keepdims=True) + 1e-30)) ** 0.75), 1)
    signal, target, row = chosen = np.nonzero(random.random(chances.shape) < chances * known)

    squares = (0.8 * (changes - candidates[names.index("cautious_regression")]) ** 2 + 0.2 * changes**2) * known
    chunks = np.arange(0, rows, _CHUNK)
    usual = squares.mean(axis=-1)[signal, target] + 1e-30
    in_chunk = (np.add.reduceat(squares, chunks, axis=-1) / np.diff(chunks, append=rows))[signal, target, row // _CHUNK]
    weights = host.weight / (rows * chances[chosen] * (in_chunk / usual + 0.02) ** 0.8)
    weights *= 1 + _CAUTION * np.clip(5 * usual / (np.square(changes).mean(axis=-1)[signal, target] + 1e-30) - 4, 0, 1)
    unit = np.sqrt(usual)
    columns = inputs[:, *chosen].T, (candidates[:, *chosen] / unit).T, changes[chosen] / unit, weights
    return Cases(*(part.astype("f4", order="C") for part in columns))


def joined(parts: Sequence[Cases]) -> Cases:
    return Cases(*map(np.concatenate, zip(*parts, strict=True)))
