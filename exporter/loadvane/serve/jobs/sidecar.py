"""The sidecar: read what is new, learn it, publish."""

import sqlite3
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import msgspec

from loadvane import __version__
from loadvane.common.errors import InputError
from loadvane.common.logs import Trouble
from loadvane.common.pages import render_page
from loadvane.common.state import claim, set_aside
from loadvane.jobs.config import JobsConfig
from loadvane.jobs.follow.source import Source
from loadvane.jobs.history.database import FILE_NAME, is_damage
from loadvane.jobs.history.jobs import History
from loadvane.serve.jobs import api
from loadvane.serve.jobs.intake import Intake
from loadvane.serve.jobs.publisher import Publisher
from loadvane.serve.jobs.slurm_table import SlurmTable
from loadvane.serve.web.replies import Query, Reply, Route, error_reply, html_reply, json_reply

_STEP_SECONDS = 0.5
_BACKLOG_PUBLISH_SECONDS = 5
_STATE_ERRORS = (sqlite3.Error, msgspec.DecodeError, InputError)


class Sidecar:
    """`settings` and `guard` raise InputError: the one for a bad file, the other if others' jobs would be exposed."""

    def __init__(
        self,
        sources: Sequence[Source],
        settings: Callable[[], JobsConfig],
        guard: Callable[[JobsConfig], None],
        state_dir: Path,
        interval: float,
        slurm_table: SlurmTable | None = None,
    ) -> None:
        self._settings, self._guard, self._config = settings, guard, settings()
        guard(self._config)
        self._path = state_dir / FILE_NAME
        self._trouble = Trouble(f"keeping the history in {self._path}")
        self._intake = Intake(sources, interval)
        self._publisher = Publisher(sources, lambda: not self._trouble.present, slurm_table)
        self._publish_by = 0.0
        # Requests have a connection of their own, so that none waits for a batch.
        self._reader_lock = threading.Lock()
        self._history: History | None = None
        self._reader: History | None = None
        try:
            self._claim = claim(state_dir, "jobs serve")
            history = self._open_or_start_afresh()
        except (OSError, sqlite3.Error) as error:
            cause = getattr(error, "strerror", error)
            raise InputError(f"{state_dir}: {cause}: make it writable, or choose another --state.dir") from None
        self._intake.check(history)

    def routes(self, title: str = "Jobs") -> Mapping[str, Route]:
        page = html_reply(render_page(title, Path(__file__).with_name("page.js")))
        routes: dict[str, Route] = {
            "/": lambda _: page,
            "/metrics": lambda _: self._publisher.metrics,
            "/api/v1/applications": lambda _: json_reply(self._publisher.overview()),
            "/api/v1/estimate": lambda query: self._ask(api.estimate, query),
            "/api/v1/runs": lambda query: self._ask(api.runs, query),
        }
        return {path: self._guarded(route) for path, route in routes.items()}

    def step(self) -> float:
        try:
            pause = self._work(self._history or self._open_or_start_afresh())
            self._trouble.clear()
        except _STATE_ERRORS as error:
            self._trouble.report(error)
            self._intake.abandon()
            self._close_writer()
            if is_damage(error):
                self._set_aside(error)
            pause = self._intake.interval
        self._publisher.show_health()
        return pause

    def reload(self) -> None:
        config = self._settings()
        self._guard(config)
        self._intake.abandon()
        self._close_writer()
        self._config = config

    def close(self) -> None:
        self._intake.abandon()
        self._replace_reader(None)
        self._close_writer()
        self._claim.close()

    def _work(self, history: History) -> float:
        deadline = time.monotonic() + _STEP_SECONDS
        while not (pause := self._intake.advance(history)) and time.monotonic() < deadline:
            pass
        if not self._intake.busy or time.monotonic() >= self._publish_by:
            with history.transaction():
                forgot = history.forget_old(time.time(), self._config.history)
            more = self._publisher.show_history(history, self._config)
            self._publish_by = time.monotonic() + _BACKLOG_PUBLISH_SECONDS
            if forgot or more:
                return 0
        return pause

    def _guarded(self, route: Route) -> Route:
        def answer(query: Query) -> Reply:
            try:
                self._guard(self._config)  # the web settings may lose their passwords at any time
            except InputError as error:
                return error_reply(403, str(error))
            return route(query)

        return answer

    def _ask(self, question: Callable[[History, Query], object], query: Query) -> Reply:
        if not (application := query.get("application")):
            raise InputError("name the application, as in ?application=align")
        if (published := self._config.publish.applications) is not None and application not in published:
            return error_reply(404, "this application is not among publish.applications")
        with self._reader_lock:
            if self._reader is None:
                return error_reply(503, "the history cannot be read: see the log")
            with self._reader.transaction():
                return json_reply(question(self._reader, query))

    def _open_or_start_afresh(self) -> History:
        try:
            return self._open()
        except _STATE_ERRORS as error:
            if not is_damage(error):
                raise
            self._set_aside(error)
            return self._open()

    def _open(self) -> History:
        settings = self._config.estimates
        history = History(self._path, settings)
        with history.transaction():
            history.subjects.adopt_settings(f"{__version__} {settings}")
        self._replace_reader(History(self._path, settings))
        self._history = history
        return history

    def _set_aside(self, cause: Exception) -> None:
        self._replace_reader(None)
        for path in self._path.parent.glob(f"{self._path.name}-*"):  # its journal must not be applied to a new file
            path.unlink(missing_ok=True)
        set_aside(self._path, cause)

    def _replace_reader(self, reader: History | None) -> None:
        with self._reader_lock:
            if self._reader:
                self._reader.close()
            self._reader = reader

    def _close_writer(self) -> None:
        if self._history:
            self._history.close()
        self._history = None
