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
from loadvane.daemons.web.replies import UnavailableError
from loadvane.jobs.history.database import FILE_NAME, is_damage
from loadvane.jobs.history.job_history import JobHistory
from loadvane.jobs.settings import EstimateSettings


class HistoryFile:
    def __init__(self, folder: Path) -> None:
        self._path, self._lock = folder / FILE_NAME, StateLock(folder, "jobs serve")
        self.trouble = FailureLog(f"keeping the history in {self._path}")
        self._writer: JobHistory | None = None
        self._reader: JobHistory | None = None  # requests have a connection of their own, so none waits for a batch
        self._reader_lock = threading.Lock()

    def writer(self, settings: EstimateSettings) -> JobHistory:
        """Opens the file if needed. Pass any exception from this or from the history to `failed`."""
        self._lock.renew()
        self._restore_if_deleted()
        try:
            return self._writer or self._open(settings)
        except Exception as error:
            if not is_damage(error):
                raise
            self._set_aside(error)
            return self._open(settings)

    @contextmanager
    def reader(self) -> Iterator[JobHistory]:
        """For one request, which sees the history as of one moment."""
        with self._reader_lock:
            if self._reader is None:
                raise UnavailableError("the history cannot be read: see the log")
            try:
                with self._reader.transaction():
                    yield self._reader
            except sqlite3.Error as error:
                raise UnavailableError(f"the history cannot be read: {type(error).__name__}") from None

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
            self._restore_if_deleted()
        self._close_both()
        self._lock.release()

    def _open(self, settings: EstimateSettings) -> JobHistory:
        self._writer = JobHistory(self._path, settings)
        with self._writer.transaction():
            self._writer.summaries.invalidate_if_changed(f"{__version__} {settings}")
        self._replace_reader(JobHistory(self._path, settings))
        return self._writer

    def _restore_if_deleted(self) -> None:
        """An open connection can still read a deleted file."""
        if not self._reader or self._path.exists():
            return
        self._lock.renew()
        draft = self._path.with_name(f".{FILE_NAME}.new")
        with self._reader_lock:
            self._reader.copy_to(draft)
        self._release_file()
        draft.replace(self._path)
        logging.getLogger(__name__).warning("%s was deleted, and has been written again", self._path)

    def _set_aside(self, cause: Exception) -> None:
        self._release_file()
        set_aside(self._path, cause)

    def _release_file(self) -> None:
        """Close the file and delete its journal, which must not be applied to the next file of that name."""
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
