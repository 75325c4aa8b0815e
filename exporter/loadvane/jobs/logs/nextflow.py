"""Nextflow's trace file, raw or in human units."""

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
# 128 + SIGKILL is the out-of-memory killer's; 128 + SIGUSR2 is the signal that warns of a time limit.
_KILLED: dict[str | None, Status] = {"137": "out_of_memory", "140": "timeout"}


class Nextflow(Table):
    name = "nextflow"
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
        return Job(
            job_id=text(get("hash") or get("task_id")),  # task_id starts again in each run of a pipeline
            application=text(get("process")) or process,
            status=_KILLED.get(text(get("exit")), status) if status == "failed" else status,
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
