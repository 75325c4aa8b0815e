"""Values as logs spell them. What is unknown becomes None, and what is wrong raises ValueError."""

import re
import time
from collections.abc import Callable
from datetime import datetime
from functools import lru_cache

from loadvane.common.dates import parse_date, unix_seconds
from loadvane.common.tables import is_blank, parse_number
from loadvane.common.units import SizeBase, parse_clock, parse_duration, parse_size
from loadvane.jobs.record import LARGEST_AMOUNT, LARGEST_COUNT, cpu_count

_BLANK = frozenset({"", "-", "NA", "N/A", "#N/A", "NULL", "null", "NaN", "nan", "None", "NONE"})
_NO_FIGURE = {"-/-", "0?", "infinite", "infinity", "invalid", "partition_limit", "unknown", "unlimited"}


def text(value: str | None) -> str | None:
    return None if value is None or (value := value.strip()) in _BLANK else value


def _decimal(digits: str) -> float:
    try:
        return float(digits)
    except ValueError:
        return parse_number(digits)


def number(value: str | None, unit: float = 1, with_unit: Callable[[str], float] | None = None) -> float | None:
    """A bare number counts `unit`s. `with_unit` reads any other value."""
    if not value or value in _BLANK:
        return None
    try:
        amount = (
            with_unit(value)
            if with_unit and (":" in value or value.rstrip()[-1:].isalpha())
            else _decimal(value) * unit
        )
        if not 0 <= amount <= LARGEST_AMOUNT:
            raise ValueError(f"{value[:40]!r} is not a plain number from 0 to 1e18, such as 1234.5")
    except ValueError:
        if is_blank(value) or value.strip().lower() in _NO_FIGURE:
            return None
        raise
    return amount


@lru_cache(maxsize=1024)
def count(value: str | None) -> int | None:
    """A number of CPUs, tasks or nodes. Slurm shortens large ones to `1.50K`."""
    amount = size(value)
    if amount and amount > LARGEST_COUNT:
        raise ValueError(f"{amount:.0f} is too large a count")
    return round(amount or 0) or None


def cpus(value: str) -> float | None:
    """Like `count`, but with parts of a CPU: 0.25, or `250m` as Kubernetes writes it."""
    if thousandths := re.fullmatch(r"\s*([\d.]+)m\s*", value):
        return cpu_count((count(thousandths[1]) or 0) / 1000)
    count(value)  # refuses one that is too large
    return cpu_count(size(value))


def size(value: str | None, unit: float = 1) -> float | None:
    """Bytes. Logs write 0 for what they did not measure."""
    if value and value[-1] == "K" and value[:-1].isdecimal() and len(value) < 15:  # most of sacct's, and quicker so
        return float(value[:-1]) * 1024 or None
    return None if value == "0" else number(value, unit, _size) or None


@lru_cache(maxsize=4096)
def _size(value: str) -> float:
    return parse_size(value, SizeBase.BINARY, number=_decimal)


def seconds(value: str | None, unit: float = 1) -> float | None:
    """From `[days-][hours:]minutes:seconds`, from `1h 2m 3s`, or from a bare number of `unit`s."""
    if value and value.isdecimal() and len(value) < 15:
        return float(value) * unit
    return number(value, unit, _duration)


@lru_cache(maxsize=4096)
def _duration(value: str) -> float:
    return parse_clock(value) if ":" in value else parse_duration(value, number=_decimal)


def moment(value: str | None) -> float | None:
    """Unix seconds, from a date (local unless it names a zone) or from seconds, milliseconds or microseconds."""
    if not value:
        return None
    if value.isdecimal() and len(value) < 19:
        return (float(value) if len(value) <= 10 else unix_seconds(float(value))) or None
    try:
        when = datetime.fromisoformat(value).timestamp() if value[4:5] == "-" else unix_seconds(number(value) or 0)
    except (ValueError, OverflowError):
        when = parse_date(value)
    return when if when > 0 else None


def moment_or_now(value: str) -> float | None:
    return time.time() if value == "now" else moment(value)


def between(start: float | None, end: float | None) -> float | None:
    return end - start if start and end and end >= start else None


def after(start: float | None, duration: float | None) -> float | None:
    return start + duration if start and duration is not None else None
