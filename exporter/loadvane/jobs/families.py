"""Job names that differ only in a serial number, such as `sample_0101` and `sample_0102`, are the family `sample_*`.

deploy/slurm/job_submit.lua has the same rule, and a test compares the two.
"""

import re
from functools import lru_cache

_WORD = re.compile(r"[A-Za-z0-9]+")
_SERIAL_WORD = re.compile(r"[0-9]+|(?=.*[0-9])[0-9a-f]{6,}")
_LONG_NUMBER = re.compile(r"[0-9]{3,}")  # a shorter one in a word belongs to the name, as in `bowtie2` and `hg38`
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SEVERAL = re.compile(r"\*([-_.: ]?\*)+")  # as in a date
_NUMBERED_BY_THE_LOG = re.compile(r"(user-)?[0-9]{1,6}")  # the Standard Workload Format's names


@lru_cache(maxsize=4096)
def family_of(name: str) -> str:
    """A name without a serial number is its own family."""
    if _NUMBERED_BY_THE_LOG.fullmatch(name):
        return name
    return _SEVERAL.sub("*", _WORD.sub(_without_serial, _UUID.sub("*", name)))


def _without_serial(word: re.Match[str]) -> str:
    return "*" if _SERIAL_WORD.fullmatch(word[0]) else _LONG_NUMBER.sub("*", word[0])
