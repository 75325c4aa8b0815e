"""Feeding the stored jobs to the estimator in order, and relearning from a checkpoint when a job comes late."""

import logging
import math
import sqlite3
import time

import msgspec
import numpy as np

from loadvane.jobs import order
from loadvane.jobs.estimator.estimator import Estimator, layout
from loadvane.jobs.estimator.runs import Array
from loadvane.jobs.estimator.scores import ScoreTotals
from loadvane.jobs.estimator.sqlite_store import SqliteRunStore
from loadvane.jobs.history.database import transaction
from loadvane.jobs.history.job_table import OUTCOME, JobTable, StoredJob
from loadvane.jobs.history.summaries import SummaryCache
from loadvane.jobs.settings import EstimateSettings

log = logging.getLogger(__name__)

BATCH = 128  # larger batches are slightly faster, but need more memory
_CHECKPOINT_RUNS = 32  # the minimum between two checkpoints
_UNDONE_AT_ONCE = 2000
# Relearning may take this share of the time, after an initial allowance. Over that, late jobs are learned out of order.
_RELEARNING_SHARE, _ALLOWANCE_SECONDS = 0.1, 60
_ATTEMPTS, _RETRY_SECONDS = 2, 3600  # after so many interrupted attempts, as on a full disk, relearning waits
_LOGGED_FROM = 10_000  # jobs to relearn
_TOLERANCE = 0.001  # of a counter


class _LearningState(msgspec.Struct):
    layout: str = ""
    settings: str = ""
    learned_to: bytes = order.FIRST  # the place of the last job that was learned
    odd_dates: tuple[bool, bool] = False, False  # whether dates before 1980, and far in the future, are learned
    attempts: int = 0  # at relearning, since the last one that finished
    attempted_at: float = 0
    counters: bytes = b""  # the scores as published
    offset: bytes = b""  # what is added to the estimator's scores, so that the counters never fall


