"""Starting a command, and watching its process tree until it ends."""

import ctypes
import errno
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from loadvane.jobs.measure.signals import CAUGHT, SignalForwarder, ignored_by_caller
from loadvane.jobs.measure.usage import KIB, TreeUsage, counters, descendants_usage

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_FIRST_POLL_SECONDS = 0.005
_POLL_SECONDS = 0.1
_POLLING_CPU_SHARE = 0.01
_EXEC_SLACK_BYTES = 1024 * KIB
_LOADED_BYTES = 256 * KIB  # with less, a process was caught before it had loaded

OnSample = Callable[[float, TreeUsage], None]


class CommandResult(NamedTuple):
    exit_code: int  # minus the signal's number, if one ended the command
    start_time: float
    run_time: float
    totals: TreeUsage
    peak_memory: int | None
    kernel_ran_out_of_memory: bool


def supervise(command: Sequence[str], on_sample: OnSample | None = None) -> CommandResult:
    """Run `command` to its end, calling `on_sample` each second. Raises OSError if it can't be started.

    This takes over the process: signals stay blocked afterwards, so that a late one can't lose the record.
    """
    prctl = ctypes.CDLL(None).prctl
    prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))  # orphans come to us, and stay part of the tree
    callers_mask = signal.pthread_sigmask(signal.SIG_BLOCK, CAUGHT)
    callers_sigchld = signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    ignored = ignored_by_caller()

    def prepare_child() -> None:
        prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))  # the one signal that can't be passed on
        signal.signal(signal.SIGCHLD, callers_sigchld)
        for number in ignored:
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_SETMASK, callers_mask)

    oom_kills = counters("/proc/vmstat")["oom_kill"]
    with closing(SignalForwarder()) as forwarder:
        tree = _ProcessTree(forwarder)
        start_time, started = time.time(), time.monotonic()
        child = _start(command, prepare_child)
        child.returncode = tree.watch(child.pid, on_sample)
        run_time = time.monotonic() - started
        totals = tree.sample()
    out_of_memory = counters("/proc/vmstat")["oom_kill"] > oom_kills
    peak_memory = tree.peak_memory if tree.peak_memory >= _LOADED_BYTES else None
    return CommandResult(child.returncode, start_time, run_time, totals, peak_memory, out_of_memory)


def _start(command: Sequence[str], prepare_child: Callable[[], None]) -> subprocess.Popen[bytes]:
    # Python and our own start-up add to os.environ; /proc still has what the caller gave.
    variables = (entry.partition(b"=") for entry in Path("/proc/self/environ").read_bytes().split(b"\0"))
    environment = {name: value for name, _, value in variables if name}
    try:
        return subprocess.Popen(command, env=environment, close_fds=False, preexec_fn=prepare_child)
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
    return _start(["/bin/sh", "-c", 'exec "$0" "$@"', *command], prepare_child)  # a script with no #! line


class _ProcessTree:
    def __init__(self, forwarder: SignalForwarder) -> None:
        self.peak_memory = 0
        self._forwarder = forwarder
        self._reaped_user_time = self._reaped_system_time = 0.0
        # A child's ru_maxrss starts from the size of the process that forked it, and tells nothing below that.
        self._inherited_memory = KIB * counters("/proc/self/status")["VmHWM"] + _EXEC_SLACK_BYTES
        self._before = descendants_usage(forwarder.sentinel_pid)

    def watch(self, pid: int, on_sample: OnSample | None) -> int:
        """Forward signals and sample the tree until `pid` ends; return its exit code."""
        started = time.monotonic()
        next_poll, next_sample = _FIRST_POLL_SECONDS, 1 if on_sample else float("inf")
        while True:
            wait = min(next_poll, next_sample) - (time.monotonic() - started)
            if received := signal.sigtimedwait(CAUGHT, max(wait, 0)):
                if received.si_signo != signal.SIGCHLD:
                    self._forwarder.forward(received.si_signo, pid)
                elif pid in (exit_codes := dict(self._reap())):
                    return exit_codes[pid]
            age = time.monotonic() - started
            if age < min(next_poll, next_sample):
                continue
            cpu_before = time.process_time()
            usage = self.sample()
            affordable = (time.process_time() - cpu_before) / _POLLING_CPU_SHARE
            next_poll = age + min(age, max(_POLL_SECONDS, affordable))  # often at first, for short commands
            if on_sample and age >= next_sample:
                on_sample(time.time(), usage)
                next_sample = int(age) + 1

    def sample(self) -> TreeUsage:
        usage = descendants_usage(self._forwarder.sentinel_pid)
        self.peak_memory = max(self.peak_memory, usage.memory, usage.largest_peak)
        return usage._replace(
            user_time=round(usage.user_time + self._reaped_user_time, 6),
            system_time=round(usage.system_time + self._reaped_system_time, 6),
            read_bytes=max(usage.read_bytes - self._before.read_bytes, 0),
            written_bytes=max(usage.written_bytes - self._before.written_bytes, 0),
        )

    def _reap(self) -> Iterable[tuple[int, int]]:
        with suppress(ChildProcessError):
            while (ended := os.wait4(-1, os.WNOHANG))[0]:
                pid, status, used = ended
                self._reaped_user_time += used.ru_utime
                self._reaped_system_time += used.ru_stime
                if KIB * used.ru_maxrss > self._inherited_memory:
                    self.peak_memory = max(self.peak_memory, KIB * used.ru_maxrss)
                yield pid, os.waitstatus_to_exitcode(status)
