"""Learning jobs with the estimator of the last time, rewound to the first block of jobs that has changed."""

import sqlite3
from collections.abc import Sequence

from loadvane.jobs.cache.folder import CacheFolder, digest
from loadvane.jobs.estimator.estimator import Advance, Estimator
from loadvane.jobs.estimator.neighbours import index_keys
from loadvane.jobs.estimator.sqlite_store import SqliteRunStore
from loadvane.jobs.estimator.store import MemoryRunStore
from loadvane.jobs.packed import PackedJob
from loadvane.jobs.settings import EstimateSettings

BLOCK = 256  # jobs. The estimator works in such blocks too, so the results are the same to the last bit
FEWEST_JOBS, MOST_JOBS = 1024, 500_000  # fewer take no time, and more would need too much memory to save
_MOST_ENTRIES, _UNPACKED_AT_ONCE = 4, 8 * BLOCK
_WORTH_SAVING = 0.005  # of the jobs: to learn so many again, twice, takes about as long as to save them all
_REWOUND_SHARE = 0.1  # of the jobs. The others are learned in a MemoryRunStore, which is quicker but cannot rewind


def learn_cached(jobs: Sequence[PackedJob], settings: EstimateSettings, advance: Advance) -> Estimator:
    """An estimator that has learned these jobs, and no others. They are in the order that they ended."""
    folder = CacheFolder("estimators", _MOST_ENTRIES)
    if folder.usable and FEWEST_JOBS <= len(jobs) <= MOST_JOBS:
        estimator = _learn(folder, jobs, settings, advance)
    else:
        _teach(estimator := Estimator(settings), jobs, advance)
    folder.prune()
    return estimator


def _learn(folder: CacheFolder, jobs: Sequence[PackedJob], settings: EstimateSettings, advance: Advance) -> Estimator:
    records = [job.record for job in jobs]
    blocks = [digest(b"".join(records[end - BLOCK : end])) for end in range(BLOCK, len(jobs) + 1, BLOCK)]
    whole = len(blocks) * BLOCK
    key = blocks[0], settings.learned_with()  # by content, so that a renamed, rotated or piped log is found too
    database, reused = _restore(folder.load(key), blocks) or (_new_database(), 0)
    store = SqliteRunStore(database)
    advance(reused)
    if not reused:
        _fill(store, jobs[: int(len(blocks) * (1 - _REWOUND_SHARE)) * BLOCK], settings, advance)
    estimator = Estimator(settings, store)
    for start in range(estimator.learned, whole, BLOCK):
        # Few jobs come very late, so checkpoints far from the end may be far apart.
        store.checkpoint(start, _label(start), max(BLOCK, (whole - start) // 2))
        _teach(estimator, jobs[start : start + BLOCK], advance)
    if whole - reused > _WORTH_SAVING * whole:
        with database:
            database.execute("DELETE FROM blocks")
            database.executemany("INSERT INTO blocks VALUES (?)", zip(blocks))
        folder.save(key, database.serialize())
    _teach(estimator, jobs[whole:], advance)
    return estimator


def _new_database() -> sqlite3.Connection:
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE blocks (digest BLOB)")  # of each block of jobs that it has learned
    return database


def _restore(entry: memoryview | None, blocks: list[bytes]) -> tuple[sqlite3.Connection, int] | None:
    """A database that has learned some of these blocks and nothing else, and the count of their jobs."""
    if entry is None:
        return None
    (database := sqlite3.connect(":memory:")).deserialize(entry)
    saved = [one for (one,) in database.execute("SELECT digest FROM blocks ORDER BY rowid")]
    pairs = enumerate(zip(saved, blocks, strict=False))
    alike = next((index for index, (old, new) in pairs if old != new), min(len(saved), len(blocks)))
    if alike < len(blocks) / 2:
        return None  # starting afresh is quicker
    if alike == len(saved):
        return database, alike * BLOCK
    store = SqliteRunStore(database)
    checkpoint, _ = store.last_checkpoint(_label(alike * BLOCK + 1))
    store.rewind(checkpoint, MOST_JOBS + 1)
    return database, checkpoint


def _fill(store: SqliteRunStore, jobs: Sequence[PackedJob], settings: EstimateSettings, advance: Advance) -> None:
    _teach(Estimator(settings, memory := MemoryRunStore()), jobs, advance)
    memory.copy_to(store, index_keys)


def _teach(estimator: Estimator, jobs: Sequence[PackedJob], advance: Advance) -> None:
    for start in range(0, len(jobs), _UNPACKED_AT_ONCE):
        estimator.learn_unscored((job.unpack() for job in jobs[start : start + _UNPACKED_AT_ONCE]), advance)


def _label(learned: int) -> bytes:
    return learned.to_bytes(8)
