import numpy as np
import pytest

from harness.fleet import Machine, daily, steady
from loadvane.daemons.node.history import KEPT, SampleHistory, UsageHistory


def usage_of(machine):
    return machine.exporter.snapshot.usage


def assert_same(first, second):
    for ours, theirs in zip(first, second, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=2000 if ours.max() > 1e6 else 1e-5)


def test_a_step_holds_the_mean_of_its_samples_and_the_dip_of_memory():
    times = np.array([100.0, 200, 300, 400, 600, 1500])
    values = np.array([[1, 9, 0.1], [2, 3, np.nan], [3, 9, 0.3], [4, 5, 0.4], [6, 5, 0.6], [7, np.nan, 0.7]])
    usage = UsageHistory.of(times, values, 100)
    assert usage.steps.tolist() == [0, 1, 4]
    np.testing.assert_allclose(usage.means, [[2, 7, 0.2], [5, 5, 0.5], [7, np.nan, 0.7]], rtol=1e-6)
    assert usage.dips.tolist() == [4, 0, 0]


def test_a_rare_sample_stands_for_its_whole_interval_but_not_for_a_gap():
    usage = UsageHistory.of(np.array([900.0, 1800, 9000]), np.arange(9.0).reshape(3, 3), 900)
    assert usage.steps.tolist() == [0, 1, 2, 3, 4, 5, 27, 28, 29]
    assert usage.means[:, 0].tolist() == [0, 0, 0, 3, 3, 3, 6, 6, 6]


def test_four_weeks_are_kept_whatever_the_clock_does():
    def weeks(start, count):
        times = start + 300.0 * np.arange(1, count * 2016 + 1)
        return UsageHistory.of(times, np.ones((len(times), 3)), 300)

    usage = weeks(1.8e9, 3).followed_by(weeks(1.9e9, 1)).followed_by(weeks(1.7e9, 1))
    assert len(usage.steps) == KEPT
    assert np.bincount((usage.steps * 300.0 // 1e8).astype(int))[17:].tolist() == [2016, 2 * 2016, 2016]


@pytest.mark.parametrize("ending", ["stop", "crash"])
def test_a_restart_within_a_step_loses_nothing(tmp_path, ending):
    machine = Machine(tmp_path, daily(0.1, 0.9, 0, 1), days=1, ticks=7, interval=60)
    machine.exporter._save()
    machine.tick(11)
    machine.exporter.close() if ending == "stop" else machine.exporter._state.close()
    machine.start()
    machine.tick(10)
    times, values = machine.exporter.forecaster.history.rows()
    whole = times <= machine.now // 300 * 300
    assert_same(usage_of(machine), UsageHistory.of(times[whole], values[whole], 60))


def test_usage_outlives_the_samples_that_it_came_from(tmp_path):
    machine = Machine(tmp_path, steady(0.3), days=3, ticks=1)
    before, forecaster = usage_of(machine), machine.exporter.forecaster
    forecaster.history, forecaster.outlook_updater._folded = SampleHistory(3), 0
    machine.exporter.close()
    machine.start()
    assert_same(usage_of(machine), before)
