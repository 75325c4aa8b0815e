"""Makes the weights of the paths forecaster. Needs PyTorch, pandas and scipy."""

import argparse
from pathlib import Path

import numpy as np
import torch

from .examples import Examples, make_examples
from .fit import PHASES, fit, save, untrained
from .real import RealSeries, training_files

SEEDS = {"real": (0, 2, 4, 6, 8, 10), "made-up": (1, 3, 5, 7)}  # one shard of examples each


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.paths", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data, with series/ and traces/smd/")
    parser.add_argument("weights", type=Path, help="the file to write")
    parser.add_argument("--cache", type=Path, required=True, help="keeps the examples; empty it when features change")
    parser.add_argument("--examples", type=int, default=25_000, help="in each shard")
    parser.add_argument("--updates", type=int, help="in each phase, for a quick trial")
    args = parser.parse_args()
    if not (files := training_files(args.data)):
        parser.error(f"{args.data} has no series/*.csv.gz and no traces/smd/*.csv.gz")

    args.cache.mkdir(exist_ok=True)
    real, shards = RealSeries(files), []
    for kind, seeds in SEEDS.items():
        for seed in seeds:
            kept = args.cache / f"{kind}-{seed}-{args.examples}.npz"
            if not kept.exists():
                np.savez(kept, **make_examples(real if kind == "real" else None, args.examples, seed)._asdict())
            shards.append(Examples(**np.load(kept)))
    torch.set_num_threads(1)
    torch.manual_seed(0)
    network = untrained()
    for phase in PHASES:
        fit(network, shards, phase._replace(updates=args.updates or phase.updates))
    save(network, args.weights)


if __name__ == "__main__":
    main()
