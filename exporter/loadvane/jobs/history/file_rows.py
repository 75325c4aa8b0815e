"""An index of the jobs that lack an id or a time, by file and line, so that an edited or moved file counts once."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import msgspec

from loadvane.common.hashing import key_of
from loadvane.jobs.estimator.runs import ending
from loadvane.jobs.history.job_table import JobTable
from loadvane.jobs.record import Job

_MIGRATED = 0  # the file id of jobs that come from version 1 of the history
_SAMPLED_ROWS, _FILES_PER_ROW = 16, 16


class FileRow(NamedTuple):
    """Where a job without an id or a time was read."""

    identity: str  # its own, or else its place in the file
    file: str  # one generation of a log
    line: int
    place: bytes | None  # in the order of learning, if it has no date
    again: bool  # it had been read before


class NewFile(NamedTuple):
    """A file that has been read to its end for the first time. It may be an earlier one, edited or moved."""

    name: str
    may_replace: Callable[[str], bool]  # whether that earlier file is gone


def digest(job: Job) -> int:
    """A hash of the row. The name may come from the file's path, so it is used only if memory and CPU are missing."""
    name = job.application if job.memory is None and job.cpu_time is None else None
    return key_of(repr((name, job.job_id, *(figure and float(figure) for figure in (ending(job), *job.figures())))))


def _rough_digest(job: Job) -> int:
    """A hash of the fields that version 1 read as we do."""
    return key_of(repr((job.job_id, float(job.run_time or 0))))


