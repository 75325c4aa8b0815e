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
from training.paths.clusters import cluster_series
from training.paths.examples import Examples, input_names
from training.paths.real import SOURCES, RealSeries, files_of


@pytest.fixture
def data(tmp_path):
    """Training may read only values below 100: the last three days and the left-out set are far above."""
    (tmp_path / "series").mkdir()
    values = np.random.default_rng(0).uniform(1, 2, (2400, 2))
    for name, rows in (("borg-5m", np.vstack([values[:-864], values[-864:] * 1e9])), ("aws-5m", values * 1e9)):
        table = pd.DataFrame(rows, index=pd.Index(np.arange(2400) * 300, name="timestamp"), columns=["a", "b"])
        table.to_csv(tmp_path / "series" / f"{name}.csv.gz")
    return tmp_path


def test_the_shipped_weights_are_for_these_features():
    with (files("loadvane.forecast.paths") / "weights.npz").open("rb") as file, np.load(file) as stored:
        assert {kind: stored[f"names of {kind}"].tolist() for kind in input_names()} == input_names()


def test_training_never_reads_the_days_that_are_scored_or_another_source(data):
    real, random = RealSeries(files_of("borg", data)), np.random.default_rng(0)
    assert max(np.abs(real.draw(random, 300, 8064, 48)).max() for _ in range(300)) < 1000


def test_a_job_log_becomes_mean_levels_over_each_step(tmp_path):
    jobs = [(0, 450, 900, 8, 1), (900, 0, 1800, 2, 2), (3600, 0, 10, 1, 1)]  # submit, wait, run, cores, user
    lines = [f"1 {submit} {wait} {run} {cores} -1 -1 -1 -1 -1 1 {user} -1" for submit, wait, run, cores, user in jobs]
    (tmp_path / "site.swf").write_text("\n".join(["; a comment", *lines]))
    table = cluster_series(tmp_path / "site.swf")
    assert table["cores, part 0 of 1"].tolist() == [4, 6, 2]
    assert table["waiting, part 0 of 1"].tolist() == [0.5, 0, 0]
    assert table["submitted, part 0 of 1"].tolist() == [1, 1, 0]


def test_the_recipe_makes_weights_that_forecast_as_they_did_in_training(data, monkeypatch):
    torch = need_module("torch")
    from training.paths.fit import Trainable, predict

    command = ["-m", "training.paths", data, data / "weights.npz", f"--cache={data}/cache", "--examples=20"]
    command += ["--share=0.0005", "--leave-out", *(source for source in SOURCES if source != "borg")]
    subprocess.run([sys.executable, *command], check=True, cwd=Path(__file__).parents[2])
    with np.load(data / "weights.npz") as stored:
        weights = {name: stored[name].astype(np.float32) for name in stored if not name.startswith("names")}
    monkeypatch.setattr(forecaster, "shipped", lambda: Network(weights))

    history = np.random.default_rng(1).normal(size=(2, 900)).cumsum(axis=1) - 100
    window = Window(history, 300)
    features = Features(window, 48, without_jumps=True)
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
