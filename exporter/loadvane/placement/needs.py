"""What the job needs, each figure with its source. The user's own come first, then history, then a guess."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import msgspec

from loadvane.jobs.estimator.answer import Answer
from loadvane.jobs.record import memory_shares


class Figure(msgspec.Struct, frozen=True):
    value: float
    source: str
    measured: bool = False  # from runs of this very application


Figures = Mapping[str, Figure]


class Needs(NamedTuple):
    run_time: Figure  # seconds at speed 1
    cpu: Figure  # cores
    memory: Figure  # bytes


# Every job needs some memory: with none, a node that is about to run out of it would have room.
_ASSUMED = Needs(Figure(3600, "assumed"), Figure(1, "assumed"), Figure(100 << 20, "assumed"))
_OTHERS = {"similar_name": "similar applications", "user": "the user's other jobs", "site": "all jobs"}


def settle(given: Mapping[str, float], estimated: Figures, guess_cpu: Callable[[], Figure | None]) -> Needs:
    figures = {**estimated, **{resource: Figure(value, "given", measured=True) for resource, value in given.items()}}
    if not ("cpu" in figures and figures["cpu"].measured) and (guess := guess_cpu()):
        figures["cpu"] = guess
    return _ASSUMED._replace(**{str(resource): figure for resource, figure in figures.items()})


def from_answer(answer: Answer) -> Figures:
    """Too little time or memory ends a job, so those are the safe bounds. Too little CPU only slows it."""
    figures = {}
    for resource, need in answer.needs.items():
        value = need.estimate if resource == "cpu" else need.upper
        if value is not None and resource == "memory":
            value *= memory_shares(
                answer.memory_scope, answer.cpus, answer.tasks, answer.nodes
            )  # all of it, on one node
        if value is not None:
            own = need.basis == "application"
            source = f"{answer.runs} runs" if own else _OTHERS.get(need.basis, need.basis)
            figures[resource] = Figure(value, f"from {source}", own)
    return figures
