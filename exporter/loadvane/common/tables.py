"""Tables as people and spreadsheets save them: any usual separator, titles above the header, and empty rows."""

import re
from collections.abc import Callable, Iterable, Iterator

MAX_COLUMNS = 10_000
TOO_WIDE = f"the table has more than {MAX_COLUMNS:,} columns: leave some out"
_SEPARATORS = "|\t;,"
_QUOTED = re.compile(r'"[^"]*"')


def column_name(cell: str) -> str:
    """`run_time` for `Run Time`."""
    return re.sub(r"[\s-]+", "_", cell.strip(' \t\n"\ufeff').lower())


def separators(text: str) -> list[str]:
    """Those in the text, the most frequent first."""
    return sorted(filter(text.__contains__, _SEPARATORS), key=_QUOTED.sub("", text).count, reverse=True)


def headers(lines: Iterable[str], fits: Callable[[set[str]], bool]) -> Iterator[tuple[str, str]]:
    """Each line whose column names fit, with its separator."""
    for line in lines:
        for separator in separators(line):
            if fits(set(map(column_name, set(line.split(separator, MAX_COLUMNS))))):
                yield line, separator
                break
