"""Tables, JSON and progress on the terminal."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

import click

from loadvane.common.text import printable

_PATIENCE = 0.5  # seconds that work may take without a progress bar


def print_table(head: Sequence[str], rows: Iterable[Sequence[object]], align: str = "<") -> None:
    """`align` has `<` or `>` for the first columns; the rest go right. None prints as a dash."""
    lines = [["-" if cell is None else printable(str(cell)) for cell in row] for row in (head, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    sides = align.ljust(len(head), ">")
    for number, line in enumerate(lines):
        text = "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(line, sides, widths, strict=True))
        click.secho(text.rstrip(), bold=number == 0 or None)


def print_json(value: object) -> None:
    """One line. NaN prints as null."""
    import msgspec

    click.echo(msgspec.json.encode(value).decode())


def warn(message: str) -> None:
    click.echo(f"Warning: {printable(message)}", err=True)


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with each amount done. The bar shows only on a terminal, and only for long work."""
    started, unshown, bar = time.monotonic(), 0, None

    def advance(amount: int) -> None:
        nonlocal unshown, bar
        unshown += amount
        if bar is None and time.monotonic() - started > _PATIENCE and sys.stderr.isatty():
            bar = stack.enter_context(click.progressbar(length=total, label=label, file=sys.stderr))
        if bar is not None:
            bar.update(unshown)
            unshown = 0

    with ExitStack() as stack:
        yield advance
