"""Loadvane's own logs: Job records as JSON Lines or CSV."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any

import msgspec

from loadvane.common import spelling
from loadvane.common.tables import column_name
from loadvane.jobs.logs import values
from loadvane.jobs.logs.json_format import JsonFormat, decode_fields
from loadvane.jobs.logs.table import Row, Table
from loadvane.jobs.record import Job

_RESOURCE_COLUMNS = {"run_time", "memory", "cpu_time"}
_decode = msgspec.json.Decoder(Job).decode
_field_name = lru_cache(maxsize=256)(column_name)


def _word(value: str) -> str | None:
    return _field_name(value) if values.text(value) else None


def _arguments(value: str) -> list[str] | None:
    return msgspec.json.decode(value, type=list[str]) if value.startswith('["') else value.split() or None


_READERS: dict[str, Callable[[str], object]] = {
    "application": str.strip,
    "arguments": _arguments,
    **dict.fromkeys(("job_id", "user", "group", "queue", "host", "executable"), values.text),
    **dict.fromkeys(("status", "memory_scope"), _word),
    **dict.fromkeys(("run_time", "cpu_time", "requested_time", "user_time", "system_time"), values.seconds),
    **dict.fromkeys(("memory", "requested_memory", "input_size"), values.size),
    **dict.fromkeys(("submit_time", "start_time", "end_time"), values.moment),
    **dict.fromkeys(("cpus", "tasks", "nodes"), values.count),
    **dict.fromkeys(("read_bytes", "written_bytes"), values.number),
}


def _from_fields(fields: dict[str, Any]) -> Job:
    """A record as people write it: with units, dates and fields of their own."""
    known = {}
    for name, value in fields.items():
        if value is not None and (read := _READERS.get(name)):
            try:
                if (found := value if isinstance(value, list) else read(str(value))) is not None:
                    known[name] = found
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None
    return _complete(msgspec.convert(known, Job, strict=False))


def _complete(job: Job) -> Job:
    if not job.application:
        raise ValueError("no application")
    if job.run_time is None:
        job.run_time = values.between(job.start_time, job.end_time)
        if job.run_time is None and job.memory is None and job.cpu_time is None:
            raise ValueError("no run_time, memory or cpu_time")
    job.memory = job.memory or None
    return job


class JsonLines(JsonFormat):
    name = "jsonl"
    keys = ("application",)

    def parse(self, record: Sequence[str]) -> Iterable[Job]:
        try:
            job = _decode(record[0])
        except msgspec.ValidationError:
            fields = decode_fields(record[0])
            return (_from_fields({_field_name(name): value for name, value in fields.items()}),)
        job.submit_time, job.start_time, job.end_time = (
            moment and spelling.epoch(moment) for moment in (job.submit_time, job.start_time, job.end_time)
        )
        return (_complete(job),)


class Csv(Table):
    name = "csv"
    figures = frozenset(name for name, read in _READERS.items() if read in (values.seconds, values.size, values.number))

    @classmethod
    def fits(cls, columns: set[str]) -> bool:
        return "application" in columns and bool(columns & _RESOURCE_COLUMNS or {"start_time", "end_time"} <= columns)

    def job(self, row: Row) -> Job:
        return _from_fields(row)
