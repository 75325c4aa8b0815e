"""`loadvane backtest` as a whole command, reading and writing included, on a simulated host's three signals."""

import argparse
import contextlib
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.cost import cost
from harness.processes import LOADVANE
from loadvane.common.arrays import Floats
from loadvane.common.units import parse_duration

RUNS = {
    "`auto`": ["--methods", "auto", "--horizons", "1m,5m,15m,1h"],
    "`auto`, `--predictions`": ["--methods", "auto", "--horizons", "1m,5m,15m,1h", "--predictions", "predictions.csv"],
    "Nine methods, `--html`": ["--html", "report.html"],
}


def samples(seconds: float, interval: float, start: float = 1_700_000_000) -> Floats:
    """Rows of a time and the three signals: a daily cycle with noise, and times that jitter by a second."""
    random = np.random.default_rng(0)
    times = start + np.arange(0, seconds, interval)
    noise = np.convolve(random.normal(size=len(times) + 40), 0.85 ** np.arange(41), "valid")
    busy = np.clip(0.4 + 0.2 * np.sin(times * 2 * np.pi / 86_400) + 0.03 * noise, 0, 1)
    free = 4096 * np.round(4e6 * (1 - busy / 2) + random.normal(0, 1e4, len(times)))
    return np.column_stack([times + random.integers(-1, 2, len(times)), 8 * busy, free, 1 - busy])


def write_trace(path: Path, seconds: float, interval: float) -> int:
    """Returns the number of values."""
    rows = samples(seconds, interval)
    np.savetxt(path, rows, "%d,%.2f,%d,%.6f", header="timestamp,load_avg,free_mem,cpu_idle", comments="")
    return rows[:, 1:].size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spans", metavar="SPAN", nargs="*", default=["1d", "365d"])
    parser.add_argument("--interval", type=parse_duration, default=60)
    arguments = parser.parse_args()
    print("| Trace | Run | CPU | Values a second | Peak memory |\n|---|---|--:|--:|--:|")
    for span in arguments.spans:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            values = write_trace(Path("trace.csv"), parse_duration(span), arguments.interval)
            for name, flags in RUNS.items():
                _, cpu, memory = cost(*LOADVANE, "backtest", "trace.csv", *flags)
                print(f"| {span} | {name} | {cpu:.2f} s | {values / cpu:,.0f} | {memory:.0f} MiB |", flush=True)


if __name__ == "__main__":
    main()
