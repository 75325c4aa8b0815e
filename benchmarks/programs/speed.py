"""The cost of `programs cluster` beside PyPI's damicore, of `programs classify`, and of `run`.

python -m benchmarks.programs.speed FOLDER [--damicore PROGRAM] [--thousand FOLDER...]
"""

import argparse
import tempfile
from itertools import islice
from pathlib import Path

from benchmarks.cost import cost
from benchmarks.programs.measures import usable
from harness.processes import LOADVANE
from loadvane.programs.elf import files_in

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, help="programs to cluster")
parser.add_argument("--damicore", help="the peer's command")
parser.add_argument("--thousand", type=Path, nargs="+", help="folders with 1,000 ELF files between them")
arguments = parser.parse_args()


def report(title, *command, repeats=1):
    typical = cost(*command, repeats=repeats)
    print(f"{title:32} {typical.wall:8.3f} s wall {typical.cpu:8.3f} s CPU {typical.peak_mib:6.0f} MiB", flush=True)
    return typical


files = files_in([arguments.folder])
cluster = [*LOADVANE, "programs", "cluster"]
with tempfile.TemporaryDirectory() as scratch:
    report("true", "true", repeats=21)
    report("run -- true", *LOADVANE, "run", "--state.dir", scratch, "--", "true", repeats=21)
    report("classify one", *LOADVANE, "programs", "classify", files[0], repeats=3)
    ours = report(f"cluster {len(files)}", *cluster, *files, repeats=3)
    whole = report(f"cluster {len(files)}, whole files", *cluster, "--content", "whole", *files)
    if arguments.damicore:
        options = ("--source", "files", "--no-progress", "--output-dir", Path(scratch, "results"))
        peer = report(f"damicore {len(files)}", arguments.damicore, "run", *options, arguments.folder)
        print(f"share of its CPU time: {ours.cpu / peer.cpu:.3f}, or {whole.cpu / peer.cpu:.3f} on whole files")
    if arguments.thousand:
        many = list(islice(usable(arguments.thousand), 1000))
        report(f"cluster {len(many)}", *cluster, *many)
