"""Grid Engine's accounting file, with colons or as JSON Lines, and the output of `qacct -j`."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import msgspec

from loadvane.jobs.logs.format import Format
from loadvane.jobs.logs.values import count, moment, number, seconds, size, text
from loadvane.jobs.record import Job, Status

_ROW = re.compile(r"([^:]*:){5}\d+:[^:]*:-?\d+(:\d+){5}:")
_BANNER = re.compile("# DO NOT MODIFY THIS FILE MANUALLY")  # all that a new file holds
_COLUMNS = {
    "qname": 0, "hostname": 1, "group": 2, "owner": 3, "jobname": 4, "jobnumber": 5, "qsub_time": 8, "start_time": 9,
    "end_time": 10, "failed": 11, "exit_status": 12, "ru_wallclock": 13, "ru_utime": 14, "ru_stime": 15,
    "ru_maxrss": 16, "slots": 34, "taskid": 35, "cpu": 36,
}  # fmt: skip
# From the 40th field on. The requests may hold colons, and only Univa's longer rows have maxrss.
_TAIL = re.compile(
    r"(?P<category>.*?):\d+\.\d+:(?P<pe_taskid>[^:]*):(?P<maxvmem>[\d.]+)(?:(?::[^:]*){4}:(?P<maxrss>[\d.]+))?(?::|\s*$)"
)
_JSON_NAMES = {
    "job_name": "jobname",
    "job_number": "jobnumber",
    "task_number": "taskid",
    "submission_time": "qsub_time",
}
_REQUEST = re.compile(r"\b(h_rt|s_rt|h_vmem|h_rss|m_mem_free|mem_free)=([^,\s]+)")
_MONTHS = {
    name: f"{number:02}" for number, name in enumerate(re.findall("...", "JanFebMarAprMayJunJulAugSepOctNovDec"), 1)
}
_OVER_A_LIMIT = "37"  # of time, CPU time or memory: the log does not say which


class Accounting(Format):
    name = "gridengine"

    @classmethod
    def recognises(cls, head: Sequence[str]) -> bool:
        return any(line.count(":") >= 42 and _ROW.match(line) for line in head) or any(map(_BANNER.match, head))

    def parse(self, record: Sequence[str]) -> Iterable[Job]:
        if record[0][0] == "#":
            return ()
        cells = record[0].split(":", 39)
        if len(cells) < 40 or not (tail := _TAIL.match(cells[39])):
            raise ValueError("not a whole accounting record of 43 or more fields")
        return _jobs({name: cells[index] for name, index in _COLUMNS.items()} | tail.groupdict(""))


class JsonAccounting(Format):
    name = "gridengine-json"

    @classmethod
    def recognises(cls, head: Sequence[str]) -> bool:
        return any(line[0] == "{" and '"job_number"' in line and '"qname"' in line for line in head)

    def parse(self, record: Sequence[str]) -> Iterable[Job]:
        if record[0][0] == "#":
            return ()
        fields = msgspec.json.decode(record[0], type=dict[str, Any])
        for group in msgspec.convert(fields.pop("usage", {}), dict[str, dict[str, Any]]).values():
            fields |= group
        return _jobs({_JSON_NAMES.get(name, name): str(value) for name, value in fields.items()})


class Qacct(Format):
    name = "qacct"

    @classmethod
    def recognises(cls, head: Sequence[str]) -> bool:
        return {"qname", "jobnumber"} <= {line.split(maxsplit=1)[0] for line in head}

    def unfinished(self, record: Sequence[str]) -> bool:
        return True

    def continues(self, record: Sequence[str], line: str) -> bool:
        return not line.startswith(("=====", "Total System Usage"))

    def parse(self, record: Sequence[str]) -> Iterable[Job]:
        fields = {pair[0]: pair[1].rstrip() for line in record if len(pair := line.split(maxsplit=1)) == 2}
        if "qname" not in fields:  # the totals that end a report
            return ()
        if "maxvmem" not in fields:
            raise ValueError("the job's report is cut short")
        return _jobs(fields)


def _jobs(fields: dict[str, str]) -> Iterable[Job]:
    get = fields.get
    if not fields.keys() >= {"jobnumber", "failed", "exit_status"}:
        raise ValueError("the record lacks the job's number or outcome")
    start = _moment(get("start_time", ""))
    if text(get("pe_taskid")) or start is None:  # one task of a parallel job, or a job that never started
        return ()
    limit, per_slot = _requests(get("category", ""))
    run_time, slots, task = seconds(get("wallclock") or get("ru_wallclock")), count(get("slots")), number(get("taskid"))
    cpu_time = seconds(get("cpu"))
    job = Job(
        job_id=fields["jobnumber"] + (f".{task:.0f}" if task else ""),
        application=get("jobname", ""),
        status=_status(fields, timed_out=bool(run_time and limit and run_time >= limit)),
        run_time=run_time,
        memory=size(get("maxrss")) or _main_task_memory(fields, cpu_time) or size(get("maxvmem")),
        cpu_time=cpu_time or None,
        user=text(get("owner")),
        group=text(get("group")),
        queue=text(get("qname")),
        submit_time=_moment(get("qsub_time", "")),
        start_time=start,
        end_time=_moment(get("end_time", "")),
        cpus=slots,
        requested_time=limit,
        requested_memory=per_slot * (slots or 1) if per_slot else None,
        host=text(get("hostname")),
    )
    return (job,)


@lru_cache(maxsize=256)
def _requests(category: str) -> tuple[float | None, float | None]:
    """The time limit, and the memory for each slot."""
    requests = dict(_REQUEST.findall(category))
    limit = min(filter(None, (seconds(requests.pop(name, None)) for name in ("h_rt", "s_rt"))), default=None)
    return limit, max(filter(None, map(size, requests.values())), default=None)


def _status(fields: dict[str, str], timed_out: bool) -> Status:
    failed, exit_status = fields["failed"].partition(" ")[0], fields["exit_status"].partition(" ")[0]
    if failed == exit_status == "0":
        return "completed"
    return "timeout" if timed_out else "out_of_memory" if failed == _OVER_A_LIMIT else "failed"


def _main_task_memory(fields: dict[str, str], cpu_time: float | None) -> float | None:
    """ru_maxrss, unless the work was done by processes that getrusage never saw, as under MPI."""
    seen = (seconds(fields.get("ru_utime")) or 0) + (seconds(fields.get("ru_stime")) or 0)
    kibibytes = size(fields.get("ru_maxrss"))  # even where qacct prints the count as if it were bytes
    return kibibytes * 1024 if kibibytes and seen >= (cpu_time or 0) / 2 else None


def _moment(value: str) -> float | None:
    if value.isdecimal():
        return moment(value)
    if value[:3].isalpha() and value[3:4] == " ":
        _, month, day, clock, year = value.split()  # as ctime writes it; strptime takes five times as long
        return moment(f"{year}-{_MONTHS.get(month, month)}-{day:0>2} {clock}")
    if value[2:3] == "/":  # Univa's, month first whatever the locale
        return moment(f"{value[6:10]}-{value[:2]}-{value[3:5]}{value[10:]}")
    return moment(value)
