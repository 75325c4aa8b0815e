import re

import numpy as np
import pytest
from click.testing import CliRunner

from harness.programs import need_module
from loadvane.common.errors import InputError
from loadvane.jobs.estimator.estimator import Estimator
from loadvane.jobs.estimator.learning import targets
from loadvane.jobs.estimator.model import PRIOR, WEIGHING, QuantilePrediction, load_prior
from loadvane.jobs.estimator.runs import RUN_TIME
from loadvane.jobs.record import Job
from training.job_prior.simulated_sites import simulated_site

recipe, fit = need_module("training.job_prior.__main__"), need_module("training.job_prior.fit")


def test_the_recipe_writes_a_prior_and_its_loss_falls(tmp_path):
    times = [(60, 600, 6000)[job % 3] + job % 7 for job in range(200)]
    rows = (
        f"{job + 1} {job * 9000} 0 {time} 4 -1 -1 4 9000 -1 1 1 1 {job % 3 + 1} 1 1 -1 -1\n"
        for job, time in enumerate(times)
    )
    (tmp_path / "site.swf").write_text("".join(rows))
    output = tmp_path / "prior.npz"
    arguments = [str(tmp_path), f"--output={output}", "--simulated-sites=3", "--steps=90"]
    result = CliRunner().invoke(recipe.main, arguments, catch_exceptions=False)
    first, last = map(float, re.findall(r"([\d.]+) in the", result.output))
    assert last < first
    estimator = Estimator(prior=load_prior(output))
    estimator.learn([Job(application="align", run_time=600)] * 5)
    assert estimator.estimate(Job(application="align")).needs["run_time"].estimate == pytest.approx(600)


@pytest.mark.parametrize(("loss", "part"), [("crps", slice(WEIGHING.size)), ("pinball", slice(WEIGHING.size, None))])
def test_each_gradient_matches_finite_differences(loss, part):
    examples = fit.Examples.of(simulated_site(1, 400), 200)
    features = examples.features(np.arange(200))
    inputs, weights = features.inputs(RUN_TIME), fit.random_weights().astype(float)
    actual, importance = targets(features, inputs, RUN_TIME)
    # The gradient ignores the clips on purpose, so jobs whose median is clipped are left out.
    prediction = QuantilePrediction(weights, inputs)
    importance = importance * (prediction.quantiles[:, 0] == prediction._mixed[:, 0])
    assert np.count_nonzero(importance) > 30

    def moved_by(step):
        moved = weights.copy()
        moved[part] += step
        # A high usual level keeps every amount below the other clips.
        return getattr(QuantilePrediction(moved, inputs), loss)(actual, importance, inputs.levels.max())

    _, gradient = moved_by(0)
    for step in np.random.default_rng(0).normal(size=(5, len(gradient))) * 1e-4:
        difference = (moved_by(step)[0] - moved_by(-step)[0]) / 2
        assert difference == pytest.approx(gradient @ step, abs=0.02 * np.linalg.norm(gradient) * 1e-4)


def test_a_prior_for_other_features_is_refused(tmp_path):
    with np.load(PRIOR) as stored:
        np.savez(tmp_path / "other.npz", **{**stored, "weighing.inputs": stored["weighing.inputs"][::-1]})
    with pytest.raises(InputError, match="other features"):
        load_prior(tmp_path / "other.npz")
