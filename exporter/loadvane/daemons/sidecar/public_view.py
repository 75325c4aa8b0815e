"""The published applications, for clients that could not read the logs.

The estimator also uses similar names, the user's other jobs and the whole site. So these clients are answered
from a second history, which holds one application's latest runs, without their users, and nothing else.
"""

import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from msgspec.structs import replace

from loadvane.daemons.sidecar.api import PLOTTED_RUNS
from loadvane.daemons.sidecar.metrics import HistorySnapshot, history_families
from loadvane.daemons.sidecar.summary import ApplicationSummary, summarise
from loadvane.daemons.web.replies import Reply, json_reply, metrics_reply
from loadvane.jobs.estimator.scores import ScoreTotals
from loadvane.jobs.history.database import FILE_NAME
from loadvane.jobs.history.job_history import JobHistory
from loadvane.jobs.history.job_table import StoredJob
from loadvane.jobs.settings import JobsConfig
from loadvane.prometheus.exposition import Exposition

PERSONAL = ("user", "group", "account", "queue", "host", "arguments")  # left out of the runs, and of the questions
_OPEN_HISTORIES = 16
_SECONDS_AT_ONCE = 2  # the other applications follow in the next scrapes


class PublicView:
    """Computes on request, so it costs nothing while there are no such clients."""

    def __init__(self, whole: Callable[[], AbstractContextManager[JobHistory]], config: JobsConfig) -> None:
        self._whole, self._settings, self._lock = whole, config.estimates, threading.RLock()
        self._published = config.publish.applications or frozenset()
        # Both are by application, and hold the `_version` that each value was made from.
        self._histories: dict[str, tuple[int, JobHistory]] = {}
        self._summaries: dict[str, tuple[int, ApplicationSummary]] = {}
        self._rendered: tuple[HistorySnapshot, Reply, Reply] | None = None

    @contextmanager
    def history(self, application: str) -> Iterator[JobHistory]:
        with self._lock:
            with self._whole() as whole:
                version = _version(whole, application)
                cached = application in self._histories and self._histories[application][0] == version
                jobs = [] if cached else whole.latest_records(application, PLOTTED_RUNS)
            if not cached:
                self._drop(application)
            history = self._histories.pop(application)[1] if cached else self._learn(jobs)
            self._histories[application] = version, history  # the most recently used comes last
            if len(self._histories) > _OPEN_HISTORIES:
                self._drop(next(iter(self._histories)))
            with history.transaction():
                yield history

    def pages(self, private: HistorySnapshot) -> tuple[Reply, Reply]:
        """The metrics and the overview. Only names and run counts are taken from `private`."""
        with self._lock:
            if self._rendered and self._rendered[0] is private:
                return self._rendered[1:]
            # Just after a reload, the snapshot may still have applications that are no longer published.
            runs = {one.application: one.runs for one in private.applications if one.application in self._published}
            complete = self._update_summaries(runs)
            shown = [replace(self._summaries[name][1], runs=runs[name]) for name in runs if name in self._summaries]
            snapshot = HistorySnapshot(shown, 0, sum(one.runs for one in shown), self._settings.miss_rate, [], [])
            metrics = metrics_reply(Exposition().render(history_families(snapshot, ScoreTotals()), None))
            overview = json_reply({**vars(snapshot), "logs": []})
            self._rendered = (private, metrics, overview) if complete else None
            return metrics, overview

    def close(self) -> None:
        with self._lock:
            for application in list(self._histories):
                self._drop(application)

    def _update_summaries(self, applications: Iterable[str]) -> bool:
        """Returns whether there was time for all of them. Those without any summary go first."""
        deadline = time.monotonic() + _SECONDS_AT_ONCE
        for name in sorted(applications, key=self._summaries.__contains__):
            if time.monotonic() > deadline:
                return False
            with self._whole() as whole:
                version = _version(whole, name)
            if name not in self._summaries or self._summaries[name][0] != version:
                with self.history(name) as history:
                    self._summaries[name] = version, summarise(history, [name])[0]
        return True

    def _learn(self, jobs: list[StoredJob]) -> JobHistory:
        anonymous = [stored._replace(job=replace(stored.job, **dict.fromkeys(PERSONAL))) for stored in jobs]
        with tempfile.TemporaryDirectory() as folder:  # the open connection outlives its file
            history = JobHistory(Path(folder, FILE_NAME), self._settings)
            history.learn_copies(anonymous, time.time())
        return history

    def _drop(self, application: str) -> None:
        if application in self._histories:
            self._histories.pop(application)[1].close()


def _version(history: JobHistory, application: str) -> int:
    """Changes whenever one of the application's latest runs is added, replaced or deleted."""
    latest = history.latest(application, PLOTTED_RUNS)
    return hash((latest.times, latest.statuses, latest.outcomes.tobytes()))
