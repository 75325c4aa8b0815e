"""What runs programs, or reads them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.programs.measures import usable
from benchmarks.scaling.rows import Rows, command

PROGRAMS, PROCESSES = 30, 30
SIZES = range(20_000, 200_000)  # alike, so that their number is all that grows


@contextmanager
def programs(scale: float) -> Iterator[list[Path]]:
    alike = [path for path in usable([Path("/usr/bin")]) if path.stat().st_size in SIZES]
    count = round(PROGRAMS * scale)
    assert len(alike) >= count, f"/usr/bin has under {count} programs of a usual size"
    yield [alike[place * len(alike) // count] for place in range(count)]


@contextmanager
def process_tree(scale: float) -> Iterator[list[str]]:
    yield ["sh", "-c", "sleep 5 & " * round(PROCESSES * scale) + "wait"]


ROWS = [
    Rows(f"{PROCESSES} processes, for 5 s", process_tree, {"run": command("run --state.dir=state --")}),
    Rows(
        f"{PROGRAMS} programs",
        programs,
        {"programs classify": command("programs classify"), "programs cluster": command("programs cluster")},
    ),
]
