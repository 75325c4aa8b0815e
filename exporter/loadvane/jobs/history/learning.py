"""Teaching the estimator the stored jobs in their order, and again from a checkpoint when the past changes."""

import logging
import math
import sqlite3
import time

import msgspec
import numpy as np

from loadvane.jobs import order
from loadvane.jobs.estimator.estimator import Estimator, layout
from loadvane.jobs.estimator.runs import Array
from loadvane.jobs.estimator.scores import Scores
from loadvane.jobs.estimator.sqlite_store import SqliteStore
from loadvane.jobs.history.database import transaction
from loadvane.jobs.history.job_table import OUTCOME, JobTable, StoredJob
from loadvane.jobs.history.summaries import SummaryCache
from loadvane.jobs.settings import EstimateSettings

log = logging.getLogger(__name__)

BATCH = 128  # 600 would be a sixth faster, for 20 MiB more at the peak
_CHECKPOINT_RUNS = 32  # the least between two checkpoints
_UNDONE_AT_ONCE = 2000
# Learning again may take this share of the time, after a first allowance. While that is used up, late jobs are
# learned as they come.
_SHARE, _ALLOWANCE_SECONDS = 0.1, 60
_ATTEMPTS, _RETRY_SECONDS = 2, 3600  # if it is cut short so often, as by a full disk, new jobs go first for so long
_WORTH_A_LINE = 10_000  # jobs to learn again
_NOISE = 0.001  # of a counter


class _LearningState(msgspec.Struct):
    layout: str = ""
    settings: str = ""
    frontier: bytes = order.FIRST  # the last place that was learned
    odd_dates: tuple[bool, bool] = False, False  # whether early and late ones are learned
    attempts: int = 0  # to learn again, since one last ended
    attempted_at: float = 0
    # Scores as they are published, and their lead over the estimator's.
    counters: bytes = b""
    lead: bytes = b""


