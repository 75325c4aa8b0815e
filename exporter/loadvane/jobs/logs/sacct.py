"""`sacct --parsable2` with any columns: a row for each job, followed by a row for each of its steps."""

import re
from collections.abc import Iterator, Sequence

from loadvane.jobs.logs import slurm
from loadvane.jobs.logs.table import Row, Table
from loadvane.jobs.logs.values import after, between, count, moment, number, seconds, size, text
from loadvane.jobs.record import Job, Status

COLUMNS = (
    "JobID,User,Account,Partition,State,Submit,Start,End,ElapsedRaw,TimelimitRaw,AllocCPUS,NNodes,NTasks,TotalCPU,"
    "ReqMem,MaxRSS,NodeList,JobName"
)
_REMEDY = f"run sacct --parsable2 --format={COLUMNS}"
_USAGE = {"elapsed", "elapsedraw", "end", "maxrss", "totalcpu"}
_STATE_CELL = re.compile(rf"(^|\|)({'|'.join(slurm.STATES)})( by \d+)?(\||$)")
_JOB_ID = re.compile(r"\d+([_+](\d+|\[[\d,%:.-]+\]?))?(\.[\w+]+)?")
_NUMERIC = re.compile(r"[\d.:T-]*[KMGTP]?[cn?]?|Unknown|None|UNLIMITED|Partition_Limit|INVALID")
_NUMERIC_COLUMNS = {
    *_USAGE,
    *("submit", "start", "timelimit", "timelimitraw", "exitcode", "reqmem", "alloccpus", "ncpus", "nnodes", "ntasks"),
}


