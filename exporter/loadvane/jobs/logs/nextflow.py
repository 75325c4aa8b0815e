"""Nextflow's trace file, raw or in human units."""

from loadvane.jobs.logs.kills import limit_that_killed
from loadvane.jobs.logs.table import Row, Table
from loadvane.jobs.logs.values import after, between, count, moment, number, seconds, size, text
from loadvane.jobs.record import Job, Status

_MILLISECOND = 0.001
_STATUS: dict[str, Status] = {
    "COMPLETED": "completed",
    "CACHED": "completed",
    "FAILED": "failed",
    "ABORTED": "cancelled",
}
_UNFINISHED = ("NEW", "SUBMITTED", "RUNNING")
_KILLED = "137"  # 128 + SIGKILL: from the out-of-memory killer, or from a scheduler at the time limit
_WARNED_OF_TIME_LIMIT = "140"  # 128 + SIGUSR2


class Nextflow(Table):
    name = "nextflow"
    from_scheduler = False
    free_text = frozenset({"tag", "name"})
    figures = frozenset({"realtime", "duration", "time", "%cpu", "peak_rss", "memory"})

    @classmethod
    def fits(cls, columns: set[str]) -> bool:
        return bool(columns & {"process", "name"} and columns & {"realtime", "peak_rss"})

    def plausible(self, row: Row) -> bool:
        return "name" not in row or row["name"].endswith(f"{row.get('tag', '')})")

    def job(self, row: Row) -> Job | None:
        get = row.get
        state = get("status", "COMPLETED").strip().upper()
        if state in _UNFINISHED:
            return None
        if (status := _STATUS.get(state)) is None:
            raise ValueError(f"unknown status {state[:40]!r}")
        process, _, tag_in_name = get("name", "").strip().replace("\xa0", " ").partition(" (")
        tag = text(get("tag", tag_in_name.removesuffix(")")))
        submit, start = moment(get("submit")), moment(get("start"))
        end = moment(get("complete")) or after(submit, seconds(get("duration"), _MILLISECOND))
        run_time = seconds(row["realtime"], _MILLISECOND) if "realtime" in row else between(start, end)
        cores = number(get("%cpu", "").rstrip("% "), 0.01)
        job = Job(
            job_id=text(get("hash") or get("task_id")),  # task_id starts again in each run of a pipeline
            application=text(get("process")) or process,
            status=status,
            run_time=run_time,
            memory=size(get("peak_rss")),
            cpu_time=cores * run_time if cores is not None and run_time else None,
            queue=text(get("queue")),
            submit_time=submit,
            start_time=start,
            end_time=end,
            cpus=count(get("cpus")),
            requested_time=seconds(get("time"), _MILLISECOND) or None,
            requested_memory=size(get("memory")),
            arguments=(tag,) if tag else None,
            host=text(get("hostname")),
        )
        if status == "failed" and (exit_status := text(get("exit"))) in (_KILLED, _WARNED_OF_TIME_LIMIT):
            job.status = limit_that_killed(job) if exit_status == _KILLED else "timeout"
        return job
