"""Grid Engine's accounting file, with colons or as JSON Lines, and the output of `qacct -j`."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from operator import itemgetter
from typing import Any

import msgspec

from loadvane.jobs.formats.format import Format, JsonFormat, decode_fields
from loadvane.jobs.formats.normalise import limit_that_killed
from loadvane.jobs.formats.values import count, moment, seconds, size, text
from loadvane.jobs.record import Job

_ROW = re.compile(r"([^:]*:){5}\d+:[^:]*:-?\d+(:\d+){5}:")
_BANNER = re.compile("# DO NOT MODIFY THIS FILE MANUALLY")  # all that a new file holds
_pick = itemgetter(5, 11, 12, 0, 1, 2, 3, 4, 8, 9, 10, 13, 14, 15, 16, 34, 35, 36)  # in _AccountingFields' order
# From the 40th field on. The requests may hold colons, and only Univa's longer rows have maxrss.
_TAIL = re.compile(
    r"(?P<category>[^:]*(?::[^:]*)*?):\d+\.\d+:(?P<pe_taskid>[^:]*):(?P<maxvmem>[\d.]+)(?:(?::[^:]*){4}:(?P<maxrss>[\d.]+))?(?::|\s*$)"
)
_JSON_NAMES = {
    "job_name": "jobname",
    "job_number": "jobnumber",
    "task_number": "taskid",
    "submission_time": "qsub_time",
}
_REQUEST = re.compile(r"\b(h_rt|s_rt|h_vmem|h_rss|m_mem_free|mem_free)=([^,\s]+)")
_OVER_A_LIMIT = "37"  # of time, CPU time or memory: the log does not say which


class _AccountingFields(msgspec.Struct, gc=False):
    """The fields that we read, under qacct's names."""

    jobnumber: str
    failed: str
    exit_status: str
    qname: str = ""
    hostname: str = ""
    group: str = ""
    owner: str = ""
    jobname: str = ""
    qsub_time: str = ""
    start_time: str = ""
    end_time: str = ""
    ru_wallclock: str = ""
    ru_utime: str = ""
    ru_stime: str = ""
    ru_maxrss: str = ""
    slots: str = ""
    taskid: str = ""
    cpu: str = ""
    category: str = ""
    pe_taskid: str = ""
    maxvmem: str = ""
    maxrss: str = ""
    wallclock: str = ""


_JSON_FIELDS = [*((name, name) for name in _AccountingFields.__struct_fields__), *_JSON_NAMES.items()]
_Groups = dict[str, dict[str, Any]]


class GridEngineAccounting(Format):
    @classmethod
    def recognises(cls, head: Sequence[str]) -> bool:
        return any(line.count(":") >= 42 and _ROW.match(line) for line in head) or any(map(_BANNER.match, head))

    def parse(self, record: Sequence[str]) -> Iterable[Job]:
        if record[0][0] == "#":
            return ()
        cells = record[0].split(":", 39)
        if len(cells) < 40 or not (tail := _TAIL.match(cells[39])):
            raise ValueError("not a whole accounting record of 43 or more fields")
        return _jobs(_AccountingFields(*_pick(cells), *tail.groups("")))


class GridEngineJson(JsonFormat):
    keys = ("job_number", "qname")

    def parse(self, record: Sequence[str]) -> Iterable[Job]:
        if record[0][0] == "#":
            return ()
        fields = decode_fields(record[0])
        for group in msgspec.convert(fields.pop("usage", {}), _Groups).values():
            fields |= group
        return _jobs(_named({name: str(value) for key, name in _JSON_FIELDS if (value := fields.get(key)) is not None}))


class Qacct(Format):
    @classmethod
    def recognises(cls, head: Sequence[str]) -> bool:
        return {"qname", "jobnumber"} <= {line.split(maxsplit=1)[0] for line in head}

    def unfinished(self, record: Sequence[str]) -> bool:
        return True

    def continues(self, record: Sequence[str], line: str) -> bool:
        return line[0] not in "=T" or not line.startswith(("=====", "Total System Usage"))

    def parse(self, record: Sequence[str]) -> Iterable[Job]:
        fields = {pair[0]: pair[1].rstrip() for line in record if len(pair := line.split(None, 1)) == 2}
        if "qname" not in fields:  # the totals that end a report
            return ()
        if "maxvmem" not in fields:
            raise ValueError("the job's report is cut short")
        return _jobs(_named(fields))


def _named(fields: dict[str, str]) -> _AccountingFields:
    try:
        return msgspec.convert(fields, _AccountingFields)
    except msgspec.ValidationError:
        raise ValueError("the record lacks the job's number or outcome") from None


def _jobs(record: _AccountingFields) -> Iterable[Job]:
    start = _moment(record.start_time)
    if text(record.pe_taskid) or start is None:  # one task of a parallel job, or a job that never started
        return ()
    limit, per_slot = _requests(record.category)
    run_time, cpu_time = seconds(record.wallclock or record.ru_wallclock), seconds(record.cpu)
    slots, task = count(record.slots), count(record.taskid)
    polled_peak, exact_peak = size(record.maxrss), _main_task_memory(record, cpu_time)
    memory = polled_peak or exact_peak or size(record.maxvmem)
    job = Job(
        job_id=f"{record.jobnumber}.{task}" if task else record.jobnumber,
        application=record.jobname,
        run_time=run_time,
        memory=memory,
        memory_sampled=bool(polled_peak or (memory and not exact_peak)),
        cpu_time=cpu_time or None,
        user=text(record.owner),
        group=text(record.group),
        queue=text(record.qname),
        submit_time=_moment(record.qsub_time),
        start_time=start,
        end_time=_moment(record.end_time),
        cpus=slots,
        requested_time=limit,
        requested_memory=per_slot * (slots or 1) if per_slot else None,
        host=text(record.hostname),
    )
    failed, exit_status = record.failed.partition(" ")[0], record.exit_status.partition(" ")[0]
    if failed != "0" or exit_status != "0":
        job.status = limit_that_killed(job) if failed == _OVER_A_LIMIT else "failed"
    return (job,)


@lru_cache(maxsize=4096)
def _requests(category: str) -> tuple[float | None, float | None]:
    """The time limit, and the memory for each slot."""
    times, sizes = [], []
    for name, value in dict(_REQUEST.findall(category)).items():
        with suppress(ValueError):  # it stands as the user typed it, and the run's figures are good without it
            if name.endswith("_rt"):
                times.append(seconds(":".join(part or "0" for part in value.split(":"))))  # `1::` is an hour
            else:
                sizes.append(size(value))
    return min(filter(None, times), default=None), max(filter(None, sizes), default=None)


def _main_task_memory(record: _AccountingFields, cpu_time: float | None) -> float | None:
    """ru_maxrss, unless the work was done by processes that getrusage never saw, as under MPI."""
    seen = (seconds(record.ru_utime) or 0) + (seconds(record.ru_stime) or 0)
    kibibytes = size(record.ru_maxrss)  # even where qacct prints the count as if it were bytes
    return kibibytes * 1024 if kibibytes and seen >= (cpu_time or 0) / 2 else None


def _moment(value: str) -> float | None:
    if not value or value.isdecimal():
        return moment(value)
    if value[:3].isalpha() and value[3:4] == " ":
        return moment(datetime.strptime(value, "%a %b %d %H:%M:%S %Y").isoformat())  # as ctime writes it
    if value[2:3] == "/":  # Univa's, month first whatever the locale
        return moment(f"{value[6:10]}-{value[:2]}-{value[3:5]}{value[10:]}")
    return moment(value)
