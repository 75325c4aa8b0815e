"""`loadvane place`"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from loadvane.cli.options import DURATION, FILE, NAMES, RUN_TIME, json_option, parsed
from loadvane.cli.output import warn
from loadvane.cli.prometheus_options import match_option, node_label_option, prometheus_options
from loadvane.common.errors import InputError
from loadvane.common.units import DAY, parse_cores, parse_memory

if TYPE_CHECKING:
    from loadvane.placement.client import DaemonClient
    from loadvane.placement.needs import Figure, Figures
    from loadvane.prometheus.client import Prometheus
    from loadvane.prometheus.settings import PrometheusSettings

MAX_COUNT = 100_000


@click.command("place", epilog="Example: ssh $(loadvane place --nodes a,b,c --run-time 2h --cpu 4 --memory 8G --best)")
@click.option("--run-time", type=RUN_TIME, help="How long the job runs on a node of speed 1.  [default: 1h]")
@click.option("--cpu", type=parsed("cores", parse_cores), help="The cores that it uses.  [default: 1]")
@click.option("--memory", type=parsed("size", parse_memory), help="The memory that it needs.  [default: 100M]")
@click.option("--application", metavar="NAME", help="Estimate the rest from its runs: by log, sidecar or Prometheus.")
@click.option("--user", metavar="NAME", help="Whose run it is, for a closer estimate.")
@click.option("--log", "logs", type=click.Path(path_type=Path), multiple=True, help="A job log. Repeatable.")
@click.option("--config.file", "config_file", type=FILE, help="The settings of `loadvane jobs`, for --log.")
@click.option("--sidecar", metavar="ADDRESS", help="A running `loadvane jobs serve`.")
@click.option("--executable", metavar="PROGRAM", help="Guess the CPU from this, where no run has been measured.")
@click.option("--nodes", type=NAMES, multiple=True, help="Ask these exporters: host, host:port or a URL. Repeatable.")
@prometheus_options("Or read every node's gauges from this Prometheus.")
@match_option
@node_label_option
@click.option("--client.timeout", "timeout", type=DURATION, default="1s", show_default=True, help="For each daemon.")
@click.option("--client.username", "username", metavar="NAME", help="Log in to the nodes and the sidecar.")
@click.option("--client.password-file", "password_file", type=FILE, help="The password for that.")
@click.option("--client.ca-file", "ca_file", type=FILE, help="Trust their certificates by this file.")
@click.option("--count", type=click.IntRange(1, MAX_COUNT), default=1, help="Place this many such jobs.")
@click.option("--best", is_flag=True, help="Print only the chosen host, a line for each job.")
@json_option
def command(
    run_time: float | None,
    cpu: float | None,
    memory: float | None,
    application: str | None,
    user: str | None,
    logs: tuple[Path, ...],
    config_file: Path | None,
    sidecar: str | None,
    executable: str | None,
    nodes: tuple[tuple[str, ...], ...],
    prometheus: "PrometheusSettings | None",
    match: str,
    node_label: str,
    timeout: float,
    username: str | None,
    password_file: Path | None,
    ca_file: Path | None,
    count: int,
    best: bool,
    as_json: bool,
) -> None:
    """Rank nodes by their chance of having room for the whole of a job's run.

    Figures that you give win over estimates. Exits with 1 if no node answers or none is large enough.
    """
    from random import Random

    from loadvane.cli.place_output import report
    from loadvane.placement.client import NODE_PORT, Address, DaemonClient
    from loadvane.placement.needs import settle
    from loadvane.placement.ranking import rank

    addresses = [Address.parse(text, NODE_PORT) for texts in nodes for text in texts]
    for wrong, remedy in (
        (not addresses and not prometheus, "say where the nodes are, with --nodes or --prometheus.url"),
        (addresses and match, "--match chooses among the nodes in Prometheus, so it does not go with --nodes"),
        (not application and (logs or sidecar or user), "--log, --sidecar and --user need --application"),
        (application and not (logs or sidecar or prometheus), "--application needs --log, --sidecar or Prometheus"),
        (logs and sidecar, "give either --log or --sidecar"),
        (config_file and not logs, "--config.file needs --log"),
        (run_time and run_time > 366 * DAY, "--run-time must be at most a year"),
        (best and as_json, "give either --best or --json"),
        (not 0 < timeout <= 3600, "--client.timeout must be above 0, and at most 1h"),
    ):
        if wrong:
            raise click.UsageError(remedy)

    client = DaemonClient(timeout, username, password_file, ca_file)
    server = None
    if prometheus:  # its client is slow to import
        from loadvane.placement.gauges import survey
        from loadvane.prometheus.client import Prometheus
        from loadvane.prometheus.exporters import ScrapedExporters

        server = Prometheus(prometheus, warn)
    flags: dict[str, float | None] = {"run_time": run_time, "cpu": cpu, "memory": memory}
    given = {resource: value for resource, value in flags.items() if value is not None}
    estimated: Figures = {}
    if application and len(given) < len(flags):
        estimated = _estimate(application, user, logs, config_file, sidecar, client, server)
        if not any(figure.measured for figure in estimated.values()):
            warn(f"no run of {application!r} is known")
    needs = settle(given, estimated, lambda: _guess(executable) if executable else None)

    if server and not addresses:
        found, missing = survey(ScrapedExporters(server, match, node_label), needs.run_time.value)
        if not found and not missing:
            chosen = f" that --match {match} selects" if match else ""
            raise click.ClickException(f"Prometheus at {server.url} has no series of `loadvane node`{chosen}")
    else:
        found, missing = client.nodes(addresses, needs.run_time.value)
    report(needs, rank(found, needs.cpu.value, needs.memory.value, count, Random()), missing, best, as_json)


def _estimate(
    application: str,
    user: str | None,
    logs: tuple[Path, ...],
    config_file: Path | None,
    sidecar: str | None,
    client: "DaemonClient",
    prometheus: "Prometheus | None",
) -> "Figures":
    from loadvane.jobs.estimator.answer import Answer
    from loadvane.jobs.record import Job
    from loadvane.placement.client import SIDECAR_PORT, Address
    from loadvane.placement.needs import from_answer

    if sidecar:
        address, query = Address.parse(sidecar, SIDECAR_PORT), {"application": application, "user": user or ""}
        try:
            return from_answer(client.get(address, "/api/v1/estimate", query, Answer))
        except InputError as error:
            raise InputError(f"the sidecar at {address.name}: {error}") from None
    if prometheus and not logs:
        from loadvane.placement.gauges import published_needs

        return published_needs(prometheus, application)

    from loadvane.cli.jobs_replay import learn_jobs, read_jobs

    estimator = learn_jobs(read_jobs(logs), config_file, None)
    return from_answer(estimator.estimate(Job(application=application, user=user)))


def _guess(executable: str) -> "Figure | None":
    from loadvane.placement.needs import Figure
    from loadvane.programs.guess import likely_cpu

    guess = likely_cpu(executable)
    if guess.cores is None:
        warn(guess.basis)
        return None
    return Figure(guess.cores, guess.basis)
