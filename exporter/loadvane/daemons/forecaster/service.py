"""The forecaster as a daemon: a thread for each entry, and the routes that show their snapshots."""

import gc
import logging
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from loadvane.common.errors import InputError
from loadvane.common.logs import FailureLog
from loadvane.common.state import StateLock
from loadvane.daemons.forecaster import api
from loadvane.daemons.forecaster.entry import (
    POLL_SECONDS,
    ForecastEntry,
    limits_fault,
    poll_time,
    read_limits,
    read_present,
)
from loadvane.daemons.forecaster.metrics import ForecasterMetrics
from loadvane.daemons.forecaster.rightsizing import RightsizeThread
from loadvane.daemons.forecaster.settings import EntrySpec, Shard
from loadvane.daemons.forecaster.snapshot import EntrySnapshot
from loadvane.daemons.forecaster.state import delete_unused
from loadvane.daemons.web.replies import (
    PostRoute,
    Query,
    Reply,
    Route,
    error_reply,
    html_reply,
    json_reply,
    metrics_reply,
    parameters,
)
from loadvane.pages import render_page
from loadvane.prometheus import remote_read
from loadvane.prometheus.client import Prometheus
from loadvane.prometheus.settings import PrometheusSettings
from loadvane.rightsize.settings import RightsizeSettings

log = logging.getLogger(__name__)


def count_series(specs: Sequence[EntrySpec], settings: PrometheusSettings) -> dict[str, int]:
    """Runs each query once. Raises InputError with every entry that fails."""
    prometheus, at = Prometheus(settings, log.warning), poll_time(time.time())
    prometheus.instant("vector(1)")  # if the server is away, that is no fault of an entry
    counts, faults = {}, []
    for spec in specs:
        try:
            found = read_present(prometheus, spec, at, Shard())
            limits = read_limits(prometheus, spec, [series.labels for series in found.values()], at)
            if fault := limits_fault(spec, limits):
                raise InputError(fault)
            counts[spec.name] = len(found)
        except InputError as error:
            faults.append(f"{spec.name}: {error}")
    if faults:
        raise InputError("\n".join(faults))
    return counts


class _EntryThread(threading.Thread):
    def __init__(self, entry: ForecastEntry, previous: "_EntryThread | None") -> None:
        super().__init__(daemon=True)
        self.entry, self.wake, self._previous = entry, threading.Event(), previous

    def run(self) -> None:
        if self._previous:
            self._previous.join()  # it has the same files
        self._previous, entry = None, self.entry
        while not entry.retired:
            try:
                pause = entry.work()
            except Exception as error:
                if entry.retired:  # the process is ending
                    return
                log.exception("the entry %s failed", entry.spec.name)
                entry.snapshot = entry.snapshot._replace(error=f"internal error ({type(error).__name__}): see the log")
                pause = POLL_SECONDS
            self.wake.wait(pause)
            self.wake.clear()

    def retire(self) -> None:
        self.entry.retired = True
        self.wake.set()


