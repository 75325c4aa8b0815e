"""Holds the arguments in manifests and units to the real command line."""

import click

from loadvane.cli.main import LazyGroup


def check_command(arguments):
    """Raises click's error unless `loadvane` would parse these arguments. Nothing is run, and no file is read."""
    command = LazyGroup()
    while isinstance(command, click.Group):
        _, command, arguments = command.resolve_command(click.Context(command), list(arguments))
    _, left_over, _ = command.make_parser(click.Context(command)).parse_args(arguments)
    assert not left_over
