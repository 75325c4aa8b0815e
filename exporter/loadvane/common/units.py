"""Durations, sizes, cores and shares: the one parser of each, and how each is printed.

Parsers raise ValueError. A bare number is seconds or bytes, unless `needs_unit` refuses it. The function
`number` reads the digits: flags allow only `1.5`, while files may also hold `1,5`.
"""

import math
import re
from collections.abc import Callable
from enum import IntEnum
from functools import lru_cache

MIB, GIB = 2**20, 2**30
MINUTE, HOUR, DAY, WEEK = 60, 3600, 86_400, 604_800
_SECONDS = {"y": 365 * DAY, "w": WEEK, "d": DAY, "h": HOUR, "m": MINUTE, "s": 1, "ms": 0.001}
_DURATION_PART = re.compile(r"([\d.,]++)\s*(ms|[ywdhms]|(?:year|week|day|hour|hr|minute|min|second|sec)s?)(?![a-z])\s*")
_CLOCK = re.compile(r"(?:(\d{1,15})-)?(?:(\d{1,15}):)?(\d{1,15}):(\d{1,15}(?:\.\d*)?)")
_PLAIN_NUMBER = re.compile(r"\d{1,15}(?:\.\d+)?|\.\d+")
_SIZE_PREFIXES = "kmgtp"
_SIZE_UNIT = re.compile(rf"([{_SIZE_PREFIXES}])(i?)b?")


class SizeBase(IntEnum):
    """The bytes in `1K`, `1kB` and `1KB`. `1Ki` and `1KiB` are always 1024."""

    BINARY = 1024  # schedulers and workflow engines, and so our flags and job logs
    DECIMAL = 1000  # Grafana, and so trace files


def _plain_number(text: str) -> float:
    return float(text) if _PLAIN_NUMBER.fullmatch(text.strip()) else math.nan


def parse_duration(text: str, needs_unit: bool = False, number: Callable[[str], float] = _plain_number) -> float:
    """Seconds in `15s`, `1h30m` or `2.5 hours`. A year is 365 days, as in Prometheus."""
    spelled = text.strip().lower()
    seconds, end = 0.0, 0
    while part := _DURATION_PART.match(spelled, end):
        seconds += number(part[1]) * _SECONDS[part[2] if part[2] == "ms" else part[2][0]]
        end = part.end()
    if not end or end < len(spelled):
        if needs_unit and spelled[-1:].isdigit():
            raise ValueError(f"{text[:40]!r} needs a unit: write it like 90m, 2h or 1:30:00")
        seconds = number(text)
    if math.isnan(seconds):
        raise ValueError(f"{text[:40]!r} is not a duration: write it like 15s, 5m, 1h30m or 14d")
    return seconds


def parse_clock(text: str) -> float:
    """Seconds in `[days-][hours:]minutes:seconds`, as schedulers print a duration."""
    if match := _CLOCK.fullmatch(text.strip()):
        days, hours, minutes, seconds = match.groups("0")
        return int(days) * DAY + int(hours) * HOUR + int(minutes) * MINUTE + float(seconds)
    raise ValueError(f"{text[:40]!r} is not a duration, such as 1-02:03:04")


def duration_label(seconds: float) -> str:
    """The exact duration in its largest whole unit, as in labels and flags: `90s`, `5m`, `1d`."""
    milliseconds = round(seconds * 1000)
    unit = next(unit for unit in ("d", "h", "m", "s", "ms") if milliseconds % round(_SECONDS[unit] * 1000) == 0)
    return f"{milliseconds // round(_SECONDS[unit] * 1000)}{unit}"


def human_duration(seconds: float) -> str:
    """The duration rounded to two units: `4.2s`, `3m 20s`, `2d 5h`."""
    if seconds < 59.5:
        return f"{seconds:.2g}s"
    for large, small in (("m", "s"), ("h", "m"), ("d", "h")):
        per_large = round(_SECONDS[large] / _SECONDS[small])
        whole, rest = divmod(round(seconds / _SECONDS[small]), per_large)
        if whole < (24 if large == "h" else 60):
            break
    return f"{whole}{large} {rest}{small}" if rest else f"{whole}{large}"


def parse_size(
    text: str, base: SizeBase, needs_unit: bool = False, number: Callable[[str], float] = _plain_number
) -> float:
    """Bytes in `512M`, `4GiB` or `1.5 GB`."""
    digits = text.rstrip("KMGTPIBkmgtpib ")
    if not (unit := _unit_bytes(text[len(digits) :], base)):
        if needs_unit and digits[-1:].isdigit():
            raise ValueError(f"{text[:40]!r} needs a unit: write it like 4000M or 4G")
        digits = text
    if math.isnan(size := number(digits) * (unit or 1)):
        raise ValueError(f"{text[:40]!r} is not a size: write it like 512M or 4GiB")
    return size


@lru_cache(maxsize=64)
def _unit_bytes(suffix: str, base: SizeBase) -> float | None:
    if not (match := _SIZE_UNIT.fullmatch(unit := suffix.strip().lower())):
        return 1 if unit == "b" else None
    return math.pow(SizeBase.BINARY if match[2] else base, _SIZE_PREFIXES.index(match[1]) + 1)


def parse_memory(text: str) -> float:
    """Bytes that a job needs. A bare number is refused if it is too small to be meant as bytes."""
    size, number = parse_size(text, SizeBase.BINARY), text.strip()
    if number[-1].isdigit() and 0 < size < MIB:  # it was meant as Slurm's MiB, or as GiB
        raise ValueError(f"{number} would be bytes: write {number}M or {number}G")
    return size


def human_size(size: float) -> str:
    """The size to about three digits: `512 MiB`, `1.5 GiB`."""
    power = min(max(int(abs(size)).bit_length() - 1, 0) // 10, len(_SIZE_PREFIXES))
    scaled = size / 1024**power
    digits = f"{scaled:.0f}" if abs(scaled) >= 100 else f"{scaled:.3g}"
    return f"{digits} {_SIZE_PREFIXES[power - 1].upper()}iB" if power else f"{digits} B"


def parse_cores(text: str) -> float:
    """Cores in `2`, `0.5` or, as Kubernetes writes it, `500m`."""
    if not (match := re.fullmatch(r"(\d{1,9}(?:\.\d+)?|\.\d+)(m?)", text.strip())):
        raise ValueError(f"{text!r} is not a number: write it like 2, 0.5 or 500m")
    return float(match[1]) / (1000 if match[2] else 1)


def human_cores(cores: float) -> str:
    return "1 core" if cores == 1 else f"{round(cores, 2 if cores < 10 else None):g} cores"


def parse_share(text: str) -> float:
    """0.01 for `1%` or `0.01`."""
    try:
        return float(text.strip().removesuffix("%")) / (100 if "%" in text else 1)
    except ValueError:
        raise ValueError(f"{text!r} is not a share: write it like 1% or 0.01") from None


def round_up(amount: float, digits: int = 6) -> int:
    """What is beyond these `digits` is taken for rounding error, so 2.0000001 stays 2."""
    return math.ceil(round(amount, digits))