class FileRowIndex:
    def __init__(self, connection: sqlite3.Connection, records: JobTable) -> None:
        self._db, self._records = connection, records

    def add(self, rows: Sequence[tuple[FileRow, int, Job]]) -> None:
        """Each row comes with its job's key and its job."""
        files = {name: key_of(name) for name in {row.file for row, _, _ in rows}}
        self._db.executemany("INSERT OR IGNORE INTO files VALUES (?, ?)", ((key, name) for name, key in files.items()))
        self._db.executemany(
            "INSERT OR REPLACE INTO file_rows VALUES (?, ?, ?, ?, ?)",
            ((files[row.file], row.line, key, digest(job), row.place) for row, key, job in rows),
        )

    def add_migrated(self, jobs: Iterable[tuple[int, Job]]) -> None:
        self._db.executemany(
            f"INSERT OR REPLACE INTO file_rows VALUES ({_MIGRATED}, ?, ?, ?, NULL)",
            ((line, key, kind(job)) for key, job in jobs for line, kind in enumerate((digest, _rough_digest))),
        )

    def take_edited(self, row: FileRow, read: Sequence[int]) -> int | None:
        """The key of a job that stood on this line, and is neither among those just `read` nor on another line."""
        here = key_of(row.file), row.line
        for (key,) in self._db.execute("SELECT key FROM file_rows WHERE (file, line) = (?, ?)", here).fetchall():
            if key not in read:
                self._db.execute("DELETE FROM file_rows WHERE (file, line, key) = (?, ?, ?)", (*here, key))
                if not self._db.execute("SELECT 1 FROM file_rows WHERE key = ?", (key,)).fetchone():
                    return int(key)
        return None

    def take_migrated(self, job: Job) -> int | None:
        """The key of a migrated job that this record, read again, stands for. Each is given once."""
        for kind in digest, _rough_digest:
            if found := self._db.execute(
                f"SELECT key FROM file_rows WHERE digest = ? AND file = {_MIGRATED} LIMIT 1", (kind(job),)
            ).fetchone():
                self.drop_migrated(found[0])
                return int(found[0])
        return None

    def drop_migrated(self, key: int) -> None:
        self._db.execute(f"DELETE FROM file_rows WHERE key = ? AND file = {_MIGRATED}", (key,))

    def forget(self, keys: Sequence[int]) -> None:
        gone = self._db.execute(
            "DELETE FROM file_rows WHERE key IN (SELECT value FROM json_each(?)) RETURNING file",
            (msgspec.json.encode(keys).decode(),),
        ).fetchall()
        self._db.executemany(
            "DELETE FROM files WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM file_rows WHERE file = ?1)", set(gone)
        )

    def replace_earlier(self, new: NewFile) -> int:
        """If the file is a later version of one that is gone, let its rows replace that one's. Returns how many."""
        file = key_of(new.name)
        for earlier, name in self._similar(file):
            if new.may_replace(name) and (replaced := _replaced(self._digests(earlier), self._digests(file))):
                return self._replace(earlier, replaced, file)
        return 0

    def _similar(self, file: int) -> set[tuple[int, str]]:
        """Files that hold one of this one's first or last rows."""
        sample = {
            found
            for direction in ("ASC", "DESC")
            for (found,) in self._db.execute(
                f"SELECT digest FROM file_rows WHERE file = ? ORDER BY line {direction} LIMIT {_SAMPLED_ROWS}", (file,)
            )
        }
        return {
            other
            for found in sample
            for other in self._db.execute(
                "SELECT id, name FROM files WHERE id IN (SELECT DISTINCT file FROM file_rows"
                f" WHERE digest = ? AND file != ? LIMIT {_FILES_PER_ROW})",
                (found, file),
            )
        }

    def _digests(self, file: int) -> list[int]:
        rows = self._db.execute("SELECT digest FROM file_rows WHERE file = ? ORDER BY line, key", (file,))
        return [found for (found,) in rows]

    def _replace(self, earlier: int, replaced: list[int], file: int) -> int:
        """Its other rows stay in the history, as those of any log that is gone."""
        rows = self._db.execute("SELECT key FROM file_rows WHERE file = ? ORDER BY line, key", (earlier,))
        keys, removed = [key for (key,) in rows], 0
        self._db.execute("DELETE FROM file_rows WHERE file = ?", (earlier,))
        self._db.execute("DELETE FROM files WHERE id = ?", (earlier,))
        for index in replaced:
            # A job with an identity of its own is still in the new file, and takes its place there.
            places = dict(self._db.execute("SELECT file, place FROM file_rows WHERE key = ?", (keys[index],)))
            for stored in self._records.find([keys[index]]).values():
                if not places:
                    self._records.remove([stored])
                    removed += 1
                elif (place := places.get(file)) and place != stored.place:
                    self._records.remove([stored])
                    self._records.insert([stored._replace(place=place)])
        return removed


def _replaced(old: list[int], new: list[int]) -> list[int]:
    """The indexes of the old rows that the new file holds, edited or not. Empty if it is another file."""
    left = Counter(new)
    unmoved = {index for index, (one, other) in enumerate(zip(old, new, strict=False)) if one == other}
    left.subtract(old[index] for index in unmoved)
    kept, missing = list(unmoved), list[int]()
    for index, found in enumerate(old):
        if index not in unmoved:
            (kept if left[found] > 0 else missing).append(index)
            left[found] -= 1
    # With few distinct rows, an unrelated file may repeat them by chance. Then their order must match too.
    many_distinct = len({old[index] for index in kept}) >= max(len(old) / 2, 2)
    same_order = len(new) >= len(old) and len(unmoved) >= max(min(len(old) - 1, len(old) * 0.75), 1)
    if not (many_distinct or same_order or (len(new) == len(old) and not missing)):
        return []
    # A missing row was edited if a new one stands where it stood: on its line, or behind the same row.
    added = {index for index, found in enumerate(new) if index not in unmoved and left[found] > 0}
    behind = defaultdict(list)
    for index in sorted(added - {0}):
        behind[new[index - 1]].append(index)
    for index in missing:
        candidates = index, *(behind[old[index - 1]][-1:] if index else ())
        if (edited := next((one for one in candidates if one in added), None)) is not None:
            added.remove(edited)
            kept.append(index)
    return kept
