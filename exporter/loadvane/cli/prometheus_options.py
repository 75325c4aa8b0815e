"""The --prometheus.* flags, and those that select and name the nodes in a Prometheus."""

import functools
from collections.abc import Callable
from typing import Any

import click

from loadvane.cli.options import DURATION, Command

_FILE = click.Path(exists=True, dir_okay=False)
_DETAILS: dict[str, dict[str, Any]] = {
    "bearer_token_file": {"type": _FILE, "help": "Log in with the token in this file."},
    "username": {"metavar": "NAME", "help": "Log in with basic auth."},
    "password_file": {"type": _FILE, "help": "The password for basic auth."},
    "header": {"metavar": "'NAME: VALUE'", "multiple": True, "help": "Send this header. Repeatable."},
    "header_file": {
        "metavar": "NAME=FILE",
        "multiple": True,
        "help": "Send a header whose value is in this file. Repeatable.",
    },
    "cert_file": {"type": _FILE, "help": "Log in with this client certificate."},
    "key_file": {"type": _FILE, "help": "Its key, unless that is in the same file."},
    "ca_file": {"type": _FILE, "help": "Trust the certificates in this file."},
    "timeout": {"type": DURATION, "help": "How long to wait for each reply.  [default: 30s]"},
    "replica_label": {
        "metavar": "NAME",
        "multiple": True,
        "help": "Series that differ only in this label are one. Repeatable.  "
        "[default: prometheus_replica, replica, __replica__]",
    },
    "allow_partial": {"is_flag": True, "default": None, "help": "Use replies that the server says are incomplete."},
}


def prometheus_options(purpose: str, *, required: bool = False) -> Callable[[Command], Command]:
    """Hands the command `prometheus: PrometheusSettings`, or None without a URL. `purpose` is the URL's help."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def start(prometheus_url: str | None, **options: Any) -> None:
            from loadvane.prometheus.settings import PrometheusSettings

            given = {name: options.pop(f"prometheus_{name}") for name in _DETAILS}
            given = {name: value for name, value in given.items() if value not in (None, ())}
            if given and prometheus_url is None:
                raise click.UsageError(f"{_flag(min(given))} needs --prometheus.url")
            try:
                settings = None if prometheus_url is None else PrometheusSettings(prometheus_url, **given)
            except ValueError as error:
                raise click.UsageError(str(error)) from None
            command(prometheus=settings, **options)

        flags = {"url": {"metavar": "URL", "required": required, "help": purpose}, **_DETAILS}
        for name, details in reversed(flags.items()):
            click.option(_flag(name), f"prometheus_{name}", **details)(start)
        return start

    return decorate


def _flag(name: str) -> str:
    return f"--prometheus.{name.replace('_', '-')}"


match_option = click.option(
    "--match", metavar="LABELS", default="", help="Which of its nodes, such as 'pool=\"batch\"'.  [default: all]"
)
node_label_option = click.option(
    "--node-label",
    metavar="NAME",
    default="node",
    show_default=True,
    help="The label that names a node. Without it, `instance` does, less its port.",
)
