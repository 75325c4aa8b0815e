"""The CPU use to expect of a program that has never run."""

import shutil
from pathlib import Path
from typing import NamedTuple

from loadvane.common.errors import InputError
from loadvane.programs import examples
from loadvane.programs.classifier import Classifier

# For one thread: the bytes say nothing of how many a run will start.
_KINDS = {"cpu": ("CPU-bound", 1.0), "io": ("IO-bound", 0.25)}


class CpuGuess(NamedTuple):
    cores: float | None
    basis: str


def likely_cpu(executable: Path | str) -> CpuGuess:
    """A bare name is looked up on PATH. `cores` is None for a file that can't be judged, and `basis` says why."""
    path = Path(shutil.which(executable) or executable)
    if not path.exists():
        raise InputError(f"{executable}: no such file, and no such program on PATH")
    verdict = Classifier(examples.load()).classify(path)
    if verdict.confidence is None:
        return CpuGuess(None, f"no guess from {path.name}: {verdict.reason}")
    kind, cores = _KINDS[verdict.label]
    return CpuGuess(cores, f"a guess from the executable: {kind} ({verdict.confidence:.0%} sure)")
