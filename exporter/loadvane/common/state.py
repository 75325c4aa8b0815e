"""A daemon's state folder: its default place, its lock, and atomic writes."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from loadvane.common.errors import InputError


def default_state_dir() -> Path:
    """systemd's folder for the service, or else the user's."""
    if folders := os.environ.get("STATE_DIRECTORY"):
        return Path(folders.split(":")[0])
    try:
        return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "loadvane")
    except RuntimeError:  # a user id without an account, as in a container
        raise InputError("this user has no home folder to keep state in: set XDG_STATE_HOME to a folder") from None


class StateLock:
    """Keeps a second daemon of the same kind out of a folder, until it is released or the process ends."""

    def __init__(self, folder: Path, daemon: str) -> None:
        self._path, self._daemon = folder / f"{daemon}.lock", daemon
        self._lock: BinaryIO | None = None

    def renew(self) -> None:
        """Create the folder and take the lock, also if they have been deleted since."""
        if self._lock and self._path.exists() and os.path.samestat(self._path.stat(), os.fstat(self._lock.fileno())):
            return
        self.release()
        folder = self._path.parent
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = os.fdopen(os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600), "r+b")
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.close()
            raise InputError(
                f"{folder} is in use by another `loadvane {self._daemon}`: give each its own --state.dir"
            ) from None
        self._lock = lock

    def release(self) -> None:
        if self._lock:
            self._lock.close()
        self._lock = None


@contextmanager
def replacing(path: Path, mode: int = 0o600) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole and on disk. For a path with a single writer."""
    draft = path.with_name(f".{path.name}.new")  # always this name, so that crashes leave at most one behind
    draft.unlink(missing_ok=True)
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            os.fchmod(file.fileno(), mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def set_aside(path: Path, cause: object) -> None:
    """Rename a damaged file, so that it can be examined later."""
    import logging  # not at the top, because `loadvane run` imports this module and must start quickly

    kept = path.with_name(f"{path.name}.damaged-{time.strftime('%Y%m%dT%H%M%S')}")
    path.rename(kept)
    logging.getLogger(__name__).warning("%s is damaged (%s): set aside as %s, starting afresh", path, cause, kept.name)
