"""Changing the candidates of `auto`."""

import numpy as np
import pytest

from loadvane.forecast.live.methods.auto import candidates
from loadvane.forecast.live.methods.auto.cycles import Cycles
from loadvane.forecast.live.methods.auto.features import FeatureSource
from loadvane.forecast.live.methods.auto.gate import WEIGHTS_FILE, Gate
from tests.support.series import against_last, forecast, noise


class Logistic(FeatureSource):
    """Knows the rule of the logistic map, which no other candidate can learn."""

    candidates = ("logistic",)

    def update(self, block, features):
        value = block.values.T[:, None]
        features["logistic"] = 3.99 * value * (1 - value) - value


def test_a_candidate_that_the_gate_does_not_know_takes_over_only_where_it_is_better(monkeypatch):
    chaos, other = [0.3], 10 + noise(600)
    for _ in range(600):
        chaos.append(3.99 * chaos[-1] * (1 - chaos[-1]))
    before = against_last(chaos, (1,), first=100), against_last(other, (1,), first=100)
    monkeypatch.setattr(candidates, "SOURCES", [*candidates.SOURCES, Logistic])
    assert against_last(chaos, (1,), first=100) < 0.01 * before[0]
    assert against_last(other, (1,), first=100) == pytest.approx(before[1])


def test_the_order_of_the_sources_does_not_matter(monkeypatch):
    values = 10 + noise(300).cumsum()
    before = forecast(values, (1, 15)).shown
    monkeypatch.setattr(candidates, "SOURCES", sorted(candidates.SOURCES, key=lambda source: source is not Cycles))
    np.testing.assert_allclose(forecast(values, (1, 15)).shown, before)


@pytest.mark.parametrize(("names", "old"), [("candidates", "trend"), ("inputs", "log_age")])
def test_weights_for_other_features_are_refused_by_name(names, old):
    with np.load(WEIGHTS_FILE) as file:
        stored = dict(file)
    stored[names] = np.where(stored[names] == old, "renamed", stored[names])
    with pytest.raises(ValueError, match=r"renamed.*python -m training\.gate"):
        Gate(stored)
