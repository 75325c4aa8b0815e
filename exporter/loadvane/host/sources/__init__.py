"""Where a sample's figures come from: one file for each part of the machine."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

import psutil

OWN_PROCFS = Path("/proc")

Figures = Mapping[str, float]


class Source:
    name: ClassVar[str]  # in `loadvane_source_up` and the log

    def __init__(self, procfs: Path) -> None:
        self._procfs = str(procfs)
        self.has_procfs = psutil.LINUX or procfs != OWN_PROCFS

    def read(self) -> Figures:
        """Sizes are bytes, and shares run from 0 to 1. What is unknown is left out, and a failure raises."""
        raise NotImplementedError

    def file(self, name: str) -> bytes:
        with io.FileIO(f"{self._procfs}/{name}") as file:
            return file.readall()
