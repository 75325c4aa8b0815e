"""Replay Nextflow traces under the config that `jobs estimate` prints for them.

python -m benchmarks.workflow_advice TRACE.csv.gz ...

A trace is gzipped, has semicolons and raw units, and holds several runs of one pipeline, one after another.
"""

import argparse
import csv
import gzip
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from harness.nextflow import Config
from harness.processes import LOADVANE

Task = dict[str, str]
Requests = Callable[[Task, str, int], float]  # for a task, directive and attempt

NF_CORE_RETRIES = 1
LEAST_SAVING = 0.8
GROWTH = 10


def read_runs(path: Path) -> list[list[Task]]:
    """`task_id` starts again in each run of the pipeline."""
    runs: list[dict[str, Task]] = [{}]
    with gzip.open(path, "rt") as file:
        for task in csv.DictReader(file, delimiter=";"):
            if task["task_id"] in runs[-1]:
                runs.append({})
            runs[-1][task["task_id"]] = task
    return [list(run.values()) for run in runs]


def learn(tasks: list[Task]) -> Config:
    with tempfile.NamedTemporaryFile("w", suffix=".csv") as trace:
        writer = csv.DictWriter(trace, list(tasks[0]), delimiter=";")
        writer.writeheader()
        writer.writerows(tasks)
        trace.flush()
        command = [*LOADVANE, "jobs", "estimate", trace.name, "--format", "nextflow"]
        result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    return Config(result.stdout)


def original(task: Task, directive: str, attempt: int) -> float:
    """nf-core multiplies each request by the attempt."""
    return float(task[directive]) / (1000 if directive == "time" else 1) * attempt


def replay(tasks: list[Task], requests: Requests, retries: int, growth: int = 1) -> tuple[float, int, set[int]]:
    """The GB-hours reserved, the attempts killed and the tasks lost. A killed attempt costs the whole run time."""
    reserved, kills, lost = 0.0, 0, set()
    for number, task in enumerate(tasks):
        # A task that failed by itself has no peak. It fails again, and the pipeline ignores it again.
        memory, seconds = (0 if task[name] == "-" else float(task[name]) for name in ("peak_rss", "realtime"))
        memory, seconds = memory * growth, seconds / 1000
        for attempt in range(1, retries + 2):
            limit = requests(task, "memory", attempt)
            reserved += limit / 2**30 * seconds / 3600
            if memory <= limit and seconds <= requests(task, "time", attempt):
                break
            kills += 1
        else:
            lost.add(number)
    return reserved, kills, lost


def report(label: str, config: Config, tasks: list[Task]) -> bool:
    def advised(task: Task, directive: str, attempt: int) -> float:
        return config.request(task["process"], directive, attempt) or original(task, directive, attempt)

    passed = True
    for growth in (1, GROWTH):
        before, _, lost_before = replay(tasks, original, NF_CORE_RETRIES, growth)
        # The config allows more retries, but a process's label may overrule that.
        after, kills, lost = replay(tasks, advised, NF_CORE_RETRIES, growth)
        saving = 1 - after / before
        print(
            f"{label}, {len(tasks)} tasks, memory x{growth}: {before:.1f} -> {after:.1f} GB-hours ({saving:.1%} saved),"
            f" {kills} attempts killed, {len(lost - lost_before)} tasks lost that the original requests kept,"
            f" {len(lost_before)} lost by those"
        )
        passed &= lost <= lost_before and (growth > 1 or saving >= LEAST_SAVING)
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("traces", type=Path, nargs="+", metavar="TRACE")
    passed = True
    for path in parser.parse_args().traces:
        runs = read_runs(path)
        tasks = [task for run in runs for task in run]
        passed &= report(f"{path.name}, learned from all {len(runs)} runs", learn(tasks), tasks)
        for first in range(1, min(len(runs), 4)):
            split = sum(map(len, runs[:first]))
            report(f"{path.name}, learned from the first {first}", learn(tasks[:split]), tasks[split:])
    sys.exit(not passed)


if __name__ == "__main__":
    main()
