"""`auto` beside the paper's methods and the rules of VPA and KRR, on job logs, with the speed of the replay.

A job is scored if it succeeded, ran 15 s or more, and came after 15 such runs of its application.
"""

import argparse
import time
from bisect import insort
from collections import defaultdict
from pathlib import Path

import numpy as np

from loadvane.cli.output import print_table
from loadvane.jobs.estimator.estimator import Estimator, Replay
from loadvane.jobs.estimator.model import load_prior
from loadvane.jobs.estimator.runs import RUN_TIME, SHORT_RUN, Array, ending
from loadvane.jobs.formats import read_logs
from loadvane.jobs.resources import RESOURCES
from loadvane.jobs.settings import METHODS

MARGIN = 1.15


def rules(replay: Replay, counted: Array, resource: int) -> Array:
    """VPA's 90th percentile and KRR's maximum of the application's whole history, each plus 15%."""
    rows = np.flatnonzero(counted).tolist()
    ends = [(ending(replay.jobs[row]) or row, 1, row) for row in rows]
    submits = [(replay.jobs[row].submit_time or row, 0, row) for row in rows]
    history: dict[str, list[float]] = defaultdict(list)
    bounds = np.full((2, len(counted)), np.nan)
    for _, ended, row in sorted(ends + submits):
        past = history[replay.jobs[row].application]
        if ended:
            insort(past, float(replay.used[row, resource]))
        elif past:
            bounds[:, row] = past[int(0.9 * len(past))] * MARGIN, past[-1] * MARGIN
    return bounds


def miss_and_waste(bound: Array, used: Array) -> str:
    return f"{np.mean(~(bound >= used)):.1%} / {np.nansum((bound - used).clip(min=0)) / used.sum():.2f}"


def counted_and_scored(replay: Replay, resource: int) -> tuple[Array, Array]:
    """The jobs that succeeded and were not very short, and those of them that every method answered."""
    good = np.array([job.status == "completed" for job in replay.jobs]) & (replay.used[:, RUN_TIME] >= SHORT_RUN)
    counted = good & ~np.isnan(replay.used[:, resource])
    return counted, counted & ~np.isnan(replay.estimates[:, resource]).any(axis=1)


def relative_errors(replay: Replay, scored: Array, resource: int) -> Array:
    """Of each of METHODS."""
    used = replay.used[scored, resource]
    return np.abs(replay.estimates[scored, resource] - used[:, None]).sum(axis=0) / used.sum()


def measure(log: Path, prior: Array | None, no_requests: bool) -> list[list[str]]:
    started = time.process_time()
    jobs = list(read_logs([log]))
    for job in jobs if no_requests else ():
        job.requested_time = job.requested_memory = None
    replay = Estimator(prior=prior).learn(jobs)
    seconds = time.process_time() - started
    speeds = [f"{count / seconds:,.0f}" for count in (len(jobs), np.count_nonzero(~np.isnan(replay.upper)))]
    rows = []
    for index, resource in enumerate(RESOURCES):
        used, upper = replay.used[:, index], replay.upper[:, index]
        counted, scored = counted_and_scored(replay, index)
        if scored.any():
            early = counted & ~scored & ~np.isnan(upper)
            errors = relative_errors(replay, scored, index)
            bounds = (miss_and_waste(bound[scored], used[scored]) for bound in (upper, *rules(replay, counted, index)))
            shares = np.mean(used[early] > upper[early]), np.mean(~np.isnan(upper[counted]))
            figures = *(f"{error:.3f}" for error in errors), *bounds, *(f"{share:.1%}" for share in shares)
            rows.append([log.name.split(".")[0], resource, *figures, *speeds])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="+", type=Path)
    parser.add_argument("--no-requests", action="store_true", help="hide the users' time and memory requests")
    parser.add_argument("--prior", type=Path, help="weights from training.job_prior, fitted without these logs")
    args = parser.parse_args()
    prior = load_prior(args.prior) if args.prior else None
    rows = [row for log in args.logs for row in measure(log, prior, args.no_requests)]
    head = "log", "resource", *METHODS, "auto's bound", "VPA", "KRR", "early miss", "answered", "jobs/s", "estimates/s"
    print("Errors are relative; a bound's figures are its miss rate and waste; speed is per second of CPU.")
    print_table(head, rows, "<<")


if __name__ == "__main__":
    main()
