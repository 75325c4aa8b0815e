"""The published applications, for clients that could not read the logs.

The estimator draws on similar names, on the user's other jobs and on the whole site. So these clients are answered
from a second history, which holds one application's latest runs, without their users, and nothing else.
"""

import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import msgspec

from loadvane.daemons.sidecar.api import PLOTTED_RUNS
from loadvane.daemons.sidecar.metrics import HistorySnapshot, history_families
from loadvane.daemons.sidecar.summary import ApplicationSummary, summarise
from loadvane.daemons.web.replies import Reply, json_reply, metrics_reply
from loadvane.jobs.config import JobsConfig
from loadvane.jobs.estimator.scores import Scores
from loadvane.jobs.history.database import FILE_NAME
from loadvane.jobs.history.job_history import JobHistory
from loadvane.jobs.history.job_table import StoredJob
from loadvane.jobs.history.summaries import SummaryFilter
from loadvane.prometheus.exposition import Exposition

PERSONAL = ("user", "group", "queue", "host", "arguments")  # left out of the runs, and of the questions
_OPEN_HISTORIES = 16
_SECONDS_AT_ONCE = 2  # the other applications follow in the next scrapes


class _Overview(msgspec.Struct):
    applications: list[ApplicationSummary]


class PublicView:
    """It works when it is asked, so a sidecar without such clients pays nothing."""

    def __init__(self, whole: Callable[[], AbstractContextManager[JobHistory]], config: JobsConfig) -> None:
        self._whole, self._settings, self._lock = whole, config.estimates, threading.RLock()
        self._published = config.publish.applications or frozenset()
        self._histories: dict[str, tuple[object, JobHistory]] = {}  # with the runs that each was made from
        self._summaries: dict[str, ApplicationSummary] = {}
        self._shown: tuple[bytes, Reply, Reply] | None = None

    @contextmanager
    def history(self, application: str) -> Iterator[JobHistory]:
        with self._lock:
            with self._whole() as whole:
                latest = whole.latest(application, PLOTTED_RUNS)
                runs = latest.times, latest.outcomes.tobytes()
                made_from, history = self._histories.get(application, (None, None))
                jobs = _anonymous_jobs(whole, application) if made_from != runs else []
            if history is None or made_from != runs:
                self._drop(application)
                history = self._learn(jobs)
            self._histories.pop(application, None)
            self._histories[application] = runs, history  # the last used comes last
            if len(self._histories) > _OPEN_HISTORIES:
                self._drop(next(iter(self._histories)))
            with history.transaction():
                yield history

    def pages(self, whole_overview: Reply) -> tuple[Reply, Reply]:
        """The metrics and the overview. Of the whole history's, they take the applications' names and runs alone."""
        with self._lock:
            if self._shown and self._shown[0] == whole_overview.body:
                return self._shown[1:]
            listed = msgspec.json.decode(whole_overview.body, type=_Overview).applications
            # Just after a reload, the overview may still be that of the old list.
            runs = {one.application: one.runs for one in listed if one.application in self._published}
            self._summaries = {name: one for name, one in self._summaries.items() if name in runs}
            due = [name for name in runs if name not in self._summaries]
            due += [name for name, one in self._summaries.items() if one.runs != runs[name]]
            deadline = time.monotonic() + _SECONDS_AT_ONCE
            while due and time.monotonic() < deadline:
                name = due.pop(0)
                self._summaries.pop(name, None)
                for summary in self._summary(name):
                    self._summaries[name] = msgspec.structs.replace(summary, runs=runs[name])
            shown = [self._summaries[name] for name in runs if name in self._summaries]
            learned = HistorySnapshot(shown, 0, sum(one.runs for one in shown), self._settings.miss_rate, [], [])
            metrics = metrics_reply(Exposition().render(history_families(learned, Scores()), None))
            overview = json_reply({**vars(learned), "logs": []})
            self._shown = None if due else (whole_overview.body, metrics, overview)
            return metrics, overview

    def close(self) -> None:
        with self._lock:
            for application in list(self._histories):
                self._drop(application)

    def _summary(self, application: str) -> list[ApplicationSummary]:
        with self.history(application) as history:
            encoded, _ = history.subjects.summaries(
                SummaryFilter(False, {application}, 1), lambda due: map(msgspec.msgpack.encode, summarise(history, due))
            )
        return [msgspec.msgpack.decode(summary, type=ApplicationSummary) for summary in encoded]

    def _learn(self, jobs: list[StoredJob]) -> JobHistory:
        with tempfile.TemporaryDirectory() as folder:  # the open connection outlives its file
            history = JobHistory(Path(folder, FILE_NAME), self._settings)
            history.learn_copies(jobs, time.time())
        return history

    def _drop(self, application: str) -> None:
        if application in self._histories:
            self._histories.pop(application)[1].close()


def _anonymous_jobs(history: JobHistory, name: str) -> list[StoredJob]:
    return [
        stored._replace(job=msgspec.structs.replace(stored.job, **dict.fromkeys(PERSONAL)))
        for stored in history.latest_records(name, PLOTTED_RUNS)
    ]
