"""`loadvane jobs serve`"""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from loadvane.cli.cluster_options import cluster_options
from loadvane.cli.options import DURATION, FILE, USER, check_option, config_option, daemon_options, state_option
from loadvane.common.units import DAY

if TYPE_CHECKING:
    from loadvane.daemons.web.server import WebServer
    from loadvane.jobs.sources.kubernetes import ClusterSettings


@click.command("serve", epilog="Example: loadvane jobs serve /var/log/slurm/jobcomp.log")
@click.argument("logs", metavar="[LOG]...", nargs=-1, type=click.Path(path_type=Path))
@click.option("--sacct", is_flag=True, help="Poll Slurm's sacct for your own jobs.")
@click.option("--sacct.all-users", "all_users", is_flag=True, help="Poll it for everyone's.")
@click.option("--slurm.table", "slurm_table", type=FILE, help="Keep a table of advice here, for job_submit.lua.")
@click.option(
    "--interval", type=DURATION, help="Time between looks for new jobs.  [default: 15s, or 1m with Prometheus]"
)
@config_option
@check_option
@state_option
@click.option(
    "--web.allow-user",
    "allowed_users",
    type=USER,
    multiple=True,
    help="Also serve this user of the machine, such as prometheus. Repeatable.",
)
@click.option(
    "--web.allow-anyone", "allow_anyone", is_flag=True, help="Serve whoever can connect, even if the logs are private."
)
@cluster_options
@daemon_options("127.0.0.1:19877")
def command(
    logs: tuple[Path, ...],
    sacct: bool,
    all_users: bool,
    slurm_table: Path | None,
    cluster: "ClusterSettings | None",
    interval: float | None,
    config_file: Path | None,
    check: bool,
    state_dir: Path | None,
    allowed_users: tuple[int, ...],
    allow_anyone: bool,
    web: "WebServer",
) -> None:
    """Learn from jobs as they end, and publish each application's estimates and how right they have been.

    LOG is a file or a folder, in any format that `loadvane jobs read` takes. It may grow, rotate, or not exist yet.
    The config file is read again on SIGHUP. It serves you, root, and the users who could read the logs themselves.
    """
    from loadvane.common.state import default_state_dir
    from loadvane.daemons import loop
    from loadvane.daemons.sidecar.access import AccessPolicy
    from loadvane.daemons.sidecar.permissions import LogPermissions, PermissionTrackingSource
    from loadvane.daemons.sidecar.sidecar import Sidecar
    from loadvane.daemons.sidecar.slurm_table import SlurmTable
    from loadvane.jobs.settings import load_jobs_config
    from loadvane.jobs.sources.sacct import SacctSource

    if all_users and allow_anyone:
        raise click.UsageError(
            "--web.allow-anyone would show everyone's jobs from sacct to anyone: use --web.allow-user, require a "
            "password or a client certificate in --web.config.file, or list publish.applications in --config.file"
        )
    settings = partial(load_jobs_config, config_file)
    if check:
        settings()
        click.echo("The settings are sound.")
        return
    if interval is None:
        interval = 60 if cluster else 15
    if not 0.01 <= interval <= DAY:
        raise click.BadParameter("must be from 10ms to 1d", param_hint="--interval")
    access = AccessPolicy(LogPermissions(), allowed_users, allow_anyone)
    files = [PermissionTrackingSource(log, access.permissions) for log in dict.fromkeys(logs)]
    sources = [*([SacctSource(all_users)] if sacct or all_users else []), *files]
    if cluster:
        from loadvane.jobs.sources.kubernetes import KubernetesSource

        sources.append(KubernetesSource(cluster))
    if not sources:
        raise click.UsageError("give a LOG to follow, --sacct, or --prometheus.url for Kubernetes Jobs")
    table = SlurmTable(slurm_table) if slurm_table else None
    sidecar = Sidecar(sources, settings, state_dir or default_state_dir(), interval, table, access)
    web.restrict(sidecar.routes_for)
    loop.run(sidecar, web)
