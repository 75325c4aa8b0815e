"""`auto` beside `median` and "the peak and 15%", on workflow traces: python -m benchmarks.job_pipelines TRACE..."""

import sys
from pathlib import Path

import numpy as np

from benchmarks.job_accuracy import counted_and_scored, relative_errors, rules
from loadvane.common.units import GIB, HOUR
from loadvane.jobs.estimator.estimator import Estimator
from loadvane.jobs.estimator.runs import CPU, MEMORY, RUN_TIME
from loadvane.jobs.formats import read_logs
from loadvane.jobs.settings import METHODS

HEAD = "Trace", "Tasks", "Run time", "Memory", "Cores", "`auto`'s bound", "The peak and 15%"


def main() -> None:
    print("|", " | ".join(HEAD), "|\n" + "|---" * len(HEAD) + "|")
    for trace in map(Path, sys.argv[1:]):
        replay = Estimator().learn(read_logs([trace]))
        used, hours = replay.used[:, MEMORY], replay.used[:, RUN_TIME] / HOUR
        completed = np.array([job.status == "completed" for job in replay.jobs])
        _, peak = rules(replay, completed & ~np.isnan(used), MEMORY)
        for label, tasks in ("All", completed), ("15 s or more", counted_and_scored(replay, RUN_TIME)[0]):
            cells = [trace.name.split(".")[0], label]
            for resource in RUN_TIME, MEMORY, CPU:
                answered = ~np.isnan(replay.estimates[:, resource].sum(axis=1) + replay.used[:, resource])
                errors = dict(zip(METHODS, relative_errors(replay, tasks & answered, resource), strict=True))
                cells.append(f"{errors['auto']:.3f} / {errors['median']:.3f}")
            for bound in replay.upper[:, MEMORY], peak:
                both = tasks & ~np.isnan(peak + replay.upper[:, MEMORY])
                excess = (bound - used)[both]
                cells.append(f"{np.mean(excess < 0):.1%} / {excess.clip(min=0) @ hours[both] / GIB:.2f}")
            print("|", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
