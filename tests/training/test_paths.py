"""The recipe, on a few made-up rows."""

import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from harness.programs import need_module
from loadvane.forecast.paths import forecast_with_peaks, forecaster
from loadvane.forecast.paths.features import Features, joined
from loadvane.forecast.paths.network import LEVELS, Network
from loadvane.forecast.paths.window import Window
from training.paths.examples import Examples, input_names
from training.paths.real import RealSeries, training_files


@pytest.fixture
def data(tmp_path):
    """Training may read only values below 100: the last quarter and the left-out set are far above."""
    (tmp_path / "series").mkdir()
    values = np.random.default_rng(0).uniform(1, 2, (2000, 2))
    for name, rows in (("some-5m", np.vstack([values[:1500], values[1500:] * 1e9])), ("aws-5m", values * 1e9)):
        table = pd.DataFrame(rows, index=pd.Index(np.arange(2000) * 300, name="timestamp"), columns=["a", "b"])
        table.to_csv(tmp_path / "series" / f"{name}.csv.gz")
    return tmp_path


def test_the_shipped_weights_are_for_these_features():
    with (files("loadvane.forecast.paths") / "weights.npz").open("rb") as file, np.load(file) as stored:
        assert {kind: stored[f"names of {kind}"].tolist() for kind in input_names()} == input_names()


def test_training_never_reads_a_last_quarter_or_a_left_out_set(data):
    real, random = RealSeries(training_files(data)), np.random.default_rng(0)
    assert max(np.abs(real.draw(random, 300, 8064, 48)).max() for _ in range(300)) < 1000


def test_the_recipe_makes_weights_that_forecast_as_they_did_in_training(data, monkeypatch):
    torch = need_module("torch")
    from training.paths.fit import Trainable, predict

    command = ["-m", "training.paths", data, data / "weights.npz", f"--cache={data}/cache", "--examples=20"]
    subprocess.run([sys.executable, *command, "--updates=3"], check=True, cwd=Path(__file__).parents[2])
    with np.load(data / "weights.npz") as stored:
        weights = {name: stored[name].astype(np.float32) for name in stored if not name.startswith("names")}
    monkeypatch.setattr(forecaster, "shipped", lambda: Network(weights))

    history = np.random.default_rng(1).normal(size=(2, 900)).cumsum(axis=1) - 100
    window = Window(history, 300)
    features = Features(window, 48)
    parts = (
        joined(features.series_inputs),
        joined(features.knot_inputs()).mT,
        joined(features.candidates(features.knots)).mT[:, :, None],
        np.zeros(0),
        joined(features.peak_candidates()).transpose(0, 3, 2, 1),
        np.zeros(0),
    )
    with torch.no_grad():
        network = Trainable({name: torch.from_numpy(values) for name, values in weights.items()})
        paths = predict(network, Examples(*map(torch.tensor, parts)))[1].numpy()[:, :, 0]
    expected = window.centre[:, None, None] + window.scale[:, None, None] * np.sort(paths)
    said = forecast_with_peaks(history, 300, 48, LEVELS)
    np.testing.assert_allclose(said.paths[:, features.knots - 1], expected, atol=1e-3)
