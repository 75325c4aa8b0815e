"""`loadvane forecast` as a whole command, a day ahead, on a CSV file with four weeks of series at 5 minutes."""

import argparse
import contextlib
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.cost import cost
from harness.processes import LOADVANE

RUNS = {
    "Text": [],
    "`--output`": ["--output", "paths.csv"],
    "`--html`": ["--html", "page.html"],
    "`--json`": ["--json"],
}
STEP, SAMPLES = 300, 4 * 7 * 288


def write_series(path: Path, count: int, names: Sequence[str] = ()) -> None:
    """Each has a daily cycle, a random walk and noise."""
    random, times = np.random.default_rng(0), 1_700_000_100 + STEP * np.arange(SAMPLES)
    cycles = random.uniform(0, 20, count) * np.sin(times[:, None] * 2 * np.pi / 86_400 + random.uniform(0, 6, count))
    values = 50 + cycles + random.normal(0, 0.1, cycles.shape).cumsum(axis=0) + random.normal(size=cycles.shape)
    header = ",".join(["timestamp", *(names or (f"series{number}" for number in range(count)))])
    np.savetxt(path, np.column_stack([times, values]), "%d" + ",%.4f" * count, header=header, comments="")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", metavar="SERIES", nargs="*", type=int, default=[100, 1000])
    print("| Series | Run | CPU | Peak memory |\n|--:|---|--:|--:|")
    for count in parser.parse_args().counts:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            write_series(Path("series.csv"), count)
            for name, flags in RUNS.items():
                _, cpu, memory = cost(*LOADVANE, "forecast", "series.csv", "--ahead", "1d", "--above", "90", *flags)
                print(f"| {count:,} | {name} | {cpu:.1f} s | {memory:.0f} MiB |", flush=True)


if __name__ == "__main__":
    main()
