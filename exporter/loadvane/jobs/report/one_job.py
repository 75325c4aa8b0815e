"""One job's efficiency, as Slurm's seff gives it, and the advice for its next run."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import msgspec

from loadvane.common.errors import InputError
from loadvane.jobs.estimator.answer import Answer
from loadvane.jobs.families import family_of
from loadvane.jobs.record import Job, Status
from loadvane.jobs.report.next_run import LatestJobs, advise_again
from loadvane.jobs.report.usage import MeasuredGpus, held, measured
from loadvane.jobs.settings import EstimateSettings

_BATCH = 1000


class ResourceUse(msgspec.Struct):
    """In seconds, cores, bytes or GPUs. None is unknown."""

    held: float | None
    used: float | None
    efficiency: float | None


class RunEfficiency(msgspec.Struct):
    job_id: str | None
    application: str
    user: str | None
    account: str | None
    status: Status
    nodes: int | None
    gpu_type: str | None
    cpu_time: float | None
    resources: dict[str, ResourceUse]


class JobEfficiency(msgspec.Struct):
    runs: list[RunEfficiency]  # oldest first. An array has several, and so has a job that was requeued.
    advice: Answer  # for the last of them


def find_job(jobs: Iterable[Job], job_id: str) -> tuple[list[Job], list[Job]]:
    """The runs with this id, and its user's runs of the same family. The input may be a pipe, so it is read once."""
    found, jobs = LatestJobs(), iter(jobs)
    parts = tuple(job_id + mark for mark in "_+[.")  # the tasks of an array, or PBS's `7.server`
    with tempfile.TemporaryFile() as file:
        batches = 0
        while batch := list(islice(jobs, _BATCH)):
            pickle.dump(batch, file)
            batches += 1
            for job in batch:
                if job.job_id and (job.job_id == job_id or job.job_id.startswith(parts)):
                    found.add(job)
        if not (runs := found.in_order()):
            raise no_such_job(job_id)
        file.seek(0)
        return runs, runs_like(runs[-1], (job for _ in range(batches) for job in pickle.load(file)))


def no_such_job(job_id: str) -> InputError:
    return InputError(f"no finished job has the id {job_id[:40]!r}: it may still be running, or be another user's")


def runs_like(job: Job, jobs: Iterable[Job]) -> list[Job]:
    alike, family = LatestJobs(), family_of(job.application)
    for other in jobs:
        if other.user == job.user and family_of(other.application) == family:
            alike.add(other)
    return alike.in_order()


def job_efficiency(
    runs: Sequence[Job], history: Sequence[Job], gpus: MeasuredGpus, settings: EstimateSettings
) -> JobEfficiency:
    described = [
        RunEfficiency(
            *(job.job_id, job.application, job.user, job.account or job.group, job.status, job.nodes, job.gpu_type),
            cpu_time=job.cpu_time,
            resources=dict(_resources(job, gpus.include(job))),
        )
        for job in runs
    ]
    return JobEfficiency(described, advise_again(history, runs[-1:], settings)[0])


def _resources(job: Job, gpus_are_measured: bool) -> Iterator[tuple[str, ResourceUse]]:
    (cpus, memory, gpus), (busy_cpus, peak, busy_gpus) = held(job), measured(job)
    amounts = {"run_time": (job.requested_time, job.run_time), "cpu": (cpus, busy_cpus), "memory": (memory, peak)}
    if gpus:
        amounts |= {"gpu": (gpus, busy_gpus if gpus_are_measured else None), "gpu_memory": (None, job.gpu_memory)}
    for name, (whole, used) in amounts.items():
        yield name, ResourceUse(whole, used, used / whole if whole and used is not None else None)
