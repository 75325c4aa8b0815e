"""A Slurm job's memory on its fullest node, and its use of GPUs, worked out from its steps.

Slurm records a step's largest task and the total of its tasks, but enforces its limit on each node.
"""

import heapq
import math
import re
from collections import defaultdict
from collections.abc import Sequence

import msgspec

from loadvane.common.units import MIB
from loadvane.jobs.formats import slurm
from loadvane.jobs.formats.values import between
from loadvane.jobs.record import LARGEST_AMOUNT, LARGEST_COUNT, Job

_SCRIPTS = ("batch", "interactive")  # these run on the job's first node
SHELLS = (*_SCRIPTS, "extern")
_LAUNCHER = re.compile(r"orted|prted|hydra\w*|pmi_proxy|mpispawn")  # MPI daemons, one on each node
_WAITING_SHELL = 8 * MIB
_SHARED_PAGES = 1.1  # shared pages count once for each process, so a job can seem this far above its limit
_LONG_SECONDS, _LONG_SHARE = 60, 0.1  # a step that lasts both is sampled, and matters to its job
_END, _INSTANT, _START = range(3)  # the order of events in one second


class SlurmStep(msgspec.Struct, gc=False):
    """None is unknown."""

    id: str  # what follows the dot
    name: str = ""
    start: float | None = None
    end: float | None = None
    tasks: int | None = None
    cpus: int | None = None
    nodes: int | None = None
    node_list: str = ""
    largest_task: float | None = None
    all_tasks: float | None = None
    allocated_memory: float | None = None  # on all its nodes
    has_memory_flag: bool | None = None
    busy_gpus: float | None = None  # the sum of its tasks' peaks
    gpu_memory: float | None = None
    # Needed only without `largest_task`.
    run_time: float | None = None
    cpu_time: float | None = None


_Load = tuple[SlurmStep, float]  # what a step puts on each of its nodes while it runs


def fill_in_from_steps(job: Job, steps: Sequence[SlurmStep]) -> None:
    """Fills in the job's memory, tasks and use of GPUs, and drops a CPU time that lacks a step's."""
    job.memory_scope, job.memory_sampled = "node", True
    if not steps:
        return
    if job.gpus:
        _describe_gpus(job, job.gpus, steps)
    measured, launched = _measured(steps), [step for step in steps if step.id not in SHELLS]
    if unmeasured := [step for step in steps if not step.largest_task and step.id != "extern" and _is_long(step, job)]:
        # Slurm lost a step's figures, as when a node fails. The other steps' would make the job look idle.
        if lost := any(step.cpu_time == 0 for step in unmeasured):
            job.cpu_time = None
        if lost or any(step.id not in SHELLS for step in unmeasured):
            measured = []
    if not launched and len(measured) < 2:
        if measured:  # most jobs are just a script
            _describe_script(job, measured[0])
        return
    layout = _NodeLayout(job, steps)
    ranks = [step for step in launched if not layout.is_per_node(step)]
    timed = len(launched) < 2 or all(step.start and step.end for step in launched)
    if len(ranks) == 1:
        job.tasks = ranks[0].tasks
    elif timed:
        job.parallel_steps = _peak([(step, 1) for step in ranks]) > 1
        job.tasks = min(round(_peak([(step, step.tasks or 0) for step in ranks])), LARGEST_COUNT) or None
    if reserving := [(step, amount) for step in launched if (amount := layout.reserved(step))]:
        job.reserved_memory = min(layout.peak(reserving), layout.limit, LARGEST_AMOUNT)
    if measured and not (timed and _describe_nodes(job, layout, measured)):
        job.memory, job.memory_scope, job.tasks = max(step.largest_task or 0 for step in measured), "task", None


def _is_long(step: SlurmStep, job: Job) -> bool:
    return (step.run_time or 0) >= max(_LONG_SECONDS, _LONG_SHARE * (job.run_time or 0))


def _describe_gpus(job: Job, gpus: int, steps: Sequence[SlurmStep]) -> None:
    """Slurm keeps each task's peak and not its mean, so the time is the most that the GPUs can have worked."""
    job.gpu_memory = min(_peak([(step, step.gpu_memory or 0) for step in steps]), LARGEST_AMOUNT) or None
    working = [step for step in steps if step.id not in SHELLS] or [step for step in steps if step.id in _SCRIPTS]
    if job.run_time is not None and working and all(step.busy_gpus is not None for step in working):
        busy = sum((step.busy_gpus or 0) * (between(step.start, step.end) or job.run_time) for step in steps)
        job.gpu_time = min(busy, gpus * job.run_time, LARGEST_AMOUNT)


def _measured(steps: Sequence[SlurmStep]) -> list[SlurmStep]:
    """The steps with a memory figure, except shells that only waited for other steps."""
    measured = [step for step in steps if step.largest_task]
    if len(measured) < 2:
        return measured
    working = [step for step in measured if step.id not in SHELLS or (step.largest_task or 0) >= _WAITING_SHELL]
    return working or [max(measured, key=lambda step: step.largest_task or 0)]


