"""Rebuild the model behind `loadvane programs classify`.

    python tools/build_program_model.py tools/known_programs.tsv ROOT

The list has the columns `source_package`, `path` and `label`, and its paths are taken from ROOT: a folder into which
the list's Debian packages have been unpacked (docs/programs.md has the commands).
"""

import argparse
import csv
import sys
from pathlib import Path

from loadvane.programs import examples
from loadvane.programs.elf import Unreadable
from loadvane.programs.terms import read_terms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("list", type=Path)
    parser.add_argument("root", type=Path)
    parser.add_argument("--output", type=Path, default=examples.BUNDLED)
    arguments = parser.parse_args()

    known = []
    for row in csv.DictReader(arguments.list.read_text().splitlines(), delimiter="\t"):
        path = arguments.root / row["path"]
        try:
            known.append(examples.Example(path.name, row["label"], row["source_package"], read_terms(path)))
        except Unreadable as reason:
            sys.exit(f"{path}: {reason}")
    examples.save(known, arguments.output)
    print(f"{len(known)} programs in {arguments.output}, {arguments.output.stat().st_size // 1024} KiB")


if __name__ == "__main__":
    main()
