"""Kill the sidecar at random moments while its log grows and rotates, then check that each job was counted once.

python -m benchmarks.job_kills --kills 200
"""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

from harness.sidecar import kill_under_load


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--rate", type=int, default=100, help="jobs written a second")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        written, stored, runs, output = kill_under_load(Path(folder), options.kills, options.rate, options.seed)
        rotations = len(list(Path(folder).glob("jobs.log-*")))
    counts = Counter(stored)
    faults = {
        "lost": sum(number not in counts for number in range(1, written + 1)),
        "stored twice": len(stored) - len(counts),
        "learned but not stored, or the reverse": abs(int(runs) - len(stored)),
        "starts with damaged state": output.count("damaged"),
    }
    print(f"{options.kills} kills, {written} jobs, {rotations} rotations in the middle of a line")
    for name, count in faults.items():
        print(f"{name}: {count}")
    sys.exit(any(faults.values()))


if __name__ == "__main__":
    main()
