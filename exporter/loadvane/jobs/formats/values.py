"""Values as logs spell them. What is unknown becomes None, and what is wrong raises ValueError."""

from datetime import datetime
from functools import lru_cache

from loadvane.common.dates import parse_date, unix_seconds
from loadvane.common.tables import is_blank, parse_number
from loadvane.common.units import SizeBase, parse_clock, parse_duration, parse_size
from loadvane.jobs.record import LARGEST_AMOUNT, LARGEST_COUNT

_BLANK = frozenset({"", "-", "NA", "N/A", "#N/A", "NULL", "null", "NaN", "nan", "None", "NONE"})
_NO_FIGURE = {"-/-", "0?", "infinite", "infinity", "invalid", "partition_limit", "unknown", "unlimited"}
_SIZE_BASE = SizeBase.BINARY
_cached_size = lru_cache(maxsize=4096)(parse_size)
_cached_duration = lru_cache(maxsize=4096)(parse_duration)


def text(value: str | None) -> str | None:
    return None if value is None or (value := value.strip()) in _BLANK else value


def _decimal(digits: str) -> float:
    try:
        return float(digits)
    except ValueError:
        return parse_number(digits)


def _unknown(value: str, error: ValueError | None = None) -> float | None:
    """For a value that gave no amount in range: None if it says that there is no figure, and else an error."""
    if is_blank(value) or value.strip().lower() in _NO_FIGURE:
        return None
    raise error or ValueError(f"{value[:40]!r} is not a plain number from 0 to 1e18, such as 1234.5")


def number(value: str | None, scale: float = 1) -> float | None:
    if not value or value in _BLANK:
        return None
    try:
        amount = _decimal(value) * scale
    except ValueError as error:
        return _unknown(value, error)
    return amount if 0 <= amount <= LARGEST_AMOUNT else _unknown(value)


@lru_cache(maxsize=1024)
def count(value: str | None) -> int | None:
    """A number of CPUs, tasks or nodes. Slurm shortens large ones to `1.50K`."""
    amount = size(value)
    if amount and amount > LARGEST_COUNT:
        raise ValueError(f"{amount:.0f} is too large a count")
    return round(amount or 0) or None


def size(value: str | None, unit: float = 1) -> float | None:
    """Bytes. A bare number counts `unit`s. Logs write 0 for what they did not measure."""
    if not value or value in _BLANK:
        return None
    try:
        amount = _decimal(value) * unit if value[-1].isdigit() else _cached_size(value, _SIZE_BASE, unit, _decimal)
    except ValueError as error:
        return _unknown(value, error)
    return (amount or None) if 0 <= amount <= LARGEST_AMOUNT else _unknown(value)


def seconds(value: str | None, unit: float = 1) -> float | None:
    """From `[days-][hours:]minutes:seconds`, from `1h 2m 3s`, or from a bare number of `unit`s."""
    if not value or value in _BLANK:
        return None
    try:
        if ":" in value:
            amount = parse_clock(value)
        else:
            amount = _decimal(value) * unit if value[-1].isdigit() else _cached_duration(value, unit, _decimal)
    except ValueError as error:
        return _unknown(value, error)
    return amount if 0 <= amount <= LARGEST_AMOUNT else _unknown(value)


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


def between(start: float | None, end: float | None) -> float | None:
    return end - start if start and end and end >= start else None


def after(start: float | None, duration: float | None) -> float | None:
    return start + duration if start and duration is not None else None
