"""The one order in which jobs are learned, by the commands and by the sidecar, and the dates that are left out of it.

A job's place is a string of bytes, so that Python and SQLite sort alike. Jobs come in the order that they ended. A
record without times follows the last dated record before it in its file. If there is none, it precedes all dated jobs,
and the file that was written first comes first.
"""

import os
from struct import Struct
from zlib import crc32

import msgspec

from loadvane.common.units import DAY
from loadvane.jobs.estimator.runs import ending
from loadvane.jobs.record import Job

FIRST, DATED, LAST = b"", b"\1", b"\2"  # before all places, before those with a date, and after all
EARLIEST_USUAL = 315_532_800  # 1980. Earlier dates are from a clock that was never set, or count from a log's start
_YEAR = 365 * DAY
_TIME, _TIES, _LINE = Struct(">d"), Struct(">ddq"), Struct(">QIL")

Span = tuple[bytes, bytes]  # the places from the first up to the second


def at(moment: float) -> bytes:
    """Just before the jobs that ended then."""
    return DATED + _TIME.pack(moment if moment > 0 else 0)


def time_at(place: bytes) -> float:
    """0 for a place without a date."""
    return float(_TIME.unpack_from(place, 1)[0]) if place > DATED else 0.0


def dated_place(job: Job, key: int) -> bytes | None:
    if (end := ending(job)) is None:
        return None
    # Jobs that end together come in the order of their submission, which numbered ids tell more finely than times.
    number = float(job.job_id) if job.job_id and job.job_id.isdecimal() else 0
    return at(end) + b"\0" + _TIES.pack(max(job.submit_time or job.start_time or 0, 0), number, key)


def undated_place(job: Job, after: float | None, modified_ns: int, file_name: str, line: int, index: int) -> bytes:
    """`after` is from `last_usual_end`, and `index` counts the jobs of one line."""
    # The name's end sorts last, so that `jobs.log.1` comes before `jobs.log`.
    file = max(modified_ns, 0).to_bytes(12) + os.fsencode(file_name) + b"\xff"
    content = crc32(msgspec.msgpack.encode((job.application, job.figures())))
    return (b"\0" if after is None else at(after) + b"\1") + file + _LINE.pack(line, index, content)


def is_usual(moment: float, now: float) -> bool:
    return EARLIEST_USUAL <= moment < now + _YEAR


def last_usual_end(so_far: float | None, job: Job, now: float) -> float | None:
    """Of a file's jobs up to this one."""
    end = ending(job)
    return end if end is not None and is_usual(end, now) else so_far


def usual_span(now: float) -> Span:
    return at(EARLIEST_USUAL), at(now + _YEAR)


def trusted_span(early: int, usual: int, late: int, now: float) -> Span:
    """Given how many jobs are dated before, in and after the usual span. Odd dates count only if they are the most."""
    start, stop = usual_span(now)
    return DATED if early > max(usual, late) else start, LAST if late > max(usual, early) else stop
