"""LSF's lsb.acct."""

import csv
import re
from collections.abc import Iterable, Sequence

from loadvane.jobs.formats.format import Format
from loadvane.jobs.formats.values import between, count, moment, number, text
from loadvane.jobs.record import LARGEST_COUNT, Job, Status

_EVENT = re.compile(r'"[A-Z_]+" "\d+\.[\d.]+" \d+ ')
_WORD_END = re.compile(r"[\s;]")
_GPUS = re.compile(r"rusage\[[^\]]*?\bngpus_(?:physical|excl_p|excl_t|shared)=(\d{1,6})[\d.]*(/task|/job)?")
_DONE = "64"
_TERMINATIONS: dict[str, Status] = {"5": "timeout", "14": "cancelled", "15": "cancelled", "16": "out_of_memory"}
_DIALECT = csv.reader((), delimiter=" ").dialect  # made once, since that takes as long as a row
_ASKED_HOSTS = 22  # the first field that counts those after it
# Places after the two lists of hosts.
_STATUS, _NAME, _COMMAND, _USER_TIME, _SYSTEM_TIME, _ARRAY_INDEX, _MAX_RESIDENT = 0, 2, 3, 4, 5, 29, 30
_PROJECT, _TERMINATION, _EXTENSIONS = 24, 38, 53


class Lsf(Format):
    @classmethod
    def recognises(cls, head: Sequence[str]) -> bool:
        return any(map(_EVENT.match, head))

    def unfinished(self, record: Sequence[str]) -> bool:
        return record[0].count('"') % 2 == 1  # a command may span lines

    def continues(self, record: Sequence[str], line: str) -> bool:
        return not _EVENT.match(line)

    def parse(self, record: Sequence[str]) -> Iterable[Job]:
        if not record[0].startswith('"JOB_FINISH"'):
            if record[0][0] == "#" or _EVENT.match(record[0]):
                return ()
            raise ValueError("not an lsb.acct record")
        try:
            return _jobs(next(csv.reader(["\n".join(record)], _DIALECT)))
        except (IndexError, csv.Error):
            raise ValueError("not a whole JOB_FINISH record") from None


def _past(cells: list[str], index: int, width: int = 1) -> int:
    """The place after a list that starts with its length."""
    return index + 1 + (count(cells[index]) or 0) * width


def _figure(cell: str, scale: float = 1) -> float:
    return 0 if cell == "0" or cell[:1] == "-" else number(cell, scale) or 0


def _jobs(cells: list[str]) -> Iterable[Job]:
    used_hosts = _past(cells, _ASKED_HOSTS)
    rest = cells[_past(cells, used_hosts) :]
    hosts = {host.rpartition("*")[2] for host in cells[used_hosts + 1 : len(cells) - len(rest)]}  # `16*host`
    start, end, index = moment(cells[10]), moment(cells[2]), _figure(rest[_ARRAY_INDEX])
    if start is None:
        return ()
    termination = rest[_TERMINATION] if len(rest) > _TERMINATION else ""
    memory = _figure(rest[_MAX_RESIDENT], 1024) or None
    run_limit, requirement = _limit_and_requirement(rest)
    job = Job(
        job_id=cells[3] + (f"[{index:.0f}]" if index else ""),
        # A job without a name takes its program's; the arguments may hold secrets.
        application=rest[_NAME].partition("[")[0] or _WORD_END.split(rest[_COMMAND], 1)[0].rpartition("/")[2],
        status="completed" if rest[_STATUS] == _DONE else _TERMINATIONS.get(termination, "failed"),
        run_time=between(start, end),
        memory=memory,
        memory_sampled=memory is not None,
        cpu_time=_figure(rest[_USER_TIME]) + _figure(rest[_SYSTEM_TIME]) or None,
        user=text(cells[11]),
        account=None if rest[_PROJECT] == "default" else text(rest[_PROJECT]),
        queue=text(cells[12]),
        submit_time=moment(cells[7]),
        start_time=start,
        end_time=end,
        cpus=count(cells[6]),
        nodes=len(hosts) or None,
        gpus=_gpus(requirement or cells[13], len(hosts), count(cells[6])),
        requested_time=run_limit,
        host=hosts.pop() if len(hosts) == 1 else None,
    )
    return (job,)


def _limit_and_requirement(rest: list[str]) -> tuple[float | None, str]:
    """The run limit and the effective resource requirement. They follow two more lists, from LSF 9 on."""
    try:
        later = rest[_past(rest, _past(rest, _EXTENSIONS, 2), 6) :]
        return _figure(later[0]) or None, next((cell for cell in later[1:4] if "rusage[" in cell), "")
    except (IndexError, ValueError):
        return None, ""


def _gpus(requirement: str, hosts: int, tasks: int | None) -> int | None:
    """`bsub -gpu num=2` becomes `rusage[ngpus_physical=2.00]`, which is for each host unless it says otherwise."""
    if not (match := _GPUS.search(requirement)):
        return None
    times = {"/task": tasks, "/job": 1, None: hosts}[match[2]] or 1
    return min(int(match[1]) * times, LARGEST_COUNT) or None
