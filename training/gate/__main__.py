"""Train the gate of `auto` on the first, third, fifth... trace of each folder, and on made-up hosts.

The other traces are never read, so that they can show how it does on hosts it has not seen.

Example: python -m training.gate traces/smd traces/nab
"""

import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import click
import numpy as np

from loadvane.backtest.files import read_traces, trace_files
from loadvane.forecast.live.methods.auto.candidates import candidate_names
from loadvane.forecast.live.methods.auto.gate import WEIGHTS_FILE, GateInputs
from training.gate.cases import Host, cases_of, joined, synthetic_hosts, variants
from training.gate.fit import fit


def hosts(random: np.random.Generator, folders: Sequence[Path], synthetic: int) -> Iterator[Host]:
    for folder in folders:
        for path in list(trace_files([folder]))[::2]:
            for trace in read_traces(path, partial(print, file=sys.stderr)):
                interval = float(np.median(np.diff(trace.times)).round(1))
                rows = np.round((trace.times - trace.times[0]) / interval).astype(int)
                values = np.full((rows[-1] + 1, len(trace.signals)), np.nan)
                values[rows] = trace.values
                yield from variants(random, interval, trace.times[0], values)
    yield from synthetic_hosts(random, synthetic)


@click.command(help=__doc__)
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--output", type=Path, default=WEIGHTS_FILE, help="Default: the shipped file.")
@click.option("--synthetic-hosts", "synthetic", type=click.IntRange(0), default=800, show_default=True)
@click.option("--steps", type=click.IntRange(10), default=16_000, show_default=True, help="Of gradient descent.")
def main(folders: Sequence[Path], output: Path, synthetic: int, steps: int) -> None:
    sampling, names = np.random.default_rng(1), candidate_names()
    cases = joined([cases_of(sampling, host) for host in hosts(np.random.default_rng(0), folders, synthetic)])
    weights, losses = fit(cases, steps)
    np.savez_compressed(output, inputs=GateInputs(names).names, candidates=names, **weights)
    first, last = np.mean(losses[: steps // 10]), np.mean(losses[-(steps // 10) :])
    print(f"{output}: {len(cases.changes)} cases; loss {first:.3f} in the first tenth, {last:.3f} in the last")


if __name__ == "__main__":
    main()
