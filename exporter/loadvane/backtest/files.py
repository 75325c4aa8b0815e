"""Trace files: CSV with a time column and a column for each signal."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from loadvane.backtest.columns import CellError
from loadvane.backtest.header import find_header
from loadvane.backtest.table import MAX_CELLS, TOO_LARGE, Row, TraceBuilder
from loadvane.common.errors import InputError
from loadvane.common.files import has_more_lines, read_lines
from loadvane.forecast.trace import Trace, Warn

_BATCH_CELLS = 100_000
_HEAD_LINES = 50  # the header is among these
_TABLE_NAME = re.compile(r"[^.].*\.[ct]sv(\.gz)?", re.IGNORECASE)


def trace_files(paths: Sequence[Path]) -> list[Path]:
    """A folder stands for the tables in it."""
    files: list[Path] = []
    for path in paths:
        found = sorted(file for file in path.iterdir() if _TABLE_NAME.fullmatch(file.name)) if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path}: there is no .csv, .tsv or .csv.gz file in this folder")
        files += found
    return list(dict.fromkeys(files))


def read_traces(path: Path, warn: Warn) -> list[Trace]:
    """One trace, or one for each host where a text column tells several apart."""
    lines = read_lines(path)
    head = list(islice(lines, _HEAD_LINES))
    if not (found := find_header(head)):
        unknown = "has no header, or no one column of times" if head else "is empty"
        cause = "is not UTF-8 text" if "\0" in "".join(head) else unknown
        raise InputError(f"{path}:1: the file {cause}: expected CSV with a column `timestamp`, and one for each signal")
    titles, separator, clock = found
    source = _Rows(chain(head[titles:], lines), separator, titles)
    try:
        table = TraceBuilder(*next(rows := iter(source)), clock)
        if has_more_lines(path, titles + 1 + MAX_CELLS // table.width):
            raise InputError(f"{path}: {TOO_LARGE}")
        while batch := list(islice(rows, _BATCH_CELLS // table.width + 1)):
            table.add(batch)
        traces = list(table.traces(str(path), source.last_line.endswith("\n"), warn))
    except CellError as error:
        raise InputError(f"{path}:{error.args[0]}: {error.args[1]}") from None
    if not traces:
        raise InputError(f"{path}: a trace needs at least two rows with a time and a number")
    return traces


class _Rows:
    """Those that are not empty, each with the number of its line."""

    def __init__(self, lines: Iterable[str], separator: str, titles: int) -> None:
        self._reader = csv.reader(map(self._noted, lines), delimiter=separator, skipinitialspace=True)
        self._titles, self.last_line = titles, ""

    def _noted(self, line: str) -> str:
        self.last_line = line
        return line.rstrip("\0")  # which a crash may leave

    def __iter__(self) -> Iterator[Row]:
        end = self._titles
        try:
            for cells in self._reader:
                if "".join(cells).strip():
                    yield end + 1, cells
                end = self._titles + self._reader.line_num
        except csv.Error as error:
            raise CellError(end + 1, f"{error}: is a quote left open?") from None
