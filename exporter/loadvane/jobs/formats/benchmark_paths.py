"""The rule in the path of a Snakemake benchmark file, whose plain form does not name it.

Only the file's absolute path counts, so a file has the same rule however and whenever it is read.
"""

import os
import re
from pathlib import PurePath

_ENDINGS = re.compile(r"((^|[._-])(benchmarks?|bench|tsv|txt|csv|jsonl|log|gz))+$", re.IGNORECASE)
_BENCHMARK_FOLDER = re.compile(r"benchmark.*|.*[._-]benchmarks?", re.IGNORECASE)
_DEPTH = 4  # folders further above the file belong to the user, not to the workflow
# A word that is a wildcard's value, such as `A`, `S1`, `hg38`, `SRR0421`, `run1` or `sample_01`.
_WILDCARD = re.compile(
    r"(?:^|[_-])(?:"
    r"(?i:sample|run|rep|replicate|batch|lane|chunk|chr)[_-]?(?:\d+|[A-Z])"
    r"|[A-Z]|[A-Za-z]{1,2}\d+[A-Z]?|[A-Za-z]*\d{3}[A-Za-z0-9]*(?:-\d+)*"
    r")(?=$|[_-])"
)
_NO_RULE = re.compile(r"[\W\d_]*|results?|logs?|outputs?|samples?")


def rule_in(path: PurePath) -> str:
    """The first name that is no wildcard: below `benchmarks/`, else in the file's name, else in a folder above it."""
    if str(path) == "-":
        return ""
    folders = PurePath(os.path.abspath(path)).parts[1:-1][-_DEPTH:]  # noqa: PTH100 (resolve() would follow links)
    stem = _ENDINGS.sub("", path.name)
    names = stem.split(".")[::-1]  # as in the tutorial's `{sample}.bwa.benchmark.txt`
    tops = [place for place, folder in enumerate(folders) if _BENCHMARK_FOLDER.fullmatch(folder)]
    for name in [*folders[tops[-1] + 1 :], *names] if tops else [*names, *folders[::-1]]:
        if not _NO_RULE.fullmatch(rule := _WILDCARD.sub("", name).lstrip("_-")):
            return rule
    return stem
