"""The resources of a job, in one table. Estimates, scores, metrics, pages and the commands' columns follow from it.

To add a resource, give `Job` a field for it and add a row at the end: stored totals are matched to rows by position.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from loadvane.common.units import human_duration, human_size
from loadvane.jobs.record import Job, Status, memory_shares

RUNS_SCRIPT = Path(__file__).with_name("runs.js")  # draws resources, from `resource_facts`
_WRITERS = {"seconds": human_duration, "bytes": human_size}


@dataclass(frozen=True, kw_only=True)
class Resource:
    title: str
    unit: str  # "seconds", "bytes", or the plural of what is counted
    used: Callable[[Job], float | None]
    requested: Callable[[Job], float | None]  # in the same unit as `used`
    resolution: float  # the model ignores differences far below this amount
    prior: str  # the bundled weights that the model starts from: those of run_time, memory or cpu
    kill_status: Status | None = None  # of a job that was killed because it needed more
    scales_with_speed: bool = False  # a node that is twice as fast needs half as much
    follows_memory_scope: bool = False  # the log may give it for a task, a CPU or a node, and not for the whole job
    optional: bool = False  # most jobs have none, so other applications say nothing of it

    def write(self, amount: float) -> str:
        return _WRITERS[self.unit](amount) if self.unit in _WRITERS else f"{amount:,.2f} {self.unit}"


def _requested_memory(job: Job) -> float | None:
    shares = memory_shares(job.memory_scope, job.cpus, job.tasks, job.nodes)
    return job.requested_memory and job.requested_memory / shares


RESOURCES = {
    "run_time": Resource(
        title="Run time",
        unit="seconds",
        used=lambda job: job.run_time,
        requested=lambda job: job.requested_time,
        resolution=1,
        prior="run_time",
        kill_status="timeout",
        scales_with_speed=True,
    ),
    "memory": Resource(
        title="Memory",
        unit="bytes",
        used=lambda job: job.memory or None,
        requested=_requested_memory,
        resolution=2**20,
        prior="memory",
        kill_status="out_of_memory",
        follows_memory_scope=True,
    ),
    "cpu": Resource(
        title="CPU (cores)",
        unit="cores",
        used=lambda job: job.per_second(job.cpu_time),
        requested=lambda job: job.cpus,
        resolution=0.05,
        prior="cpu",
    ),
    "gpu": Resource(
        title="GPUs busy",
        unit="GPUs",
        used=lambda job: job.per_second(job.gpu_time) or None,  # Slurm writes zero where it cannot measure
        requested=lambda job: job.gpus,
        resolution=0.05,
        prior="cpu",
        optional=True,
    ),
    "gpu_memory": Resource(
        title="GPU memory",
        unit="bytes",
        used=lambda job: job.gpu_memory or None,
        requested=lambda job: None,
        resolution=2**20,
        prior="memory",
        optional=True,
    ),
}


def resource_facts() -> dict[str, dict[str, object]]:
    """The table without its functions, which can be written as JSON."""
    return {
        name: {field: value for field, value in vars(resource).items() if not callable(value)}
        for name, resource in RESOURCES.items()
    }
