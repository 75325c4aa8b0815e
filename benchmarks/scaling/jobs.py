"""What reads job logs. The applications grow in number with the jobs."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.cost import at_rest, so_far
from benchmarks.job_speed import usual_dump
from benchmarks.scaling.rows import Rows, command, endpoints
from harness.processes import Server, daemon
from harness.sidecar import holds

JOBS, APPLICATIONS = 5000, 200
USUAL = f"{JOBS:,} jobs of {APPLICATIONS} applications"


def write_log(scale: float) -> Path:
    return usual_dump(Path(), round(JOBS * scale), round(APPLICATIONS * scale))


@contextmanager
def log(scale: float) -> Iterator[list[Path]]:
    Path("job.sh").write_text("#!/bin/sh\n#SBATCH --job-name=app1 --time=60 --mem=4G\n")
    yield [write_log(scale)]


@contextmanager
def restarted_sidecar(scale: float) -> Iterator[Server]:
    """Its first life, in which it caught up with the log, leaves its cost in `first_life`."""
    Path("jobs.yml").write_text("publish: {max_applications: 10000}")
    arguments = "jobs", "serve", write_log(scale), "--state.dir=state", "--config.file=jobs.yml"
    with daemon(*arguments) as first:
        at_rest(first)
        holds(first, round(JOBS * scale))  # the last job waits for one more look, in case it has more steps
        catch_up = at_rest(first)
        first.stop()
    with daemon(*arguments) as server:
        server.first_life = catch_up
        yield server


ROWS = [
    Rows(
        USUAL,
        log,
        {
            "jobs read": command("jobs read"),
            "jobs estimate": command("jobs estimate"),
            "jobs backtest --html": command("jobs backtest --html out.html"),
            "jobs report --html": command("jobs report --html out.html"),
            "jobs advise": command("jobs advise job.sh"),
        },
    ),
    Rows(
        USUAL,
        restarted_sidecar,
        {
            "jobs serve (catch-up)": lambda server: server.first_life,
            "jobs serve (restart)": so_far,
            **endpoints("jobs serve", "/metrics", "/", "/api/v1/applications"),
            **endpoints("jobs serve", "/api/v1/estimate?application=app1", "/api/v1/runs?application=app1"),
        },
    ),
]
