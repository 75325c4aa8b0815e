"""Flags that say which exporters in a Prometheus are meant, and what they are called."""

import click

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
