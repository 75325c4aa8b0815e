"""Tables, JSON and progress on the terminal, and files for results."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click

from loadvane.common.errors import InputError
from loadvane.common.text import printable, printable_json

_BAR_DELAY = 0.5  # seconds that work may take without a progress bar
_BAR_STEPS = 1000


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

    click.echo(printable_json(msgspec.json.encode(value)).decode())


def warn(message: str) -> None:
    click.echo(f"Warning: {printable(message)}", err=True)


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Before the work begins, so that a bad path costs no waiting, and no input is overwritten."""
    sources, taken = [path for path in inputs if path and path.exists()], set[Path]()
    for output in filter(None, outputs):
        place = output.resolve()
        if output.is_file() and any(place.samefile(path) or place.is_relative_to(path.resolve()) for path in sources):
            raise InputError(f"{output} is also an input: write to another file")
        if place in taken:
            raise InputError(f"{output} is named for two results: give each a file of its own")
        if not output.parent.is_dir():
            raise InputError(f"{output}: there is no folder {output.parent}")
        if not os.access(output if output.exists() else output.parent, os.W_OK):
            raise InputError(f"{output} cannot be written: choose another place")
        taken.add(place)


@contextmanager
def progress(label: str, total: float = 1) -> Iterator[Callable[[float], None]]:
    """Yields a function to call with each amount done. The bar shows only on a terminal, and only for long work."""
    started, done, bar = time.monotonic(), 0.0, None

    def advance(amount: float) -> None:
        nonlocal done, bar
        done += amount
        if bar is None and time.monotonic() - started > _BAR_DELAY and sys.stderr.isatty():
            bar = stack.enter_context(click.progressbar(length=_BAR_STEPS, label=label, file=sys.stderr))
        if bar is not None:
            bar.update(round(_BAR_STEPS * done / (total or 1)) - bar.pos)

    with ExitStack() as stack:
        yield advance
