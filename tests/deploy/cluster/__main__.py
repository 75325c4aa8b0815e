"""Installs the chart in each mode on a real cluster. docs/deployment.md says what that takes."""

import shutil
import sys
import tempfile
from pathlib import Path

import click

from tests.deploy.cluster.access import Cluster, CommandError, run
from tests.deploy.cluster.modes import MODES


@click.command(help=__doc__)
@click.option("--kubeconfig", required=True, type=click.Path(exists=True, dir_okay=False))
@click.option("--context", default="", help="Needed if the file has several. Its current context is never used.")
@click.option("--image", required=True, metavar="NAME:TAG", help="An image that the nodes have or can pull.")
@click.argument("modes", nargs=-1, type=click.Choice(list(MODES)))
def main(kubeconfig, context, image, modes):
    if missing := [name for name in ("kubectl", "helm", "prometheus") if not shutil.which(name)]:
        raise click.UsageError(f"install {' and '.join(missing)}")
    if ":" not in image.rpartition("/")[2]:
        raise click.UsageError("give the image as NAME:TAG")
    config = ["kubectl", f"--kubeconfig={kubeconfig}", "config"]
    contexts = run(*config, "get-contexts", "--output=name").splitlines()
    if context not in contexts and (context or len(contexts) != 1):
        raise click.UsageError(f"name one of the contexts in {kubeconfig}: {', '.join(contexts)}")
    with tempfile.NamedTemporaryFile("w") as chosen:
        # Prometheus cannot be told a context, so every program gets a file that has no other.
        Path(chosen.name).write_text(
            run(*config, "view", "--minify", "--flatten", f"--context={context or contexts[0]}")
        )
        cluster = Cluster(chosen.name, image)
        with cluster.scratch():
            for name in modes or MODES:
                print(f"{name}: {MODES[name].__doc__}", flush=True)
                MODES[name](cluster)
    print(f"{len(modes or MODES)} passed, 0 failed")


try:
    main()
except CommandError as error:
    sys.exit(str(error))
