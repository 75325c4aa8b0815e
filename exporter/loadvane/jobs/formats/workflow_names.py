"""The process or rule in the name that Nextflow or Snakemake gives a scheduler's job."""

import re

from loadvane.jobs.record import Job

# Nextflow writes `_` for each space and colon of `WORKFLOW:PROCESS (tag)`, and cuts a long name short.
_TAGGED_TASK = re.compile(r"nf-(?P<name>[A-Za-z_]\w*?)_\((?P<tag>.*?)\)?", re.DOTALL)
# A process that runs once has no tag. Capitals tell it from a name such as `nf-core` that a person chose.
# For PBS, Nextflow drops the parentheses and keeps 15 characters, so such a name may hold a tag or half a process.
_ONLY_TASK = re.compile(r"nf-(?!.{12}$)(?P<name>[A-Z][A-Z0-9]*(?:_[A-Z][A-Z0-9]*)*)")
_SNAKEMAKE_JOB = re.compile(r"snakejob\.(?P<name>[\w-]+)\.(?:\d+|[0-9a-f-]{36})\.sh")  # a group's id is a UUID
# From Snakemake's LSF and Grid Engine plugins. The wildcards are the tag.
_PLUGIN_JOB = re.compile(r"Snakemake_(?:rule|group)_(?P<name>[\w-]+?)(?:(?::|___)(?P<tag>.+))?___\([0-9a-f-]{36}\)")
_SHAPES = (_TAGGED_TASK, _ONLY_TASK, _SNAKEMAKE_JOB, _PLUGIN_JOB)
_PREFIXES = ("nf-", "snakejob.", "Snakemake_")


def name_by_process_or_rule(job: Job) -> None:
    if job.job_name is not None or not job.application.startswith(_PREFIXES):
        return
    for shape in _SHAPES:
        if match := shape.fullmatch(job.application):
            job.job_name, job.application = job.application, match["name"]
            if tag := match.groupdict().get("tag"):
                job.arguments = job.arguments or (tag,)
            return