class ForecasterService:
    def __init__(
        self,
        read_specs: Callable[[], list[EntrySpec]],
        prometheus: PrometheusSettings,
        state_dir: Path,
        shard: Shard,
        read_rightsize: Callable[[], RightsizeSettings] = RightsizeSettings,
    ) -> None:
        self._read_specs, self._prometheus, self._shard = read_specs, prometheus, shard
        specs, self._read_rightsize = read_specs(), read_rightsize
        self._folder = state_dir / "forecaster"
        self._lock, self._locking = StateLock(self._folder, "forecaster"), FailureLog("keeping the state folder")
        self._lock.renew()
        self._threads: dict[str, _EntryThread] = {}
        self._retired: dict[str, _EntryThread] = {}
        self._metrics = ForecasterMetrics()
        self._reading = threading.Lock()  # bounds the memory of remote reads
        self._rightsizing: RightsizeThread | None = None
        self._apply(specs)
        self._apply_rightsize(read_rightsize())

    def routes(self) -> Mapping[str, Route]:
        scripts = [api.FORECASTER_ANSWER, Path(__file__).with_name("page.js")]
        page = html_reply(render_page("What runs out, and when", scripts))
        return {
            "/": lambda _: page,
            "/metrics": self._scrape,
            "/api/v1/forecasts": self._overview,
            "/api/v1/path": self._path,
            "/api/v1/rightsize": self._advice,
            "/api/v1/read": PostRoute(self._read),
        }

    def step(self) -> float:
        for thread in (*self._threads.values(), self._rightsizing):
            if thread and thread.ident is None:
                thread.start()
        try:
            self._lock.renew()
            delete_unused(self._folder, self._threads)
            self._locking.clear()
        except OSError as error:
            self._locking.report(error)
        self._retired = {name: thread for name, thread in self._retired.items() if thread.is_alive()}
        gc.collect()  # it seldom starts by itself here, and a failed request may hold a large reply
        return 60

    def reload(self) -> None:
        with self._metrics.reloads.attempt():
            self._apply(self._read_specs())
            self._apply_rightsize(self._read_rightsize())

    def close(self) -> None:
        """Nothing is saved here: the files are always up to date. The lock is held until the process ends."""
        for thread in self._threads.values():
            thread.retire()
        if self._rightsizing:
            self._rightsizing.retire()

    def _apply_rightsize(self, settings: RightsizeSettings) -> None:
        if self._rightsizing and self._rightsizing.settings != settings:
            self._rightsizing.retire()
            self._rightsizing = None
        # Its queries are about all pods at once, so shards would only repeat them.
        if settings.enabled and not self._rightsizing and self._shard.number == 0:
            self._rightsizing = RightsizeThread(settings, Prometheus(self._prometheus, log.warning))

    def _apply(self, specs: Sequence[EntrySpec]) -> None:
        """An entry with the same name and query keeps its history and its scores."""
        old, threads = self._threads, {}
        for spec in specs:
            if (thread := old.get(spec.name)) and thread.entry.spec.query == spec.query:
                threads[spec.name] = thread
            else:
                entry = ForecastEntry(spec, Prometheus(self._prometheus, log.warning), self._folder, self._shard)
                entry.files.check_version()
                threads[spec.name] = _EntryThread(entry, thread or self._retired.get(spec.name))
        for name, thread in old.items():
            if threads.get(name) is not thread:
                thread.retire()
                self._retired[name] = thread
        for spec in specs:
            if repr((thread := threads[spec.name]).entry.spec) != repr(spec):  # a limit may be NaN
                thread.entry.spec = spec
                thread.wake.set()
        self._threads = threads

    def _snapshots(self) -> list[EntrySnapshot]:
        return [thread.entry.snapshot for thread in self._threads.values()]

    def _scrape(self, _: Query) -> Reply:
        now, rightsizing = time.time(), self._rightsizing
        advice = rightsizing.fragments(now) if rightsizing else []
        return metrics_reply([*self._metrics.render(self._snapshots(), now), *advice])

    def _advice(self, _: Query) -> Reply:
        if not (rightsizing := self._rightsizing):
            return error_reply(404, "right-sizing is off here: it needs `rightsize: {enabled: true}`, and shard 0")
        if report := rightsizing.report(time.time()):
            return json_reply(report)
        return error_reply(503, "there is no fresh advice: the first run has not ended, or the log says what failed")

    def _overview(self, query: Query) -> Reply:
        asked = parameters(query, {"search": str, "limit": api.parse_limit})
        search, limit = asked.get("search", ""), asked.get("limit", api.ROWS)
        return json_reply(api.overview(self._snapshots(), time.time(), search, limit))

    def _path(self, query: Query) -> Reply:
        asked = parameters(query, {"forecast": str, "id": str})
        thread = self._threads.get(asked.get("forecast", ""))
        forecasts = thread.entry.snapshot.fresh(time.time()) if thread else None
        if (
            thread
            and forecasts
            and (found := api.history_and_path(forecasts, thread.entry.histories, asked.get("id", "")))
        ):
            return json_reply(found)
        return error_reply(404, "no series with this `forecast` and `id` has a fresh forecast")

    def _read(self, body: bytes) -> Reply:
        with self._reading:
            answer = remote_read.answer(body, partial(api.path_series, self._snapshots(), time.time()))
        return Reply(answer, "application/x-protobuf", encoding="snappy")
