"""The Job record: one finished run, whichever log it came from."""

from typing import Annotated, Literal

import msgspec

Status = Literal["completed", "failed", "cancelled", "timeout", "out_of_memory"]
MemoryScope = Literal["job", "task", "cpu", "node"]  # the whole job's, or that of its largest task, CPU or node
MemoryFlag = Literal["node", "cpu"]  # --mem or --mem-per-cpu: sbatch refuses a job that has both
UNNAMED = "unnamed"  # the application of a job whose log has no name for it

MAX_NAME_LENGTH = 256
LARGEST_AMOUNT = 1e18
LARGEST_COUNT = 10**9
Amount = Annotated[float, msgspec.Meta(ge=0, le=LARGEST_AMOUNT)]
Count = Annotated[int, msgspec.Meta(ge=1, le=LARGEST_COUNT)]
Cpus = Count | Annotated[float, msgspec.Meta(ge=0.001, le=LARGEST_COUNT)]  # Kubernetes gives out parts of a CPU


def application_name(written: str) -> str:
    return written[:MAX_NAME_LENGTH] or UNNAMED


def cpu_count(amount: float | None) -> float | None:
    """To a thousandth of a CPU. A whole count is an int, so that it is written without a decimal point."""
    rounded = round(amount or 0, 3)
    return (rounded if rounded % 1 else int(rounded)) or None


def memory_shares(scope: MemoryScope, cpus: float | None, tasks: int | None, nodes: int | None) -> float:
    """How many times a job holds the memory figure that its log records."""
    return {"job": 1, "task": tasks, "cpu": cpus, "node": nodes}[scope] or 1


class Job(msgspec.Struct, kw_only=True, gc=False, forbid_unknown_fields=True):
    """Units are seconds and bytes, times are Unix seconds, and None is unknown."""

    job_id: str | None = None
    application: str
    status: Status = "completed"
    run_time: Amount | None = None
    memory: Amount | None = None  # as the log records it: see memory_scope
    cpu_time: Amount | None = None  # summed over all CPUs
    user: str | None = None
    group: str | None = None
    account: str | None = None  # or project: what the job is charged to
    queue: str | None = None
    submit_time: Amount | None = None
    start_time: Amount | None = None
    end_time: Amount | None = None
    cpus: Cpus | None = None
    tasks: Count | None = None
    nodes: Count | None = None
    memory_scope: MemoryScope = "job"
    requested_time: Amount | None = None
    requested_memory: Amount | None = None  # for the whole job
    gpus: Count | None = None  # on all its nodes
    gpu_type: str | None = None
    gpu_time: Amount | None = None  # seconds of full use, summed over all GPUs
    gpu_memory: Amount | None = None  # the peak, summed over all GPUs
    arguments: tuple[str, ...] | None = None
    input_size: Amount | None = None
    host: str | None = None
    job_name: str | None = None  # the scheduler's, where `application` is a workflow's process or rule instead
    memory_sampled: bool = False  # the scheduler looked only now and then, so it may have missed a short peak
    memory_samples: Count | None = None  # how often it looked, if that is known
    # What only Slurm tells.
    requested_memory_scope: MemoryFlag | None = None
    allocated_memory: Amount | None = None  # for the whole job, where it differs from the request
    memory_per_cpu: Amount | None = None  # the least --mem-per-cpu that holds every step, however the tasks are spread
    reserved_memory: Amount | None = None  # on a node, by steps that had a --mem of their own
    parallel_steps: bool = False
    time_filled_in: bool = False  # by our job_submit.lua, since the user gave none
    memory_filled_in: bool = False
    # What only `loadvane run` measures.
    executable: str | None = None
    user_time: Amount | None = None
    system_time: Amount | None = None
    read_bytes: int | None = None
    written_bytes: int | None = None

    def per_second(self, total: float | None) -> float | None:
        """The mean over the run: the cores in use, for the CPU time."""
        return total / self.run_time if total is not None and self.run_time else None

    def has_id_and_time(self) -> bool:
        return self.job_id is not None and self._moment() is not None

    def identity(self) -> str | None:
        """What every record of this run shares and no other run has. None where the record cannot tell."""
        moment, name = self._moment(), self.job_name or self.application
        if self.job_id is None and moment is None:
            return None
        if self.job_id is not None and moment is not None:
            return f"{self.job_id} {moment:.0f} {name}"  # ids alone are reused
        # Slurm's ids are seldom reused, and its records of one job may differ in all figures but the run time.
        from_slurm = self.job_id is not None and self.memory_scope in ("task", "node")
        host, figures = (None, self.figures()[:1]) if from_slurm else (self.host, self.figures())
        return repr((name, self.job_id, host, *(figure and float(figure) for figure in (moment, *figures))))

    def _moment(self) -> float | None:
        return self.start_time or self.end_time or self.submit_time

    def figures(self) -> tuple[float | None, float | None, float | None]:
        return self.run_time, self.memory, self.cpu_time


def fuller(one: Job, other: Job) -> Job:
    """Of two records of a run, the one that counts, in whichever order they are given."""
    return one if one == other else max(one, other, key=_fullness)


def _fullness(job: Job) -> tuple[int, bool, bool, int, str]:
    unknown = (fields := msgspec.structs.astuple(job)).count(None)
    as_text = repr([float(value) if isinstance(value, int) else value for value in fields])
    return -job.figures().count(None), job.memory_scope == "node", job.job_name is not None, -unknown, as_text
