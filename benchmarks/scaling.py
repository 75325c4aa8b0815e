"""Each command on a small input, a usual one, and ten times that."""

import contextlib
import shutil
import statistics
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.backtest_speed import write_trace
from benchmarks.cost import LOADVANE, cost
from benchmarks.job_speed import usual_dump

SCALES = (0.1, 1, 10)
DAYS, JOBS, PROGRAMS = 7, 5000, 30
COMMANDS = {
    "backtest trace.csv --html out.html": f"{DAYS} days at 60 s",
    "fit trace.csv": f"{DAYS} days at 60 s",
    "jobs read sacct.txt": f"{JOBS:,} jobs",
    "jobs estimate sacct.txt": f"{JOBS:,} jobs",
    "jobs backtest sacct.txt --html out.html": f"{JOBS:,} jobs",
    "programs classify bin": f"{PROGRAMS} programs",
}


def prepare(scale: float) -> None:
    write_trace(Path("trace.csv"), DAYS * 86400 * scale, 60)
    usual_dump(Path(), round(JOBS * scale)).rename("sacct.txt")
    Path("bin").mkdir()
    for number in range(round(PROGRAMS * scale)):
        shutil.copy(shutil.which(("tar", "gzip", "sort")[number % 3]), f"bin/{number}")


def main() -> None:
    costs = []
    for scale in SCALES:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            with ProcessPoolExecutor(1) as apart:  # or its memory would count as each command's
                apart.submit(prepare, scale).result()
            costs.append([cost(*LOADVANE, *command.split()) for command in COMMANDS])
    print("| Command | Usual input | A tenth | Usual | Ten times |\n|---|---|--:|--:|--:|")
    for (command, size), *each in zip(COMMANDS.items(), *costs, strict=True):
        print(f"| `{command}` | {size} |", *(f"{one.cpu:.2f} s, {one.peak_mib:.0f} MiB |" for one in each))
    with tempfile.TemporaryDirectory() as folder:
        for words in ["--help"], ["run", "--state.dir", folder, "--", "true"]:
            print(f"{words[0]}: {statistics.median(cost(*LOADVANE, *words).wall for _ in range(21)) * 1000:.0f} ms")


if __name__ == "__main__":
    main()