def _describe_script(job: Job, step: SlurmStep) -> None:
    memory, cpus = step.largest_task or 0, job.cpus
    if job.nodes in (1, None):
        limit = job.requested_memory or math.inf
    else:
        layout = _NodeLayout(job, [step])
        limit, cpus = layout.limit, cpus and round(layout.cpus_on_node(step))
    job.memory = _within(limit, memory)
    job.memory_per_cpu = job.memory / cpus if cpus else None


def _describe_nodes(job: Job, layout: "_NodeLayout", steps: Sequence[SlurmStep]) -> bool:
    """Sets the memory of the fullest node. Returns False if the steps do not determine it."""
    loads = []
    for step in steps:
        memory, exact = layout.on_fullest_node(step)
        if not exact and memory > layout.limit and job.status == "out_of_memory":
            memory = layout.limit
        if memory > LARGEST_AMOUNT or (not exact and memory > layout.limit):
            return False
        loads.append((step, _within(layout.limit, memory)))
    # The peaks of steps that overlap need not coincide. Only a step above the limit shows that it is not enforced.
    enforced = all(amount <= layout.limit for _, amount in loads)
    total = layout.peak(loads)
    job.memory = min(total, layout.limit if enforced else math.inf, LARGEST_AMOUNT)
    if job.cpus:
        alone = [layout.per_cpu(step, amount) for step, amount in loads]
        together = 0.0
        if len(loads) > 1:
            parts = zip(loads, alone, strict=True)
            together = layout.peak(
                [(step, min(amount / layout.cpus_on_node(step), own)) for (step, amount), own in parts]
            )
        job.memory_per_cpu = min(
            max(together * job.memory / total, *alone, _single_task_per_cpu(layout, loads)), LARGEST_AMOUNT
        )
    return True


def _single_task_per_cpu(layout: "_NodeLayout", loads: Sequence[_Load]) -> float:
    """Next time, a node may get just one of the tasks. Its CPUs must then hold the largest, and the script too."""
    if any(step.id not in SHELLS and layout.is_per_node(step) for step, _ in loads):
        return 0  # under mpirun, the script holds the node's ranks
    script = sum(amount for step, amount in loads if step.id in SHELLS)
    ranks = [(step.largest_task or 0, step.tasks, step.cpus) for step, _ in loads if step.id not in SHELLS]
    return max(((script + task) * tasks / cpus for task, tasks, cpus in ranks if tasks and cpus), default=0)


def _within(limit: float, memory: float) -> float:
    return limit if limit < memory <= limit * _SHARED_PAGES else memory


