"""Snakemake's benchmark files, plain or extended, as a table or JSON Lines."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from loadvane.common.units import MIB
from loadvane.jobs.formats.format import JsonFormat, decode_fields
from loadvane.jobs.formats.table import Row, TableFormat
from loadvane.jobs.formats.values import count, number, size, text
from loadvane.jobs.record import Job

# The extended columns are Python dictionaries, printed.
_ITEM = re.compile(r"""['"]([^'"]*)['"]: ['"]?([^,'"}]*)""")

_ENDINGS = re.compile(r"((^|[._-])(benchmarks?|bench|tsv|txt|csv|jsonl|log|gz))+$", re.IGNORECASE)
_BENCHMARK_FOLDER = re.compile(r"benchmark.*|.*[._-]benchmarks?", re.IGNORECASE)
_DEPTH = 4  # folders further above the file belong to the user, not to the workflow
# A word that is a wildcard's value, such as `A`, `S1`, `hg38`, `SRR0421`, `run1` or `sample_01`.
_WILDCARD = re.compile(
    r"(?:^|[_-])(?:"
    r"(?i:sample|run|rep|replicate|batch|lane|chunk|chr)[_-]?(?:\d+|[A-Z])"
    r"|[A-Z]|[A-Za-z]{1,2}\d+[A-Z]?|[A-Za-z]*\d{3}[A-Za-z0-9]*(?:-\d+)*"
    r")(?=$|[_-])"
)
_NO_RULE = re.compile(r"[\W\d_]*|results?|logs?|outputs?|samples?")


class SnakemakeTable(TableFormat):
    from_scheduler = False
    figures = frozenset({"s", "max_rss", "cpu_time", "mean_load"})

    @classmethod
    def fits(cls, columns: set[str]) -> bool:
        return {"s", "h:m:s"} <= columns

    def job(self, row: Row) -> Job:
        return _job(row, self.path)


class SnakemakeJson(JsonFormat):
    from_scheduler = False
    keys = ("h:m:s",)

    def parse(self, record: Sequence[str]) -> Iterable[Job]:
        fields = decode_fields(record[0])
        return (_job({name: str(value) for name, value in fields.items()}, self.path),)


def _job(row: Row, path: PurePath) -> Job:
    get = row.get
    if (run_time := number(get("s"))) is None:
        raise ValueError("no run time in column `s`")
    resources, wildcards, inputs = (
        dict(_ITEM.findall(get(column, ""))) for column in ("resources", "wildcards", "input_size_mb")
    )
    return Job(
        application=text(get("rule_name")) or rule_in(path),
        run_time=run_time,
        memory=size(get("max_rss"), MIB),
        cpu_time=number(get("cpu_time")) or number(get("mean_load"), run_time / 100) or None,
        cpus=count(get("threads")),
        requested_time=number(resources.get("runtime"), 60) or None,
        requested_memory=size(resources.get("mem_mib") or resources.get("mem_mb"), MIB),
        arguments=tuple(f"{name}={value}" for name, value in wildcards.items()) or None,
        input_size=sum(number(mebibytes, MIB) or 0 for mebibytes in inputs.values()) or None,
    )


def rule_in(path: PurePath) -> str:
    """A plain benchmark file does not name its rule, so it is taken from the file's absolute path.

    It is the first name that is no wildcard: below `benchmarks/`, else in the file's name, else in a folder above it.
    """
    if str(path) == "-":
        return ""
    folders = PurePath(os.path.abspath(path)).parts[1:-1][-_DEPTH:]  # noqa: PTH100 (resolve() would follow links)
    stem = _ENDINGS.sub("", path.name)
    names = stem.split(".")[::-1]  # as in the tutorial's `{sample}.bwa.benchmark.txt`
    tops = [place for place, folder in enumerate(folders) if _BENCHMARK_FOLDER.fullmatch(folder)]
    for name in [*folders[tops[-1] + 1 :], *names] if tops else [*names, *folders[::-1]]:
        if not _NO_RULE.fullmatch(rule := _WILDCARD.sub("", name).lstrip("_-")):
            return rule
    return stem
