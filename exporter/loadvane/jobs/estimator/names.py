"""Hashes of names and arguments, and which names count as similar."""

import re
from functools import lru_cache

from loadvane.common.hashing import key_of
from loadvane.jobs.families import family_of

# What schedulers, shells and habit call a job when nobody names it.
_GENERIC = re.compile(
    r"(.*/)?((ba|z|c|tc|k|da)?sh|wrap|sbatch|srun|salloc|qsub|qlogin|qrsh|bsub|stdin|interactive|allocation|noname|unnamed"
    r"|[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}"  # Snakemake gives all of a workflow's rules one UUID
    r"|\(null\)|python[\d.]*|rscript|perl|java|julia|matlab|mpirun|mpiexec|env"
    r"|(my_?)?(job|run|submit|script|test|batch|slurm|main))(\.(sh|slurm|sbatch|pbs|job|sub|py))?",
    re.IGNORECASE,
)
# A hexadecimal id, any number, or what stands for one in a family's name.
_SERIAL = re.compile(r"(?<![a-z])(?=[a-f]*\d)[\da-f]{6,}(?![a-z])|\d+(\.\d+)?|\*")
_WORD = re.compile(r"[^\W_]+")
_MOST_WORDS = 64


@lru_cache(maxsize=4096)
def name_hash(text: str | None) -> int:
    """A number that is the same in every process. 0 is unknown."""
    return 0 if text is None else key_of(text) | 1


@lru_cache(maxsize=4096)
def name_hashes(name: str) -> tuple[int, int, int, bool]:
    """The hashes of a name, its family and its stem (`vasp` for `VASP4` too), and whether the name says nothing."""
    generic = _GENERIC.fullmatch(name) is not None
    stem = _SERIAL.sub("", name.lower()).strip("_-. ")
    telling = not generic and any(map(str.isalpha, stem)) and not _GENERIC.fullmatch(stem)
    family = family_of(name)
    return (
        name_hash(name),
        name_hash(family),
        name_hash(stem if telling else family if "*" in family and not generic else None),
        generic,
    )


@lru_cache(maxsize=256)
def argument_hashes(arguments: tuple[str, ...] | None) -> tuple[int, int]:
    """The hash of the arguments in any order, and a 64-bit set of their words, to show what two jobs share."""
    if not arguments:
        return 0, 0
    text = "\0".join(sorted(arguments))
    return key_of(text) | 1, sum({1 << (key_of(word) >> 1) % 64 for word in _WORD.findall(text)[:_MOST_WORDS]})
