"""Reading logs in the order in which the sidecar would learn their jobs."""

import time
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import repeat
from operator import itemgetter
from pathlib import Path

from loadvane.common.files import open_bytes
from loadvane.common.hashing import key_of
from loadvane.jobs import order
from loadvane.jobs.formats import FileReader, Skipped, read_files
from loadvane.jobs.formats.reader import LogReader, ReadPosition
from loadvane.jobs.packed import PackedJob, encode
from loadvane.jobs.record import Job, fuller


class PlacedJob(PackedJob):
    line: int  # on which its record ends
    key: int  # of its identity, or 0
    place: bytes  # empty if it has no date


_Run = tuple[bytes, PlacedJob, Path]


def placed(job: Job, line: int) -> PlacedJob:
    key = key_of(identity) if (identity := job.identity()) else 0
    return PlacedJob(encode(job), job.application, job.memory, line, key, order.dated_place(job, key) or b"")


def read_placed(path: Path, skipped: Skipped) -> Iterator[PlacedJob]:
    with open_bytes(path) as stream:
        for job in LogReader(stream, path, skipped.add).jobs(position := ReadPosition()):
            yield placed(job, position.line)


def read_in_order(
    paths: Iterable[Path], skipped: Skipped, read: FileReader[PlacedJob] = read_placed
) -> list[PackedJob]:
    """Each run once, in an order that does not depend on that of `paths`. Jobs with an implausible date are skipped."""
    now = time.time()
    records = read_files(paths, skipped, lambda path, to: zip(repeat(path), read(path, to)))
    runs = sorted(_distinct_runs(records, now), key=itemgetter(0))
    dated = [job.place for _, job, _ in runs if job.place]
    first, last = (bisect_left(dated, bound) for bound in order.usual_span(now))
    start, stop = order.trusted_span(first, last - first, len(dated) - last, now)
    jobs: list[PackedJob] = []
    for place, job, path in runs:
        if place < order.DATED or start <= place < stop:
            jobs.append(job)
        else:
            side = "before 1980" if place < start else "over a year from now"
            skipped.add(f"{path}:{job.line}: the job ends {side}, unlike the others")
    return jobs


def _distinct_runs(records: Iterable[tuple[Path, PlacedJob]], now: float) -> Iterable[_Run]:
    """The fullest record of each run, with its place in the order and its file."""
    modified = cache(lambda path: 0 if str(path) == "-" else path.stat().st_mtime_ns)
    resolved, (earliest, latest) = cache(Path.resolve), order.usual_span(now)
    runs: dict[int | tuple[Path, int, int], _Run] = {}
    last_path, last_line, index, last_usual = None, 0, 0, b""
    for path, job in records:
        if path is not last_path or job.line < last_line:
            last_path, last_line, last_usual = path, 0, b""
        index, last_line = index + 1 if job.line == last_line else 0, job.line
        if earliest <= job.place < latest:
            last_usual = job.place
        name = job.key or (resolved(path), job.line, index)
        if (known := runs.get(name)) and known[1].record != job.record:
            job = placed(fuller(known[1].unpack(), job.unpack()), job.line)
        if not (place := job.place):
            after = order.time_at(last_usual) or None
            place = order.undated_place(job.unpack(), after, modified(path), path.name, job.line, index)
            place = min(place, known[0]) if known else place
        runs[name] = place, job, path
    return runs.values()
