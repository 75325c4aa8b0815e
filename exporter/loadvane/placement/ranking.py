"""Ranks nodes by their chance of having room, then by their spare CPU, and gives the reason for each rank."""

from collections.abc import Callable, Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from loadvane.common.units import human_cores, human_duration, human_size
from loadvane.placement.room import Node, Room

LIKELY = 0.5
_CHANCE_TIE = 0.02
_SPARE_TIE = 0.01  # of the leader's figure
_UNKNOWN, _TOO_SMALL, _TAKEN = LIKELY, -1, -2  # used in place of a chance
_SAFE = 0.9


class Ranked(NamedTuple):
    node: Node
    jobs: int  # booked on it
    chance: float | None  # of room for them all, or for one where it has none
    large_enough: bool
    fits: bool  # in what is free on average


class Ranking(NamedTuple):
    choices: list[Node]  # one for each job; none if no node is large enough
    nodes: list[Ranked]  # the best first


def rank(nodes: Sequence[Node], cpu: float, memory: float, count: int, random: Random) -> Ranking:
    """Each job is booked on its node before the next is placed. Near-ties are drawn, so that separate calls spread."""
    jobs = [0] * len(nodes)
    scores = np.array([_score(node.room, cpu, memory, 1) for node in nodes]).reshape(-1, 3).T.copy()
    large_enough = (scores[0] > _TOO_SMALL).tolist()
    choices = []
    for _ in range(count if any(large_enough) else 0):
        choices.append(best := _draw(scores, random))
        jobs[best] += 1
        scores[:, best] = _score(nodes[best].room, cpu, memory, jobs[best] + 1)

    order = list(dict.fromkeys(choices))
    scores[0, order] = _TAKEN
    while len(order) < len(nodes):
        order.append(_draw(scores, random))
        scores[0, order[-1]] = _TAKEN

    def ranked(index: int) -> Ranked:
        times = max(jobs[index], 1)
        chance = nodes[index].room.chance(times * cpu, times * memory)
        fits = _score(nodes[index].room, cpu, memory, times)[2] >= 1
        return Ranked(nodes[index], jobs[index], chance, large_enough[index], fits)

    return Ranking([nodes[index] for index in choices], [ranked(index) for index in order])


def _score(room: Room, cpu: float, memory: float, jobs: int) -> tuple[float, float, float]:
    """The chance of room for this many jobs; the work left for the last; and the share of their needs that is met."""
    supplies = ((room.cpu, cpu), (room.memory, memory))
    met = min((supply.expected / (jobs * need) for supply, need in supplies if need > 0), default=1)
    chance = room.chance(jobs * cpu, jobs * memory)
    if any(need > supply.total for supply, need in supplies):
        chance = _TOO_SMALL
    elif chance is None:
        chance = _UNKNOWN if met >= 1 else 0
    return chance, (room.cpu.expected - (jobs - 1) * cpu) * room.speed, met


def _draw(scores: np.ndarray[tuple[int, ...], np.dtype[np.float64]], random: Random) -> int:
    chances, spare, met = scores
    best = chances.max()
    (near,) = (chances >= best - _CHANCE_TIE).nonzero()
    # Where no node has a real chance, the job goes where it overbooks least.
    figures = (spare if best > _CHANCE_TIE else met)[near]
    most = figures.max()
    (tied,) = (figures >= most - _SPARE_TIE * abs(most)).nonzero()
    return int(near[tied[random.randrange(len(tied))]])


def reason(ranked: Ranked, cpu: float, memory: float) -> str:
    room, jobs = ranked.node.room, max(ranked.jobs, 1)
    writers: dict[str, Callable[[float], str]] = {"CPU": human_cores, "memory": human_size}
    resources = {"CPU": (room.cpu, jobs * cpu), "memory": (room.memory, jobs * memory)}
    for name, (supply, need) in resources.items():
        if need > supply.total:
            return (
                f"{'overbooked' if ranked.large_enough else 'too small'}: it has {writers[name](supply.total)} in all"
            )
    if ranked.chance is None:
        short = [name for name, (supply, need) in resources.items() if need > supply.expected]
        return f"too little history; {'short of ' + ' and '.join(short) if short else 'it has room'} for now"

    chances = {name: supply.chance(need) or 0 for name, (supply, need) in resources.items()}
    name = min(chances, key=chances.__getitem__)
    supply, write = resources[name][0], writers[name]
    if chances[name] >= _SAFE:
        text = "it has room"
    else:
        text = f"{'may run' if chances[name] >= LIKELY else 'will likely run'} short of {name}"
        text += f": at worst {write(supply.worst or 0)} free"
    return f"{text}; it can see only {human_duration(room.covered)} ahead" if room.covered < room.duration else text
