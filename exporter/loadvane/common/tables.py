"""Tables as people and spreadsheets save them: any usual separator, titles above the header, and empty rows."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, takewhile
from pathlib import Path

from loadvane.common.errors import InputError
from loadvane.common.files import read_lines

Fits = Callable[[set[str]], bool]  # whether these column names make a header
HEAD_LINES = 50  # the header is among these
_SEPARATORS = "|\t;,"
_QUOTED = re.compile(r'"[^"]*"')


def column_name(cell: str) -> str:
    """`run_time` for `Run Time`."""
    return re.sub(r"[\s-]+", "_", cell.strip(' \t\n"\ufeff').lower())


def headers(lines: Iterable[str], fits: Fits) -> Iterator[tuple[str, str]]:
    """Each line that could be the header, with its separator."""
    for line in lines:
        for separator in sorted(_SEPARATORS, key=_QUOTED.sub("", line).count, reverse=True):
            if separator in line and fits({column_name(cell) for cell in line.split(separator, 5000)}):
                yield line, separator
                break


def read_table(path: Path, fits: Fits, wanted: str) -> Iterator[tuple[int, list[str]]]:
    """The header and then each row, with its line. `wanted` describes the header, for when there is none."""
    lines = read_lines(path)
    head = list(islice(lines, HEAD_LINES))
    if not (found := list(headers(head, fits))):
        unknown = "has no header with the names needed" if head else "is empty"
        cause = "is not UTF-8 text" if "\0" in "".join(head) else unknown
        raise InputError(f"{path}:1: the file {cause}: expected CSV with {wanted}")
    # A detail above the table, such as "Date,2024-01-31", may look like a header too: take the last before the data.
    above_data = set(takewhile(lambda line: not line.lstrip('"')[:1].isdigit(), head[head.index(found[0][0]) :]))
    header, separator = next((pair for pair in reversed(found) if pair[0] in above_data), found[0])
    titles = head.index(header)
    reader = csv.reader(chain(head[titles:], lines), delimiter=separator, skipinitialspace=True)
    end = titles
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield end + 1, cells
            end = titles + reader.line_num
    except csv.Error as error:
        raise InputError(f"{path}:{end + 1}: {error}: is a quote left open?") from None
