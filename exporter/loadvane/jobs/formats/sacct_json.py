"""`sacct --json` and slurmrestd's job list, from Slurm 21.08 on."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import msgspec

from loadvane.common.units import MIB
from loadvane.jobs.formats import slurm
from loadvane.jobs.formats.format import Format
from loadvane.jobs.formats.slurm_steps import SlurmStep, fill_in_from_steps
from loadvane.jobs.formats.values import after, between
from loadvane.jobs.record import LARGEST_AMOUNT, LARGEST_COUNT, Job, MemoryFlag

_OPENING = re.compile(r'\s*\{\s*"(meta|jobs|errors|warnings)"\s*:')
_OWN_RECORDS = re.compile(r'\s*\{\s*"jobs"\s*:\s*\[\s*\{[^{]*"application"\s*:')
_NO_VALUE = 2**32 - 2  # and one more is "infinite"; older releases print both as they are


class _OptionalNumber(msgspec.Struct, frozen=True):
    """A number, from Slurm 23.02 on."""

    set: bool = False
    number: float = 0


_Number = _OptionalNumber | float | None


class _Clock(msgspec.Struct, frozen=True):
    seconds: float = 0
    microseconds: float = 0


class _Time(msgspec.Struct):
    elapsed: _Number
    submission: _Number = None
    start: _Number = None
    end: _Number = None
    limit: _Number = None
    total: _Clock = _Clock()


class _Tres(msgspec.Struct):
    type: str
    name: str | None = None
    count: float | None = None


class _Peaks(msgspec.Struct, frozen=True):
    max: tuple[_Tres, ...] = ()
    total: tuple[_Tres, ...] = ()


class _StepTres(msgspec.Struct, frozen=True):
    requested: _Peaks = _Peaks()  # despite the name, what the step used
    allocated: tuple[_Tres, ...] = ()


class _StepTime(msgspec.Struct, frozen=True):
    start: _Number = None
    end: _Number = None
    total: _Clock = _Clock()


class _StepName(msgspec.Struct, frozen=True):
    id: str | int | dict[str, object] | None = None  # `batch`, `7.batch` or {"step_id": "batch"}, by release
    name: str | None = None


class _StepNodes(msgspec.Struct, frozen=True):
    count: _Number = None
    range: str | None = None


class _JsonStep(msgspec.Struct):
    state: str | list[str] = ""
    tasks: dict[str, _Number] = {}
    tres: _StepTres = _StepTres()
    time: _StepTime = _StepTime()
    step: _StepName = _StepName()
    nodes: _StepNodes = _StepNodes()


class _Required(msgspec.Struct, frozen=True):
    memory: _Number = None  # of a CPU or of a node: older releases do not say which
    memory_per_cpu: _Number = None
    memory_per_node: _Number = None


class _Comment(msgspec.Struct, frozen=True):
    job: str | None = None
    administrator: str | None = None


class _JobState(msgspec.Struct):
    current: str | list[str]


class _Part(msgspec.Struct, frozen=True):
    """A job's place in an array or a heterogeneous job."""

    job_id: int = 0
    task_id: _Number = None
    job_offset: _Number = None


class _SlurmJob(msgspec.Struct):
    job_id: int
    state: _JobState
    time: _Time
    name: str | None = None
    user: str | None = None
    account: str | None = None
    partition: str | None = None
    nodes: str | None = None
    array: _Part = _Part()
    het: _Part = _Part()
    tres: dict[str, list[_Tres]] = {}
    steps: list[_JsonStep] = []
    required: _Required = _Required()
    comment: _Comment = _Comment()
    submit_line: str | None = None


class _SlurmReply(msgspec.Struct):
    jobs: list[msgspec.Raw]
    errors: list[object] = []


_decode = msgspec.json.Decoder(_SlurmJob, strict=False).decode


class SacctJson(Format):
    one_document = True

    @classmethod
    def recognises(cls, head: Sequence[str]) -> bool:
        return bool(_OPENING.match("".join(head[:3]))) and not _OWN_RECORDS.match("".join(head))

    def records_in(self, document: bytearray) -> Iterator[msgspec.Raw | ValueError]:
        parts = msgspec.json.decode(document, type=_SlurmReply)
        yield from (ValueError(f"Slurm reported {error}") for error in parts.errors)
        yield from parts.jobs

    def parse(self, record: Sequence[str]) -> Iterable[Job]:
        return (job,) if (job := _job(_decode(record[0]))) else ()


def jobs_in(document: str) -> Iterator[Job]:
    """Those of a whole reply, up to the first fault."""
    with suppress(ValueError, msgspec.DecodeError):
        for record in msgspec.json.decode(document, type=_SlurmReply).jobs:
            if job := _job(_decode(record)):
                yield job


