"""Names as numbers, and what a job's name says of its kin."""

import re
from functools import lru_cache
from hashlib import blake2b

# What schedulers, shells and habit call a job when nobody names it.
_GENERIC = re.compile(
    r"(.*/)?((ba|z|c|tc|k|da)?sh|wrap|sbatch|srun|salloc|qsub|qlogin|qrsh|bsub|stdin|interactive|allocation|noname|unnamed"
    r"|\(null\)|python[\d.]*|rscript|perl|java|julia|matlab|mpirun|mpiexec|env"
    r"|(my_?)?(job|run|submit|script|test|batch|slurm|main))(\.(sh|slurm|sbatch|pbs|job|sub|py))?",
    re.IGNORECASE,
)
# A hexadecimal id, or any number.
_SERIAL = re.compile(r"(?<![a-z])(?=[a-f]*\d)[\da-f]{6,}(?![a-z])|\d+(\.\d+)?")


@lru_cache(maxsize=4096)
def label(text: str | None) -> int:
    """A number that is the same in every process. 0 is unknown."""
    if text is None:
        return 0
    return int.from_bytes(blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest(), signed=True) | 1


@lru_cache(maxsize=4096)
def name_labels(name: str) -> tuple[int, int, bool]:
    """The labels of a name and of its stem, which `align_17` shares with `align_18`, and whether it says nothing."""
    generic = _GENERIC.fullmatch(name) is not None
    stem = _SERIAL.sub("", name.lower()).strip("_-. ")
    telling = not generic and any(map(str.isalpha, stem)) and not _GENERIC.fullmatch(stem)
    return label(name), label(stem) if telling else 0, generic


def argument_bits(arguments: tuple[str, ...] | None) -> int:
    """One bit of 64 per argument, so that two sets overlap about as much as their bits do."""
    return sum({1 << (label(argument) >> 1) % 64 for argument in arguments or ()})
