"""Finding a trace file's header among its first lines, and the columns that hold the time."""

import csv
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise, takewhile

import numpy as np

from loadvane.backtest.columns import are_serial_days, cell_value
from loadvane.common.dates import date_readings, unix_seconds
from loadvane.common.tables import column_name, headers, is_blank, is_numeric, separators
from loadvane.common.units import DAY

_TIME_COLUMN = re.compile(
    r"[#_@]*(?:(?P<whole>time_?stamp|date[_/]?time|ts|epoch|unix_?time)|(?P<day>date)|(?P<time>time))"
    r"(?:_?[(\[].*|_utc|_m?s)?"
)
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d")
_DIGIT = re.compile(r"\d")
_EARLIEST = 1e9  # Unix seconds in 2001
_SEARCHED_COLUMNS = 100  # for dates, which are slow to parse

HeaderPlace = tuple[int, str, list[int]]  # the line's index, the separator, and the columns of the time


def find_header(head: Sequence[str]) -> HeaderPlace | None:
    return _by_name(head) or _by_content(head)


def time_kind(name: str) -> str | None:
    """`whole`, `day` or `time`, for a column whose name says so."""
    return match.lastgroup if (match := _TIME_COLUMN.fullmatch(column_name(name))) else None


def _by_name(head: Sequence[str]) -> HeaderPlace | None:
    if not (found := list(headers(head, lambda names: any(map(time_kind, names))))):
        return None
    # A detail above the table, such as "Date,2024-01-31", may look like a header too: take the last before the data.
    above_data = set(takewhile(lambda line: not line.lstrip('"')[:1].isdigit(), head[head.index(found[0][0]) :]))
    header, separator = next((pair for pair in reversed(found) if pair[0] in above_data), found[0])
    first = {time_kind(name): index for index, name in reversed(list(enumerate(_cells(header, separator))))}
    time_columns = [first["whole"]] if "whole" in first else [first[kind] for kind in ("day", "time") if kind in first]
    return (head.index(header), separator, time_columns) if time_columns else None


def _by_content(head: Sequence[str]) -> HeaderPlace | None:
    """Where no column is named like a time: the line with the most names above the first sample."""
    for separator in separators("".join(head)):
        table = [_cells(line, separator)[:_SEARCHED_COLUMNS] for line in head]
        with_numbers = [cells for cells in table if len(cells) > 1 and any(map(is_numeric, cells))]
        width = max(map(len, with_numbers), default=0)
        samples = [cells for cells in with_numbers if len(cells) == width]
        columns = [list(filter(_DIGIT.search, cells)) for cells in zip(*samples, strict=True)]
        if time_columns := _date_columns(columns) or _numeric_times(columns):
            first = table.index(next(cells for cells in samples if _DIGIT.search(cells[time_columns[0]])))
            words = [index for index in range(first) if table[index] not in with_numbers and len(table[index]) > 1]
            if words:
                return max(reversed(words), key=lambda index: _count_names(table[index])), separator, time_columns
    return None


def _count_names(cells: list[str]) -> int:
    return len({cell for cell in cells if not is_blank(cell) and not cell[0].isdigit()})


def _date_columns(columns: Sequence[Sequence[str]]) -> list[int]:
    """Of several columns of dates, the one that changes most. The time of day may stand in the next."""
    moments: dict[tuple[int, ...], int] = {}
    for index, (cells, following) in enumerate(pairwise([*columns, []])):
        if cells and not is_numeric(cells[0]):
            timed = ":" not in cells[0] and following and _TIME_OF_DAY.match(following[0])
            texts = map(" ".join, zip(cells, following, strict=False)) if timed else cells
            with suppress(ValueError):
                moments[(index, index + 1) if timed else (index,)] = len(set(map(date_readings, texts)))
    return list(max(moments, key=moments.__getitem__, default=()))


def _numeric_times(columns: Sequence[Sequence[str]]) -> list[int]:
    """The column of rising Unix times or serial days. Bytes can look the same, so there must be only one."""
    rising = []
    for index, cells in enumerate(columns):
        with suppress(ValueError):
            times = [unix_seconds(cell_value(cell)) for cell in cells]
            if times and times == sorted(times) and times[0] < times[-1] and _are_times(times):
                rising.append(index)
    return rising if len(rising) == 1 else []


def _are_times(rising: list[float]) -> bool:
    return (rising[0] > _EARLIEST and rising[-1] < time.time() + DAY) or are_serial_days(np.array(rising))


def _cells(line: str, separator: str) -> list[str]:
    with suppress(csv.Error):
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    return []
