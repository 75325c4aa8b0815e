"""What the sidecar asks of a source of jobs."""

import logging
from collections.abc import Callable, Generator

from loadvane.common.errors import InputError
from loadvane.common.logs import Trouble
from loadvane.jobs.record import Job

log = logging.getLogger(__name__)

Entry = tuple[str, Job]  # a job, after what tells it from every other
SavedPosition = Callable[[str], bytes | None]
_EXPLAINED_PER_POLL = 5
_SLURM_ORIGIN = "origin of Slurm jobs"  # saved as a position is
_SLURM_ORIGINS = {"sacct": b"sacct", "sacct-json": b"sacct", "jobcomp": b"jobcomp"}


class Source:
    """Has no memory of its own of what was read: positions are committed with the jobs, and looked up at each poll."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.trouble = Trouble(f"reading {name}")
        self.jobs = self.duplicates = self.skipped = 0
        self.last_success: float | None = None
        self.last_job: float | None = None
        self._explained = 0
        self.claims: dict[str, bytes] = {}  # to be saved with this poll's jobs

    @property
    def up(self) -> bool:
        return not self.trouble.present

    def check(self, saved: SavedPosition) -> None:
        """Raises InputError for what can never be followed."""
        raise NotImplementedError

    def entries(self, saved: SavedPosition, now: float) -> Generator[Entry | None]:
        """What is new. None means that it is worth asking again in a moment. May raise OSError or InputError."""
        raise NotImplementedError

    def positions(self) -> dict[str, bytes]:
        """Those that have moved since the last call, as of the last entry taken."""
        raise NotImplementedError

    def begin_poll(self) -> None:
        self._explained, self.claims = 0, {}

    def admit(self, format_name: str, saved: SavedPosition) -> None:
        """A job is learned once, so its record from jobcomp would shut out the one from sacct, which has memory."""
        origin = _SLURM_ORIGINS.get(format_name)
        if origin and origin != self.claims.get(_SLURM_ORIGIN):
            if (earlier := self.claims.get(_SLURM_ORIGIN) or saved(_SLURM_ORIGIN) or origin) != origin:
                raise InputError(
                    f"{self.name}: {origin.decode()} records cannot join {earlier.decode()} records in one history, "
                    "since jobs would lose their memory figures: follow sacct alone, or give each its own --state.dir"
                )
            self.claims[_SLURM_ORIGIN] = origin

    def skip(self, cause: str) -> None:
        self.skipped += 1
        self._explained += 1
        log.log(logging.WARNING if self._explained <= _EXPLAINED_PER_POLL else logging.DEBUG, "skipped %s", cause)
