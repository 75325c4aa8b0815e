"""The exporter's state file: numpy's zip of arrays, each with a checksum."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import numpy as np

from loadvane.common.errors import InputError
from loadvane.common.logs import Trouble
from loadvane.common.state import claim, replacing, set_aside
from loadvane.forecast.learned import Arrays

FORMAT = 1


class Store:
    """A folder that is full or read-only stops nothing: saving is retried, and `trouble` tells."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "node.npz"
        self._lock: BinaryIO | None = None
        self.trouble = Trouble(f"keeping state in {folder}")
        try:
            self._lock = claim(folder, "node")
        except OSError as error:
            self.trouble.report(error)

    def load(self, resume: Callable[[Arrays], None]) -> None:
        try:
            content = self._path.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return
        try:
            with np.load(io.BytesIO(content), allow_pickle=False) as archive:
                arrays = dict(archive)
            version = int(arrays["format"])
            if version <= FORMAT:
                resume(arrays)
        except Exception as error:  # damage surfaces as whatever zipfile or numpy stumbles on
            cause = error if content.startswith(b"PK") else "it is no state file"
            try:
                set_aside(self._path, cause)
            except OSError as failure:
                self.trouble.report(f"{self._path.name} is damaged ({cause}), and cannot be moved: {failure}")
            return
        if version > FORMAT:
            raise InputError(f"{self._path} is from a newer Loadvane (format {version}): upgrade, or move it away")

    def save(self, arrays: Arrays) -> None:
        try:
            self._lock = self._lock or claim(self._path.parent, "node")
            with replacing(self._path) as file:
                np.savez(file, format=FORMAT, **arrays)  # type: ignore[arg-type]
        except (OSError, InputError) as error:
            self.trouble.report(error)
        else:
            self.trouble.clear()

    def close(self) -> None:
        if self._lock:
            self._lock.close()
