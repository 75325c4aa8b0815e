"""Tables as people and spreadsheets save them: the separator, the header, and the numbers in the cells."""

import re
from collections.abc import Callable, Iterable, Iterator

MAX_COLUMNS = 10_000
TOO_WIDE = f"the table has more than {MAX_COLUMNS:,} columns: leave some out"
_SEPARATORS = "|\t;,"
_QUOTED = re.compile(r'"[^"]*"')
_BLANK = re.compile(r"-?|n/?a|nan|null|none|undefined|#[a-z/0]+[!?]?", re.IGNORECASE)
_GROUPING_SPACE = re.compile(r"(?<=\d)['\s](?=\d{3}(?!\d))")
_NUMBER_BY_MARK = {
    mark: re.compile(rf"[-+]?(?=[{mark}]?\d)([1-9]\d{{0,2}}([{group}]\d{{3}})+|\d*)([{mark}]\d*)?([eE][-+]?\d+)?")
    for mark, group in (".,", ",.")
}
_UNIT = re.compile(r"(%|[kmgtp]i?b?|b)$", re.IGNORECASE)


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


def is_blank(text: str) -> bool:
    """Whether the cell says that there is no value. A spreadsheet's error, such as #DIV/0!, says so too."""
    return bool(_BLANK.fullmatch(text.strip()))


def is_numeric(text: str) -> bool:
    """Whether the cell is a number under either decimal mark. It may end in `%` or a size's unit."""
    return bool(_readings(_UNIT.sub("", text.strip())))


def decimal_mark(text: str) -> str:
    """The mark that this cell proves, as `0,5` and `1.234,5` do. Empty for `12`, for `1,234` and for text."""
    readings = _readings(_UNIT.sub("", text.strip()))
    return next(iter(readings)) if len(readings) == 1 else ""


def parse_number(text: str, mark: str = "") -> float:
    """`mark` is the file's decimal mark, which decides what `1,234` is. Without it, that raises ValueError."""
    if not (readings := _readings(text)):
        raise ValueError(f"{text[:40]!r} is not a number, such as 1234.5")
    if len(readings) > 1 and not mark and "," in text:
        raise ValueError(f"{text!r} is ambiguous: write it as {readings['.']} or {readings[',']}")
    return float(readings.get(mark) or next(iter(readings.values())))


def _readings(text: str) -> dict[str, str]:
    """The number as Python spells it, under each decimal mark that it allows."""
    digits = _GROUPING_SPACE.sub("", text.strip()) if len(text) < 100 else ""
    return {mark: plain_digits(digits, mark) for mark, form in _NUMBER_BY_MARK.items() if form.fullmatch(digits)}


def plain_digits(text: str, mark: str) -> str:
    """With a decimal point, and without separators of thousands."""
    return text.replace("," if mark == "." else ".", "").replace(",", ".")
