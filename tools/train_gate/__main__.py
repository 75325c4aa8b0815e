"""Train the gate of `auto` on the first, third, fifth... trace of each folder, and on made-up hosts.

The other traces are never read, so that they can show how it does on hosts it has not seen.

Example: python -m tools.train_gate traces/smd traces/nab
"""

import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import click
import numpy as np

from loadvane.backtest.files import read_traces, trace_files
from loadvane.forecast.live.methods.auto import gate
from tools.train_gate.cases import Host, cases_of, joined, made_up_hosts, variants
from tools.train_gate.descent import train


def hosts(random: np.random.Generator, folders: Sequence[Path]) -> Iterator[Host]:
    for folder in folders:
        for path in list(trace_files([folder]))[::2]:
            for trace in read_traces(path, partial(print, file=sys.stderr)):
                interval = float(np.median(np.diff(trace.times)).round(1))
                rows = np.round((trace.times - trace.times[0]) / interval).astype(int)
                values = np.full((rows[-1] + 1, len(trace.signals)), np.nan)
                values[rows] = trace.values
                yield from variants(random, interval, trace.times[0], values)
    yield from made_up_hosts(random)


@click.command(help=__doc__)
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--output", type=Path, default=Path(gate.__file__).with_suffix(".npz"), help="Default: the shipped file.")
def main(folders: Sequence[Path], output: Path) -> None:
    sampling = np.random.default_rng(1)
    cases = joined([cases_of(sampling, host) for host in hosts(np.random.default_rng(0), folders)])
    np.savez(output, *train(np.random.default_rng(2), cases))
    print(f"{output}: trained on {len(cases.changes)} cases")


if __name__ == "__main__":
    main()
