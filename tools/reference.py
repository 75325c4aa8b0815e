"""Writes the reference pages that are made from the code: python -m tools.reference"""

import copy
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

import click

from loadvane.cli.main import main
from loadvane.daemons.node.metrics import NodeMetrics
from loadvane.daemons.node.settings import Group, NodeSettings
from loadvane.daemons.process import ReloadStatus, process_families

DOCS = Path(__file__).parents[1] / "docs"
_NOTICE = "<!-- Made by `make docs` from the code. -->"

_COMMANDS = """# Commands

Bad usage or input exits with 2. Durations are written like `15s`, `1h30m` or `14d`, and sizes like `512M` or `4GiB`.
"""
_METRICS = """# The exporter's metrics

The [sidecar](sidecar.md#metrics) and the [watcher](placement.md#trimaran) have their own.

- `signal` is `load_avg`, `free_mem` or `cpu_idle`. Values are in that signal's unit, and errors in its square.
- `horizon` and `window` read like `5m` or `1h`. `method` is one of the [methods](methods.md).
- What is unknown has no series: it is never 0 or NaN. Errors appear once a forecast has fallen due.
- The setting [`publish`](configuration.md) chooses among the groups.

How much of the last value's error is left by each method, over the last day:

```promql
increase(loadvane_forecast_squared_error_total[1d])
  / ignoring (method) group_left increase(loadvane_forecast_squared_error_total{method="last"}[1d])
```
"""


def commands(parent: click.Context | None = None) -> Iterator[click.Context]:
    """Every command that does something, in the order of --help."""
    parent = parent or click.Context(main, info_name="loadvane", terminal_width=110)
    for name in parent.command.list_commands(parent):
        command = parent.command.get_command(parent, name)
        context = click.Context(command, parent, name)
        yield from commands(context) if isinstance(command, click.Group) else [context]


def _help(context: click.Context) -> str:
    """Without the line for --help itself, which click spells as the command's first caller asked."""
    command = copy.copy(context.command)
    command.add_help_option = False
    return command.get_help(context)


def commands_page() -> str:
    sections = [f"## {each.command_path}\n\n```text\n{_help(each)}\n```\n" for each in commands()]
    return "\n".join([_NOTICE, _COMMANDS, *sections])


def metrics_page() -> str:
    def families(*publish: Group) -> list:
        return NodeMetrics(NodeSettings(publish=publish), sources=["any"]).families()

    always = [*families(), ReloadStatus().family, *process_families()]
    groups = {"Always published": always}
    for group in get_args(Group):
        groups[f"Group `{group}`"] = [each for each in families(group) if each.name not in {f.name for f in always}]
    lines = [_NOTICE, _METRICS]
    for title, members in groups.items():
        lines += [f"## {title}\n", "| Metric | Labels | Meaning |", "|---|---|---|"]
        for family in members:
            labels = ", ".join(f"`{name}`" for name in family.labels[0])
            lines.append(f"| `{family.name}` | {labels} | {family.help} |")
        lines.append("")
    return "\n".join(lines)


PAGES = {DOCS / "commands.md": commands_page, DOCS / "metrics.md": metrics_page}

if __name__ == "__main__":
    for path, page in PAGES.items():
        path.write_text(page())
