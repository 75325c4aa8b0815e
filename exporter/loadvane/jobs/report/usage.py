"""What one job held and what it used, as cores, bytes and GPUs. None is unknown."""

from collections.abc import Iterable, Iterator

from loadvane.jobs.record import Job, memory_shares

Amounts = tuple[float | None, float | None, float | None]


def held(job: Job) -> Amounts:
    return job.cpus, job.allocated_memory or job.requested_memory, job.gpus


def measured(job: Job) -> Amounts:
    """The mean of the cores and GPUs that were busy, and the peak of memory."""
    return job.per_second(job.cpu_time), _peak_memory(job), job.per_second(job.gpu_time)


def _peak_memory(job: Job) -> float | None:
    """On all its nodes, as if each were as full as the fullest."""
    if not job.memory or (job.memory_scope == "task" and not job.tasks and job.cpus != 1):
        return None
    return job.memory * memory_shares(job.memory_scope, job.cpus, job.tasks, job.nodes)


class MeasuredGpus:
    """The kinds of GPU whose use is measured. Slurm writes zero for the others, so it takes a job that was busy.

    GPU memory proves nothing: on a MIG slice, Slurm may read that but cannot read how busy the slice is.
    """

    def __init__(self) -> None:
        self.kinds: set[str] = set()

    def watch(self, jobs: Iterable[Job]) -> Iterator[Job]:
        for job in jobs:
            if job.gpus and job.gpu_time:
                self.kinds.add(gpu_kind(job))
            yield job

    def include(self, job: Job) -> bool:
        return gpu_kind(job) in self.kinds


def gpu_kind(job: Job) -> str:
    """GPUs of one kind are either all measured or not at all. Where types are not recorded, the queue stands in."""
    return f"type {job.gpu_type}" if job.gpu_type else f"queue {job.queue}"
