"""Build the model behind `loadvane programs classify`: python -m training.programs.build FOLDER"""

import argparse
import csv
import sys
from pathlib import Path

import numpy as np

from loadvane.programs.elf import Unreadable
from loadvane.programs.examples import BUNDLED, Example, common_terms, count_matrix
from loadvane.programs.terms import read_terms

LABELS = Path(__file__).with_name("labels.tsv")
MIN_PROGRAMS = 3  # that a term must be in to be kept


def read_examples(labels: Path, folder: Path) -> list[Example]:
    examples = []
    for row in csv.DictReader(labels.read_text(encoding="utf-8").splitlines(), delimiter="\t"):
        path = folder / row["path"]
        try:
            examples.append(Example(path.name, row["label"], row["source_package"], read_terms(path)))
        except Unreadable as reason:
            sys.exit(f"{path}: {reason}")
    return examples


def save(examples: list[Example], path: Path) -> None:
    names, labels, families, terms = zip(*examples, strict=True)
    term_ids, _ = common_terms(examples, MIN_PROGRAMS)
    term_counts = count_matrix(terms, term_ids)
    np.savez_compressed(path, names=names, labels=labels, families=families, term_ids=term_ids, term_counts=term_counts)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the packages were unpacked")
    parser.add_argument("--labels", type=Path, default=LABELS)
    parser.add_argument("--output", type=Path, default=BUNDLED)
    options = parser.parse_args(arguments)
    examples = read_examples(options.labels, options.folder)
    save(examples, options.output)
    print(f"{len(examples)} programs in {options.output}")


if __name__ == "__main__":
    main()
