"""`sacct --json` and slurmrestd's job list, from Slurm 21.08 on."""

import re
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from loadvane.jobs.logs import slurm
from loadvane.jobs.logs.format import Format
from loadvane.jobs.logs.values import after
from loadvane.jobs.record import LARGEST_AMOUNT, LARGEST_COUNT, Job

_OPENING = re.compile(r'\s*\{\s*"(meta|jobs|errors|warnings)"\s*:')
_OWN_RECORDS = re.compile(r'\s*\{\s*"jobs"\s*:\s*\[\s*\{[^{]*"application"\s*:')
_NO_VALUE = 2**32 - 2  # and one more is "infinite"; older releases print both as they are


class _Optional(msgspec.Struct, frozen=True):
    """A number, from Slurm 23.02 on."""

    set: bool = False
    number: float = 0


_Number = _Optional | float | None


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
    count: float | None = None


class _Peaks(msgspec.Struct, frozen=True):
    max: tuple[_Tres, ...] = ()


class _StepTres(msgspec.Struct, frozen=True):
    requested: _Peaks = _Peaks()  # despite the name, what the step used


class _Step(msgspec.Struct):
    state: str | list[str] = ""
    tasks: dict[str, _Number] = {}
    tres: _StepTres = _StepTres()


class _State(msgspec.Struct):
    current: str | list[str]


class _Part(msgspec.Struct, frozen=True):
    """A job's place in an array or a heterogeneous job."""

    job_id: int = 0
    task_id: _Number = None
    job_offset: _Number = None


class _Record(msgspec.Struct):
    job_id: int
    state: _State
    time: _Time
    name: str | None = None
    user: str | None = None
    account: str | None = None
    partition: str | None = None
    nodes: str | None = None
    array: _Part = _Part()
    het: _Part = _Part()
    tres: dict[str, list[_Tres]] = {}
    steps: list[_Step] = []


class _Document(msgspec.Struct):
    jobs: list[msgspec.Raw]
    errors: list[object] = []


_decode = msgspec.json.Decoder(_Record, strict=False).decode


class SacctJson(Format):
    name = "sacct-json"
    one_document = True

    @classmethod
    def recognises(cls, head: Sequence[str]) -> bool:
        return bool(_OPENING.match("".join(head[:3]))) and not _OWN_RECORDS.match("".join(head))

    def records_in(self, document: bytearray) -> Iterator[msgspec.Raw | ValueError]:
        parts = msgspec.json.decode(document, type=_Document)
        yield from (ValueError(f"Slurm reported {error}") for error in parts.errors)
        yield from parts.jobs

    def parse(self, record: Sequence[str]) -> Iterable[Job]:
        return (job,) if (job := _job(_decode(record[0]))) else ()


def _value(number: _Number) -> float:
    """0 where there is none."""
    value = (number.number if number.set else 0) if isinstance(number, _Optional) else number or 0
    return value if 0 < value < LARGEST_AMOUNT and value not in (_NO_VALUE, _NO_VALUE + 1) else 0


def _amount(tres: Sequence[_Tres], kind: str) -> float:
    return next((_value(item.count) for item in tres if item.type == kind), 0)


def _count(amount: float) -> int | None:
    return min(int(amount), LARGEST_COUNT) or None


def _job(record: _Record) -> Job | None:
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
    return Job(
        job_id=job_id,
        application=(record.name or "").strip(),
        status=slurm.with_steps(status, any("OUT_OF_MEMORY" in step.state for step in record.steps)),
        run_time=run_time,
        memory=max((_amount(step.tres.requested.max, "mem") for step in record.steps), default=0) or None,
        memory_scope="task",
        cpu_time=_value(time.total.seconds + time.total.microseconds / 1e6) or None,
        user=record.user or None,
        group=record.account or None,
        queue=record.partition or None,
        submit_time=_value(time.submission) or None,
        start_time=start,
        end_time=_value(time.end) or after(start, run_time),
        cpus=_count(_amount(allocated, "cpu")),
        tasks=_count(max((_value(step.tasks.get("count")) for step in record.steps), default=0)),
        nodes=_count(_amount(allocated, "node")),
        requested_time=_value(time.limit) * 60 or None,
        requested_memory=(_amount(requested, "mem") or _amount(allocated, "mem")) * slurm.MIB or None,
        host=slurm.single_host(record.nodes),
    )
