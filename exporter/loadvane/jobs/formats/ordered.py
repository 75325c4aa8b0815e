"""Reading logs in the order in which the sidecar would learn their jobs."""

import time
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import repeat
from pathlib import Path

from loadvane.common.files import open_bytes
from loadvane.common.hashing import key_of
from loadvane.jobs import order
from loadvane.jobs.estimator.runs import ending
from loadvane.jobs.formats import FileReader, Skipped, read_files
from loadvane.jobs.formats.reader import LogReader, ReadPosition
from loadvane.jobs.record import Job, fuller

# The line on which a job's record ends, the job, the key of its identity or 0, and its place if it has a date.
PlacedJob = tuple[int, Job, int, bytes | None]


def placed(job: Job, line: int) -> PlacedJob:
    key = key_of(identity) if (identity := job.identity()) else 0
    return line, job, key, order.dated_place(job, key)


def read_placed(path: Path, skipped: Skipped) -> Iterator[PlacedJob]:
    with open_bytes(path) as stream:
        for job in LogReader(stream, path, skipped.add).jobs(position := ReadPosition()):
            yield placed(job, position.line)


def read_in_order(paths: Iterable[Path], skipped: Skipped, read: FileReader[PlacedJob] = read_placed) -> list[Job]:
    """Each run once, in an order that does not depend on that of `paths`. Jobs with an implausible date are skipped."""
    now, modified = time.time(), cache(lambda path: 0 if str(path) == "-" else path.stat().st_mtime_ns)
    runs: dict[int | tuple[Path, int, int], tuple[bytes, Job, Path, int]] = {}
    resolved = cache(Path.resolve)
    last_path, last_line, index, after = None, 0, 0, None
    for path, (line, job, key, place) in read_files(paths, skipped, lambda path, to: zip(repeat(path), read(path, to))):
        if path is not last_path or line < last_line:
            last_path, last_line, after = path, 0, None
        index, last_line, after = index + 1 if line == last_line else 0, line, order.last_usual_end(after, job, now)
        name = key or (resolved(path), line, index)
        if known := runs.get(name):
            job = fuller(known[1], job)
            place = order.dated_place(job, key)
        if place is None:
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
