"""What a row of the table is."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from benchmarks.cost import Cost, cost, per_request
from harness.processes import LOADVANE

Measure = Callable[[Any], Cost]
REQUESTS = 31


class Rows(NamedTuple):
    """Rows that share an input. `prepare` makes it at some scale, in an empty folder, and gives what each is handed."""

    usual: str
    prepare: Callable[[float], AbstractContextManager[Any]]
    measures: dict[str, Measure]


def command(line: str) -> Measure:
    """It is handed the rest of its arguments."""
    return lambda arguments: cost(*LOADVANE, *line.split(), *arguments)


def endpoints(daemon: str, *paths: str) -> dict[str, Measure]:
    """Each is handed the running daemon."""

    def asking(path: str) -> Measure:
        return lambda server: per_request(server, [path] * REQUESTS)

    return {f"{daemon} {path.partition('?')[0]}": asking(path) for path in paths}
