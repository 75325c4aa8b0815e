"""How fast logs are read, and what the sidecar costs as its history grows.

python -m benchmarks.job_speed read [LOG...]
python -m benchmarks.job_speed again [LOG...]
python -m benchmarks.job_speed sidecar [--jobs 100000 1000000]
"""

import argparse
import os
import random
import re
import statistics
import tempfile
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from benchmarks.cost import cost, per_request, so_far
from harness.processes import LOADVANE, loadvane
from harness.sidecar import append, holds, line, sidecar
from loadvane.jobs.formats import Skipped, read_records
from loadvane.jobs.formats.sacct import COLUMNS

SAMPLES = Path(__file__).parents[1] / "tests/jobs/formats/samples"
_HEADED = {"jobs.csv": 1, "jobs.swf": 2, "sacct.txt": 1, "nextflow.tsv": 1, "align.benchmark.tsv": 1}
APPLICATIONS, USERS = 2000, 200
MIB = 2**20


def grown(sample: Path, folder: Path, copies: int = 20_000) -> Path:
    """The sample's records over and over, with other figures each time so that no cache flatters us."""
    text, chance = sample.read_text(), random.Random(1)
    if sample.name == "sacct.json":
        head, body, tail = re.fullmatch(r'(.*"jobs": \[\n)(.*)(\n\],.*)', text, re.DOTALL).groups()
        body, tail = body + ",\n", body + tail
    else:
        lines, cut = text.splitlines(keepends=True), _HEADED.get(sample.name, 0)
        head, body, tail = "".join(lines[:cut]), "".join(lines[cut:]), ""
    figures = re.compile(r"\b(?:600|1800|2097152|2147483648)|(?<=:)00\b")

    def vary(match: re.Match[str]) -> str:
        return f"{chance.randrange(60):02}" if match[0] == "00" else str(chance.randint(1, 50 * int(match[0])))

    (path := folder / sample.name).write_text(head + "".join(figures.sub(vary, body) for _ in range(copies)) + tail)
    return path


def usual_dump(folder: Path, jobs: int = 40_000, applications: int = APPLICATIONS, users: int = USERS) -> Path:
    """`sacct -P` as the manual asks for it: 23 columns, dates, and a batch and an extern step to each job."""
    chance, rows = random.Random(1), [COLUMNS.replace(",", "|")]
    for number in range(jobs):
        application, elapsed = int(applications ** chance.random()), chance.randrange(1, 20_000)
        start, end = (time.strftime("%FT%T", time.gmtime(1.7e9 + 60 * number + past)) for past in (0, elapsed))
        run, cpu = f"|COMPLETED|{start}|{start}|{end}|{elapsed}", time.strftime("%T", time.gmtime(elapsed * 3))
        node, memory = f"n{chance.randrange(500)}", chance.randrange(10**7)
        user, asked = f"user{application % users}", f"{application % 9 + 1}G"
        tres = f"cpu=4,mem={asked},node=1"
        use = f"cpu={cpu},energy=0,fs/disk={memory * 7},mem={memory}K,pages=0,vmem={memory}K"
        rows += [
            f"{number}|{user}|lab|main|{run}|360||4|1||{cpu}|{asked}|||billing=4,{tres}||{node}|app{application}",
            f"{number}.batch||lab||{run}|||4|1|1|{cpu}||{memory}K|{memory}K|{tres}|{use}|{node}|batch",
            f"{number}.extern||lab||{run}|||4|1|1|00:00.001||0|0|billing=4,{tres}|energy=0|{node}|extern",
        ]
    (path := folder / "sacct-with-steps.txt").write_text("\n".join(rows) + "\n")
    return path


def reading(logs: list[Path], folder: Path) -> None:
    print(f"{'log':32}{'jobs':>8}{'jobs per CPU second: reader':>30}{'whole command':>15}")
    for log in logs or [usual_dump(folder), *(grown(sample, folder) for sample in sorted(SAMPLES.iterdir()))]:
        started = time.process_time()
        jobs = sum(1 for _ in read_records([log], Skipped()))
        reader, command = time.process_time() - started, cost(*LOADVANE, "jobs", "read", log).cpu
        print(f"{log.name:32}{jobs:8}{jobs / reader:30,.0f}{jobs / command:15,.0f}", flush=True)


