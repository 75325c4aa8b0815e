"""What the estimator says of one job."""

from typing import Literal

import msgspec

from loadvane.jobs.record import MemoryScope, memory_shares
from loadvane.jobs.settings import Method

Basis = Literal["application", "similar_name", "user", "site", "executable", "none"]


class SizeLine(msgspec.Struct):
    """A safe request for any input: `base` + `slope` * its bytes. No run had an input above `largest`."""

    base: float
    slope: float
    largest: float


class Need(msgspec.Struct, kw_only=True):
    """One resource, in seconds, bytes or cores."""

    estimate: float | None = None
    upper: float | None = None  # the model's bound, exceeded by the answer's `miss_rate` of jobs
    safe: float | None = None  # that bound within the rules of `jobs.advice`, or None where we cannot vouch for one
    given: float | None = None  # the user's own figure
    request: float | None = None  # what to ask for: `given` if there is one, else `safe`
    method: Method = "auto"
    basis: Basis = "none"
    runs: int = 0  # recent runs of that basis which were weighed
    own_runs: int = 0  # recent successful runs of this application by this user
    given_is_low: bool = False  # over a fifth of the recent runs needed more than `given`, or one was killed at it
    explanation: str = ""  # of `estimate` and `upper`
    reason: str = ""  # for `safe`, or for its absence
    peak: float | None = None  # the most that the runs behind `safe` used
    limit: float | None = None  # the most that they had asked for
    too_little: float | None = None  # a request up to this would have failed one of them
    after_kill: bool = False  # one was killed, and none has completed with more since
    by_input: SizeLine | None = None


class Answer(msgspec.Struct, kw_only=True):
    application: str
    miss_rate: float
    runs: int = 0  # of the application, in the whole history
    user_runs: int = 0
    # The job's layout: as asked, or else the usual one of its recent runs.
    cpus: float | None = None
    tasks: int | None = None
    nodes: int | None = None
    gpus: int | None = None
    memory_scope: MemoryScope = "job"
    needs: dict[str, Need] = {}
    has_steps: bool = False  # that srun started
    parallel_steps: bool = False
    names: int = 0  # among the runs that the requests rest on: several for a family
    memory_per_cpu: float | None = None  # the safe memory as Slurm's --mem-per-cpu, in bytes
    sbatch: list[str] = []  # the requests as flags
    warnings: list[str] = []

    @property
    def memory_shares(self) -> float:
        return memory_shares(self.memory_scope, self.cpus, self.tasks, self.nodes)

    @property
    def memory_unit(self) -> str:
        """What to write after a memory figure that is not the whole job's."""
        shares = {"job": 1, "task": self.tasks, "cpu": self.cpus, "node": self.nodes or 1}[self.memory_scope]
        return "" if 1 in (shares, self.cpus) else "/" + self.memory_scope.replace("cpu", "CPU")
