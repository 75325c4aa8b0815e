"""What the local Slurm says about itself. Without a Slurm, or an answer from it, nothing is known."""

import math
import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path

from loadvane.common.errors import InputError
from loadvane.common.units import MIB, parse_clock
from loadvane.common.users import user_name
from loadvane.jobs.record import Job, MemoryFlag

_CONFIGURATIONS = ("/etc/slurm/slurm.conf", "/run/slurm/conf/slurm.conf")
_TIMEOUT = 3
_DEFAULT_INTERVAL = 30.0


def sampling_interval() -> float | None:
    """The seconds between two samples of a job's memory. Infinite where Slurm samples only when a task ends."""
    if (frequency := _setting(_ask("scontrol", "show", "config"), "JobAcctGatherFrequency")) is None:
        return None
    if not (match := re.search(r"(?:^|task=)(\d+)", frequency, re.IGNORECASE)):
        return _DEFAULT_INTERVAL
    return float(match[1]) or math.inf


def partition_limits(name: str | None) -> tuple[float | None, float | None]:
    """The most seconds, and bytes on a node, that a partition accepts. Of a list like `a,b`, what all accept."""
    times, memories = [], []
    for line in _ask("scontrol", "--all", "--oneliner", "show", "partition").splitlines():
        fields = dict(re.findall(r"(\w+)=(\S*)", line))
        partition = fields.get("PartitionName", "")
        if not (partition in name.split(",") if name else fields.get("Default") == "YES"):
            continue
        with suppress(ValueError):  # UNLIMITED
            times.append(parse_clock(fields.get("MaxTime", "")))
        nodes = _ask("sinfo", "--noheader", "--exact", f"--partition={partition}", "--format=%m")
        largest_node = max(map(int, re.findall(r"\d+", nodes)), default=0)
        allowed = int(limit) if (limit := fields.get("MaxMemPerNode", "")).isdecimal() else 0
        # A node whose memory is not configured has 1 MiB.
        memories += [float(mebibytes * MIB) for mebibytes in (largest_node, allowed) if mebibytes > 1]
    return min(times, default=None), min(memories, default=None)


def memory_request_scope(job: Job) -> MemoryFlag | None:
    """Whether a finished job had --mem or --mem-per-cpu, which sacct's table does not tell from Slurm 21.08 on."""
    if not job.job_id or not re.fullmatch(r"\d+([_+]\d+)?", job.job_id):
        return None
    from loadvane.jobs.formats.sacct_json import jobs_in  # the readers are slow to import

    for found in jobs_in(_ask("sacct", "--json", f"--jobs={job.job_id}")):
        if found.job_id == job.job_id and _same_run(job, found.job_name or found.application, found.run_time):
            return found.requested_memory_scope or _submitted_memory_flag(job)
    return _submitted_memory_flag(job)


def _submitted_memory_flag(job: Job) -> MemoryFlag | None:
    """From its command line or script. Not every sacct has --json, and 22.05's cannot tell for one CPU a node."""
    from loadvane.jobs.advice.script import Script
    from loadvane.jobs.formats.slurm import memory_flag

    columns = "--format=ElapsedRaw,JobName,WorkDir,SubmitLine"
    row = _ask("sacct", "-XnP", f"--jobs={job.job_id}", "--delimiter=\x1f", columns).rstrip("\n").split("\x1f")
    if len(row) != 4 or not row[0].isdecimal() or not _same_run(job, row[1].strip(), float(row[0])):
        return None
    folder, command = row[2:]
    if flag := memory_flag(command):
        return flag
    for word in command.partition(" --wrap")[0].split()[1:]:
        with suppress(OSError, InputError):
            if (path := Path(folder, word)).is_file():
                return Script(path).memory_flag
    return None


def hides_other_users_jobs() -> bool:
    """Whether sacct would list only our own jobs, with no warning, when asked for everyone's."""
    database = _ask("sacctmgr", "show", "config").partition("SlurmDBD configuration")[2]
    if "jobs" not in (_setting(database, "PrivateData") or ""):
        return False
    if os.getuid() == 0 or (_setting(database, "SlurmUser") or "").endswith(f"({os.getuid()})"):
        return False
    if (user := user_name(os.getuid())).isdecimal():  # as in a container, where only Slurm may know the name
        return False
    rights = _ask("sacctmgr", "-nP", "show", "user", user, "withcoord", "format=AdminLevel,Coordinators")
    return rights.strip() in ("", "None|")


def _same_run(job: Job, name: str, run_time: float | None) -> bool:
    """The log may be from another cluster, or ids may have started again. Its dates may be in another time zone."""
    return name == (job.job_name or job.application) and run_time == job.run_time


def _setting(configuration: str, name: str) -> str | None:
    return match[1] if (match := re.search(rf"^{name} *= *(\S+)", configuration, re.MULTILINE)) else None


def _ask(*command: str) -> str:
    """Without a slurm.conf, Slurm's commands would search the network for a controller."""
    if any(map(os.path.isfile, (os.environ.get("SLURM_CONF", ""), *_CONFIGURATIONS))):
        with suppress(OSError, subprocess.SubprocessError):
            done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT, check=True)
            return done.stdout.decode(errors="replace")
    return ""
