"""Job logs for the sidecar, and killing it while they grow."""

import contextlib
import gzip
import json
import random
import sqlite3
import subprocess
import threading
import time
from functools import partial
from pathlib import Path

import psutil

from harness.processes import LOADVANE, daemon, eventually


def line(number, application="align", **fields):
    start = 1_700_000_000 + 60 * number
    job = {"job_id": str(number), "application": application, "start_time": start, "run_time": 20 + number % 7}
    return json.dumps(job | fields) + "\n"


def append(path, *lines):
    with path.open("a") as file:
        file.writelines(lines)


def sidecar(folder, *arguments, **options):
    return daemon("jobs", "serve", f"--state.dir={folder / 'state'}", "--interval=50ms", *arguments, **options)


def holds(server, jobs, seconds=60):
    """The metrics, once the history has this many jobs."""
    return eventually(
        lambda: (found := server.metrics()).get("loadvane_job_history_jobs", 0) >= jobs and found, seconds
    )


def install_job_submit(path, table, fill_in, dry_run=False):
    """Sets the script's settings, as an admin would."""
    script = (Path(__file__).parents[1] / "deploy/slurm/job_submit.lua").read_text()
    script = script.replace("/var/lib/loadvane-slurm/advice.tsv", str(table))
    script = script.replace("DRY_RUN = false", f"DRY_RUN = {str(dry_run).lower()}")
    path.write_text(script.replace("FILL_IN = false", f"FILL_IN = {str(fill_in).lower()}"))


def write_and_rotate(log, stop, rate, chance):
    """Jobs with no id or time, which only their place in the log tells apart. Returns how many."""
    written = rotations = 0
    while not stop.wait(10 / rate):
        lines = "".join(f'{{"application": "app{n % 7}", "run_time": {n + 1}}}\n' for n in range(written, written + 10))
        written, cut = written + 10, chance.randrange(len(lines))
        append(log, lines[:cut])
        if chance.random() < 0.02:
            rotations += 1
            log.rename(rotated := log.with_name(f"{log.name}-2024-01-01-{rotations}"))
            if chance.random() < 0.5:  # as logrotate compresses
                packed = rotated.with_name(f".{rotated.name}.gz")
                packed.write_bytes(gzip.compress(rotated.read_bytes()))
                packed.rename(f"{rotated}.gz")
                rotated.unlink()
        append(log, lines[cut:])
    return written


def _past_its_imports(process):
    return process.status() == psutil.STATUS_ZOMBIE or any(file.path.endswith(".lock") for file in process.open_files())


def kill_under_load(folder, kills, rate, seed):
    """Returns how many jobs were written, the run times that were stored, the runs published, and the daemon's log."""
    log, chance, stop, written = folder / "jobs.log", random.Random(seed), threading.Event(), []
    writer = threading.Thread(target=lambda: written.append(write_and_rotate(log, stop, rate, random.Random(seed))))
    writer.start()
    command = [*LOADVANE, "jobs", "serve", log, f"--state.dir={folder / 'state'}", "--interval=10ms"]
    try:
        with (folder / "output").open("w") as output:
            for _ in range(kills):
                process = subprocess.Popen([*command, "--web.listen-address=127.0.0.1:0"], stderr=output)
                eventually(partial(_past_its_imports, psutil.Process(process.pid)))
                time.sleep(chance.uniform(0, 0.4))
                assert process.poll() is None, (folder / "output").read_text()
                process.kill()
                process.wait()
    finally:
        stop.set()
        writer.join()
    with sidecar(folder, log) as server:
        stored = 0
        with contextlib.suppress(AssertionError):  # it has stopped short, and the caller sees what is missing
            while stored < written[0]:
                stored = holds(server, stored + 1, seconds=30)["loadvane_job_history_jobs"]
        time.sleep(0.3)
        runs = sum(value for name, value in server.metrics().items() if name.startswith("loadvane_job_runs"))
    with contextlib.closing(sqlite3.connect(folder / "state" / "jobs.sqlite")) as database:
        stored = sorted(json.loads(record)["run_time"] for (record,) in database.execute("SELECT record FROM jobs"))
    return written[0], stored, runs, (folder / "output").read_text()
