"""What the program benchmarks share."""

import json
import subprocess
from collections import Counter
from contextlib import suppress
from pathlib import Path
from statistics import mean

from harness.processes import LOADVANE
from loadvane.programs.distance import CONTENTS
from loadvane.programs.elf import Unreadable, files_in


def cluster(*arguments: object) -> dict:
    return json.loads(subprocess.check_output([*LOADVANE, "programs", "cluster", "--json", *map(str, arguments)]))


def label_of(path: str | Path) -> str:
    return Path(path).parent.name


def balanced_accuracy(answers: dict[str, str | None]) -> float:
    """From an answer for each path, whose folder is its true label."""
    labels = set(map(label_of, answers))
    return mean(mean(answers[path] == label for path in answers if label_of(path) == label) for label in labels)


def group_votes(groups: list[dict], family: dict[str, str]) -> dict[str, str | None]:
    """Each program gets the majority label of its group, without its own family. A tie is no answer, so a wrong one."""
    answers = {}
    for group in groups:
        for path in group["paths"]:
            others = (other for other in group["paths"] if family[Path(other).name] != family[Path(path).name])
            (label, most), (_, next_most), *_ = [*Counter(map(label_of, others)).most_common(), (None, 0), (None, 0)]
            answers[path] = label if most > next_most else None
    return answers


def usable(folders):
    for path in dict.fromkeys(path.resolve() for path in files_in(folders)):
        with suppress(Unreadable):
            CONTENTS["strings"](path)
            yield path
