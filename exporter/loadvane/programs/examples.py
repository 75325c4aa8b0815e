"""Programs whose kind is known: the bundled ones, a folder of them, or a site's measured runs."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from loadvane.common.errors import InputError, Warn
from loadvane.jobs.record import Job
from loadvane.programs.elf import Unreadable, files_in
from loadvane.programs.terms import Terms, read_terms

BUNDLED = Path(__file__).with_name("model.npz")
MAX_EXAMPLES = 2000
_MAX_TERMS = 20_000
_MIN_RUN_SECONDS = 0.5  # a shorter run is mostly start-up


class Example(NamedTuple):
    name: str
    label: str
    family: str  # programs that share code, such as a source package's; calibration leaves them out together
    terms: Terms


def from_folder(folder: Path, warn: Warn) -> list[Example]:
    """Each subfolder's name is the label of the files in it, at any depth."""
    labels = sorted(path for path in folder.iterdir() if path.is_dir() and not path.name.startswith("."))
    files = [(path, label.name) for label in labels for path in files_in([label])]
    examples = list(_read(files, warn))
    found = [example.label for example in examples]
    if len(set(found)) < 2 or min(map(found.count, set(found))) < 2:
        raise InputError(
            f"{folder}: needs a subfolder for each of two or more labels, with two or more programs in each"
        )
    return examples


def from_runs(jobs: Iterable[Job], warn: Warn) -> list[Example]:
    labels = defaultdict(list)
    for job in jobs:
        if job.executable and (job.run_time or 0) >= _MIN_RUN_SECONDS and (label := measured_label(job)):
            labels[Path(job.executable)].append(label)
    examples = list(_read([(path, statistics.mode(runs)) for path, runs in labels.items()], warn))
    if not examples:
        warn(f"no readable program has a completed `loadvane run` of {_MIN_RUN_SECONDS} s or more to learn from")
    return examples


def measured_label(run: Job) -> str | None:
    """`cpu` if the run's own code took at least twice the kernel's time, and a quarter of the run time; else `io`.

    Copying a cached file keeps a core busy, but in the kernel. A quarter allows for waiting one's turn on a busy host.
    """
    if run.status != "completed" or run.user_time is None or run.system_time is None or run.run_time is None:
        return None
    return "cpu" if run.user_time >= max(2 * run.system_time, run.run_time / 4) else "io"


def _read(labelled: Sequence[tuple[Path, str]], warn: Warn) -> Iterator[Example]:
    if len(labelled) > MAX_EXAMPLES:
        raise InputError(f"{len(labelled)} examples are more than the limit of {MAX_EXAMPLES}: choose fewer")
    for path, label in labelled:
        try:
            yield Example(path.name, label, path.name, read_terms(path))
        except Unreadable as reason:
            warn(f"not learning from {path}: {reason}")


def common_terms(examples: Sequence[Example], min_programs: int) -> tuple[NDArray[np.uint32], NDArray[np.intp]]:
    """The sorted ids of the most widespread terms, and the number of programs that have each."""
    ids, programs = np.unique(np.concatenate([example.terms.ids for example in examples]), return_counts=True)
    kept = np.sort(np.argsort(-programs, kind="stable")[: min(_MAX_TERMS, (programs >= min_programs).sum())])
    return ids[kept], programs[kept]


def count_matrix(programs: Sequence[Terms], vocabulary: NDArray[np.uint32]) -> NDArray[np.uint8]:
    matrix = np.zeros((len(programs), len(vocabulary)), np.uint8)
    for row, terms in zip(matrix, programs, strict=True):
        _, columns, present = np.intersect1d(vocabulary, terms.ids, assume_unique=True, return_indices=True)
        row[columns] = terms.counts[present]
    return matrix


def load(path: Path = BUNDLED) -> list[Example]:
    """A model file, as training/programs/build.py writes it."""
    with np.load(path) as model:
        names, labels, families = (model[key].tolist() for key in ("names", "labels", "families"))
        term_ids, term_counts = model["term_ids"], model["term_counts"]
    return [
        Example(name, label, family, Terms(term_ids[row > 0], row[row > 0]))
        for name, label, family, row in zip(names, labels, families, term_counts, strict=True)
    ]
