"""python -m training.job_prior FOLDER"""

from pathlib import Path
from statistics import fmean

import click

from loadvane.jobs.estimator.model import PRIOR
from loadvane.jobs.formats import read_logs
from training.job_prior.fit import Examples, fit, save
from training.job_prior.simulated_sites import simulated_site

EXAMPLES_PER_LOG, SIMULATED_JOBS = 30_000, 400


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--output", type=click.Path(dir_okay=False, path_type=Path), default=PRIOR)
@click.option("--simulated-sites", type=click.IntRange(3), default=240, show_default=True)
@click.option("--steps", type=click.IntRange(15), default=15_000, show_default=True)
def main(folder: Path, output: Path, simulated_sites: int, steps: int) -> None:
    """Fit the job estimator's prior to the SWF logs in FOLDER, and to simulated sites."""
    if not (paths := sorted(folder.glob("*.swf*"))):
        raise click.UsageError(f"{folder} has no *.swf or *.swf.gz file")
    real = []
    for path in paths:
        log = list(read_logs([path]))
        whole = Examples.of(log, EXAMPLES_PER_LOG)
        real += whole, whole, Examples.of(log, EXAMPLES_PER_LOG // 2, hide_limits=True)  # a third have no limits
    simulated = [Examples.of(simulated_site(seed, SIMULATED_JOBS), SIMULATED_JOBS) for seed in range(simulated_sites)]
    priors, losses = fit(real, simulated, steps)
    save(output, priors)
    fifth = steps // 5
    click.echo(f"Loss: {fmean(losses[:fifth]):.3f} in the first fifth, {fmean(losses[-fifth:]):.3f} in the last.")


if __name__ == "__main__":
    main()
