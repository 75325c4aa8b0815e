"""Advice for the next run of a job that is in the report, from its user's latest runs."""

from collections.abc import Sequence

from loadvane.jobs.advice.advisor import Advisor
from loadvane.jobs.estimator.answer import Answer, Need
from loadvane.jobs.estimator.estimator import Estimator
from loadvane.jobs.estimator.runs import ending, in_order_of_ending
from loadvane.jobs.families import family_of
from loadvane.jobs.record import Job, fuller, memory_shares
from loadvane.jobs.settings import EstimateSettings

MOST_JOBS = 10_000
ONE_PROCESS = "if it runs as one process, and not with MPI"


class LatestJobs:
    """Each run once, and only the latest MOST_JOBS."""

    def __init__(self) -> None:
        self._runs: dict[str | int, Job] = {}
        self._added = 0

    def add(self, job: Job) -> None:
        self._added += 1
        key = job.identity() or self._added
        self._runs[key] = fuller(self._runs.get(key, job), job)
        if len(self._runs) > 2 * MOST_JOBS:
            self._runs = dict(sorted(self._runs.items(), key=lambda run: ending(run[1]) or 0)[-MOST_JOBS:])

    def in_order(self) -> list[Job]:
        return in_order_of_ending(self._runs.values())[-MOST_JOBS:]


def advise_again(history: Sequence[Job], runs: Sequence[Job], settings: EstimateSettings) -> list[Answer]:
    """For each of `runs`, what to ask for when it is run again. A cut of its CPUs holds for ONE_PROCESS."""
    families = {family_of(job.application) for job in runs}
    estimator = Estimator(settings)
    estimator.learn_unscored(job for job in history if family_of(job.application) in families)
    asked = [
        Job(application=job.application, user=job.user, queue=job.queue, gpus=job.gpus, tasks=job.tasks or 1)
        for job in runs
    ]
    return Advisor(estimator).advise_each(asked)


def advised(answer: Answer, resource: str) -> tuple[float | None, str]:
    """The safe request, with memory as that of the whole job, and the reason for it."""
    need = answer.needs.get(resource, Need(reason="no completed run measured it"))
    if resource != "memory" or not need.safe:
        return need.safe, need.reason
    cpus = answer.needs.get("cpu", Need()).safe or answer.cpus
    shares = memory_shares(answer.memory_scope, cpus, answer.tasks, answer.nodes)
    return need.safe * shares, need.reason + answer.memory_unit.replace("/", " per ")