def _value(number: _Number) -> float:
    """0 where there is none."""
    value = (number.number if number.set else 0) if isinstance(number, _OptionalNumber) else number or 0
    return value if 0 < value < LARGEST_AMOUNT and value not in (_NO_VALUE, _NO_VALUE + 1) else 0


def _amount(tres: Sequence[_Tres], kind: str) -> float:
    return next((_value(item.count) for item in tres if item.type == kind), 0)


def _gres(tres: Sequence[_Tres]) -> str:
    """As sacct's table writes them."""
    counted = (
        item
        for item in tres
        if item.type == "gres" and 0 <= (-1 if item.count is None else item.count) < LARGEST_AMOUNT
    )
    return ",".join(f"gres/{item.name}={item.count:.0f}" for item in counted)


def _count(amount: float) -> int | None:
    return min(int(amount), LARGEST_COUNT) or None


def _job(record: _SlurmJob) -> Job | None:
    state, time = record.state.current, record.time
    status = slurm.status_of(state if isinstance(state, str) else "".join(state[:1]))
    run_time, start = _value(time.elapsed), _value(time.start) or None
    if status is None or (status == "cancelled" and not run_time and not record.steps):
        return None
    job_id = str(record.job_id)
    if record.array.job_id:
        job_id = f"{record.array.job_id}_{_value(record.array.task_id):.0f}"
    elif record.het.job_id:
        job_id = f"{record.het.job_id}+{_value(record.het.job_offset):.0f}"
    requested = record.tres.get("requested", [])
    allocated = record.tres.get("allocated") or requested
    job = Job(
        job_id=job_id,
        application=(record.name or "").strip(),
        status=slurm.with_steps(status, any("OUT_OF_MEMORY" in step.state for step in record.steps)),
        run_time=run_time,
        cpu_time=_seconds(time.total) or sum(_seconds(step.time.total) for step in record.steps) or None,
        user=record.user or None,
        group=record.account or None,
        account=record.account or None,
        queue=record.partition or None,
        submit_time=_value(time.submission) or None,
        start_time=start,
        end_time=_value(time.end) or after(start, run_time),
        cpus=_count(_amount(allocated, "cpu")),
        nodes=_count(_amount(allocated, "node")),
        requested_time=_value(time.limit) * 60 or None,
        requested_memory=(_amount(requested, "mem") or _amount(allocated, "mem")) * MIB or None,
        host=slurm.single_host(record.nodes),
    )
    job.gpus, job.gpu_type = slurm.tres_gpus(_gres(allocated))
    if (memory := _amount(allocated, "mem") * MIB) != job.requested_memory:
        job.allocated_memory = memory or None
    slurm.mark_fill_ins(job, record.comment.administrator or "")
    job.requested_memory_scope = _request_scope(record.required, job) or slurm.memory_flag(record.submit_line or "")
    slurm.name_by_comment(job, record.comment.job or "")
    fill_in_from_steps(job, list(map(_step, record.steps)))
    return job


def _seconds(clock: _Clock) -> float:
    return _value(clock.seconds + clock.microseconds / 1e6)


def _request_scope(required: _Required, job: Job) -> MemoryFlag | None:
    if _value(required.memory_per_cpu):
        return "cpu"
    if _value(required.memory_per_node):
        return "node"
    if not (each := _value(required.memory) * MIB) or not job.requested_memory or job.cpus == job.nodes:
        return None
    shares = job.requested_memory / each
    return "node" if shares == job.nodes else "cpu" if shares > (job.nodes or 1) else None


def _step(step: _JsonStep) -> SlurmStep:
    step_id = step.step.id.get("step_id") if isinstance(step.step.id, dict) else step.step.id
    busy_gpus, gpu_memory = slurm.tres_gpu_use(_gres(step.tres.requested.total))
    return SlurmStep(
        id=str(step_id).rpartition(".")[2],
        name=step.step.name or "",
        start=_value(step.time.start) or None,
        end=_value(step.time.end) or None,
        tasks=_count(_value(step.tasks.get("count"))),
        cpus=_count(_amount(step.tres.allocated, "cpu")),
        nodes=_count(_value(step.nodes.count)),
        node_list=step.nodes.range or "",
        largest_task=_amount(step.tres.requested.max, "mem") or None,
        all_tasks=_amount(step.tres.requested.total, "mem") or None,
        allocated_memory=_amount(step.tres.allocated, "mem") * MIB or None,
        busy_gpus=busy_gpus,
        gpu_memory=gpu_memory,
        run_time=between(_value(step.time.start), _value(step.time.end)),
        cpu_time=_seconds(step.time.total),
    )
