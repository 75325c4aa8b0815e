"""The formats that we read, and telling them apart."""

from collections.abc import Sequence
from pathlib import PurePath

from loadvane.common.errors import InputError
from loadvane.jobs.formats import gridengine, jobcomp, lsf, native, nextflow, pbs, sacct, sacct_json, snakemake, swf
from loadvane.jobs.formats.format import Format

# The first that recognises a log reads it.
FORMATS: tuple[type[Format], ...] = (
    sacct_json.SacctJson,
    native.JsonLines,
    native.Csv,
    nextflow.Nextflow,
    snakemake.SnakemakeTable,
    snakemake.SnakemakeJson,
    sacct.Sacct,
    jobcomp.JobComp,
    pbs.Pbs,
    lsf.Lsf,
    gridengine.GridEngineJson,
    gridengine.GridEngineAccounting,
    gridengine.Qacct,
    swf.Swf,
)


class NotAJobLogError(InputError):
    pass


def recognise(head: Sequence[str], path: PurePath) -> Format:
    """The parser for a log that starts with these lines."""
    cause = (
        "not a job log: expected Slurm, PBS, Grid Engine, LSF, Nextflow, Snakemake or SWF records, or CSV or "
        "JSON Lines with `application` and one of `run_time`, `memory` and `cpu_time`"
    )
    if "\0" in head[0].strip("\0"):
        cause = "not a job log: this is not UTF-8 text. Unpack it, or save it as UTF-8"
    for candidate in FORMATS:
        try:
            if candidate.recognises(head):
                return candidate(head, path)
        except ValueError as near_miss:
            cause = str(near_miss)
    raise NotAJobLogError(f"{path}: {cause}")
