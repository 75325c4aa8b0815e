"""Every run as a row of numbers in a temporary file, and the sums over those rows.

A run may be in the logs twice, and which record counts is known only at the end. With the rows on disk, that takes
ten bytes of memory for each job.
"""

import math
import struct
import time
from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import IO, NamedTuple

import numpy as np

from loadvane.common.units import GIB, HOUR
from loadvane.jobs.estimator.runs import Array, ending
from loadvane.jobs.families import family_of
from loadvane.jobs.order import time_at, usual_span
from loadvane.jobs.record import Job
from loadvane.jobs.report.usage import MeasuredGpus, gpu_kind, held, measured

GROUPINGS: Mapping[str, Callable[[Job], str | None]] = {
    "user": lambda job: job.user,
    "account": lambda job: job.account or job.group,
    "application": lambda job: job.application,
    "family": lambda job: family_of(job.application),
    "queue": lambda job: job.queue,
    "gpu_type": lambda job: job.gpu_type if job.gpus else "(no GPUs)",
}
KINDS = (
    "",
    "used_",
    "idle_",
    "unknown_",
    "lost_",
)  # of hours. The first, all that was held, is the sum of the next three.
UNITS = "core", "gib", "gpu"
COLUMNS = "jobs", "killed_jobs", *(f"{kind}{unit}_hours" for kind in KINDS for unit in UNITS)

_CHUNK = 16_384
_RANK = 0b1111  # the last bits of a key say how complete the record is
_MEMORY, _GPU = 1, 2
_TO_HOURS = 1 / HOUR / np.array([1, GIB, 1])
_KILLS = {"timeout": 1, "out_of_memory": 2}


def usual_grouping(jobs: Sequence[Job]) -> str:
    return next((by for by in ("user", "account") if any(map(GROUPINGS[by], jobs))), "application")


class Period(NamedTuple):
    since: float = -math.inf
    until: float = math.inf


