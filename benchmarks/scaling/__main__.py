import argparse
import contextlib
import os
import tempfile

from benchmarks import scaling
from benchmarks.cost import Cost, cost
from benchmarks.scaling import fleet, hosts, jobs, programs, series
from benchmarks.scaling.rows import Rows
from harness.processes import LOADVANE

SCALES = 0.1, 1, 10
EVERY = [*hosts.ROWS, *series.ROWS, *jobs.ROWS, *programs.ROWS, *fleet.ROWS]


def measure(rows: Rows, names: list[str], scale: float) -> list[Cost]:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), rows.prepare(scale) as prepared:
        costs = []
        for name in names:
            os.environ["XDG_CACHE_HOME"] = tempfile.mkdtemp(dir=folder)  # so that each command's call is its first
            costs.append(rows.measures[name](prepared))
        return costs


def cell(one: Cost) -> str:
    cpu = f"{one.cpu:.2f} s" if one.cpu >= 0.05 else f"{one.cpu * 1000:.2f} ms"
    return f"{cpu}, {one.peak_mib:.0f} MiB"


def print_table(beginnings: tuple[str, ...]) -> None:
    print("| | Usual input | A tenth | Usual | Ten times | Growth |\n|---|---|--:|--:|--:|--:|")
    growths = []
    for rows in EVERY:
        if not (names := [name for name in rows.measures if name.startswith(beginnings)]):
            continue
        for name, *costs in zip(names, *(measure(rows, names, scale) for scale in SCALES), strict=True):
            _, usual, large = costs
            cpu, memory = large.cpu / usual.cpu, large.peak_mib / usual.peak_mib
            growths.append((max(cpu, memory), name))
            cells = f"`{name}`", rows.usual, *map(cell, costs), f"{cpu:.1f}, {memory:.1f}"
            print("|", " | ".join(cells), "|", flush=True)
    growth, name = max(growths)
    print(f"\nThe worst is `{name}`: ten times the input takes {growth:.1f} times the CPU time or memory.")


def print_starts() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for words in ["--help"], ["run", "--state.dir", folder, "--", "true"]:
            print(f"{words[0]}: {cost(*LOADVANE, *words, repeats=21).wall * 1000:.0f} ms by the clock")


parser = argparse.ArgumentParser("python -m benchmarks.scaling", description=scaling.__doc__)
parser.add_argument("rows", metavar="ROW", nargs="*")
chosen, known = parser.parse_args().rows, [name for rows in EVERY for name in rows.measures]
if unknown := [row for row in chosen if not any(name.startswith(row) for name in known)]:
    parser.error(f"no row begins with {unknown[0]!r}: choose from {', '.join(known)}")
print_table(tuple(chosen or known))
if not chosen:
    print_starts()
