"""The sidecar: read what is new, learn it, publish."""

import errno
import logging
import sqlite3
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from loadvane.common.errors import InputError
from loadvane.daemons.sidecar import api
from loadvane.daemons.sidecar.access import AccessPolicy, View
from loadvane.daemons.sidecar.history_file import HistoryFile
from loadvane.daemons.sidecar.permissions import LogPermissions
from loadvane.daemons.sidecar.poller import SourcePoller
from loadvane.daemons.sidecar.public_view import PERSONAL, PublicView
from loadvane.daemons.sidecar.publisher import Publisher
from loadvane.daemons.sidecar.slurm_table import SlurmTable
from loadvane.daemons.web.client import Client
from loadvane.daemons.web.replies import Query, Reply, Route, error_reply, html_reply, json_reply
from loadvane.jobs.history.job_history import JobHistory
from loadvane.jobs.resources import RUNS_SCRIPT, resource_facts
from loadvane.jobs.settings import JobsConfig
from loadvane.jobs.sources.source import JobSource
from loadvane.pages import render_page

JOBS_ANSWER = Path(__file__).with_name("answer.js")
_STEP_SECONDS = 0.5
_BACKLOG_PUBLISH_SECONDS = 15
_TEMPORARY_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)


class Sidecar:
    """`settings` raises InputError for a bad file."""

    def __init__(
        self,
        sources: Sequence[JobSource],
        settings: Callable[[], JobsConfig],
        state_dir: Path,
        interval: float,
        slurm_table: SlurmTable | None = None,
        access: AccessPolicy | None = None,
    ) -> None:
        self._settings, self._config, self._access = settings, settings(), access or AccessPolicy(LogPermissions())
        self._history_file, self._poller = HistoryFile(state_dir), SourcePoller(sources, interval)
        self._public = PublicView(self._history_file.reader, self._config)
        self._publisher = Publisher(sources, lambda: not self._history_file.trouble.present, slurm_table)
        self._publish_by = 0.0
        try:
            saved = self._history_file.writer(self._config.estimates).position
        except (OSError, sqlite3.Error) as error:
            if isinstance(error, OSError) and error.errno not in _TEMPORARY_ERRORS:
                raise InputError(
                    f"{state_dir}: {error.strerror}: make it writable, or choose another --state.dir"
                ) from None
            self._history_file.failed(error)
        else:
            with suppress(sqlite3.Error):  # the first step meets the error again, and handles it
                for source in sources:
                    source.check(saved)

    def routes(self, title: str = "Jobs", view: View = "all") -> Mapping[str, Route]:
        routes: dict[str, Route] = {
            "/": lambda _: _page(title),
            "/metrics": lambda _: self._publisher.metrics,
            "/api/v1/applications": lambda _: self._publisher.overview(),
            "/api/v1/estimate": lambda query: self._ask(api.estimate, query, view),
            "/api/v1/runs": lambda query: self._ask(api.runs, query, view),
        }
        if view != "all":
            routes["/api/v1/applications"] = lambda _: self._public.pages(self._publisher.snapshot)[1]
        if view == "published":
            routes["/metrics"] = lambda _: self._public.pages(self._publisher.snapshot)[0]
        return routes

    def routes_for(self, client: Client) -> Mapping[str, Route]:
        return self.routes(view=self._access.view(client, self._config.publish.applications is not None))

    def step(self) -> float:
        try:
            history = self._history_file.writer(self._config.estimates)
            if not history.learning.relearning:
                self._access.permissions.load(history, self._poller.sources)
            pause = self._work(history)
            self._history_file.trouble.clear()
        except Exception as error:  # a damaged file can cause any exception; keep serving what was published
            logging.getLogger(__name__).debug("the step failed", exc_info=True)
            self._poller.abandon()
            self._history_file.failed(error)
            pause = self._poller.interval
        self._publisher.publish_health(pause)
        return pause

    def reload(self) -> None:
        config = self._settings()
        self._poller.abandon()
        self._history_file.close_writer()
        self._config = config
        self._public, outdated = PublicView(self._history_file.reader, config), self._public
        outdated.close()

    def close(self) -> None:
        self._poller.abandon()
        self._public.close()
        self._history_file.close()

    def _work(self, history: JobHistory) -> float:
        deadline = time.monotonic() + _STEP_SECONDS
        while (working := self._advance(history)) and time.monotonic() < deadline:
            pass
        if history.migrating or history.learning.relearning:
            return 0
        if not (working or self._poller.busy) or time.monotonic() >= self._publish_by:
            with history.transaction():
                forgot = history.forget_old(time.time(), self._config.history)
            more = self._publisher.publish_history(history, self._config)
            self._publish_by = time.monotonic() + _BACKLOG_PUBLISH_SECONDS
            if forgot or more:
                return 0
        return 0 if working else self._poller.pause

    def _advance(self, history: JobHistory) -> bool:
        """Store all new jobs before learning any, to learn them in order. Returns whether there was work."""
        if history.migrating:
            history.migrate(time.time())
            return True
        if not history.learning.relearning and self._poller.advance(history):
            return True
        return history.learning.step(time.time(), may_rewind=not self._poller.busy)

    def _ask(self, question: Callable[[JobHistory, Query], object], query: Query, view: View) -> Reply:
        if not (application := query.get("application")):
            raise InputError("name the application, as in ?application=align")
        published = self._config.publish.applications
        if (published is not None or view != "all") and application not in (published or ()):
            return error_reply(404, "this application is not among publish.applications")
        if view != "all":
            query = {name: value for name, value in query.items() if name not in PERSONAL}
        with self._history_file.reader() if view == "all" else self._public.history(application) as history:
            return json_reply(question(history, query))


@cache
def _page(title: str) -> Reply:
    scripts = [RUNS_SCRIPT, JOBS_ANSWER, JOBS_ANSWER.with_name("page.js")]
    return html_reply(render_page(title, scripts, {"resources": resource_facts()}))
