"""The job record of one command. Arguments may hold secrets, so they are stored only as keyed hashes."""

import hashlib
import os
import shutil
import signal
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from loadvane.common.users import user_name
from loadvane.jobs.measure.output import locked
from loadvane.jobs.measure.supervisor import CommandResult

_STANDARD_INPUT = "/proc/self/fd/0"
_SHELL_SIGNAL_BASE = 128
_STATUS_BY_SIGNAL: dict[int, str] = {
    signal.SIGHUP: "cancelled",
    signal.SIGINT: "cancelled",
    signal.SIGTERM: "cancelled",
    signal.SIGXCPU: "timeout",
}

KEY_FILE = "arguments.key"
_KEY_BYTES = 32


class Invocation:
    """Made before the command starts, since it may change or remove its own files."""

    def __init__(self, command: Sequence[str], application: str | None, state_dir: Path) -> None:
        self._application = application or Path(command[0]).name
        found = shutil.which(command[0])
        self._executable = found and as_logged(str(Path(found).absolute()))
        self._hashes = hashed(command[1:], state_dir)
        self._files = dict(_files_named([*command[1:], _STANDARD_INPUT]))

    def record(self, outcome: CommandResult) -> dict[str, object]:
        """The fields of a Job. Importing the class itself, and so msgspec, would add 10 ms to every run."""
        totals = outcome.totals
        return {
            "job_id": os.urandom(8).hex(),
            "application": as_logged(self._application),
            "status": _status(outcome),
            "run_time": round(outcome.run_time, 6),
            "memory": outcome.peak_memory,
            "cpu_time": round(totals.user_time + totals.system_time, 6),
            "user": as_logged(user_name(os.getuid())),
            "submit_time": outcome.start_time,
            "start_time": outcome.start_time,
            "end_time": outcome.start_time + outcome.run_time,
            "arguments": self._hashes,
            "input_size": self._input_size(),
            "host": as_logged(os.uname().nodename),
            "executable": self._executable,
            "user_time": totals.user_time,
            "system_time": totals.system_time,
            "read_bytes": totals.read_bytes,
            "written_bytes": totals.written_bytes,
        }

    def uses(self, path: Path) -> bool:
        """Whether an argument names this file, or it is the command's standard input."""
        return any(
            os.path.samestat(file, other) for _, file in _files_named([str(path)]) for other in self._files.values()
        )

    def _input_size(self) -> int | None:
        """A file that the run wrote to was an output, left over from an earlier run."""
        now = dict(_files_named(list(self._files)))
        inputs = (was for name, was in self._files.items() if now.get(name, was).st_mtime_ns == was.st_mtime_ns)
        sizes = {(file.st_dev, file.st_ino): file.st_size for file in inputs}
        return sum(sizes.values()) if sizes else None


def _files_named(arguments: Sequence[str]) -> Iterator[tuple[str, os.stat_result]]:
    for argument in arguments:
        for name in {argument, argument.partition("=")[2]}:  # FILE, --input=FILE and if=FILE
            with suppress(OSError):
                if stat.S_ISREG((status := Path(name).stat()).st_mode):
                    yield name, status


def _status(outcome: CommandResult) -> str:
    if outcome.exit_code == 0:
        return "completed"
    ending_signal = -outcome.exit_code if outcome.exit_code < 0 else outcome.exit_code - _SHELL_SIGNAL_BASE
    if ending_signal == signal.SIGKILL and outcome.kernel_ran_out_of_memory:
        return "out_of_memory"
    return _STATUS_BY_SIGNAL.get(ending_signal, "failed")


def as_logged(name: str) -> str:
    """A name from the command line or the system, spelled as the readers of logs spell it."""
    return os.fsencode(name).decode(errors="backslashreplace")


def hashed(arguments: Iterable[str], state_dir: Path) -> tuple[str, ...]:
    key = _private_key(state_dir / KEY_FILE)
    return tuple(hashlib.blake2b(os.fsencode(argument), key=key, digest_size=8).hexdigest() for argument in arguments)


def _private_key(path: Path) -> bytes:
    if path.exists() and len(key := path.read_bytes()) >= _KEY_BYTES:  # a batch node's home may be read-only
        return key[:_KEY_BYTES]
    with locked(path) as file:
        key = file.read(_KEY_BYTES)
        missing = os.urandom(_KEY_BYTES - len(key))
        file.write(missing)
    return key + missing