class _NodeLayout:
    """Where a job's CPUs and steps are. Slurm need not spread CPUs evenly: the batch step tells the first node's."""

    def __init__(self, job: Job, steps: Sequence[SlurmStep]) -> None:
        self._job = job
        self._nodes = job.nodes or max(step.nodes or 1 for step in steps)
        self._cpus = job.cpus or self._nodes
        script = next((step for step in steps if step.id in _SCRIPTS), None) if self._nodes > 1 else None
        self._first = (slurm.single_host(script.node_list) or "") if script else ""
        self._named = self._nodes > 1 and (not script or bool(self._first))
        self._first_cpus = self._other_cpus = self._cpus / self._nodes
        if script and script.cpus and script.cpus <= self._cpus - self._nodes + 1:
            self._first_cpus, self._other_cpus = script.cpus, (self._cpus - script.cpus) / (self._nodes - 1)
        self._largest_share = max(self._first_cpus, self._other_cpus) / self._cpus
        share = 1 / self._nodes if job.requested_memory_scope == "node" else self._largest_share
        self.limit = job.requested_memory * share if job.requested_memory else math.inf

    def is_per_node(self, step: SlurmStep) -> bool:
        """Whether Slurm sees one task on a node, however many ranks that starts."""
        return step.id in SHELLS or self._is_launcher(step)

    def _is_launcher(self, step: SlurmStep) -> bool:
        if step.name and step.name != step.id:
            return bool(_LAUNCHER.fullmatch(step.name))
        return step.tasks == step.nodes == self._nodes - 1 and self._first not in self._listed_hosts(step)

    def _listed_hosts(self, step: SlurmStep) -> Sequence[str]:
        hosts = slurm.hosts(step.node_list) if self._named else ()
        return hosts if len(hosts) == (step.nodes or len(hosts)) else ()

    def _nodes_of(self, step: SlurmStep) -> int:
        return step.nodes or len(self._listed_hosts(step)) or 1

    def on_fullest_node(self, step: SlurmStep) -> tuple[float, bool]:
        """The step's memory there, and whether that was measured or is an upper bound."""
        largest, nodes = step.largest_task or 0, self._nodes_of(step)
        tasks = step.tasks or (nodes if (step.cpus or self._job.cpus) == nodes else None)
        if tasks == nodes or self.is_per_node(step):
            return largest, True
        total = step.all_tasks if step.all_tasks and step.all_tasks >= largest else math.inf
        if tasks is None:
            return total, total < math.inf and self._nodes == 1
        share = self._largest_share if nodes == self._nodes else 1 / nodes
        most_tasks = max(min(math.ceil(round(tasks * share, 6)), tasks - nodes + 1), 1)
        if nodes > 1:  # Slurm 22.05 with cgroups measures only the tasks on a step's first node
            total *= max(self._other_cpus / self._first_cpus, 1)
        return min(largest * most_tasks, total), total < math.inf and nodes == 1

    def cpus_on_node(self, step: SlurmStep) -> float:
        """The job's CPUs on the step's node, or the fewest that it may have there."""
        if self._nodes == 1 or step.id in _SCRIPTS:
            return self._first_cpus
        hosts = self._listed_hosts(step)
        if self._first and hosts and (len(hosts) == 1 or self._first not in hosts):
            return self._first_cpus if hosts[0] == self._first else self._other_cpus
        return self._other_cpus if self._leaves_out_first(step) else min(self._first_cpus, self._other_cpus)

    def per_cpu(self, step: SlurmStep, memory: float) -> float:
        """The --mem-per-cpu that the step needs by itself."""
        nodes = self._nodes_of(step)
        if step.id in SHELLS:
            return memory / self.cpus_on_node(step)
        cpus = step.cpus or step.tasks or nodes
        by_node = memory / min(cpus / nodes, self.cpus_on_node(step))
        if nodes == 1 or not step.tasks or self.is_per_node(step):
            return by_node
        return min(by_node, (step.largest_task or 0) * step.tasks / min(cpus, self._cpus))

    def reserved(self, step: SlurmStep) -> float:
        """What the step took on a node by a memory flag of its own."""
        if not step.allocated_memory or not (whole := self._job.requested_memory) or step.has_memory_flag is False:
            return 0
        nodes = self._nodes_of(step)
        on_node = step.allocated_memory / nodes
        if step.has_memory_flag:
            return on_node
        inherited = [whole / self._nodes]
        # A part of the CPUs with the same part of the memory may as well be `srun --mem` in a job with --mem.
        # For parallel steps the guess does no harm, since advice never lowers their job's --mem.
        scope = self._job.requested_memory_scope
        if scope == "cpu" or (scope is None and self._job.parallel_steps):
            inherited.append(whole / self._cpus * (step.cpus or 0) / nodes)
        return 0 if any(math.isclose(on_node, amount, rel_tol=0.005) for amount in inherited) else on_node

    def _leaves_out_first(self, step: SlurmStep) -> bool:
        """mpirun starts the first node's ranks itself, in the batch step."""
        return step.id not in SHELLS and self._nodes_of(step) < self._nodes and self._is_launcher(step)

    def peak(self, loads: Sequence[_Load]) -> float:
        """The most that any node carries at once. A step whose nodes are not known counts on all."""
        if self._nodes == 1:
            return _peak(loads)
        everywhere = peak = 0.0
        extra: defaultdict[str, float] = defaultdict(float)
        fullest: list[tuple[float, str]] = []  # a heap, from which outdated entries are dropped when they reach the top
        for step, change in _changes(loads):
            hosts, on_host = [self._first] if step.id in _SCRIPTS else self._listed_hosts(step), change
            if not hosts:
                everywhere += change
                hosts, on_host = [self._first] if self._leaves_out_first(step) else [], -change
            for host in hosts:
                extra[host] += on_host
                heapq.heappush(fullest, (-extra[host], host))
            while fullest and -fullest[0][0] != extra[fullest[0][1]]:
                heapq.heappop(fullest)
            peak = max(peak, everywhere + (max(-fullest[0][0], 0) if fullest else 0))
        return peak


def _peak(loads: Sequence[_Load]) -> float:
    level = peak = 0.0
    for _, change in _changes(loads):
        level += change
        peak = max(peak, level)
    return peak


def _changes(loads: Sequence[_Load]) -> Sequence[_Load]:
    """Each load at its start and, negated, at its end. Times are whole seconds, so steps that touch do not overlap."""
    if len(loads) < 2:
        return loads
    events = []
    for index, (step, amount) in enumerate(loads):
        if step.id in SHELLS or not step.start or not step.end:
            events.append((-math.inf, _START, index, -amount))
        elif step.end <= step.start:
            events += (step.start, _INSTANT, index, -amount), (step.start, _INSTANT, index, amount)
        else:
            events += (step.start, _START, index, -amount), (step.end, _END, index, amount)
    return [(loads[index][0], -negated) for _, _, index, negated in sorted(events)]
