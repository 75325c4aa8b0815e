"""Other weights for the paths forecaster, so that a benchmark can score sets that were left out of training."""

from pathlib import Path

import numpy as np

from loadvane.forecast.paths.network import shipped


def use_weights(path: Path) -> None:
    with np.load(path) as stored:
        shipped().parameters = {name: stored[name].astype(np.float32) for name in shipped().parameters}
