"""The table that deploy/slurm/job_submit.lua reads: a line of advice for each user's applications."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from loadvane.common.errors import InputError
from loadvane.common.logs import Trouble
from loadvane.common.state import replacing
from loadvane.jobs.advice import LEAST_MEBIBYTES, LEAST_MINUTES, MIB
from loadvane.jobs.estimates.answer import Answer
from loadvane.jobs.estimates.estimator import Estimator
from loadvane.jobs.estimates.names import name_labels
from loadvane.jobs.estimates.runs import memory_shares
from loadvane.jobs.history.subjects import Subject
from loadvane.jobs.record import Job, Resource

MAX_ROWS = 10_000
FILL_RUNS, FILL_MISS_RATE = 15, 0.01
# The script cannot see nodes' sizes or a QOS's limits, and a request above them would get the job rejected. So it fills
# in no more than the scheduler has granted this user's application before, or than any cluster grants.
_MODEST_SECONDS, _MODEST_BYTES = 3600, 256 * MIB
_REWRITE_SECONDS = 3600  # the script distrusts an old table
_TITLE = b"loadvane-slurm-table"
_ESCAPED = re.compile(rb"[^\w.-]")


def rows_for(estimator: Estimator, subjects: list[Subject]) -> Iterable[bytes]:
    jobs = [Job(application=subject.application, user=subject.user) for subject in subjects]
    return map(_row, subjects, estimator.estimate_each(jobs), estimator.estimate_each(jobs, FILL_MISS_RATE))


def _row(subject: Subject, advice: Answer, careful: Answer) -> bytes:
    """User, name, runs, CPUs, tasks, then minutes and MiB to advise, and the same to fill in. 0 is none."""
    longest, largest = _MODEST_SECONDS, _MODEST_BYTES
    advised = _request(advice, _bound(advice, "run_time", 1), _bound(advice, "memory", 1))
    filled = _request(
        careful,
        min(_bound(careful, "run_time", FILL_RUNS), longest),
        min(_bound(careful, "memory", FILL_RUNS), largest),
    )
    *_, generic = name_labels(subject.application)  # the next `wrap` may be anything
    if generic or not any(advised):
        return b""
    figures = (advice.user_runs, advice.cpus or 0, advice.tasks or 1, *advised, *filled)
    return b"\t".join([_escape(subject.user), _escape(subject.application), *(b"%d" % figure for figure in figures)])


def _bound(answer: Answer, resource: Resource, least_runs: int) -> float:
    need = answer.needs.get(resource)
    return need.upper or 0 if need and need.basis == "application" and need.own_runs >= least_runs else 0


def _request(answer: Answer, seconds: float, memory: float) -> tuple[int, int]:
    """Memory is per node for one task, and per CPU for several, since they may be spread over any number of nodes."""
    mebibytes = max(
        memory * memory_shares(answer.memory_scope, answer.cpus, answer.tasks, answer.nodes) / MIB, LEAST_MEBIBYTES
    )
    if (answer.tasks or 1) > 1:
        mebibytes /= answer.cpus or answer.tasks or 1
    return max(math.ceil(seconds / 60), LEAST_MINUTES) if seconds else 0, math.ceil(mebibytes) if memory else 0


def _escape(text: str) -> bytes:
    return _ESCAPED.sub(lambda match: b"%%%02X" % match[0][0], text.encode())


class SlurmTable:
    def __init__(self, path: Path) -> None:
        with suppress(OSError), path.open("rb") as file:
            if file.read(len(_TITLE)) not in (b"", _TITLE):
                raise InputError(f"{path}:1: this is not one of our tables, so we won't replace it: name a new file")
        self._path = path
        self._rows, self._written = b"", 0.0
        self.trouble = Trouble(f"writing {path}")

    def write(self, rows: Iterable[bytes], now: float) -> None:
        body = b"".join(row + b"\n" for row in sorted(rows))
        if body == self._rows and abs(now - self._written) < _REWRITE_SECONDS and self._path.exists():
            return
        try:
            with replacing(self._path, 0o640) as file:
                file.write(b"%b 1 %d\n%bend\n" % (_TITLE, now, body))
        except OSError as error:
            self.trouble.report(error)
        else:
            self._rows, self._written = body, now
            self.trouble.clear()
