"""Values as logs spell them. What is unknown becomes None, and what is wrong raises ValueError."""

import re
from datetime import datetime
from functools import lru_cache

from loadvane.jobs.record import LARGEST_AMOUNT, LARGEST_COUNT

_BLANK = frozenset({"", "-", "NA", "N/A", "#N/A", "NULL", "null", "NaN", "nan", "None", "NONE"})
_NO_FIGURE = {word.lower() for word in _BLANK} | {
    "-/-", "0?", "invalid", "partition_limit", "undefined", "unknown", "unlimited", "infinity",
}  # fmt: skip
_SIZE = re.compile(r"([\d.,]+)\s*(?:([kmgtp])i?)?b?", re.IGNORECASE)
_SPAN = re.compile(r"([\d.,]+)\s*(ms|min|[smhd])\s*", re.IGNORECASE)
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_DECIMAL_COMMA = re.compile(r"\d+,(\d{1,2}|\d{4,})|(0|\d{4,}),\d+")
_THOUSANDS = re.compile(r"\d{1,3}((,\d{3}){2,}|(,\d{3})+\.\d+)")


def text(value: str | None) -> str | None:
    return None if value is None or (value := value.strip()) in _BLANK else value


def _unknown(value: str) -> bool:
    return value.strip().lower() in _NO_FIGURE


def number(value: str | None, scale: float = 1) -> float | None:
    if not value:
        return None
    try:
        amount = float(value) * scale
    except ValueError:
        value = value.strip()
        if _DECIMAL_COMMA.fullmatch(value):
            return number(value.replace(",", "."), scale)
        if _THOUSANDS.fullmatch(value):
            return number(value.replace(",", ""), scale)
        amount = -1
    if 0 <= amount <= LARGEST_AMOUNT:
        return amount
    if _unknown(value):
        return None
    raise ValueError(f"{value[:40]!r} is not a plain number from 0 to 1e18, such as 1234.5")


@lru_cache(maxsize=1024)
def count(value: str | None) -> int | None:
    """A number of CPUs, tasks or nodes. Slurm shortens large ones to `1.50K`."""
    amount = size(value)
    if amount and amount > LARGEST_COUNT:
        raise ValueError(f"{amount:.0f} is too large a count")
    return round(amount or 0) or None


def size(value: str | None, unit: float = 1) -> float | None:
    """Bytes. Suffixes are binary, and a bare number counts `unit`s. Logs write 0 for what they did not measure."""
    if not value:
        return None
    if value[-1].isdigit() or not (match := _SIZE.fullmatch(value.strip())):
        return number(value, unit) or None
    return number(match[1], 1024 ** ("kmgtp".index(match[2].lower()) + 1) if match[2] else 1) or None


@lru_cache(maxsize=4096)
def seconds(value: str | None, unit: float = 1) -> float | None:
    """From `[days-][hours:]minutes:seconds`, from `1h 2m 3s`, or from a bare number of `unit`s."""
    if not value:
        return None
    if ":" in value:
        days, _, clock = value.rpartition("-")
        *hours, minutes, rest = clock.split(":", 2)
        try:
            whole = int(days or 0) * 86400 + int(hours[0] if hours else 0) * 3600 + int(minutes) * 60
            if 0 <= (total := whole + float(rest)) <= LARGEST_AMOUNT and value[0] != "-":
                return total
        except (ValueError, OverflowError):
            pass
        raise ValueError(f"{value[:40]!r} is not a duration, such as 1-02:03:04")
    if value[-1].isdigit() or _SPAN.sub("", value[:100]).strip():
        return number(value, unit)
    spans = _SPAN.findall(value[:100])
    return sum(number(amount, _SECONDS[suffix.lower()]) or 0 for amount, suffix in spans) if spans else None


def moment(value: str | None) -> float | None:
    """Unix seconds, from a date (local unless it names a zone) or from seconds, milliseconds or microseconds."""
    if not value:
        return None
    if value[4:5] == "-":
        try:
            return max(datetime.fromisoformat(value).timestamp(), 0) or None
        except (ValueError, OverflowError):
            pass
    try:
        return epoch(number(value))
    except ValueError:
        return _written_date(value.strip())


def epoch(amount: float | None) -> float | None:
    while amount and amount > 1e11:  # past the year 5000, so the unit is finer than seconds
        amount /= 1000
    return amount or None


def _written_date(value: str) -> float:
    from dateutil import parser  # slow to import, and few logs need it

    try:
        readings = {
            parser.parse(value[:100], dayfirst=day_first and not value[:4].isdigit(), default=datetime(year, 1, 1))
            for day_first, year in ((False, 1972), (True, 1976))
        }
        if len(readings) == 1:
            return max(readings.pop().timestamp(), 0)
    except (ValueError, ArithmeticError):
        raise ValueError(f"{value[:40]!r} is not a date, such as 2024-01-31T12:00:00") from None
    raise ValueError(f"the date {value[:40]!r} is ambiguous: write it as 2024-01-31T12:00:00")


def between(start: float | None, end: float | None) -> float | None:
    return end - start if start and end and end >= start else None


def after(start: float | None, duration: float | None) -> float | None:
    return start + duration if start and duration is not None else None
