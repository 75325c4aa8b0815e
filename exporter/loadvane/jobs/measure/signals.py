"""Passing signals on, so that the command gets each one once, as it would if it ran alone."""

import os
import resource
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

CAUGHT = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}
_STOPS = {signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU}
_SHELLS = ("sh", "bash", "dash", "busybox")
_BROADCAST_SECONDS = 0.02  # a scheduler signals a job's processes one after another


class SignalForwarder:
    """Forwards the signals that were sent to this process alone.

    Ctrl-C, `kill %1` and a scheduler's cancel reach the command by themselves, and many programs take a second
    interrupt as an order to skip their clean-up. A signal doesn't say whom else it went to, so an idle `cat` runs
    as a sentinel with every signal blocked. A signal that is pending there was sent to the whole group.

    Build it with CAUGHT blocked, for the sentinel to inherit.
    """

    def __init__(self) -> None:
        self._sentinel: subprocess.Popen[bytes] | None = None
        self._seen: set[int] = set()
        self._start_sentinel()

    @property
    def sentinel_pid(self) -> int | None:
        return self._sentinel.pid if self._sentinel else None

    def forward(self, number: int, pid: int) -> None:
        if not self._went_to_group(number) or os.getpgid(pid) != os.getpgrp():
            with suppress(PermissionError):  # the command has become another user's
                os.kill(pid, number)
        if number in _STOPS:  # the shell waits for this process to stop, too
            _raise_unblocked(number)

    def close(self) -> None:
        if self._sentinel:
            self._sentinel.kill()
            self._sentinel.communicate()
            self._sentinel = None

    def _start_sentinel(self) -> None:
        with suppress(OSError):  # an image without `cat` has every signal forwarded
            self._sentinel = subprocess.Popen(
                ["cat"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )

    def _went_to_group(self, number: int) -> bool:
        time.sleep(_BROADCAST_SECONDS)
        if pending := self._pending_at_sentinel():
            self._seen |= pending
            self.close()  # a pending signal can't be cleared from outside
            self._start_sentinel()
        seen = number in self._seen
        self._seen.discard(number)
        return seen

    def _pending_at_sentinel(self) -> set[int]:
        try:
            status = Path(f"/proc/{self.sentinel_pid}/status").read_bytes()
        except OSError:
            return set()
        return _signals_in(status, b"ShdPnd:")


def ignored_by_caller() -> set[int]:
    """Which of the signals that Python ignores for itself were already ignored when it started.

    Python keeps no trace of that, so we look at the parent. Only a shell is sure to pass on what it ignores.
    """
    parent = Path(f"/proc/{os.getppid()}")
    with suppress(OSError):
        if (parent / "exe").readlink().name in _SHELLS:
            return _signals_in((parent / "status").read_bytes(), b"SigIgn:") & {signal.SIGPIPE, signal.SIGXFSZ}
    return set()


def _signals_in(status: bytes, field: bytes) -> set[int]:
    mask = int(status.partition(field)[2].split()[0], 16)
    return {number for number in CAUGHT if mask >> (number - 1) & 1}


def die_of(number: int) -> None:
    """End as the command did: a shell leaves its loop only if its child really died of the interrupt."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # our core file would replace the command's
    if number in CAUGHT:
        signal.signal(number, signal.SIG_DFL)
    _raise_unblocked(number)


def _raise_unblocked(number: int) -> None:
    signal.raise_signal(number)
    mask = signal.pthread_sigmask(signal.SIG_UNBLOCK, {number})
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
