"""The metrics and the overview. They are rendered when the history changes, not for each request."""

import time
from collections.abc import Callable, Sequence
from functools import cache, partial

import msgspec

from loadvane.daemons.loop import STUCK_SECONDS
from loadvane.daemons.process import process_families
from loadvane.daemons.sidecar import slurm_table
from loadvane.daemons.sidecar.metrics import HistorySnapshot, health_families, history_families
from loadvane.daemons.sidecar.summary import ApplicationSummary, summarise
from loadvane.daemons.web.replies import Reply, json_reply, metrics_reply
from loadvane.jobs.history.job_history import JobHistory
from loadvane.jobs.history.summaries import SummaryFilter
from loadvane.jobs.settings import JobsConfig
from loadvane.jobs.sources.source import JobSource
from loadvane.prometheus.exposition import Exposition

_decode_summary = msgspec.msgpack.Decoder(ApplicationSummary).decode
_LOG_FIELDS = ("name", "up", "jobs", "skipped", "last_job")


class Publisher:
    def __init__(
        self, sources: Sequence[JobSource], history_up: Callable[[], bool], table: slurm_table.SlurmTable | None
    ) -> None:
        self._sources, self._table = sources, table
        self._health_families = [*health_families(sources, history_up), *process_families()]
        self._health_exposition, self._history_exposition, self._history_text = Exposition(), Exposition(), b""
        self.snapshot = HistorySnapshot([], 0, 0, 0, [], [])
        self.publish_health()

    def publish_history(self, history: JobHistory, config: JobsConfig) -> bool:
        """Returns whether some summaries are still to be computed."""
        estimator, now = history.estimator, time.time()
        wanted = SummaryFilter(False, config.publish.applications, config.publish.max_applications)
        backlog = history.learning.backlog(now)
        table = None if backlog else self._table  # advice from only the older jobs must not reach the scheduler
        rows, more_rows = list[bytes](), False
        with history.transaction():
            history.summaries.expire(now - config.publish.expiry)
            summaries, more = history.summaries.get(
                wanted, lambda keys: map(msgspec.msgpack.encode, summarise(history, [key.application for key in keys]))
            )
            if table:
                per_user = SummaryFilter(True, None, slurm_table.MAX_ROWS)
                rows, more_rows = history.summaries.get(per_user, lambda keys: slurm_table.rows_for(estimator, keys))
        if table:
            table.write(rows, now)
        snapshot = HistorySnapshot(
            applications=[summary for summary in map(_decode_summary, summaries) if summary.runs],
            dropped=max(history.summaries.count(wanted) - wanted.limit, 0),
            jobs=history.size() - backlog,
            miss_rate=config.estimates.miss_rate,
            errors=estimator.scores.errors(),
            bounds=estimator.scores.bounds(),
            fill_ins=history.fill_ins(),
        )
        if snapshot != self.snapshot:
            self.snapshot = snapshot
            self._history_text = self._history_exposition.render(
                history_families(snapshot, history.learning.counters()), None
            )
        return more or more_rows

    def publish_health(self, pause: float = 0) -> None:
        """`pause` is the time until the next step. A page takes the overview for stale if that step is far overdue."""
        self.metrics = metrics_reply(self._history_text + self._health_exposition.render(self._health_families, None))
        self.overview = cache(partial(self._overview, time.time() + pause + STUCK_SECONDS))  # made on request

    def _overview(self, expires: float) -> Reply:
        logs = [{field: getattr(source, field) for field in _LOG_FIELDS} for source in self._sources]
        return json_reply({**vars(self.snapshot), "logs": logs, "expires": expires})
