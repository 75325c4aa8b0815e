"""Each job once, with what had been predicted for it."""

import math
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path

import msgspec
import numpy as np

from loadvane.jobs.config import HistorySettings
from loadvane.jobs.estimates.estimator import Estimator
from loadvane.jobs.estimates.runs import Array, ending
from loadvane.jobs.estimates.sqlite_store import SqliteStore
from loadvane.jobs.families import family_of
from loadvane.jobs.history.database import connect, transaction
from loadvane.jobs.history.subjects import Subjects
from loadvane.jobs.record import RESOURCES, Job, Status
from loadvane.jobs.settings import EstimateSettings

_OUTCOME = np.dtype([(name, "<f4", len(RESOURCES)) for name in ("used", "requested", "estimate", "upper")])
_FORGOTTEN_AT_ONCE = 2000
# Forgetting has a fixed cost, so it waits until there is this much to forget.
_SLACK_SECONDS, _SLACK_SHARE = 3600, 0.0005


@dataclass
class Runs:
    """Oldest first. `outcomes` has the fields used, requested, estimate and upper, each by resource."""

    times: Sequence[float]
    statuses: Sequence[Status]
    outcomes: Array


class History:
    """Writes happen in `transaction`. After a rollback, make a new History."""

    def __init__(self, path: Path, settings: EstimateSettings) -> None:
        self._db = connect(path)
        try:
            self._store, self.subjects = SqliteStore(self._db), Subjects(self._db)
            self.estimator = Estimator(settings, self._store)
        except BaseException:
            self._db.close()
            raise

    def transaction(self) -> AbstractContextManager[None]:
        return transaction(self._db)

    def close(self) -> None:
        self._db.close()

    def copy_to(self, path: Path) -> None:
        path.unlink(missing_ok=True)
        path.touch(0o600)
        with closing(sqlite3.connect(path)) as copy:
            self._db.backup(copy)

    def size(self) -> int:
        return int(self._db.execute("SELECT jobs FROM totals").fetchone()[0])

    def position(self, source: str) -> bytes | None:
        row = self._db.execute("SELECT position FROM positions WHERE source = ?", (source,)).fetchone()
        return bytes(row[0]) if row else None

    def save_positions(self, positions: Mapping[str, bytes]) -> None:
        self._db.executemany("INSERT OR REPLACE INTO positions VALUES (?, ?)", positions.items())

    def add(self, entries: Iterable[tuple[str, Job]], now: float) -> int:
        """Learn the jobs that are new, and count them. One from a forgotten time may have been counted before."""
        (cutoff,) = self._db.execute("SELECT forgotten_before FROM totals").fetchone()
        offered = {_key(identity): job for identity, job in entries if (ending(job) or now) >= cutoff}
        known = self._db.execute(
            "SELECT jobs.key FROM json_each(?) JOIN jobs ON jobs.key = value",
            (msgspec.json.encode(list(offered)).decode(),),
        )
        for (key,) in known.fetchall():
            del offered[key]
        if not offered:
            return 0
        keys = {id(job): key for key, job in offered.items()}
        replay = self.estimator.learn(offered.values())
        outcomes = np.empty(len(offered), _OUTCOME)
        with np.errstate(over="ignore"):
            outcomes["used"], outcomes["requested"] = replay.used, replay.requested
            outcomes["estimate"], outcomes["upper"] = replay.chosen, replay.upper
        times = _times(replay.jobs, self._newest())
        self._db.executemany(
            "INSERT INTO jobs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            (
                (
                    keys[id(job)],
                    job.application,
                    family_of(job.application),
                    time,
                    job.status,
                    outcome.tobytes(),
                    _record(job),
                )
                for job, time, outcome in zip(replay.jobs, times, outcomes, strict=True)
            ),
        )
        self._db.execute("UPDATE totals SET jobs = jobs + ?, revision = revision + 1", (len(offered),))
        self.subjects.note(replay.jobs, now)
        return len(offered)

    def forget_old(self, now: float, limits: HistorySettings) -> bool:
        """Drop some of the oldest jobs, if there are too many or they are too old. Returns whether it did."""
        # Age counts back from the newest job, so that an old log, or a cluster at rest, keeps its history.
        cutoff, excess = min(self._newest(), now) - limits.retention, self.size() - limits.max_jobs
        if self._nth_oldest(0) >= cutoff - _SLACK_SECONDS:
            cutoff = 0
        if excess > limits.max_jobs * _SLACK_SHARE:
            cutoff = max(cutoff, min(self._nth_oldest(min(excess, _FORGOTTEN_AT_ONCE)), self._newest()))
        if cutoff <= self._nth_oldest(0):
            return False
        cutoff = min(cutoff, self._nth_oldest(_FORGOTTEN_AT_ONCE) + 1)
        dropped = self._db.execute("DELETE FROM jobs WHERE time > 0 AND time < ?", (cutoff,)).rowcount
        self._db.execute(
            "UPDATE totals SET jobs = jobs - ?, revision = revision + 1, forgotten_before = max(forgotten_before, ?)",
            (dropped, cutoff),
        )
        self._store.forget(cutoff)
        return True

    def latest(self, name: str, count: int) -> Runs:
        """The last runs of one exact name, or of a family."""
        named = "family = ?" if name == family_of(name) else "application = ? AND application != family"
        rows = self._db.execute(
            f"SELECT time, status, outcome FROM jobs WHERE {named} ORDER BY time DESC, number DESC LIMIT ?",
            (name, count),
        ).fetchall()
        times, statuses, outcomes = zip(*reversed(rows), strict=True) if rows else ((), (), ())
        return Runs(times, statuses, np.frombuffer(b"".join(outcomes), _OUTCOME))

    def _nth_oldest(self, place: int) -> float:
        row = self._db.execute(
            "SELECT time FROM jobs WHERE time > 0 ORDER BY time LIMIT 1 OFFSET ?", (place,)
        ).fetchone()
        return float(row[0]) if row else math.inf

    def _newest(self) -> float:
        return float(self._db.execute("SELECT max(time) FROM jobs").fetchone()[0] or 0)


def _times(jobs: Iterable[Job], newest: float) -> Iterator[float]:
    """As the estimator has it, a job without times ended with the newest before it. At 0, it is kept for good."""
    for job in jobs:
        end = ending(job)
        newest = max(newest, end or 0)
        yield newest if end is None else end


def _key(identity: str) -> int:
    return int.from_bytes(blake2b(identity.encode(), digest_size=8).digest(), signed=True)


def _record(job: Job) -> bytes:
    """Nothing reads this yet: it lets a later release learn afresh from logs that are long gone."""
    return msgspec.json.encode(
        {name: value for name, value in msgspec.structs.asdict(job).items() if value is not None}
    )
