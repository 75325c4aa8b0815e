"""The Job record: one finished run, whichever log it came from."""

from typing import Literal, get_args

import msgspec

Status = Literal["completed", "failed", "cancelled", "timeout", "out_of_memory"]
Resource = Literal["run_time", "memory", "cpu"]
RESOURCES: tuple[Resource, ...] = get_args(Resource)


class Job(msgspec.Struct, kw_only=True, gc=False):
    """Units are seconds and bytes, times are Unix seconds, and None is unknown."""

    job_id: str | None = None
    application: str
    status: Status = "completed"
    run_time: float | None = None
    memory: float | None = None  # as the log records it: see memory_scope
    cpu_time: float | None = None  # summed over all CPUs
    user: str | None = None
    group: str | None = None
    queue: str | None = None
    submit_time: float | None = None
    start_time: float | None = None
    end_time: float | None = None
    cpus: int | None = None
    tasks: int | None = None
    nodes: int | None = None
    memory_scope: Literal["job", "task", "cpu"] = "job"
    requested_time: float | None = None
    requested_memory: float | None = None  # for the whole job
    arguments: tuple[str, ...] | None = None
    input_size: float | None = None
    host: str | None = None
    # What only `loadvane run` measures.
    executable: str | None = None
    user_time: float | None = None
    system_time: float | None = None
    read_bytes: int | None = None
    written_bytes: int | None = None

    def used(self, resource: Resource) -> float | None:
        if resource == "cpu":
            return self.cpu_time / self.run_time if self.cpu_time is not None and self.run_time else None
        return self.run_time if resource == "run_time" else self.memory
