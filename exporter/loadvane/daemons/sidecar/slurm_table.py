"""The table that deploy/slurm/job_submit.lua reads: a line of advice for each user's applications."""

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from loadvane.common.errors import InputError
from loadvane.common.logs import FailureLog
from loadvane.common.state import replacing
from loadvane.common.units import MIB
from loadvane.jobs.advice import sbatch
from loadvane.jobs.advice.advisor import Advisor
from loadvane.jobs.advice.precedents import ENOUGH
from loadvane.jobs.estimator.answer import Answer, Need
from loadvane.jobs.estimator.estimator import Estimator
from loadvane.jobs.estimator.names import name_hashes
from loadvane.jobs.families import family_of
from loadvane.jobs.history.summaries import SummaryKey
from loadvane.jobs.record import Job, MemoryFlag

MAX_ROWS = 10_000
FILL_RUNS, FILL_MISS_RATE = 15, 0.01
# The script cannot see nodes' sizes or a QOS's limits, and a request above them would get the job rejected. So it fills
# in no more than the scheduler has granted this user's application before, or than any cluster grants.
_MODEST_SECONDS, _MODEST_BYTES = 3600, 256 * MIB
_REWRITE_SECONDS = 3600  # the script ignores an old table
_TITLE = b"loadvane-slurm-table"
_ESCAPED = re.compile(rb"[^\w.-]")


def rows_for(estimator: Estimator, keys: list[SummaryKey]) -> Iterable[bytes]:
    advisor = Advisor(estimator)
    jobs = [Job(application=key.application, user=key.user) for key in keys]
    return map(_row, keys, advisor.advise_each(jobs), advisor.advise_each(jobs, FILL_MISS_RATE))


def _row(key: SummaryKey, advice: Answer, for_filling: Answer) -> bytes:
    """User, name, runs, CPUs, tasks, then minutes and MiB to advise, and the same to fill in. 0 is none.

    Memory is per CPU if the tasks are more than 1, and else per node.
    """
    flag = sbatch.usual_memory_flag(advice)
    figures = [*_request(advice, flag, ENOUGH, granted=False), *_request(for_filling, flag, FILL_RUNS, granted=True)]
    family, (*_, generic) = family_of(key.application), name_hashes(key.application)
    if generic or family == "*":  # a name such as `wrap` says nothing about the job
        return b""
    # The script uses a family's row for names without a row. So a family needs runs under several names, and an
    # exact name gets a row even if it is all zeros.
    if family == key.application and (not any(figures) or ("*" in family and advice.names < ENOUGH)):
        return b""
    figures[:0] = advice.user_runs, math.ceil(advice.cpus or 0), max(advice.tasks or 1, 2) if flag == "cpu" else 1
    return b"\t".join([_escape(key.user), _escape(key.application), *(b"%d" % figure for figure in figures)])


def _request(answer: Answer, flag: MemoryFlag, least_runs: int, granted: bool) -> Iterator[int]:
    """Minutes and MiB. With `granted`, only figures that Slurm is known to accept."""
    figures: tuple[tuple[str, int | None, int], ...] = (
        ("run_time", sbatch.minutes(answer), _MODEST_SECONDS),
        ("memory", sbatch.mebibytes(answer, flag), _MODEST_BYTES),
    )
    for resource, figure, modest in figures:
        need = answer.needs.get(resource, Need())
        # A row does not say on how many GPUs its figures hold.
        unsafe = granted and (answer.gpus or (need.safe or 0) > max(need.limit or math.inf, modest))
        yield figure if figure and need.own_runs >= least_runs and not unsafe else 0


def _escape(text: str) -> bytes:
    return _ESCAPED.sub(lambda match: b"%%%02X" % match[0][0], text.encode())


class SlurmTable:
    def __init__(self, path: Path) -> None:
        with suppress(OSError), path.open("rb") as file:
            if file.read(len(_TITLE)) not in (b"", _TITLE):
                raise InputError(f"{path}:1: this is not one of our tables, so we won't replace it: name a new file")
        self._path = path
        self._rows, self._written = b"", 0.0
        self.trouble = FailureLog(f"writing {path}")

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
