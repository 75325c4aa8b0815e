"""The exporter's state: a checkpoint of all that it knows, and a journal of the samples since.

The checkpoint is numpy's zip of arrays, each with a checksum. The journal makes a crash lose nothing, for a few
bytes a tick.
"""

import io
import logging
import os
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.common.errors import InputError
from loadvane.common.logs import FailureLog
from loadvane.common.state import StateLock, replacing, set_aside
from loadvane.forecast.live.state import Arrays

log = logging.getLogger(__name__)

FORMAT = 1
_CHECKSUM_BYTES = 4


class Store:
    """A folder that is full or read-only stops nothing: `trouble` tells, until a save works again."""

    def __init__(self, folder: Path) -> None:
        self._checkpoint, self._journal_path = folder / "node.npz", folder / "node.journal"
        self._claim = StateLock(folder, "node")
        self._journal: BinaryIO | None = None
        self._serial = 0  # seeds the journal's checksums, so that it is never read onto the wrong checkpoint
        self.trouble = FailureLog(f"keeping state in {folder}")
        try:
            self._claim.renew()
        except OSError as error:
            self.trouble.report(error)

    @property
    def sound(self) -> bool:
        """False if the last save failed, or if someone has deleted what was saved."""
        return not self.trouble.present and all(map(os.path.exists, (self._checkpoint, self._journal_path)))

    def load(self, resume: Callable[[Arrays, Floats], None]) -> None:
        """Hand `resume` the checkpoint's arrays and the journal's rows, if there is sound state."""
        if not self._checkpoint.exists():
            return
        with self._checkpoint.open("rb") as file:
            try:
                arrays = dict(np.lib.npyio.NpzFile(file))
                if (version := int(arrays["format"])) <= FORMAT:
                    resume(arrays, self._read_journal(int(arrays["serial"]), 1 + arrays["values"].shape[1]))
                    return
            except Exception as error:  # damage surfaces as whatever zipfile or numpy stumbles on
                self._set_aside(error)
                return
        raise InputError(f"{self._checkpoint} is from a newer Loadvane (format {version}): upgrade, or move it away")

    def save(self, arrays: Arrays) -> None:
        serial = time.time_ns() % (1 << 32)
        try:
            self._claim.renew()
            with replacing(self._checkpoint) as file:
                np.savez(file, format=FORMAT, serial=serial, **arrays)  # type: ignore[arg-type]
            self._close_journal()
            flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
            self._journal, self._serial = io.FileIO(os.open(self._journal_path, flags, 0o600), "w"), serial
        except (OSError, InputError) as error:
            self.trouble.report(error)
        else:
            self.trouble.clear()

    def note(self, times: Floats, values: Floats) -> None:
        """Add samples to the journal."""
        if not self._journal:
            return
        records = map(np.ndarray.tobytes, np.concatenate((times[:, None], values), axis=1, dtype="<f8"))
        try:
            self._journal.write(b"".join(record + _checksum(record, self._serial) for record in records))
        except OSError as error:
            self.trouble.report(error)

    def close(self) -> None:
        self._close_journal()
        self._claim.release()

    def _close_journal(self) -> None:
        if journal := self._journal:
            self._journal = None
            journal.close()

    def _read_journal(self, serial: int, columns: int) -> Floats:
        """The rows up to the first that is torn."""
        try:
            content = self._journal_path.read_bytes() if self._journal_path.exists() else b""
        except OSError as error:  # no reason to give up the checkpoint too
            log.warning("%s cannot be read (%s): going on from the checkpoint", self._journal_path, error.strerror)
            content = b""
        rows, sound = io.BytesIO(content), []
        while (record := rows.read(8 * columns)) and rows.read(_CHECKSUM_BYTES) == _checksum(record, serial):
            sound.append(record)
        if lost := len(content) // (8 * columns + _CHECKSUM_BYTES) - len(sound):
            log.warning(
                "%s: left out %d sample(s) that are damaged or predate the checkpoint", self._journal_path, lost
            )
        return np.frombuffer(b"".join(sound), "<f8").reshape(-1, columns)

    def _set_aside(self, cause: Exception) -> None:
        try:
            set_aside(self._checkpoint, cause)
        except OSError as error:
            self.trouble.report(f"{self._checkpoint.name} is damaged ({cause}), and cannot be moved: {error}")


def _checksum(record: bytes, serial: int) -> bytes:
    return zlib.crc32(record, serial).to_bytes(_CHECKSUM_BYTES, "little")
