"""Durations and sizes, as people type and read them."""

import re

_SECONDS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_DURATION_WORDS = {
    "week": "w",
    "day": "d",
    "hour": "h",
    "hr": "h",
    "minute": "m",
    "min": "m",
    "second": "s",
    "sec": "s",
}
_NUMBER = r"(\d{1,15}(?:\.\d+)?|\.\d+)"
_DURATION_PART = re.compile(rf"{_NUMBER} *(?:({'|'.join(_DURATION_WORDS)})s?|(ms|[wdhms])) *")
_SIZE = re.compile(rf"{_NUMBER} *(?:([kmgtp])i?)?b?")
_SIZE_PREFIXES = "kmgtp"


def parse_duration(text: str) -> float:
    """Seconds in `15s`, `1h30m` or `2.5 hours`. A bare number is seconds."""
    spelled = text.strip().lower()
    if re.fullmatch(_NUMBER, spelled):
        return float(spelled)
    if not spelled or _DURATION_PART.sub("", spelled):
        raise ValueError(f"{text!r} is not a duration: write it like 15s, 5m, 1h30m or 14d")
    parts = _DURATION_PART.findall(spelled)
    return float(sum(float(number) * _SECONDS[unit or _DURATION_WORDS[word]] for number, word, unit in parts))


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


def parse_size(text: str) -> float:
    """Bytes in `512M`, `4GiB` or `1.5 GB`. Prefixes are powers of 1024, as they are to schedulers."""
    if not (match := _SIZE.fullmatch(text.strip().lower())):
        raise ValueError(f"{text!r} is not a size: write it like 512M or 4GiB")
    number, prefix = match.groups()
    return float(number) * (1024.0 ** (_SIZE_PREFIXES.index(prefix) + 1) if prefix else 1)


def human_size(size: float) -> str:
    """The size to about three digits: `512 MiB`, `1.5 GiB`."""
    power = min(max(int(abs(size)).bit_length() - 1, 0) // 10, len(_SIZE_PREFIXES))
    scaled = size / 1024**power
    digits = f"{scaled:.0f}" if abs(scaled) >= 100 else f"{scaled:.3g}"
    return f"{digits} {_SIZE_PREFIXES[power - 1].upper()}iB" if power else f"{digits} B"


def parse_share(text: str) -> float:
    """0.01 for `1%` or `0.01`."""
    try:
        return float(text.strip().removesuffix("%")) / (100 if "%" in text else 1)
    except ValueError:
        raise ValueError(f"{text!r} is not a share: write it like 1% or 0.01") from None
