"""Makes the weights of the paths forecaster. Needs PyTorch, pandas and scipy."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from .examples import Examples, make_examples
from .fit import Phase, fit, save, untrained
from .made_up import draw_made_up
from .one_offs import draw_one_off
from .real import SOURCES, RealSeries, files_of

MADE_UP = {"made-up": draw_made_up, "one-offs": draw_one_off}
SHARDS = {"borg": 3, "hosts": 6, "services": 4, "vms": 6, "clusters": 2, "made-up": 10, "one-offs": 2}  # of examples
PHASES = {"made-up": Phase(8000, 2.5e-3, 0.02), "one-offs": Phase(1200, 6e-4, 0.001)}  # by the examples that each adds


def shards_of(source: str, data: Path, cache: Path, size: int) -> Iterator[Examples]:
    draw = MADE_UP.get(source) or RealSeries(files_of(source, data)).draw
    seed = list(SHARDS).index(source) + 1
    for number in range(SHARDS[source]):
        kept = cache / f"{source}-{number}-{size}.npz"
        if not kept.exists():
            np.savez(kept, **make_examples(draw, size, [seed, number])._asdict())
        yield Examples(**np.load(kept))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.paths", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data, with series/, traces/smd/ and jobs/")
    parser.add_argument("weights", type=Path, help="the file to write")
    parser.add_argument("--cache", type=Path, required=True, help="keeps the examples; empty it when features change")
    parser.add_argument(
        "--leave-out", nargs="+", default=[], choices=SOURCES, help="sources that a benchmark is to score"
    )
    parser.add_argument("--examples", type=int, default=12_500, help="in each shard")
    parser.add_argument("--share", type=float, default=1, help="of the updates to make, for a quicker run")
    args = parser.parse_args()
    sources = [source for source in SOURCES if source not in args.leave_out]
    if missing := [source for source in sources if not files_of(source, args.data)]:
        parser.error(f"{args.data} has no files for {', '.join(missing)}: add them, or use --leave-out")

    args.cache.mkdir(exist_ok=True)
    shards = [shard for source in sources for shard in shards_of(source, args.data, args.cache, args.examples)]
    torch.set_num_threads(1)
    torch.manual_seed(0)
    network = untrained()
    for added, phase in PHASES.items():
        shards += shards_of(added, args.data, args.cache, args.examples)
        fit(network, shards, phase._replace(updates=round(phase.updates * args.share)))
    save(network, args.weights)


if __name__ == "__main__":
    main()
