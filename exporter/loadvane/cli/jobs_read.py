"""`loadvane jobs read`."""

import sys
import time
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

import click

from loadvane.cli.cluster_options import logs_or_cluster
from loadvane.cli.output import warn
from loadvane.common.text import printable_json

if TYPE_CHECKING:
    from loadvane.jobs.sources.kubernetes import ClusterSettings


@click.command("read", epilog="Example: sacct --allusers --json -S now-7days | loadvane jobs read - > jobs.jsonl")
@click.option("--json", is_flag=True, expose_value=False, help="Print JSON Lines, which is also the default.")
@logs_or_cluster
def command(logs: tuple[Path, ...], cluster: "ClusterSettings | None") -> None:
    """Print the finished jobs in any supported log as JSON Lines, in seconds and bytes.

    LOG is a file (plain or gzip), a folder, or - for standard input. The format is recognised from the content:
    Slurm, PBS, Torque, Grid Engine, LSF, Nextflow, Snakemake, SWF, or Loadvane's own JSON Lines and CSV.
    """
    import msgspec

    from loadvane.jobs.formats import Skipped, read_records

    skipped, encoder = Skipped(), msgspec.json.Encoder()
    jobs, found = read_records(logs, skipped), False
    if cluster:
        from loadvane.jobs.sources.kubernetes import read_cluster

        jobs = chain(jobs, read_cluster(cluster, time.time(), warn))
    while batch := list(islice(jobs, 500)):
        sys.stdout.buffer.write(printable_json(encoder.encode_lines(batch)))
        found = True
    sys.stdout.buffer.flush()
    for warning in skipped.warnings():
        warn(warning)
    if not found:
        warn("no finished jobs: the log is empty, or its jobs are still waiting or running")
