"""A made-up job log: a few applications, whose users ask for far more than they need."""

import itertools
import random
from collections.abc import Iterator
from typing import NamedTuple

from loadvane.jobs.record import Job

_GIB, _HOUR = 1 << 30, 3600
_MEAN_GAP = 120  # seconds between the ends of jobs


class _Application(NamedTuple):
    name: str
    share: float  # of all jobs, roughly
    minutes: float
    gibibytes: float
    cpus: int
    busy: float  # the share of its CPUs that it keeps busy
    spread: float  # of its inputs' sizes, in logarithms
    asked_hours: int
    asked_gibibytes: int
    gpus: int | None = None


_APPLICATIONS = (
    _Application("align", 5, 35, 22, 16, 0.9, 0.4, 4, 64),
    _Application("quality-check", 4, 6, 0.9, 2, 0.6, 0.3, 1, 8),
    _Application("sort", 3, 12, 6, 4, 0.4, 0.5, 2, 16),
    _Application("call-variants", 2.5, 80, 11, 8, 0.8, 0.5, 12, 48),
    _Application("render", 2, 20, 3.5, 32, 0.95, 0.1, 1, 8),
    _Application("train-model", 1, 150, 40, 8, 0.7, 0.25, 24, 128, gpus=4),
    _Application("report", 0.6, 8, 1.5, 1, 0.3, 0.15, 1, 4),
)


def finished_jobs(since: float) -> Iterator[Job]:
    """Endless, in order of ending."""
    dice, end = random.Random(0), since
    for number in itertools.count(1):
        end += dice.expovariate(1 / _MEAN_GAP)
        [kind] = dice.choices(_APPLICATIONS, [kind.share for kind in _APPLICATIONS])
        user = dice.randrange(3)
        size = dice.lognormvariate((user - 1) * kind.spread, kind.spread / 2)
        surprise = dice.uniform(1.2, 2) if dice.random() < 0.05 else 1
        run_time = round(kind.minutes * 60 * size * surprise * dice.lognormvariate(0, 0.15))
        on_gpus = size**0.5 * random.Random(number).lognormvariate(0, 0.1)
        yield Job(
            job_id=str(number),
            application=kind.name,
            status="failed" if dice.random() < 0.02 else "completed",
            run_time=run_time,
            memory=round(kind.gibibytes * _GIB * (size * surprise) ** 0.5 * dice.lognormvariate(0, 0.1)),
            cpu_time=round(run_time * kind.cpus * kind.busy * dice.uniform(0.9, 1.05)),
            user=f"user-{user + 1}",
            submit_time=round(end - run_time - dice.expovariate(1 / 300)),
            start_time=round(end - run_time),
            end_time=round(end),
            cpus=kind.cpus,
            requested_time=kind.asked_hours * _HOUR,
            requested_memory=kind.asked_gibibytes * _GIB,
            gpus=kind.gpus,
            gpu_time=kind.gpus and round(run_time * kind.gpus * 0.35 * on_gpus),
            gpu_memory=kind.gpus and round(30 * _GIB * on_gpus),
            input_size=round(size * _GIB),
        )
