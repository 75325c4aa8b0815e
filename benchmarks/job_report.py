"""What `loadvane jobs report` costs, on made-up logs of 2,000 users.

python -m benchmarks.job_report [--jobs 100000 1000000] [--only sacct]
"""

import argparse
import json
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.cost import cost
from benchmarks.job_speed import usual_dump
from harness.processes import LOADVANE

USERS, APPLICATIONS = 2000, 10_000


def json_lines(jobs: int) -> Iterator[str]:
    chance = random.Random(1)
    for number in range(jobs):
        application, seconds = chance.randrange(APPLICATIONS), chance.randrange(1, 20_000)
        job = {"job_id": str(number), "application": f"app{application}", "user": f"user{application % USERS}"}
        job |= {"start_time": 1.7e9 + 6 * number, "run_time": seconds, "cpus": 4, "cpu_time": 3 * seconds}
        yield json.dumps(job | {"memory": chance.randrange(2**32), "requested_memory": 2**32}) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--jobs", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--only", choices=["sacct", "jsonl"])
    args = parser.parse_args()
    print("| Log | Jobs | Report | CPU | Wall | Peak |\n|---|---|---|---|---|---|")
    for jobs in args.jobs:
        with tempfile.TemporaryDirectory() as folder:
            cases = []
            if args.only != "jsonl":
                dump = usual_dump(Path(folder), jobs, APPLICATIONS, USERS)
                cases.append(("`sacct -P`, with two steps a job", dump, "By user", ["--json"]))
            if args.only != "sacct":
                with (log := Path(folder, "jobs.jsonl")).open("w") as file:
                    file.writelines(json_lines(jobs))
                cases.append(("JSON Lines", log, "By user", ["--json"]))
            if not args.only:
                period = [f"--since={1_700_000_000 + 3 * jobs}", f"--until={1_700_000_000 + 6 * jobs}"]
                cases.append(
                    ("JSON Lines", log, "Two periods, as HTML", [*period, "--html", Path(folder, "page.html")])
                )
                cases.append(("JSON Lines", log, "`--user`", ["--user=user7"]))
                cases.append(("JSON Lines", log, "`--job`", ["--job=7"]))
            for title, path, report, flags in cases:
                wall, cpu, peak = cost(*LOADVANE, "jobs", "report", path, *flags)
                print(f"| {title} | {jobs:,} | {report} | {cpu:.1f} s | {wall:.1f} s | {peak:.0f} MiB |", flush=True)


if __name__ == "__main__":
    main()
