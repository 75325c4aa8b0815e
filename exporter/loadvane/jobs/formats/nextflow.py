"""Nextflow's trace file, raw or in human units."""

import re
from collections.abc import Sequence
from contextlib import suppress

from loadvane.jobs.formats.normalise import limit_that_killed
from loadvane.jobs.formats.table import Row, TableFormat
from loadvane.jobs.formats.values import after, between, count, moment, number, seconds, size, text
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
# Nextflow writes these as they are, with their line breaks, separators and quotes.
_SCRIPTS = ("script", "env")
_SHAPES = {
    "task_id": re.compile(r'"?\d+"?'),
    "hash": re.compile(r'"?\w\w/\w+"?'),
    "status": re.compile(rf'"?({"|".join((*_STATUS, *_UNFINISHED))})"?'),
}
_NOT_INDENTED = re.compile(r"\S.*")


class Nextflow(TableFormat):
    from_scheduler = False
    free_text = frozenset({"tag", "name"})
    figures = frozenset({"realtime", "duration", "time", "%cpu", "peak_rss", "memory", "input_size"})

    @classmethod
    def fits(cls, columns: set[str]) -> bool:
        return bool(columns & {"process", "name"} and columns & {"realtime", "peak_rss"})

    def use_header(self, line: str, separator: str) -> None:
        super().use_header(line, separator)
        self._scripts = [index for index, column in enumerate(self.columns) if column in _SCRIPTS]

    def unfinished(self, record: Sequence[str]) -> bool:
        if not self._scripts:
            return super().unfinished(record)
        return len(record) > 1 or (self._starts_row(record[0]) and not self._is_heading(record[0]))

    def continues(self, record: Sequence[str], line: str) -> bool:
        if not self._scripts:
            return super().continues(record, line)
        if self._scripts[0] == 0:  # no cell shows where a row starts, so the line with the other cells ends it
            return self.is_short(record[-1])
        return not self._starts_row(line) and not self._is_heading(line)

    def _is_heading(self, line: str) -> bool:
        return line in self.titles or (not line[0].isspace() and self.as_header(line) is not None)

    def _starts_row(self, line: str) -> bool:
        *cells, _ = line.split(self.separator, self._scripts[0])
        for column, cell in zip(self.columns, cells, strict=False):
            if not _may_hold(column, cell) and (cell or column == self.columns[0]):
                return False
            if column in self.free_text:  # it may hold a separator, which moves the cells after it
                break
        return len(cells) == self._scripts[0]

    def split(self, line: str) -> list[str]:
        if not self._scripts:
            return super().split(line)
        with suppress(ValueError):
            if len(cells := super().split(line)) == len(self.columns):
                return cells
        return self._without_scripts(line.split(self.separator))

    def _without_scripts(self, cells: list[str]) -> list[str]:
        """The cells before the scripts are counted from the row's start, and those after them from its end."""
        first, last = self._scripts[0], self._scripts[-1]
        end = len(cells) - len(self.columns[last + 1 :])
        if end <= first:
            return cells
        middles: list[list[str]] = [[""] * (last + 1 - first)]
        if others := self.columns[first + 1 : last]:
            windows = (cells[start : start + len(others)] for start in range(first + 1, end - len(others)))
            middles = [["", *window, ""] for window in windows if all(map(_may_hold, others, window))]
        if len(middles) == 1 and self.plausible(self.named(row := cells[:first] + middles[0] + cells[end:])):
            return row
        raise ValueError("the task's script cannot be told from its other fields: leave `script` and `env` out")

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
            input_size=size(get("input_size")),
            host=text(get("hostname")),
        )
        if status == "failed" and (exit_status := text(get("exit"))) in (_KILLED, _WARNED_OF_TIME_LIMIT):
            job.status = limit_that_killed(job) if exit_status == _KILLED else "timeout"
        return job


def _may_hold(column: str, cell: str) -> bool:
    return bool(_SHAPES.get(column, _NOT_INDENTED).fullmatch(cell))
