"""Memory and swap."""

import re
import warnings
from pathlib import Path

import psutil

from loadvane.host.sources import Figures, Source

_FREE_SWAP = re.compile(rb"SwapFree: *(\d+) kB")


class Memory(Source):
    name = "memory"

    def __init__(self, procfs: Path) -> None:
        super().__init__(procfs)
        # psutil warns of fields missing from meminfo that we don't use.
        warnings.filterwarnings("ignore", r".* memory stats couldn't be determined", RuntimeWarning)

    def read(self) -> Figures:
        memory = psutil.virtual_memory()
        return {"total_mem": memory.total, "free_mem": min(max(memory.available, 0), memory.total)}


class Swap(Source):
    name = "swap"

    def read(self) -> Figures:
        if not self.has_procfs:
            return {"free_swap": psutil.swap_memory().free}
        if found := _FREE_SWAP.search(self.file("meminfo")):  # psutil would also parse vmstat, at thrice the cost
            return {"free_swap": int(found[1]) * 1024}
        raise ValueError("meminfo has no SwapFree")
