"""The history's file: opened again after a failure, set aside if it is damaged, and written back if it is deleted."""

import logging
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from loadvane import __version__
from loadvane.common.errors import InputError
from loadvane.common.logs import FailureLog
from loadvane.common.state import StateLock, set_aside
from loadvane.jobs.history.database import FILE_NAME, is_damage
from loadvane.jobs.history.job_history import JobHistory
from loadvane.jobs.settings import EstimateSettings


class HistoryFile:
    def __init__(self, folder: Path) -> None:
        self._path, self._claim = folder / FILE_NAME, StateLock(folder, "jobs serve")
        self.trouble = FailureLog(f"keeping the history in {self._path}")
        self._writer: JobHistory | None = None
        self._reader: JobHistory | None = None  # requests have a connection of their own, so none waits for a batch
        self._reader_lock = threading.Lock()

    def writer(self, settings: EstimateSettings) -> JobHistory:
        """Pass what this or the History raises to `failed`."""
        self._claim.renew()
        if self._reader and not self._path.exists():
            self._write_back(self._reader)
        try:
            return self._writer or self._open(settings)
        except Exception as error:
            if not is_damage(error):
                raise
            self._set_aside(error)
            return self._open(settings)

    @contextmanager
    def reader(self) -> Iterator[JobHistory | None]:
        with self._reader_lock:
            yield self._reader

    def failed(self, error: Exception) -> None:
        self.close_writer()
        if is_damage(error):
            with suppress(OSError):  # on a read-only disk, the next try comes here again
                self._set_aside(error)
        remedy = f": is the disk full or read-only? If not, move {FILE_NAME} away to start afresh"
        self.trouble.report(error if isinstance(error, OSError | InputError) else f"{error!r}{remedy}")

    def close_writer(self) -> None:
        if self._writer:
            self._writer.close()
        self._writer = None

    def close(self) -> None:
        with suppress(OSError, sqlite3.Error, InputError):
            if self._reader and not self._path.exists():
                self._claim.renew()
                self._write_back(self._reader)
        self._close_both()
        self._claim.release()

    def _open(self, settings: EstimateSettings) -> JobHistory:
        self._writer = JobHistory(self._path, settings)
        with self._writer.transaction():
            self._writer.subjects.adopt_settings(f"{__version__} {settings}")
        self._replace_reader(JobHistory(self._path, settings))
        return self._writer

    def _write_back(self, deleted: JobHistory) -> None:
        """An open connection still holds all of it."""
        draft = self._path.with_name(f".{FILE_NAME}.new")
        with self._reader_lock:
            deleted.copy_to(draft)
        self._let_go()
        draft.replace(self._path)
        logging.getLogger(__name__).warning("%s was deleted, and has been written again", self._path)

    def _set_aside(self, cause: Exception) -> None:
        self._let_go()
        set_aside(self._path, cause)

    def _let_go(self) -> None:
        """Before another file takes the name: this one's journal must not be applied to it."""
        self._close_both()
        for path in self._path.parent.glob(f"{FILE_NAME}-*"):
            path.unlink(missing_ok=True)

    def _close_both(self) -> None:
        self._replace_reader(None)
        self.close_writer()

    def _replace_reader(self, reader: JobHistory | None) -> None:
        with self._reader_lock:
            if self._reader:
                self._reader.close()
            self._reader = reader
