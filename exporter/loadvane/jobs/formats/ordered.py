"""Reading logs in the order in which the sidecar would learn their jobs."""

import time
from bisect import bisect_left
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from loadvane.jobs import order
from loadvane.jobs.estimator.runs import ending
from loadvane.jobs.formats import Skipped, read_lines
from loadvane.jobs.record import Job, fuller


def read_in_order(paths: Iterable[Path], skipped: Skipped) -> list[Job]:
    """Each run once, in an order that does not depend on that of `paths`. Jobs with an implausible date are skipped."""
    now, modified = time.time(), cache(lambda path: 0 if str(path) == "-" else path.stat().st_mtime_ns)
    runs: dict[int | tuple[Path, int, int], tuple[bytes, Job, Path, int]] = {}
    resolved = cache(Path.resolve)
    last_path, last_line, index, after = None, 0, 0, None
    for path, line, job in read_lines(paths, skipped):
        if path is not last_path or line < last_line:
            last_path, last_line, after = path, 0, None
        index, last_line, after = index + 1 if line == last_line else 0, line, order.last_usual_end(after, job, now)
        key = order.key_of(identity) if (identity := job.identity()) else 0
        name = key or (resolved(path), line, index)
        if known := runs.get(name):
            job = fuller(known[1], job)
        if (place := order.dated_place(job, key)) is None:
            place = order.undated_place(job, after, modified(path), path.name, line, index)
            place = min(place, known[0]) if known else place
        runs[name] = place, job, path, line

    ordered = sorted(runs.values(), key=lambda run: run[0])
    dated = [place for place, job, _, _ in ordered if ending(job) is not None]
    first, last = (bisect_left(dated, bound) for bound in order.usual_span(now))
    start, stop = order.trusted_span(first, last - first, len(dated) - last, now)
    jobs = []
    for place, job, path, line in ordered:
        if place < order.DATED or start <= place < stop:
            jobs.append(job)
        else:
            side = "before 1980" if place < start else "over a year from now"
            skipped.add(f"{path}:{line}: the job ends {side}, unlike the others")
    return jobs
