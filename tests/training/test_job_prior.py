import re

import numpy as np
import pytest
from click.testing import CliRunner

from harness.programs import need_module
from loadvane.common.errors import InputError
from loadvane.jobs.estimator.estimator import Estimator
from loadvane.jobs.estimator.model import PRIOR, WEIGHING, QuantilePrediction, load_prior
from loadvane.jobs.estimator.runs import RUN_TIME
from loadvane.jobs.record import Job

recipe, fit = need_module("training.job_prior.__main__"), need_module("training.job_prior.fit")
examples, left_out = need_module("training.job_prior.examples"), need_module("benchmarks.job_left_out")


def write_log(path, spread=1):
    times = [(60, 600, 6000)[job % 3] + job % 7 * spread for job in range(200)]
    rows = (
        f"{job + 1} {job * 9000} 0 {time} 4 -1 -1 4 9000 -1 1 1 1 {job % 3 + 1} 1 1 -1 -1\n"
        for job, time in enumerate(times)
    )
    path.write_text("".join(rows))


def test_the_recipe_writes_a_prior_and_its_loss_falls(tmp_path):
    write_log(tmp_path / "site.swf")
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
    site, weights = examples.simulated_sites(2)[RUN_TIME], fit.random_weights().astype(float)
    inputs, actual, importance, _ = examples.joined([site.take(np.arange(len(site)))])
    inputs = inputs._replace(levels=inputs.levels.astype(float))
    usual = np.full(len(actual), inputs.levels.max())  # so high that every amount is below the other clips
    # The gradient ignores the clips on purpose, so jobs whose median is clipped are left out.
    prediction = QuantilePrediction(weights, inputs)
    importance = importance * (prediction.quantiles[:, 0] == prediction._mixed[:, 0])
    assert np.count_nonzero(importance) > 30

    def moved_by(step):
        moved = weights.copy()
        moved[part] += step
        return getattr(QuantilePrediction(moved, inputs), loss)(actual, importance, usual)

    _, gradient = moved_by(0)
    for step in np.random.default_rng(0).normal(size=(5, len(gradient))) * 1e-4:
        difference = (moved_by(step)[0] - moved_by(-step)[0]) / 2
        assert difference == pytest.approx(gradient @ step, abs=0.02 * np.linalg.norm(gradient) * 1e-4)


def test_no_log_of_a_site_shapes_the_prior_that_it_is_measured_with(tmp_path):
    def priors(name, spread):
        (folder := tmp_path / name).mkdir()
        write_log(folder / "EAST-A-1994.swf")
        write_log(folder / "EAST-B-1996.swf", spread)
        write_log(folder / "WEST-A-1994.swf")
        left_out.fit_priors(examples.logs_by_site(folder), folder, 2, 15)
        return {path.stem: load_prior(path) for path in folder.glob("*.npz")}

    before, after = priors("before", 1), priors("after", 30)
    assert {site: np.array_equal(before[site], after[site]) for site in before} == {"EAST": True, "WEST": False}


def test_a_prior_for_other_features_is_refused(tmp_path):
    with np.load(PRIOR) as stored:
        np.savez(tmp_path / "other.npz", **{**stored, "weighing.inputs": stored["weighing.inputs"][::-1]})
    with pytest.raises(InputError, match="other features"):
        load_prior(tmp_path / "other.npz")