class Sacct(Table):
    name = "sacct"
    free_text = frozenset({"jobname", "submitline", "workdir", "constraints", "comment", "admincomment", "extra"})

    @classmethod
    def fits(cls, columns: set[str]) -> bool:
        return bool(columns & {"jobid", "jobidraw"} and columns & _USAGE)

    @classmethod
    def recognises(cls, head: Sequence[str]) -> bool:
        if super().recognises(head):
            return True
        if len(head) > 1 and re.fullmatch(r"(-+ )+-+ ?", head[1]) and "JobID" in head[0]:
            raise ValueError(f"sacct's fixed-width table cuts names and figures short: {_REMEDY}")
        if _STATE_CELL.search(head[0]):
            raise ValueError(f"sacct rows without a header to name their columns: leave out -n, or {_REMEDY}")
        if {"jobid", "jobidraw", "jobname", "maxrss"} & set(head[0].lower().split("|")):
            raise ValueError(f"sacct output needs the column JobID, and Elapsed, MaxRSS or TotalCPU: {_REMEDY}")
        return False

    def use_header(self, line: str, separator: str) -> None:
        super().use_header(line, separator)
        self._id = next(column for column in ("jobid", "jobidraw") if column in self.columns)
        self._id_index = self.columns.index(self._id)

    def plausible(self, row: Row) -> bool:
        state_fits = row.get("state", "FAILED").partition(" ")[0] in slurm.STATES
        numbers_fit = all(_NUMERIC.fullmatch(row[column]) for column in _NUMERIC_COLUMNS if column in row)
        return state_fits and numbers_fit and bool(_JOB_ID.fullmatch(row[self._id]))

    def unfinished(self, record: Sequence[str]) -> bool:
        return len(record) > 1 or (record[0] not in self.titles and not self.as_header(record[0]))

    def continues(self, record: Sequence[str], line: str) -> bool:
        cells = line.split(self.separator, self._id_index + 1)
        job_id = cells[self._id_index].strip(' "') if len(cells) > self._id_index else ""
        return "." in job_id or (self.is_short(line) and not _JOB_ID.fullmatch(job_id) and not self.as_header(line))

    def parse(self, record: Sequence[str]) -> Iterator[Job | ValueError]:
        rows: list[Row] = []
        for line in self._rejoin(record) if any(map(self.is_short, record)) else record:
            try:
                if rows or self.is_row(line):
                    rows.append(self.row(line))
            except ValueError as error:
                if not rows or self._id_index < line.count(self.separator) > 0:
                    raise  # a job that lost a step would seem to need less than it does
                yield error
        if rows and (job := self.job(rows[0], rows[1:])):
            yield job

    def _rejoin(self, record: Sequence[str]) -> list[str]:
        """sacct does not escape a line break in a name or a command line."""
        rows: list[list[str]] = []
        missing, open_ended = 0, self.columns[-1] in self.free_text
        for line in record:
            separators = line.count(self.separator)
            rest_of_last_cell = separators == 0 and open_ended and rows
            if (missing > 0 and separators <= missing) or rest_of_last_cell:
                rows[-1].append(line)
                missing -= separators
            else:
                rows.append([line])
                missing = len(self.columns) - 1 - separators
        return ["\n".join(lines) for lines in rows]

    def job(self, row: Row, steps: Sequence[Row] = ()) -> Job | None:
        get, job_id = row.get, row[self._id].strip()
        if not _JOB_ID.fullmatch(job_id):
            raise ValueError(f"{job_id[:40]!r} is not a job id")
        if "." in job_id:
            raise ValueError(f"step {job_id} does not follow its job's row: keep the rows in sacct's order")
        if (status := slurm.status_of(row["state"]) if "state" in row else _status_without_state(row)) is None:
            return None
        start, end = moment(get("start")), moment(get("end"))
        elapsed = get("elapsedraw") or get("elapsed")
        run_time = seconds(elapsed) if elapsed else between(start, end)
        if status == "cancelled" and not run_time and not steps:
            return None
        cpus = count(get("alloccpus") or get("ncpus") or get("reqcpus"))
        nodes = count(get("nnodes") or get("allocnodes") or get("reqnodes"))
        memory, tasks, out_of_memory = self._usage(job_id, row, steps)
        return Job(
            job_id=job_id,
            application=get("jobname", "").strip(),
            status=slurm.with_steps(status, out_of_memory),
            run_time=run_time,
            memory=memory or None,
            memory_scope="task",
            cpu_time=_cpu_time(row) or sum(map(_cpu_time, steps)) or None,
            user=text(get("user") or get("uid")),
            group=text(get("account") or get("group")),
            queue=text(get("partition")),
            submit_time=moment(get("submit")),
            start_time=start,
            end_time=end or after(start, run_time),
            cpus=cpus,
            tasks=tasks or None,
            nodes=nodes,
            requested_time=number(get("timelimitraw"), 60) or seconds(get("timelimit")) or None,
            requested_memory=slurm.requested_memory(get("reqmem", ""), cpus, nodes)
            or slurm.tres_memory(get("reqtres") or get("alloctres", "")),
            host=slurm.single_host(text(get("nodelist"))),
        )

    def _usage(self, job_id: str, row: Row, steps: Sequence[Row]) -> tuple[float, int, bool]:
        """The largest task's memory, the most tasks, and whether any step was killed for memory."""
        memory, tasks, killed = size(row.get("maxrss")) or 0, count(row.get("ntasks")) or 0, False
        for step in steps:
            if step[self._id].partition(".")[0].strip() != job_id:
                raise ValueError(f"job {job_id} is followed by another job's steps: keep the rows in sacct's order")
            memory, tasks = max(memory, size(step.get("maxrss")) or 0), max(tasks, count(step.get("ntasks")) or 0)
            killed = killed or step.get("state") == "OUT_OF_MEMORY"
        return memory, tasks, killed


def _cpu_time(row: Row) -> float:
    return seconds(row.get("totalcpu")) or (seconds(row.get("usercpu")) or 0) + (seconds(row.get("systemcpu")) or 0)


def _status_without_state(row: Row) -> Status | None:
    if "end" in row and moment(row["end"]) is None:
        return None
    return "completed" if row.get("exitcode", "0:0").strip() == "0:0" else "failed"
