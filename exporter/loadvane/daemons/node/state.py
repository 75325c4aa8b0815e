"""The exporter's state on disk.

`node.npz` is a checkpoint: numpy's zip of arrays. `node.journal` holds the samples taken since, so that a crash loses
none. A journal record is the time and one value a signal, as little-endian doubles, and then a CRC-32.

Format 2 names the signals. The checkpoint's array `signals` gives the columns of both files.
"""

import errno
import io
import logging
import os
import time
import zipfile
import zlib
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.common.errors import InputError
from loadvane.common.logs import FailureLog
from loadvane.common.state import StateLock, replacing, set_aside
from loadvane.forecast.live.state import Arrays
from loadvane.host.signals import SIGNALS

log = logging.getLogger(__name__)

FORMAT = 2
_FORMAT_1_SIGNALS = ("load_avg", "free_mem", "cpu_idle")
_REQUIRED = {"serial", "times", "values", "design", "usage/steps", "usage/means", "usage/dips", "usage/pending"}
_CHECKSUM_BYTES = 4


class SavedState(NamedTuple):
    """`values`, `usage/means` and the journal have the columns of SIGNALS, whichever signals were stored."""

    arrays: Arrays
    journal_times: Floats
    journal_values: Floats
    same_signals: bool  # and in the same order. If not, the engine's arrays are of no use


class _DamagedError(Exception):
    """The file's bytes are not those that were written."""


class StateFiles:
    """A full or read-only folder does not stop the exporter: `trouble` is set until a save works again."""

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
    def intact(self) -> bool:
        """False if the last save failed, or if someone has deleted what was saved."""
        return not self.trouble.present and all(map(os.path.exists, (self._checkpoint, self._journal_path)))

    def load(self) -> SavedState | None:
        """None if there is no checkpoint, or if it is damaged and has been set aside."""
        if not self._checkpoint.exists():
            return None
        try:
            arrays = _read_checkpoint(self._checkpoint)
        except _DamagedError as error:
            self._set_aside(error)
            return None
        stored = arrays["signals"].tolist()
        journal = self._read_journal(int(arrays["serial"]), 1 + len(stored))
        arrays = {**arrays, **{name: _select_columns(arrays[name], stored) for name in ("values", "usage/means")}}
        return SavedState(arrays, journal[:, 0], _select_columns(journal[:, 1:], stored), stored == list(SIGNALS))

    def save(self, arrays: Arrays) -> None:
        serial = time.time_ns() % (1 << 32)
        try:
            self._claim.renew()
            with replacing(self._checkpoint) as file:
                np.savez(file, format=FORMAT, serial=serial, signals=list(SIGNALS), **arrays)  # type: ignore[arg-type]
            self._close_journal()
            flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
            self._journal, self._serial = io.FileIO(os.open(self._journal_path, flags, 0o600), "w"), serial
        except (OSError, InputError) as error:
            self.trouble.report(error)
        else:
            self.trouble.clear()

    def append(self, times: Floats, values: Floats) -> None:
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
        """The rows before the first with a wrong checksum."""
        try:
            content = self._journal_path.read_bytes() if self._journal_path.exists() else b""
        except OSError as error:  # no reason to give up the checkpoint too
            log.warning("%s cannot be read (%s): going on from the checkpoint", self._journal_path, error.strerror)
            content = b""
        rows, records = io.BytesIO(content), []
        while (record := rows.read(8 * columns)) and rows.read(_CHECKSUM_BYTES) == _checksum(record, serial):
            records.append(record)
        if lost := len(content) // (8 * columns + _CHECKSUM_BYTES) - len(records):
            log.warning(
                "%s: left out %d sample(s) that are damaged or predate the checkpoint", self._journal_path, lost
            )
        return np.frombuffer(b"".join(records), "<f8").reshape(-1, columns)

    def _set_aside(self, cause: Exception) -> None:
        try:
            set_aside(self._checkpoint, cause)
        except OSError as error:
            self.trouble.report(f"{self._checkpoint.name} is damaged ({cause}), and cannot be moved: {error}")


def _read_checkpoint(path: Path) -> Arrays:
    with path.open("rb") as file:
        try:
            _verify_checksums(file)
            arrays = dict(np.lib.npyio.NpzFile(file))
        except Exception as error:  # zipfile raises many types for bad bytes. Only reading happens here
            # A damaged offset gives EINVAL. Any other errno is the machine's fault, and so is a lack of memory.
            if isinstance(error, MemoryError) or getattr(error, "errno", None) not in (None, errno.EINVAL):
                raise
            raise _DamagedError(error) from None
    version = int(arrays.get("format", FORMAT))
    if version > FORMAT:
        raise InputError(f"{path} is from a newer Loadvane (format {version}): upgrade, or move it away")
    if version == 1:
        arrays["signals"] = np.array(_FORMAT_1_SIGNALS)
    if missing := {"format", "signals", *_REQUIRED} - arrays.keys():
        raise _DamagedError(f"it lacks {', '.join(sorted(missing))}")
    return arrays


def _verify_checksums(file: BinaryIO) -> None:
    """zipfile checks a member at its end, which numpy does not reach if an array's header is damaged."""
    with zipfile.ZipFile(file) as archive:
        for name in archive.namelist():
            with archive.open(name) as member:
                while member.read(1 << 16):  # the larger reads of `testzip` leave the process 2 MiB bigger
                    pass


def _select_columns(values: Floats, stored: list[str]) -> Floats:
    """The columns of SIGNALS from those of `stored`. A signal that was not stored is NaN."""
    selected = np.full((len(values), len(SIGNALS)), np.nan, values.dtype)
    for column, name in enumerate(SIGNALS):
        if name in stored:
            selected[:, column] = values[:, stored.index(name)]
    return selected


def _checksum(record: bytes, serial: int) -> bytes:
    return zlib.crc32(record, serial).to_bytes(_CHECKSUM_BYTES, "little")
