"""python -m training.job_prior FOLDER"""

from pathlib import Path
from statistics import fmean

import click

from loadvane.jobs.estimator.model import PRIOR
from training.job_prior.examples import SIMULATED_SITES, logs_by_site, real_site, simulated_sites
from training.job_prior.fit import STEPS, fit, save


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--output", type=click.Path(dir_okay=False, path_type=Path), default=PRIOR)
@click.option("--simulated-sites", "simulated", type=click.IntRange(3), default=SIMULATED_SITES, show_default=True)
@click.option("--steps", type=click.IntRange(15), default=STEPS, show_default=True)
def main(folder: Path, output: Path, simulated: int, steps: int) -> None:
    """Fit the job estimator's prior to the SWF logs in FOLDER, and to simulated sites."""
    if not (sites := logs_by_site(folder)):
        raise click.UsageError(f"{folder} has no *.swf or *.swf.gz file")
    priors, losses = fit([real_site(logs) for logs in sites.values()], simulated_sites(simulated), steps)
    save(output, priors)
    fifth = steps // 5
    click.echo(f"Loss: {fmean(losses[:fifth]):.3f} in the first fifth, {fmean(losses[-fifth:]):.3f} in the last.")


if __name__ == "__main__":
    main()