class OrderedLearning:
    """Learning again is one transaction over many steps, so that other connections answer as before until it ends."""

    def __init__(
        self, connection: sqlite3.Connection, records: JobTable, subjects: SummaryCache, settings: EstimateSettings
    ) -> None:
        self._db, self._records, self._subjects, self._settings = connection, records, subjects, settings
        self.store = SqliteStore(connection)
        (saved,) = connection.execute("SELECT learning FROM totals").fetchone()
        self._state = msgspec.msgpack.decode(saved, type=_LearningState) if saved else _LearningState()
        self._adopt_estimator()
        self.estimator = Estimator(settings, self.store)
        self._backlog: int | None = None
        self._undo_to: int | None = None  # the checkpoint that the store is on its way back to
        self._redo_to: bytes | None = None  # the frontier before that
        self._allowed_from, self._wild = -math.inf, 0

    @property
    def relearning(self) -> bool:
        """While it learns again, nothing else may be written."""
        return self._redo_to is not None

    def counters(self) -> Scores:
        """The scores, kept from falling when jobs are scored again: Prometheus would take that for a restart."""
        return Scores(_as_totals(self._state.counters))

    def jobs_changed(self) -> None:
        self._backlog = None

    def backlog(self, now: float) -> int:
        """How many jobs wait beyond the frontier."""
        if self._backlog is None:
            self._backlog = sum(
                self._records.count("place > ? AND place < ?", max(start, self._state.frontier), stop)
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
            self._begin_again(stale_from)
        started = time.monotonic()
        if self._undo_to is not None:
            self._undo(self._undo_to)
        elif not self._learn(self._next(now), now) or self._state.frontier >= (self._redo_to or order.FIRST):
            self._redo_to, self._state.attempts = None, 0
            self._save(now)
            self._db.commit()
        spent = time.monotonic() - started
        self._allowed_from = max(self._allowed_from, started - _ALLOWANCE_SECONDS / _SHARE) + spent / _SHARE
        return True

    def _must_wait(self, now: float) -> bool:
        failing = self._state.attempts >= _ATTEMPTS and abs(now - self._state.attempted_at) < _RETRY_SECONDS
        return failing or time.monotonic() < self._allowed_from

    def _adopt_estimator(self) -> None:
        """What another layout holds cannot be read. What other settings taught can serve until it is replaced."""
        state, settings = self._state, self._settings
        taught_by = repr(
            (settings.node_speeds, settings.min_runs, settings.min_run_time, settings.decay_rate,
             settings.max_plus_deviation)
        )  # fmt: skip
        if (state.layout, state.settings) == (layout(), taught_by):
            return
        with transaction(self._db):
            if state.layout != layout():
                self.store.clear()
                self._records.resize_outcomes()
                self._db.execute("UPDATE subjects SET revision = NULL, summary = NULL")
                state.frontier = order.FIRST
            self._mark_stale(None if state.frontier == order.FIRST else order.FIRST)
            state.layout, state.settings = layout(), taught_by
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
        """Some new jobs from before the frontier, and the place from which what was learned is out of order."""
        state = self._state
        (stale_from,) = self._db.execute("SELECT stale_from FROM totals").fetchone()
        marks = [] if stale_from is None else [stale_from]
        if self._backlog is None:
            start, stop = self.span(now)
            if (odd_dates := (start == order.DATED, stop == order.LAST)) != state.odd_dates:
                state.odd_dates = odd_dates
                marks += [order.FIRST] if state.frontier else []
                self._write_state()
            self.backlog(now)
            self._report_wild_dates(start, stop)
        late = self._first(
            "learned = 0", [(start, min(stop, state.frontier + b"\0")) for start, stop in self._spans(now)]
        )
        if (first := min(marks + [stored.place for stored in late], default=None)) != stale_from:
            self._mark_stale(first)
        return late, first

    def _report_wild_dates(self, start: bytes, stop: bytes) -> None:
        wild = self._records.count("(place > ? AND place < ?) OR place >= ?", order.DATED, start, stop)
        if wild > self._wild:
            log.warning("jobs that are not learned, since they end before 1980 or over a year from now: %d", wild)
        self._wild = wild

    def _next(self, now: float) -> list[StoredJob]:
        return self._first("true", [(max(start, self._state.frontier), stop) for start, stop in self._spans(now)])

    def _first(self, condition: str, spans: list[order.Span]) -> list[StoredJob]:
        query = f"{condition} AND place > ? AND place < ? ORDER BY place LIMIT {BATCH}"
        return next(filter(None, (self._records.select(query, *span) for span in spans)), [])

    def _learn(self, batch: list[StoredJob], now: float) -> bool:
        if not batch:
            self._backlog = 0
            return False
        state, backlog = self._state, self.backlog(now)
        if batch[0].place > state.frontier:
            # Few jobs come very late, so checkpoints far from the end may be far apart.
            self.store.checkpoint(self.estimator.learned, state.frontier, max(_CHECKPOINT_RUNS, backlog // 2))
            state.frontier, self._backlog = batch[-1].place, max(backlog - len(batch), 0)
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
        self._subjects.note((stored.job, stored.seen) for stored in batch if not stored.learned)
        self._subjects.outdate(stored.job for stored in batch if stored.learned)
        self._save(now)
        return True

    def _begin_again(self, stale_from: bytes) -> None:
        self._db.execute("BEGIN")
        self._redo_to = self._state.frontier
        self._undo_to, self._state.frontier = self.store.last_checkpoint(stale_from)
        self._backlog = None
        self._mark_stale(None)
        if (jobs := self.estimator.learned - self._undo_to) >= _WORTH_A_LINE:
            log.info("learning %d jobs again, since earlier ones or the settings changed", jobs)

    def _undo(self, checkpoint: int) -> None:
        if self.store.rewind(checkpoint, _UNDONE_AT_ONCE):
            self._undo_to, self.estimator = None, Estimator(self._settings, self.store)

    def _save(self, now: float) -> None:
        state = self._state
        if not self.relearning:
            counters, lead = _as_totals(state.counters), _as_totals(state.lead)
            if not self.backlog(now):
                # Scores that have come out much lower would hold a counter still for long, so it goes on from here.
                behind = counters - lead - self.estimator.scores.totals
                lead = lead + np.where(behind > _NOISE * counters, behind, 0)
            counters = np.maximum(counters, lead + self.estimator.scores.totals)
            state.counters, state.lead = (totals.astype("<f8").tobytes() for totals in (counters, lead))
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
    zeros = Scores().totals
    if len(saved) % zeros[0].nbytes:
        return zeros
    return np.frombuffer(saved.ljust(zeros.nbytes, b"\0"), "<f8", zeros.size).reshape(zeros.shape)