class Ledger:
    """Add all jobs first, then ask for sums."""

    def __init__(self, file: IO[bytes], groupings: Sequence[str]) -> None:
        self._file, self._keys = file, array("q")
        self._names: dict[str, dict[str | None, int]] = {grouping: {} for grouping in groupings}
        self._namers = [(GROUPINGS[grouping], names) for grouping, names in self._names.items()]
        self._pack = struct.Struct(f"<q9dBi{len(groupings)}i").pack
        self._row = np.dtype(
            [
                ("key", "<i8"),
                *((name, "<f8") for name in ("start", "end", "seconds")),
                *((name, "<f8", len(UNITS)) for name in ("held", "used")),
                ("kill", "u1"),
                ("unused_gpus", "<i4"),  # their kind, if they show no use, and else -1
                *((grouping, "<i4") for grouping in groupings),
            ]
        )
        self._gpu_kinds: dict[str, int] = {}
        self.measured_gpus = MeasuredGpus()  # let it watch all jobs, also those that are not added
        self._counted: list[Array] | None = None  # for each chunk, the rows that count

    def add(self, job: Job) -> None:
        nan, seconds, end = math.nan, job.run_time or 0, ending(job)
        start = nan if end is None else min(end, end - seconds if job.start_time is None else job.start_time)
        rank = 4 * (3 - job.figures().count(None)) + 2 * (job.memory_scope == "node") + (job.gpu_time is not None)
        self._keys.append(key := hash(job.identity() or f"#{len(self._keys)}") & ~_RANK | rank)
        unused = -1
        if job.gpus and not job.gpu_time:
            unused = self._gpu_kinds.setdefault(gpu_kind(job), len(self._gpu_kinds))
        (cpus, memory, gpus), (busy_cpus, peak, busy_gpus) = held(job), measured(job)
        row = self._pack(  # written out, since this runs for every job
            key,
            start,
            nan if end is None else end,
            seconds,
            cpus or 0,
            memory or 0,
            gpus or 0,
            nan if busy_cpus is None else busy_cpus,
            nan if peak is None else peak,
            nan if busy_gpus is None else busy_gpus,
            _KILLS.get(job.status, 0),
            unused,
            *[names.setdefault(name_of(job), len(names)) for name_of, names in self._namers],
        )
        self._file.write(row)

    def span(self) -> Period | None:
        """From the first start to the last end, of the jobs with plausible dates."""
        first, last = math.inf, -math.inf
        earliest, latest = map(time_at, usual_span(time.time()))
        for rows in self._runs():
            dates = np.concatenate([rows["start"], rows["end"]])
            dates = dates[(dates >= earliest) & (dates < latest)]
            first, last = float(dates.min(initial=first)), float(dates.max(initial=last))
        return Period(first, last) if first <= last else None

    def count(self, condition: Callable[[Array], Array]) -> int:
        return sum(int(np.count_nonzero(condition(rows))) for rows in self._runs())

    def sums(self, grouping: str, period: Period) -> dict[str | None, Array]:
        """COLUMNS, for each name that had a job in the period."""
        names = self._names[grouping]
        totals = np.zeros((len(names), len(COLUMNS)))
        for rows in self._runs():
            share, ran = _share_within(rows, period)
            rows, share = rows[ran], share[ran]
            columns = np.ones(len(rows)), rows["kill"] > 0, self._hours(rows) * share[:, None]
            np.add.at(totals, rows[grouping], np.column_stack(columns))
        return {name: sums for name, sums in zip(names, totals, strict=True) if sums[0]}

    def hours_in(self, periods: Sequence[Period]) -> Array:
        """The hours of COLUMNS, of all jobs together, in each period."""
        totals = np.zeros((len(periods), len(KINDS) * len(UNITS)))
        for rows in self._runs():
            totals += np.array([_share_within(rows, period)[0] for period in periods]) @ self._hours(rows)
        return totals

    def _hours(self, rows: Array) -> Array:
        whole, used = rows["held"], np.minimum(rows["used"], rows["held"])
        # Memory is sampled, so the peak at which a job was killed is seldom in its record.
        used[:, _MEMORY] = np.where(rows["kill"] == _KILLS["out_of_memory"], whole[:, _MEMORY], used[:, _MEMORY])
        unmeasured = [number for kind, number in self._gpu_kinds.items() if kind not in self.measured_gpus.kinds]
        used[np.isin(rows["unused_gpus"], unmeasured), _GPU] = np.nan
        known, killed = ~np.isnan(used), rows["kill"][:, None] > 0
        kinds = whole, np.where(known, used, 0), np.where(known, whole - used, 0), whole * ~known, whole * killed
        return np.hstack([amounts * rows["seconds"][:, None] * _TO_HOURS for amounts in kinds])

    def _runs(self) -> Iterator[Array]:
        """Of each run, the most complete record."""
        if self._counted is None:
            keys = np.frombuffer(self._keys, np.int64)
            keys.sort()
            taken, self._counted = np.zeros(len(keys), bool), []
            for rows in self._chunks():
                distinct, first = np.unique(rows["key"], return_index=True)
                best = np.searchsorted(keys, distinct | _RANK, side="right") - 1
                wanted = (keys[best] == distinct) & ~taken[best]
                taken[best[wanted]] = True
                self._counted.append(np.isin(np.arange(len(rows)), first[wanted]))
        return (rows[counted] for rows, counted in zip(self._chunks(), self._counted, strict=True))

    def _chunks(self) -> Iterator[Array]:
        self._file.seek(0)
        while chunk := self._file.read(_CHUNK * self._row.itemsize):
            yield np.frombuffer(chunk, self._row)


def _share_within(rows: Array, period: Period) -> tuple[Array, Array]:
    """How much of each run lies in the period, as sreport counts it, and whether any does."""
    if period == Period():
        return np.ones(len(rows)), np.ones(len(rows), bool)
    start, end = rows["start"], rows["end"]
    overlap = np.minimum(end, period.until) - np.maximum(start, period.since)
    instant = (start == end) & (period.since <= end) & (end < period.until)
    share = np.divide(overlap, end - start, out=instant.astype(float), where=overlap > 0)
    return share, share > 0
