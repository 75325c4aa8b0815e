"""Takes a sample from all collectors. If one fails, only its own figures are missing."""

from pathlib import Path

import psutil

from loadvane.common.logs import FailureLog
from loadvane.host.collectors import OWN_PROCFS, Collector, SwapCollector, UsersCollector
from loadvane.host.signals import SIGNALS, Sample

_UNFORECAST: tuple[type[Collector], ...] = (SwapCollector, UsersCollector)


class Sampler:
    def __init__(self, procfs: Path = OWN_PROCFS) -> None:
        kinds = dict.fromkeys([*(signal.collector for signal in SIGNALS.values()), *_UNFORECAST])
        self._procfs, self._collectors = str(procfs), [kind(procfs) for kind in kinds]
        self.troubles = {kind.name: FailureLog(f"reading {kind.name}") for kind in kinds}

    def read(self) -> Sample:
        """CPU shares are of the time since the previous call, so the first has none."""
        sample = Sample()
        psutil.PROCFS_PATH = self._procfs
        for collector in self._collectors:
            try:
                sample |= collector.read()
            except Exception as error:  # psutil raises whatever its parsers run into
                self.troubles[collector.name].report(f"{type(error).__name__}: {error}")
            else:
                self.troubles[collector.name].clear()
        psutil.PROCFS_PATH = str(OWN_PROCFS)
        return sample
