"""Submitting to the Slurm that with_slurm.sh started, and asking it what became of a job."""

import os
import subprocess
import time
from pathlib import Path

from harness.processes import eventually
from harness.sidecar import install_job_submit

CLUSTER = Path(os.environ["SLURM_CONF"]).parent
TABLE = CLUSTER / "advice.tsv"


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False, cwd=CLUSTER)
    assert done.returncode == 0, f"{command}: {done.stderr}"
    return done


def sbatch(*arguments):
    """The job's id, and what Slurm told the submitter."""
    done = run("sbatch", "--parsable", *arguments)
    return done.stdout.strip(), done.stderr


def accounting(job, column):
    """The job's cell in that column, or one for each task of an array."""
    return run("sacct", "-XnP", "--noconvert", "--jobs", job, f"--format={column}").stdout.splitlines()


def ending_of(job, seconds=120):
    """Its final state. An array's tasks must agree."""

    def states():
        found = set(accounting(job, "State"))
        return not found & {"PENDING", "RUNNING"} and found

    return ",".join(sorted(eventually(states, seconds)))


def install(fill_in, dry_run=False):
    time.sleep(1.1)  # slurmctld reloads the script when its time, in whole seconds, is newer
    install_job_submit(CLUSTER / "job_submit.lua", TABLE, fill_in, dry_run)
