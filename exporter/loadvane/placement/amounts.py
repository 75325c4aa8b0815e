"""What a job needs, as people type and read it."""

import re

from loadvane.common.units import parse_size

_LEAST_BARE_BYTES = 1 << 20  # less than this was meant as Slurm's MiB, or as GiB


def parse_memory(text: str) -> float:
    size, number = parse_size(text), text.strip()
    if number[-1].isdigit() and 0 < size < _LEAST_BARE_BYTES:
        raise ValueError(f"{number} would be bytes: write {number}M or {number}G")
    return size


def parse_cores(text: str) -> float:
    """Cores in `2`, `0.5` or, as Kubernetes writes it, `500m`."""
    if not (match := re.fullmatch(r"(\d{1,9}(?:\.\d+)?|\.\d+)(m?)", text.strip())):
        raise ValueError(f"{text!r} is not a number: write it like 2, 0.5 or 500m")
    return float(match[1]) / (1000 if match[2] else 1)


def human_cores(cores: float) -> str:
    return "1 core" if cores == 1 else f"{round(cores, 2 if cores < 10 else None):g} cores"
