"""Rebuild the model behind `loadvane programs classify`.

    python tools/build_program_model.py list > programs.tsv
    python tools/build_program_model.py build programs.tsv ROOT

`list` prints the programs that the bundled model was built from. `build` reads such a list, and takes its paths from
ROOT: a folder into which its Debian packages have been unpacked. docs/programs.md has the commands for that.
"""

import argparse
import csv
import sys
from pathlib import Path

import numpy as np

from loadvane.programs import examples
from loadvane.programs.elf import Unreadable
from loadvane.programs.terms import read_terms


def build(listing: str, root: Path, output: Path) -> None:
    known = []
    for row in csv.DictReader(listing.splitlines(), delimiter="\t"):
        path = root / row["path"]
        try:
            known.append(examples.Example(path.name, row["label"], row["source_package"], read_terms(path)))
        except Unreadable as reason:
            sys.exit(f"{path}: {reason}")
    examples.save(known, listing, output)
    print(f"{len(known)} programs in {output}, {output.stat().st_size // 1024} KiB")


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
actions = parser.add_subparsers(dest="action", required=True)
actions.add_parser("list")
builder = actions.add_parser("build")
builder.add_argument("list", type=Path)
builder.add_argument("root", type=Path)
builder.add_argument("--output", type=Path, default=examples.BUNDLED)
arguments = parser.parse_args()
if arguments.action == "list":
    print(np.load(examples.BUNDLED)["listing"], end="")
else:
    build(arguments.list.read_text(), arguments.root, arguments.output)
