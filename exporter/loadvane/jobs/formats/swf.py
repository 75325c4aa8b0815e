"""The Standard Workload Format of the Parallel Workloads Archive."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from loadvane.jobs.formats.format import Format
from loadvane.jobs.record import LARGEST_COUNT, UNNAMED, Job, Status

_ROW = re.compile(r"\s*(-?\d[\d.e+]*\s+){17}-?\d+\s*")
_START = re.compile(r"\s*;\s*UnixStartTime:\s*(\d{1,11})\b", re.IGNORECASE)
_STATUS: dict[float, Status] = {-1: "completed", 0: "failed", 1: "completed", 5: "cancelled"}
_PARTS_OF_A_JOB = (2, 3, 4)  # another row sums them up


class Swf(Format):
    def __init__(self, head: Sequence[str], path: PurePath) -> None:
        super().__init__(head, path)
        self._origin = 0

    @classmethod
    def recognises(cls, head: Sequence[str]) -> bool:
        return any(_START.match(line) or _ROW.fullmatch(line) for line in head)

    def parse(self, record: Sequence[str]) -> Iterable[Job]:
        cells = record[0].split()
        if cells[0][0] == ";":
            if start := _START.match(record[0]):
                self.header, self._origin = record[0], int(start[1])
            return ()
        if len(cells) != 18:
            raise ValueError(f"{len(cells)} fields where SWF has 18")
        figures = list(map(float, cells[1:15]))
        if not (sum(figures) < 1e12 and min(figures) > -1e12):
            raise ValueError("a figure is out of range")
        submit, wait, run, used_cpus, cpu, memory, asked_cpus, asked_time, asked_memory, status = figures[:10]
        user, group, program, queue = figures[10:]
        if status in _PARTS_OF_A_JOB:
            return ()
        if status not in _STATUS:
            raise ValueError(f"unknown status {cells[10]}")
        cpus = min(int(used_cpus if used_cpus > 0 else max(asked_cpus, 0)), LARGEST_COUNT)
        start_time = self._origin + submit + max(wait, 0) if submit >= 0 else None
        job = Job(
            job_id=cells[0],
            application=cells[13] if program >= 0 else f"user-{cells[11]}" if user >= 0 else UNNAMED,
            status=_STATUS[status],
            run_time=run if run >= 0 else None,
            memory=memory * 1024 if memory > 0 else None,
            memory_scope="cpu",
            cpu_time=cpu * cpus if cpu >= 0 and cpus else None,
            user=cells[11] if user >= 0 else None,
            group=cells[12] if group >= 0 else None,
            queue=cells[14] if queue >= 0 else None,
            submit_time=self._origin + submit if submit >= 0 else None,
            start_time=start_time,
            end_time=start_time + max(run, 0) if start_time is not None else None,
            cpus=cpus or None,
            requested_time=asked_time if asked_time > 0 else None,
            requested_memory=asked_memory * 1024 * cpus if asked_memory > 0 and cpus else None,
        )
        return (job,)
