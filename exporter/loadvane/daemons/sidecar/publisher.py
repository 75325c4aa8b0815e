"""Finished replies, made when the history changes and handed to any number of clients."""

import time
from collections.abc import Callable, Sequence
from functools import cache

import msgspec

from loadvane.daemons.process import process_families
from loadvane.daemons.sidecar import slurm_table
from loadvane.daemons.sidecar.metrics import HistorySnapshot, health_families, history_families
from loadvane.daemons.sidecar.summary import ApplicationSummary, summarise
from loadvane.daemons.web.replies import Reply, json_reply, metrics_reply
from loadvane.jobs.config import JobsConfig
from loadvane.jobs.history.job_history import JobHistory
from loadvane.jobs.history.summaries import SummaryFilter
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
        self._health_exposition, self._learned_exposition, self._learned_text = Exposition(), Exposition(), b""
        self._learned = HistorySnapshot([], 0, 0, 0, [], [])
        self.show_health()

    def show_history(self, history: JobHistory, config: JobsConfig) -> bool:
        """Returns whether there is more to work out."""
        subjects, estimator, now = history.subjects, history.estimator, time.time()
        selection = SummaryFilter(False, config.publish.applications, config.publish.max_applications)
        backlog = history.learning.backlog(now)
        table = None if backlog else self._table  # advice from only the older jobs must not reach the scheduler
        rows, more_rows = list[bytes](), False
        with history.transaction():
            subjects.expire(now - config.publish.expiry)
            summaries, more = subjects.summaries(
                selection, lambda due: map(msgspec.msgpack.encode, summarise(history, due))
            )
            if table:
                everyone = SummaryFilter(True, None, slurm_table.MAX_ROWS)
                rows, more_rows = subjects.summaries(everyone, lambda due: slurm_table.rows_for(estimator, due))
        if table:
            table.write(rows, now)
        learned = HistorySnapshot(
            applications=[summary for summary in map(_decode_summary, summaries) if summary.runs],
            dropped=max(subjects.count(selection) - selection.most, 0),
            jobs=history.size() - backlog,
            miss_rate=config.estimates.miss_rate,
            errors=estimator.scores.errors(),
            bounds=estimator.scores.bounds(),
        )
        if learned != self._learned:
            self._learned = learned
            self._learned_text = self._learned_exposition.render(
                history_families(learned, history.learning.counters()), None
            )
        return more or more_rows

    def show_health(self) -> None:
        self.metrics = metrics_reply(self._learned_text + self._health_exposition.render(self._health_families, None))
        self.overview = cache(self._overview)  # made when it is first asked for

    def _overview(self) -> Reply:
        logs = [{field: getattr(source, field) for field in _LOG_FIELDS} for source in self._sources]
        return json_reply({**vars(self._learned), "logs": logs})
