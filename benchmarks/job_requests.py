"""What taking our requests would have done to the jobs of real logs: python -m benchmarks.job_requests LOG..."""

import sys
from bisect import bisect_left
from pathlib import Path

import numpy as np

from loadvane.jobs.advice.advisor import Advisor
from loadvane.jobs.estimator.estimator import Estimator
from loadvane.jobs.formats import read_logs
from loadvane.jobs.record import Job, memory_shares
from loadvane.jobs.resources import RESOURCES

SAMPLE = 3000


def outcomes(log: Path) -> dict[str, list[tuple[float, float, float]]]:
    """Use, the user's request and ours, for an even sample of jobs that completed within the user's own request."""
    jobs = sorted((job for job in read_logs([log]) if job.end_time and job.submit_time), key=lambda job: job.end_time)
    ends = [job.end_time for job in jobs]
    completed = sorted((job for job in jobs if job.status == "completed"), key=lambda job: job.submit_time)
    estimator, learned, found = Estimator(), 0, {"run_time": [], "memory": []}
    for job in completed[:: max(len(completed) // SAMPLE, 1)]:
        estimator.learn_unscored(jobs[learned : (learned := bisect_left(ends, job.submit_time))])
        asked = Job(application=job.application, user=job.user, queue=job.queue, cpus=job.cpus)
        needs = Advisor(estimator).advise(asked).needs
        shares = memory_shares(job.memory_scope, job.cpus, job.tasks, job.nodes)
        for resource, own in ("run_time", job.requested_time), ("memory", (job.requested_memory or 0) / shares):
            if own and 0 < (used := RESOURCES[resource].used(job) or 0) <= own:
                found[resource].append((used, own, needs[resource].safe or np.nan if resource in needs else np.nan))
    return found


def main() -> None:
    print("| Log | Resource | Jobs | Advised | Of those, exceeded | Our lower requests over the users' |")
    for log in map(Path, sys.argv[1:]):
        for resource, rows in outcomes(log).items():
            if rows:
                used, own, ours = np.array(rows).T
                advised = ~np.isnan(ours)
                missed, kept = (used > ours)[advised].mean(), np.fmin(ours, own).sum() / own.sum()
                print(f"| {log.name} | {resource} | {len(used)} | {advised.mean():.0%} | {missed:.1%} | {kept:.2f} |")


if __name__ == "__main__":
    main()
