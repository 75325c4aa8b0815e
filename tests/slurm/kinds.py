"""Kinds of job whose true needs are known. `hold MEBIBYTES SECONDS` is hold.py."""

from typing import NamedTuple


class Kind(NamedTuple):
    name: str
    layout: str
    memory: str
    commands: str
    peak: int  # MiB on all its nodes together
    plain: bool = False  # advice must bring it close to its peak
    time: str = "--time=60"
    runs: int = 16  # that the advice is learned from
    ending: str = "COMPLETED"

    def script(self, requests=True):
        """Without `requests`, it leaves time and memory to the site. A job that checkpoints needs its limit."""
        own = [self.time, self.memory] if requests else [self.time] * (self.ending == "TIMEOUT")
        flags = [f"--job-name={self.name}", *self.layout.split(), *own]
        return "\n".join(["#!/bin/bash", *(f"#SBATCH {flag}" for flag in flags), "set -e", self.commands, ""])


def side_by_side(flags):
    return f"for part in 1 2 3; do srun --exact --ntasks=1 {flags} hold 100 7 & done\nwait"


TWO_NODES = "--nodes=2 --ntasks-per-node=2"
THREE_TASKS = "--nodes=1 --ntasks=3"
KINDS = (
    Kind("checkpointing", "", "--mem=400M", "hold 120 600", 120, time="--time=1", runs=4, ending="TIMEOUT"),
    # Its argument numbers the run, and each needs 12% more than the one before.
    Kind("growing", "", "--mem=400M", 'hold "$(awk "BEGIN { print 25 * 1.12 ^ ${1:-17} }")" 6', 172),
    Kind("serial", "", "--mem=400M", "hold 150 7", 150, plain=True),
    Kind("threads", "--cpus-per-task=4", "--mem=400M", "hold 150 7 4", 150, plain=True),
    Kind("array", "--array=1-4", "--mem=400M", "hold $((110 + 10 * SLURM_ARRAY_TASK_ID)) 7", 150, plain=True, runs=4),
    Kind("per_cpu", "", "--mem-per-cpu=400M", "hold 150 7", 150, plain=True),
    Kind("ranks", TWO_NODES, "--mem=300M", "srun hold 60 7", 240, plain=True),
    Kind("uneven_ranks", "--nodes=2 --ntasks=4", "--mem-per-cpu=180M", "srun hold 60 7", 240),
    Kind("large_rank", TWO_NODES, "--mem=400M", "srun bash -c 'hold $((SLURM_PROCID ? 10 : 180)) 7'", 210),
    Kind("open_mpi", TWO_NODES, "--mem=300M", "mpirun --allow-run-as-root --bind-to none hold 60 7", 240),
    Kind("parallel_steps", THREE_TASKS, "--mem-per-cpu=200M", side_by_side(""), 300),
    Kind("steps_with_mem", THREE_TASKS, "--mem=600M", side_by_side("--mem=200M"), 300),
    Kind("steps_in_a_row", "--nodes=1 --ntasks=2", "--mem=400M", "srun -n1 hold 150 4\nsrun hold 50 4", 150, True),
)
SHORT_PEAK = Kind("short_peak", "", "--mem=400M", "sleep 3\nhold 180 0.5\nsleep 4", 180)
UNDERSIZED = Kind("undersized", "", "--mem=100M", "hold 600 2", 600)