def again(logs: list[Path], folder: Path, steps: int = 12) -> None:
    """A log's last 2.4% is added in steps, with one of three calls after each."""
    if not logs:
        (cluster := folder / "cluster.jsonl").write_text("".join(islice(jobs_of_a_cluster(), 50_000)))
        logs = [usual_dump(folder, 50_000), cluster]
    print("| Log | No cache | First call | `advise` | `estimate` of one | `estimate` of all | Cache |")
    print("|---" * 7 + "|")
    for whole in logs:
        lines, name = whole.read_bytes().splitlines(keepends=True), next(read_records([whole], Skipped())).application
        (script := folder / "job.sh").write_text(f"#!/bin/sh\n#SBATCH --job-name={name} --time=60\n")
        log, costs = folder / f"growing-{whole.name}", []
        calls = ["estimate", log, "--json"], ["advise", script, log], ["estimate", log, "--application", name]
        os.environ["XDG_CACHE_HOME"] = cache = tempfile.mkdtemp(dir=folder)
        for step in range(steps + 1):
            log.write_bytes(b"".join(lines[: len(lines) - len(lines) * (steps - step) // 500]))
            costs.append(cost(*LOADVANE, "jobs", *calls[step % 3]))
        cached, size = loadvane("jobs", *calls[0]), sum(path.stat().st_size for path in Path(cache).rglob("*"))
        os.environ["XDG_CACHE_HOME"], before = os.devnull, sum(os.times()[2:4])
        assert cached.stdout == loadvane("jobs", *calls[0]).stdout != ""
        cells = [whole.name, f"{sum(os.times()[2:4]) - before:.1f} s", f"{costs[0].cpu:.1f} s"]
        for later in costs[1::3], costs[2::3], costs[3::3]:
            times = [one.cpu for one in later]
            cells.append(f"{statistics.median(times):.2f} s (at most {max(times):.2f})")
        peak = max(one.peak_mib for one in costs)
        print("|", " | ".join(cells), f"| {size / MIB:.0f} MiB on disk, a peak of {peak:.0f} in memory |", flush=True)


def jobs_of_a_cluster() -> Iterator[str]:
    """A few applications make most of the runs, and each has a few users."""
    chance = random.Random(1)
    for number in range(10**9):
        application = int(APPLICATIONS ** chance.random())
        run_time = (application % 50 + 1) * 60 * chance.lognormvariate(0, 0.4)
        yield line(
            number / 4,
            f"app{application}",
            run_time=round(run_time),
            memory=round((application % 9 + 1) * 500 * MIB * chance.lognormvariate(0, 0.1)),
            cpu_time=round(run_time * 3),
            cpus=4,
            user=f"user{(application + chance.randrange(3)) % USERS}",
            requested_time=14_400,
        )


def question(number: int) -> str:
    return f"/api/v1/estimate?application=app{number}&user=user{number % USERS}&cpus=4"


def growing(sizes: list[int], folder: Path, singles: int = 40) -> None:
    log, lines, written = folder / "jobs.jsonl", jobs_of_a_cluster(), 0
    for size in sizes:
        with log.open("a") as file:
            file.writelines(next(lines) for _ in range(size - written))
        with sidecar(folder, log) as server:
            while server.metrics()["loadvane_job_history_jobs"] < size:
                time.sleep(3)
            loading = so_far(server)
            rate = (size - written) / loading.cpu
            time.sleep(5)
        started = time.perf_counter()
        with sidecar(folder, log, "--interval=250ms") as server:
            restart, restart_cpu = time.perf_counter() - started, so_far(server).cpu
            for written in range(size + 1, size + singles + 1):
                append(log, next(lines))
                holds(server, written)
            one_job = (so_far(server).cpu - restart_cpu) / singles
            answer = per_request(server, map(question, range(1, 1001)))
            print(
                f"{size:,} jobs in {(folder / 'state/jobs.sqlite').stat().st_size / MIB:.0f} MiB of history\n"
                f"  catching up: {rate:,.0f} jobs per CPU second, peak {loading.peak_mib:.0f} MiB\n"
                f"  restart after kill -9: {restart:.2f} s ({restart_cpu:.2f} s of CPU), "
                f"peak {answer.peak_mib:.0f} MiB\n"
                f"  one new job, learned and published: {one_job * 1000:.0f} ms of CPU\n"
                f"  the median API answer: {answer.cpu * 1000:.1f} ms of CPU, {answer.wall * 1000:.1f} ms wait",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["read", "again", "sidecar"])
    parser.add_argument("logs", nargs="*", type=Path, help="by default, a generated log of each format")
    parser.add_argument("--jobs", nargs="+", type=int, default=[100_000, 1_000_000])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.what == "read":
            reading(options.logs, Path(folder))
        elif options.what == "again":
            again(options.logs, Path(folder))
        else:
            growing(options.jobs, Path(folder))


if __name__ == "__main__":
    main()
