"""`auto` on sites that its prior has not seen: python -m benchmarks.job_left_out FOLDER

Each site's SWF logs are replayed from a prior that training/job_prior fits to the other sites. It needs PyTorch.
"""

import argparse
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from benchmarks.job_accuracy import counted_and_scored, miss_and_waste, relative_errors, rules
from loadvane.jobs.estimator.estimator import Estimator, Replay
from loadvane.jobs.estimator.model import load_prior
from loadvane.jobs.estimator.runs import MEMORY, RUN_TIME
from loadvane.jobs.formats import read_logs
from loadvane.jobs.settings import METHODS
from training.job_prior.examples import SIMULATED_SITES, copies_requests, logs_by_site, real_site, simulated_sites
from training.job_prior.fit import STEPS, fit, save

HEAD = "Log", "`auto`", "`median`", "Ratio", "`auto`'s bound", "VPA's rule", "KRR's rule", "Missed on first runs"


def fit_priors(sites: dict[str, list[Path]], folder: Path, simulated_count: int, steps: int) -> None:
    if missing := [site for site in sites if not (folder / f"{site}.npz").exists()]:
        real, simulated = {site: real_site(logs) for site, logs in sites.items()}, simulated_sites(simulated_count)
        for site in missing:
            priors, _ = fit([examples for other, examples in real.items() if other != site], simulated, steps)
            save(folder / f"{site}.npz", priors)


def scores(replay: Replay) -> Iterator[tuple[str, float, list[str]]]:
    """For run time and memory, if the log measures them: the ratio of the errors, and the table's cells."""
    for name, resource in ("run time", RUN_TIME), ("memory", MEMORY):
        used, upper = replay.used[:, resource], replay.upper[:, resource]
        counted, scored = counted_and_scored(replay, resource)
        if scored.any() and not copies_requests(used[scored], replay.requested[scored, resource]):
            errors = dict(zip(METHODS, relative_errors(replay, scored, resource), strict=True))
            ratio, first = errors["auto"] / errors["median"], counted & ~scored & ~np.isnan(upper)
            cells = [f"{figure:.3f}" for figure in (errors["auto"], errors["median"], ratio)]
            bounds = upper, *rules(replay, counted, resource)
            cells += [miss_and_waste(bound[scored], used[scored]) for bound in bounds]
            yield name, ratio, [*cells, f"{np.mean(used[first] > upper[first]):.1%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--priors", type=Path, help="keep the priors in this folder, and use those that it has")
    parser.add_argument("--simulated-sites", type=int, default=SIMULATED_SITES)
    parser.add_argument("--steps", type=int, default=STEPS)
    args = parser.parse_args()
    if len(sites := logs_by_site(args.folder)) < 2:
        parser.error(f"{args.folder} needs the *.swf or *.swf.gz files of two sites or more")
    ratios = []
    with tempfile.TemporaryDirectory() as temporary:
        (priors := args.priors or Path(temporary)).mkdir(parents=True, exist_ok=True)
        fit_priors(sites, priors, args.simulated_sites, args.steps)
        print("|", " | ".join(HEAD), "|\n" + "|---" * len(HEAD) + "|")
        for site, logs in sites.items():
            for log in logs:
                replay = Estimator(prior=load_prior(priors / f"{site}.npz")).learn(read_logs([log]))
                name = re.split(r"-\d{4}|\.swf", log.name)[0]
                for resource, ratio, cells in scores(replay):
                    ratios.append(ratio)
                    print(f"| {name} {resource} |", " | ".join(cells), "|", flush=True)
    print(f"\nThe geometric mean of the ratios is {geometric_mean(ratios):.3f}.")


if __name__ == "__main__":
    main()
