"""Loadvane's own logs: Job records as JSON Lines or CSV."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any, get_args

import msgspec

from loadvane.common.dates import unix_seconds
from loadvane.common.tables import column_name
from loadvane.jobs.formats import values
from loadvane.jobs.formats.format import JsonFormat, decode_fields
from loadvane.jobs.formats.table import Row, TableFormat
from loadvane.jobs.record import Job, Status, cpu_count

_RESOURCE_COLUMNS = {"run_time", "memory", "cpu_time"}
_TOTALS = ("Total", "TOTAL", "Grand Total")  # as spreadsheets label that row
_STATUSES = get_args(Status)
_FLAGS = dict.fromkeys(("true", "yes", "1"), True) | dict.fromkeys(("false", "no", "0"), False)
_decode = msgspec.json.Decoder(Job).decode
_field_name = lru_cache(maxsize=256)(column_name)


def _word(value: str) -> str | None:
    return _field_name(value) if values.text(value) else None


def _job_id(value: str) -> str | None:
    """pandas writes 7 as 7.0 if another id is missing."""
    return values.text(value.removesuffix(".0") if value[:-2].isdecimal() else value)


def _status(value: str) -> str | None:
    if (word := _word(value)) and word not in _STATUSES:
        raise ValueError(f"{value[:40]!r} is none of {', '.join(_STATUSES)}")
    return word


def _flag(value: str) -> bool | None:
    if (word := _word(value.removesuffix(".0"))) and word not in _FLAGS:
        raise ValueError(f"{value[:40]!r} is neither true nor false")
    return _FLAGS[word] if word else None


def _arguments(value: str) -> list[str] | None:
    return msgspec.json.decode(value, type=list[str]) if value.startswith('["') else value.split() or None


_READERS: dict[str, Callable[[str], object]] = {
    **dict.fromkeys(Job.__struct_fields__, values.number),  # unless a line below says otherwise
    "application": str.strip,
    "arguments": _arguments,
    "job_id": _job_id,
    **dict.fromkeys(("user", "group", "account", "queue", "host", "executable", "job_name", "gpu_type"), values.text),
    "status": _status,
    **dict.fromkeys(("memory_scope", "requested_memory_scope"), _word),
    **dict.fromkeys(("memory_sampled", "parallel_steps", "time_filled_in", "memory_filled_in"), _flag),
    **dict.fromkeys(("run_time", "cpu_time", "gpu_time", "requested_time", "user_time", "system_time"), values.seconds),
    **dict.fromkeys(("memory", "requested_memory", "memory_per_cpu", "reserved_memory", "input_size"), values.size),
    **dict.fromkeys(("allocated_memory", "gpu_memory"), values.size),
    **dict.fromkeys(("submit_time", "start_time", "end_time"), values.moment),
    **dict.fromkeys(("tasks", "nodes", "gpus", "memory_samples"), values.count),
    "cpus": values.cpus,
}
_BY_LETTERS = {name.replace("_", ""): name for name in _READERS}
_UNITS: dict[object, dict[str, str]] = {
    values.size: {unit: unit for prefix in "kmgt" for unit in (f"{prefix}b", f"{prefix}ib")} | {"bytes": ""},
    values.seconds: {
        **dict.fromkeys(("s", "sec", "secs", "seconds"), "s"),
        **dict.fromkeys(("min", "mins", "minutes"), "m"),
        **dict.fromkeys(("h", "hrs", "hours"), "h"),
        "ms": "ms",
    },
}


@lru_cache(maxsize=256)
def _field_and_unit(column: str) -> tuple[str, str]:
    """`run_time` for `runtime`, and `memory` with its unit for `memory_(gb)`. Empty for a column of the user's own."""
    *start, last = re.findall(r"[^\W_]+", column) or [""]
    field = _BY_LETTERS.get("".join(start), "")
    if field and last in (units := _UNITS.get(_READERS[field], {})):
        return field, units[last]
    return _BY_LETTERS.get("".join(start) + last, ""), ""


def _from_fields(fields: dict[str, Any]) -> Job:
    """A record as people write it: with units, dates and fields of their own."""
    known = {}
    for column, value in fields.items():
        name, unit = _field_and_unit(column)
        if name and value is not None and (name == column or name not in fields):
            if unit and str(value).rstrip()[-1:].isdigit() and ":" not in str(value):
                value = f"{value}{unit}"
            try:
                if (found := value if isinstance(value, list) else _READERS[name](str(value))) is not None:
                    known[name] = found
            except ValueError as error:
                raise ValueError(f"{column}: {error}") from None
    return _complete(msgspec.convert(known, Job, strict=False))


def _complete(job: Job) -> Job:
    if not job.application:
        raise ValueError("no application")
    if job.run_time is None:
        job.run_time = values.between(job.start_time, job.end_time)
        if job.run_time is None and job.memory is None and job.cpu_time is None:
            raise ValueError("no run_time, memory or cpu_time")
    job.memory, job.cpus = job.memory or None, cpu_count(job.cpus)
    return job


class JsonLines(JsonFormat):
    from_scheduler = False
    keys = ("application",)

    def parse(self, record: Sequence[str]) -> Iterable[Job]:
        try:
            job = _decode(record[0])
        except msgspec.ValidationError:
            fields = decode_fields(record[0])
            listed = fields.get("jobs")
            objects = (
                msgspec.convert(listed, list[dict[str, Any]])
                if isinstance(listed, list) and len(fields) == 1
                else [fields]
            )
            return [_from_fields({_field_name(name): value for name, value in one.items()}) for one in objects]
        job.submit_time, job.start_time, job.end_time = (
            moment and unix_seconds(moment) for moment in (job.submit_time, job.start_time, job.end_time)
        )
        return (_complete(job),)


class Csv(TableFormat):
    from_scheduler = False
    figures = frozenset(name for name, read in _READERS.items() if read in (values.seconds, values.size, values.number))

    @classmethod
    def fits(cls, columns: set[str]) -> bool:
        fields = {_field_and_unit(column)[0] for column in columns}
        return "application" in fields and bool(fields & _RESOURCE_COLUMNS or {"start_time", "end_time"} <= fields)

    def job(self, row: Row) -> Job:
        job = _from_fields(row)
        if job.application in _TOTALS and not job.job_id and not job.user:
            raise ValueError(f"`{job.application}` is taken for a row of totals: if it is a job, give it a job_id")
        return job
