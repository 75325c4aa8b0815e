"""`sacct --parsable2` with any columns: a row for each job, followed by a row for each of its steps."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import repeat
from operator import itemgetter

from msgspec.structs import replace

from loadvane.jobs.formats import slurm
from loadvane.jobs.formats.slurm_steps import SHELLS, SlurmStep, fill_in_from_steps
from loadvane.jobs.formats.table import Row, TableFormat
from loadvane.jobs.formats.values import after, between, count, moment, number, seconds, size, text
from loadvane.jobs.record import Job, Status

# The comments and JobName may all hold a `|`. The state and figures between them show which one does.
COLUMNS = (
    "JobID,User,Account,Partition,Comment,State,Submit,Start,End,ElapsedRaw,TimelimitRaw,AdminComment,AllocCPUS,"
    "NNodes,NTasks,TotalCPU,ReqMem,MaxRSS,AveRSS,AllocTRES,TRESUsageInTot,NodeList,JobName"
)
_REMEDY = f"run sacct --parsable2 --format={COLUMNS}"
_USAGE = {"elapsed", "elapsedraw", "end", "maxrss", "totalcpu"}
# Columns that are read together. Of `a|b`, it is the first that the dump has.
_RUN = (
    "jobid|jobidraw jobname state submit start end elapsedraw|elapsed timelimitraw timelimit nodelist comment "
    "submitline admincomment"
)
_REQUEST = (
    "user|uid account group partition alloccpus|ncpus|reqcpus nnodes|allocnodes|reqnodes reqmem reqtres alloctres"
)
_STEP_USAGE = "jobid|jobidraw state maxrss nodelist alloccpus|ncpus"
_STEP_LAYOUT = (
    "jobname start end elapsedraw|elapsed ntasks nnodes|allocnodes averss tresusageintot alloctres submitline"
)
_GPU_USE = "tresusageintot tresusageinave|tresusageinmax ntasks"
_CPU = "totalcpu usercpu systemcpu"
_STATE_CELL = re.compile(rf"(^|\|)({'|'.join(slurm.STATES)})( by \d+)?(\||$)")
_JOB_ID = re.compile(r"\d+([_+](\d+|\[[\d,%:.-]+\]?))?(\.[\w+]+)?")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,]\d{3})+")
_NUMERIC = re.compile(r"[\d.:T-]*[KMGTP]?[cn?]?|Unknown|None|UNLIMITED|Partition_Limit|INVALID")
_NUMERIC_COLUMNS = {
    *_USAGE,
    *("submit", "start", "timelimit", "timelimitraw", "exitcode", "reqmem", "alloccpus", "ncpus", "nnodes", "ntasks"),
    "averss",
}


class Sacct(TableFormat):
    free_text = frozenset({"jobname", "submitline", "workdir", "constraints", "comment", "admincomment", "extra"})
    figures = frozenset({"elapsedraw", "timelimitraw", "maxrss", "averss", "reqmem"})

    @classmethod
    def column(cls, name: str) -> str:
        return name.replace("_", "")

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
        self._has_state = "state" in self.columns
        self._run, self._request, self._cpu = map(self._picker, (_RUN, _REQUEST, _CPU))
        self._usage, self._layout, self._gpu_use = map(self._picker, (_STEP_USAGE, _STEP_LAYOUT, _GPU_USE))

    def _picker(self, wanted: str) -> Callable[[list[str]], tuple[str, ...]]:
        """Takes these cells from a row, which is much quicker than naming them all."""
        present = ([name for name in names.split("|") if name in self.columns] for names in wanted.split())
        return itemgetter(*(self.columns.index(names[0]) if names else -1 for names in present))

    def plausible(self, row: Row) -> bool:
        state_fits = row.get("state", "FAILED").partition(" ")[0] in slurm.STATES
        numbers_fit = all(_NUMERIC.fullmatch(row[column]) for column in _NUMERIC_COLUMNS if column in row)
        return state_fits and numbers_fit and _is_job_id(row[self._id])

    def unfinished(self, record: Sequence[str]) -> bool:
        return len(record) > 1 or (record[0] not in self.titles and not self.as_header(record[0]))

    def continues(self, record: Sequence[str], line: str) -> bool:
        cells = line.split(self.separator, self._id_index + 1)
        job_id = cells[self._id_index] if len(cells) > self._id_index else ""
        if is_step(job_id):
            return True
        return not _is_job_id(job_id.strip(' "')) and self.is_short(line) and not self.as_header(line)

    def parse(self, record: Sequence[str]) -> Iterator[Job | ValueError]:
        rows: list[list[str]] = []
        broken = len(record) > 1 and min(map(str.count, record, repeat(self.separator))) < len(self.columns) - 1
        for line in self._rejoin(record) if broken else record:
            try:
                if rows or self.is_row(line):
                    rows.append(self.cells(line))
            except ValueError as error:
                if not rows or self._id_index < line.count(self.separator) > 0:
                    raise  # a job that lost a step would seem to need less than it does
                yield error
        if rows and (job := self.job_of(rows)):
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

    def job(self, row: Row) -> Job | None:
        return self.job_of([[row[column] for column in self.columns]])

    def job_of(self, rows: Sequence[list[str]]) -> Job | None:
        """From the cells of a job's row and of its steps' rows."""
        for cells in rows:
            cells.append("")  # for the columns that the dump lacks
        row = rows[0]
        job_id, name, state, submit, start, end, elapsed, minutes, limit, hosts, comment, command, mark = self._run(row)
        if not _is_job_id(job_id := job_id.strip()):
            raise ValueError(f"{job_id[:40]!r} is not a job id")
        if is_step(job_id):
            raise ValueError(f"step {job_id} does not follow its job's row: keep the rows in sacct's order")
        if (status := slurm.status_of(state) if self._has_state else _status_without_state(self.named(row))) is None:
            return None
        start_time, end_time = moment(start), moment(end)
        run_time = (
            seconds(_ungrouped(elapsed)) if elapsed else slurm.run_time_between(start_time, end_time, (start, end))
        )
        if status == "cancelled" and not run_time and len(rows) == 1:
            return None
        job = replace(_request(*self._request(row)))
        job.job_id, job.application, job.status, job.host = job_id, name.strip(), status, slurm.single_host(text(hosts))
        job.submit_time, job.start_time, job.run_time = moment(submit), start_time, run_time
        job.end_time = end_time or after(start_time, run_time)
        job.requested_time = _time_limit(minutes, limit)
        job.cpu_time = _cpu_time(*self._cpu(row)) or sum(_cpu_time(*self._cpu(step)) for step in rows[1:]) or None
        if comment:
            slurm.name_by_comment(job, comment)
        if mark:
            slurm.mark_fill_ins(job, mark)
        if command and not job.requested_memory_scope:
            job.requested_memory_scope = slurm.memory_flag(command)
        # A dump that was reduced to a row for each job may have the steps' figures there.
        steps = rows[1:] if len(rows) > 1 or not self._usage(row)[2] else rows
        fill_in_from_steps(job, [self._step(job, command, cells) for cells in steps])
        return job

    def _step(self, job: Job, submitted: str, cells: list[str]) -> SlurmStep:
        row_id, state, largest, node_list, cpus = self._usage(cells)
        job_id, _, step_id = row_id.strip().partition(".")
        if job_id != job.job_id:
            raise ValueError(f"job {job.job_id} is followed by another job's steps: keep the rows in sacct's order")
        if state == "OUT_OF_MEMORY":
            job.status = slurm.with_steps(job.status, step_ran_out_of_memory=True)
        step = SlurmStep(step_id, cpus=count(cpus), node_list=node_list, largest_task=size(largest))
        if not step.largest_task and step_id != "extern":
            _, start, end, elapsed, *_ = self._layout(cells)
            step.run_time = seconds(_ungrouped(elapsed)) if elapsed else between(moment(start), moment(end))
            step.cpu_time = _cpu_time(*cpu) if any(cpu := self._cpu(cells)) else None
        if job.gpus:
            total, each, tasks = self._gpu_use(cells)
            if total:
                step.busy_gpus, step.gpu_memory = slurm.tres_gpu_use(total)
            elif task_count := 1 if step_id in SHELLS else count(tasks):
                step.busy_gpus, step.gpu_memory = slurm.tres_gpu_use(each, task_count)
        if step_id in SHELLS:
            return step
        name, start, end, elapsed, tasks, nodes, average, total, allocated, command = self._layout(cells)
        step.name, step.tasks, step.nodes = name.strip(), count(tasks), count(nodes)
        step.start = moment(start)
        step.end = moment(end) or after(step.start, seconds(elapsed))
        if step.start and step.end and step.end < step.start:  # the clocks went back
            step.end = after(step.start, seconds(elapsed))
        step.all_tasks = slurm.tres_memory(total, unit=1) if total else (size(average) or 0) * (step.tasks or 0) or None
        step.allocated_memory = slurm.tres_memory(allocated)
        if command:  # that of an srun outside any job asks for the job's memory
            step.has_memory_flag = command != submitted and slurm.memory_flag(command) is not None
        return step


@lru_cache(maxsize=16_384)
def _request(
    user: str, account: str, group: str, queue: str, cpus: str, nodes: str, memory: str, asked: str, given: str
) -> Job:
    """Who asked for what. Arrays and repeated runs share it, so it is read once and copied."""
    requested, scope = slurm.requested_memory(memory, count(cpus), count(nodes))
    allocated = slurm.tres_memory(given)
    requested = requested or slurm.tres_memory(asked) or allocated
    gpus, gpu_type = slurm.tres_gpus(given or asked)
    return Job(
        application="",
        user=text(user),
        group=text(account or group),
        account=text(account),
        queue=text(queue),
        cpus=count(cpus),
        nodes=count(nodes),
        gpus=gpus,
        gpu_type=gpu_type,
        requested_memory=requested,
        allocated_memory=None if allocated == requested else allocated,
        requested_memory_scope=scope,
    )


@lru_cache(maxsize=1024)
def _time_limit(minutes: str, clock: str) -> float | None:
    return (number(_ungrouped(minutes), 60) if minutes else seconds(clock)) or None


def is_step(row_id: str) -> bool:
    return "." in row_id and "[" not in row_id  # an array that never started may be cut short, as `7_[1,3...]`


def _ungrouped(cell: str) -> str:
    """ElapsedRaw and TimelimitRaw are whole numbers, so `2.068` is a spreadsheet's 2068."""
    return cell if cell.isdecimal() or not _GROUPED.fullmatch(cell) else re.sub("[.,]", "", cell)


def _is_job_id(cell: str) -> bool:
    return cell.isdecimal() or bool(_JOB_ID.fullmatch(cell))


def _cpu_time(total: str, user: str, system: str) -> float:
    return seconds(total) or (seconds(user) or 0) + (seconds(system) or 0)


def _status_without_state(row: Row) -> Status | None:
    if "end" in row and moment(row["end"]) is None:
        return None
    return "completed" if row.get("exitcode", "0:0").strip() == "0:0" else "failed"
