"""Flags and value types that several commands share."""

import functools
import os
import pwd
import re
import signal
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from loadvane.common.units import SizeBase, parse_clock, parse_duration, parse_share, parse_size

Command = Callable[..., None]

FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
TRACE = click.Path(exists=True, path_type=Path, allow_dash=True)


def parsed(name: str, parse: Callable[[str], object]) -> Any:
    """A flag's type, from a function that raises ValueError with the cause."""

    def convert(value: object) -> object:
        try:
            return parse(value) if isinstance(value, str) else value
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    convert.__name__ = name  # click shows it in --help
    return convert


def split_list(text: str) -> tuple[str, ...]:
    """Items between commas, except the commas of `arima(8,1,0)`."""
    return tuple(item.strip() for item in re.split(r",(?![^(]*\))", text) if item.strip())


def _run_time(text: str) -> float:
    """90 and 1:30 are refused: they mean one thing to Slurm, and another to PBS."""
    return parse_clock(text) if text.count(":") == 2 else parse_duration(text, needs_unit=True)


def _user_id(text: str) -> int:
    try:
        return int(text) if text.isdecimal() else pwd.getpwnam(text).pw_uid
    except KeyError:
        raise ValueError(f"this machine has no user {text!r}: give a user's name or number") from None


DURATION = parsed("duration", parse_duration)
DURATIONS = parsed("durations", lambda text: tuple(map(parse_duration, split_list(text))))
RUN_TIME = parsed("duration", _run_time)
SIZE = parsed("size", lambda text: parse_size(text, SizeBase.BINARY))
MEMORY_LIMIT = parsed("size", lambda text: parse_size(text, SizeBase.BINARY, needs_unit=True))  # to Slurm, 4000 is MiB
USER = parsed("user", _user_id)
NAMES = parsed("names", split_list)

logs_argument = click.argument(
    "logs", metavar="LOG...", nargs=-1, required=True, type=click.Path(path_type=Path, allow_dash=True)
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
config_option = click.option("--config.file", "config_file", type=FILE, help="YAML settings.")
check_option = click.option("--config.check", "check", is_flag=True, help="Check the settings and exit.")
state_option = click.option(
    "--state.dir", "state_dir", type=FOLDER, help="Where to keep what is learned.  [default: ~/.local/state/loadvane]"
)


def _parse_miss_rate(text: str) -> float:
    from loadvane.jobs.settings import HIGHEST_MISS_RATE, LOWEST_MISS_RATE

    rate = parse_share(text)
    if not LOWEST_MISS_RATE <= rate <= HIGHEST_MISS_RATE:
        raise ValueError(f"give a share from {LOWEST_MISS_RATE:.1%} to {HIGHEST_MISS_RATE:.0%}, like 1% or 0.01")
    return rate


miss_rate_option = click.option(
    "--miss-rate",
    type=parsed("share", _parse_miss_rate),
    help="The share of jobs that may exceed the safe request.  [default: 5%]",
)


def daemon_options(default_address: str) -> Callable[[Command], Command]:
    """Adds the --web.* and --log.level flags, and hands the command a `web: WebServer` that is not listening yet."""

    def decorate(command: Command) -> Command:
        @click.option(
            "--web.listen-address",
            "addresses",
            metavar="HOST:PORT",
            multiple=True,
            default=[default_address],
            show_default=True,
            help="Where to listen; `:PORT` is every interface. Repeatable.",
        )
        @click.option(
            "--web.config.file", "web_config", type=FILE, help="TLS and basic auth, in exporter-toolkit's format."
        )
        @click.option(
            "--log.level",
            "level",
            type=click.Choice(["debug", "info", "warn", "error"]),
            default="info",
            show_default=True,
            help="The least that is logged.",
        )
        @functools.wraps(command)
        def start(addresses: tuple[str, ...], web_config: Path | None, level: str, **options: Any) -> None:
            # Until the daemon runs there is nothing to save. Not sys.exit, since an import could catch SystemExit.
            signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
            # SIGHUP is held until the daemon runs, since the config file may change just after it was first read.
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
            from loadvane.common.logs import start_logging
            from loadvane.daemons.web.server import WebServer

            start_logging(level)
            command(web=WebServer(addresses, web_config), **options)

        return start

    return decorate