class OrderedLearning:
    """Relearning is one transaction over many steps, so other connections see the old state until it ends."""

    def __init__(
        self, connection: sqlite3.Connection, records: JobTable, summaries: SummaryCache, settings: EstimateSettings
    ) -> None:
        self._db, self._records, self._summaries, self._settings = connection, records, summaries, settings
        self.store = SqliteRunStore(connection)
        (saved,) = connection.execute("SELECT learning FROM totals").fetchone()
        self._state = msgspec.msgpack.decode(saved, type=_LearningState) if saved else _LearningState()
        self._check_estimator()
        self.estimator = Estimator(settings, self.store)
        self._backlog: int | None = None
        self._undo_to: int | None = None  # the checkpoint to which the store is being rewound
        self._redo_to: bytes | None = None  # `learned_to` before the rewind
        self._allowed_from, self._ignored = -math.inf, 0

    @property
    def relearning(self) -> bool:
        """While this is true, nothing else may write to the database."""
        return self._redo_to is not None

    def counters(self) -> ScoreTotals:
        """The scores, kept from falling when jobs are scored again: Prometheus would take that for a restart."""
        return ScoreTotals(_as_totals(self._state.counters))

    def jobs_changed(self) -> None:
        self._backlog = None

    def backlog(self, now: float) -> int:
        """How many jobs after `learned_to` are still to be learned."""
        if self._backlog is None:
            self._backlog = sum(
                self._records.count("place > ? AND place < ?", max(start, self._state.learned_to), stop)
                for start, stop in self._spans(now)
            )
        return self._backlog

    def step(self, now: float, may_rewind: bool) -> bool:
        """A fraction of a second's work. Returns whether there was any."""
        if not self.relearning:
            with transaction(self._db):
                late, stale_from = self._find_stale(now)
                if stale_from is None or not may_rewind or self._must_wait(now):
                    return self._learn(late or self._next(now), now)
                self._state.attempts, self._state.attempted_at = self._state.attempts + 1, now
                self._write_state()
            self._begin_relearning(stale_from)
        started = time.monotonic()
        if self._undo_to is not None:
            if self.store.rewind(self._undo_to, _UNDONE_AT_ONCE):
                self._undo_to, self.estimator = None, Estimator(self._settings, self.store)
        elif not self._learn(self._next(now), now) or self._state.learned_to >= (self._redo_to or order.FIRST):
            self._redo_to, self._state.attempts = None, 0
            self._save(now)
            self._db.commit()
        spent = time.monotonic() - started
        self._allowed_from = (
            max(self._allowed_from, started - _ALLOWANCE_SECONDS / _RELEARNING_SHARE) + spent / _RELEARNING_SHARE
        )
        return True

    def _must_wait(self, now: float) -> bool:
        failing = self._state.attempts >= _ATTEMPTS and abs(now - self._state.attempted_at) < _RETRY_SECONDS
        return failing or time.monotonic() < self._allowed_from

    def _check_estimator(self) -> None:
        """A new layout clears the estimator. With new settings, it keeps answering until relearning ends."""
        state, learned_with = self._state, self._settings.learned_with()
        if (state.layout, state.settings) == (layout(), learned_with):
            return
        with transaction(self._db):
            if state.layout != layout():
                self.store.clear()
                self._records.resize_outcomes()
                self._db.execute("UPDATE summaries SET revision = NULL, summary = NULL")
                state.learned_to = order.FIRST
            self._mark_stale(None if state.learned_to == order.FIRST else order.FIRST)
            state.layout, state.settings = layout(), learned_with
            self._write_state()

    def span(self, now: float) -> order.Span:
        """The dates that are learned."""
        start, stop = order.usual_span(now)
        early = self._records.count("place > ? AND place < ?", order.DATED, start)
        late = self._records.count("place >= ?", stop)
        if not early and not late:
            return start, stop
        # Counting stops once the usual dates are known to be the most. A place's tenth byte is 0 if the job has a date.
        (usual,) = self._db.execute(
            "SELECT count(*) FROM (SELECT 1 FROM jobs WHERE place > ? AND place < ? AND substr(place, 10, 1) = x'00'"
            " LIMIT ?)",
            (start, stop, max(early, late)),
        ).fetchone()
        return order.trusted_span(early, usual, late, now)

    def _spans(self, now: float) -> list[order.Span]:
        (start, stop), (early, late) = order.usual_span(now), self._state.odd_dates
        return [(order.FIRST, order.DATED), (order.DATED if early else start, order.LAST if late else stop)]

    def _find_stale(self, now: float) -> tuple[list[StoredJob], bytes | None]:
        """A batch of late jobs, and the place from which relearning is needed, if any."""
        state = self._state
        (stale_from,) = self._db.execute("SELECT stale_from FROM totals").fetchone()
        marks = [] if stale_from is None else [stale_from]
        if self._backlog is None:
            start, stop = self.span(now)
            if (odd_dates := (start == order.DATED, stop == order.LAST)) != state.odd_dates:
                state.odd_dates = odd_dates
                marks += [order.FIRST] if state.learned_to else []
                self._write_state()
            self.backlog(now)
            self._report_ignored_dates(start, stop)
        late = self._first(
            "learned = 0", [(start, min(stop, state.learned_to + b"\0")) for start, stop in self._spans(now)]
        )
        if (first := min(marks + [stored.place for stored in late], default=None)) != stale_from:
            self._mark_stale(first)
        return late, first

    def _report_ignored_dates(self, start: bytes, stop: bytes) -> None:
        ignored = self._records.count("(place > ? AND place < ?) OR place >= ?", order.DATED, start, stop)
        if ignored > self._ignored:
            log.warning("jobs that are not learned, since they end before 1980 or over a year from now: %d", ignored)
        self._ignored = ignored

    def _next(self, now: float) -> list[StoredJob]:
        return self._first("true", [(max(start, self._state.learned_to), stop) for start, stop in self._spans(now)])

    def _first(self, condition: str, spans: list[order.Span]) -> list[StoredJob]:
        query = f"{condition} AND place > ? AND place < ? ORDER BY place LIMIT {BATCH}"
        return next(filter(None, (self._records.select(query, *span) for span in spans)), [])

    def _learn(self, batch: list[StoredJob], now: float) -> bool:
        if not batch:
            self._backlog = 0
            return False
        state, backlog = self._state, self.backlog(now)
        if batch[0].place > state.learned_to:
            # Few jobs come very late, so checkpoints far from the end may be far apart.
            self.store.checkpoint(self.estimator.learned, state.learned_to, max(_CHECKPOINT_RUNS, backlog // 2))
            state.learned_to, self._backlog = batch[-1].place, max(backlog - len(batch), 0)
        replay = self.estimator.learn([stored.job for stored in batch])
        keys = {id(stored.job): stored.key for stored in batch}
        outcomes = np.empty(len(batch), OUTCOME)
        with np.errstate(over="ignore"):
            outcomes["used"], outcomes["requested"] = replay.used, replay.requested
            outcomes["estimate"], outcomes["upper"] = replay.chosen, replay.upper
        self._db.executemany(
            "UPDATE jobs SET learned = 1, outcome = ? WHERE key = ?",
            ((outcome.tobytes(), keys[id(job)]) for job, outcome in zip(replay.jobs, outcomes, strict=True)),
        )
        self._summaries.add_runs((stored.job, stored.seen) for stored in batch if not stored.learned)
        self._save(now)
        return True

    def _begin_relearning(self, stale_from: bytes) -> None:
        self._db.execute("BEGIN")
        self._redo_to = self._state.learned_to
        self._undo_to, self._state.learned_to = self.store.last_checkpoint(stale_from)
        self._backlog = None
        self._mark_stale(None)
        if (jobs := self.estimator.learned - self._undo_to) >= _LOGGED_FROM:
            log.info("learning %d jobs again, since earlier ones or the settings changed", jobs)

    def _save(self, now: float) -> None:
        state = self._state
        if not self.relearning:
            counters, offset = _as_totals(state.counters), _as_totals(state.offset)
            if not self.backlog(now):
                # If relearning lowered a score, its counter would stall until it caught up. So raise the offset.
                behind = counters - offset - self.estimator.scores.totals
                offset = offset + np.where(behind > _TOLERANCE * counters, behind, 0)
            counters = np.maximum(counters, offset + self.estimator.scores.totals)
            state.counters, state.offset = (totals.astype("<f8").tobytes() for totals in (counters, offset))
        self._write_state()
        self._db.execute("UPDATE totals SET revision = revision + 1")

    def _write_state(self) -> None:
        self._db.execute("UPDATE totals SET learning = ?", (msgspec.msgpack.encode(self._state),))

    def _mark_stale(self, place: bytes | None) -> None:
        self._db.execute("UPDATE totals SET stale_from = ?", (place,))


def first_state(counters: bytes) -> bytes:
    """For a history whose jobs are all yet to be learned, and whose counters go on from these."""
    return msgspec.msgpack.encode(_LearningState(counters=counters))


def _as_totals(saved: bytes) -> Array:
    """A resource that was added since starts at zero, and so do totals of any other shape."""
    zeros = ScoreTotals().totals
    if len(saved) % zeros[0].nbytes:
        return zeros
    return np.frombuffer(saved.ljust(zeros.nbytes, b"\0"), "<f8", zeros.size).reshape(zeros.shape)
