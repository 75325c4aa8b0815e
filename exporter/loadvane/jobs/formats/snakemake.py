"""Snakemake's benchmark files, plain or extended, as a table or JSON Lines."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from loadvane.jobs.formats.benchmark_paths import rule_in
from loadvane.jobs.formats.json_format import JsonFormat, decode_fields
from loadvane.jobs.formats.table import Row, TableFormat
from loadvane.jobs.formats.values import count, number, size, text
from loadvane.jobs.record import Job

_MIB = 2**20
# The extended columns are Python dictionaries, printed.
_ITEM = re.compile(r"""['"]([^'"]*)['"]: ['"]?([^,'"}]*)""")


class Benchmark(TableFormat):
    name = "snakemake"
    from_scheduler = False
    figures = frozenset({"s", "max_rss", "cpu_time", "mean_load"})

    @classmethod
    def fits(cls, columns: set[str]) -> bool:
        return {"s", "h:m:s"} <= columns

    def job(self, row: Row) -> Job:
        return _job(row, self.path)


class JsonBenchmark(JsonFormat):
    name = "snakemake-json"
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
        memory=size(get("max_rss"), _MIB),
        cpu_time=number(get("cpu_time")) or number(get("mean_load"), run_time / 100) or None,
        cpus=count(get("threads")),
        requested_time=number(resources.get("runtime"), 60) or None,
        requested_memory=size(resources.get("mem_mib") or resources.get("mem_mb"), _MIB),
        arguments=tuple(f"{name}={value}" for name, value in wildcards.items()) or None,
        input_size=sum(number(mebibytes, _MIB) or 0 for mebibytes in inputs.values()) or None,
    )
