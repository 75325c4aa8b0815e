"""What the sidecar asks of a source of jobs."""

import logging
from collections.abc import Callable, Generator
from pathlib import Path

from loadvane.common.logs import FailureLog
from loadvane.jobs.history.file_rows import NewFile
from loadvane.jobs.history.job_history import Entry as Entry

log = logging.getLogger(__name__)

SavedPosition = Callable[[str], bytes | None]
_EXPLAINED_PER_POLL = 5


class JobSource:
    """Keeps no position itself: positions are committed with the jobs, and looked up at each poll."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.trouble = FailureLog(f"reading {name}")
        self.jobs = self.duplicates = self.skipped = 0
        self.last_success: float | None = None
        self.last_job: float | None = None
        self._explained = 0
        self.new_files: list[NewFile] = []  # to be taken with the positions
        self.followed: Callable[[Path], bool] = self.follows  # whether any of the sidecar's sources follows a log

    @property
    def up(self) -> bool:
        return not self.trouble.present

    def check(self, saved: SavedPosition) -> None:
        """Raises InputError for what can never be followed."""
        raise NotImplementedError

    def entries(self, saved: SavedPosition, now: float) -> Generator[Entry | None]:
        """The new jobs. None means: ask again in a moment. May raise OSError or InputError."""
        raise NotImplementedError

    def follows(self, log: Path) -> bool:
        return False

    def positions(self) -> dict[str, bytes]:
        """The positions that changed since the last call, as of the last entry taken."""
        raise NotImplementedError

    def begin_poll(self) -> None:
        self._explained = 0

    def skip(self, cause: str) -> None:
        self.skipped += 1
        self._explained += 1
        log.log(logging.WARNING if self._explained <= _EXPLAINED_PER_POLL else logging.DEBUG, "skipped %s", cause)
