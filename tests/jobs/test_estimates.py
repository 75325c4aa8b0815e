"""The estimator, through its public calls."""

import math
import sqlite3
import statistics

import msgspec
import numpy as np
import pytest

from loadvane.common.errors import InputError
from loadvane.jobs.advice.advisor import Advisor
from loadvane.jobs.estimator.estimator import Estimator
from loadvane.jobs.estimator.model import load_prior
from loadvane.jobs.estimator.network import DenseNetwork
from loadvane.jobs.estimator.sqlite_store import SqliteRunStore
from loadvane.jobs.estimator.store import LEARNER_KEY, PROGRESS_KEY, WEIGHTS_KEY
from loadvane.jobs.history.job_history import JobHistory
from loadvane.jobs.record import Job
from loadvane.jobs.settings import METHODS, EstimateSettings

GIB = 2.0**30


def runs(count, application="align", run_time=600.0, **fields):
    return [Job(application=application, run_time=run_time, **fields) for _ in range(count)]


def taught(jobs, **settings):
    estimator = Estimator(EstimateSettings(**settings))
    estimator.learn(jobs)
    return estimator


def need(estimator, resource="run_time", application="align", **fields):
    return Advisor(estimator).advise(Job(application=application, **fields)).needs[resource]


@pytest.mark.parametrize(
    "asked", [{"requested_time": 2700, "requested_memory": 3.5 * GIB, "cpus": 5}, {"requested_time": 1500}]
)
def test_a_lower_request_does_not_shrink_a_job_that_has_always_been_alike(asked):
    usual = {"requested_time": 86_400, "requested_memory": 32 * GIB, "cpus": 16, "memory": 3 * GIB}
    estimator = taught([runs(1, run_time=1700.0 + n * 37 % 200, cpu_time=7200, **usual)[0] for n in range(40)])
    time, memory = need(estimator, **asked), need(estimator, "memory", **asked)
    assert 1700 <= time.estimate <= 1900 <= time.upper
    assert memory.upper >= memory.estimate == pytest.approx(3 * GIB, rel=0.01)
    assert time.given_is_low == (asked["requested_time"] == 1500)
    assert need(estimator, requested_time=60).given_is_low


def test_advice_that_is_taken_does_not_feed_on_itself():
    chance, estimator, missed = np.random.default_rng(0), Estimator(), []
    for number in range(100):
        limit = need(estimator).upper if number >= 40 else 86_400
        replay = estimator.learn(runs(1, run_time=1800 * chance.lognormal(0, 0.3), requested_time=limit))
        missed.append(replay.used[0, 0] > replay.upper[0, 0])
        assert number < 40 or 1200 < replay.chosen[0, 0] < 2700
    assert sum(missed[40:]) <= 6


def busy_site(count, seed=1):
    """Overlapping jobs of thirty applications, in order of submission."""
    rng = np.random.default_rng(seed)
    levels, jobs = rng.normal([6, 20], 1, (30, 2)), []
    for number in range(count):
        kind, submit = int(rng.integers(30)), 1.7e9 + 60.0 * number
        run_time, memory = np.exp(levels[kind] + rng.normal(0, [0.4, 0.2])).tolist()
        times = {"submit_time": submit, "end_time": submit + run_time}
        name = f"{chr(97 + kind % 26)}{'x' * (kind // 26)}tool"
        jobs.append(Job(application=name, user=f"u{kind % 7}", cpus=2, run_time=run_time, memory=memory, **times))
    return jobs


def test_the_paper_s_methods_follow_their_definitions():
    times = [100.0 + 7 * (n * 5 % 16) for n in range(15)] + [20.0]
    ignored = runs(3, run_time=5.0) + runs(3, run_time=9999.0, status="failed")
    jobs = [Job(application="align", run_time=time) for time in times] + ignored
    found = {method: need(taught(jobs, method=method)).estimate for method in METHODS[1:]}
    assert found["mean"] == pytest.approx(statistics.mean(times))
    assert found["median"] == statistics.median(times)
    assert found["max"] == max(times)
    assert found["confidence"] == pytest.approx(statistics.mean(times) + 1.96 * statistics.stdev(times) / 4, rel=1e-4)
    padded = need(taught(jobs, method="max", max_plus_deviation=True))
    assert padded.estimate == pytest.approx(max(times) + statistics.stdev(times))
    assert padded.upper >= padded.estimate


def test_the_decayed_maximum_falls_until_a_run_comes_near_it():
    jobs = runs(10, run_time=1000.0) + runs(5, run_time=100.0)
    assert need(taught(jobs, method="decayed_max")).estimate == pytest.approx(1000 * math.exp(-0.02 * 5))
    assert need(taught(jobs + runs(1, run_time=900.0), method="decayed_max")).estimate == 1000


def test_the_median_of_a_long_history_stays_close():
    times = np.random.default_rng(0).uniform(100, 200, 2500).tolist()
    jobs = [Job(application="align", run_time=time) for time in times]
    assert need(taught(jobs, method="median")).estimate == pytest.approx(statistics.median(times), rel=0.02)


def test_the_paper_s_methods_wait_for_fifteen_runs():
    early = need(taught(runs(14), method="mean"))
    assert early.estimate is None
    assert "15 successful runs" in early.explanation
    assert need(taught(runs(15), method="mean")).estimate == 600


def test_the_most_specific_method_wins():
    own = {"align": {"method": "mean", "cpu": "median"}}
    settings = EstimateSettings(resources={"memory": "max"}, applications=own)
    chosen = [settings.method_for(name, resource) for name in ("align", "sort") for resource in ("memory", "cpu")]
    assert chosen == ["mean", "median", "max", "auto"]


@pytest.mark.parametrize("method", ["auto", "mean"])
def test_run_time_is_scaled_by_node_speed(method):
    jobs = runs(8, run_time=300.0, host="fast1", memory=GIB) + runs(8, host="plain", memory=GIB)
    estimator = taught(jobs, method=method, node_speeds={"fast*": 2, "fast9": 4})
    times = [need(estimator, host=host).estimate for host in (None, "fast2", "fast9")]
    assert times == pytest.approx([600, 300, 150])
    assert need(estimator, "memory", host="fast9").estimate == pytest.approx(GIB)


def test_one_run_gives_an_answer_with_a_wider_bound():
    first, settled = need(taught(runs(1))), need(taught(runs(30)))
    assert first.estimate == pytest.approx(600) == settled.estimate
    assert first.upper > 1.2 * settled.upper > 1.2 * 600
    assert (first.basis, first.runs) == ("application", 1)


def pipeline(repeats, seed=0):
    """Runs of a pipeline whose tasks are nearly alike each time, under one stock request."""
    rng, jobs = np.random.default_rng(seed), []
    stock = {"cpus": 6, "requested_time": 28_800, "requested_memory": 36 * GIB}
    processes = dict(
        zip(("trim", "align", "sort", "count", "plot"), rng.normal([5, 20, 0.5], 0.7, (5, 3)), strict=True)
    )
    for repeat in range(repeats):
        for name, usual in processes.items():
            run_time, memory, cores = np.exp(usual + rng.normal(0, 0.02, 3)).tolist()
            used = {"run_time": run_time, "memory": memory, "cpu_time": cores * run_time}
            submit = 1.7e9 + 3600 * len(jobs)
            jobs.append(Job(application=name, arguments=(f"s{repeat}",), submit_time=submit, **used, **stock))
    return jobs


def test_on_runs_that_are_nearly_alike_the_bound_wastes_less_than_the_peak_and_15_percent():
    replay = Estimator().learn(pipeline(40))
    used, upper = replay.used[:, 1].reshape(40, 5), replay.upper[:, 1].reshape(40, 5)
    assert (upper[3:] < 1.15 * np.maximum.accumulate(used)[2:-1]).all()
    assert np.mean(used[3:] > upper[3:]) <= 0.055


def test_other_applications_do_not_pull_memory_below_a_few_short_runs_that_are_alike():
    def task(name, sample, memory):
        stock = {"cpus": 6, "requested_time": 21_600, "requested_memory": 36 * GIB}
        return Job(application=name, arguments=(f"s{sample}",), run_time=6.0, memory=memory, **stock)

    others = [task(name, n, GIB / 4 + n * 2**20) for n in range(12) for name in ("trim", "sort", "count")]
    estimator = taught(others + [task("dedup", n, (12 + n / 10) * GIB) for n in range(3)])
    assert estimator.estimate(task("dedup", 5, None)).needs["memory"].estimate >= 11.99 * GIB


def test_runs_that_are_alike_do_not_cap_a_job_that_is_plainly_another():
    alike = runs(3, memory=GIB, requested_memory=2 * GIB, input_size=GIB, arguments=("small",))
    estimator = taught(alike)
    assert need(estimator, "memory").upper < 1.15 * GIB
    assert estimator.estimate(Job(application="align"), 0.01).needs["memory"].upper > 1.15 * GIB
    for other in {"requested_memory": 16 * GIB}, {"input_size": 8 * GIB}, {"arguments": ("large",)}:
        assert need(estimator, "memory", **other).upper > 1.15 * GIB, other


def test_on_runs_that_are_nearly_alike_the_estimate_is_as_good_as_the_median():
    replay = Estimator().learn(pipeline(60))
    errors = np.abs(replay.estimates / replay.used[..., None] - 1)[15 * 5 :, :3].mean(axis=0)
    assert (errors[:, METHODS.index("auto")] <= 1.01 * errors[:, METHODS.index("median")]).all(), errors[:, [0, 2]]


def test_one_earlier_run_of_a_sample_outweighs_the_runs_of_many_others():
    times = [70.0 if sample % 4 == 0 else 4.0 for sample in range(60)]
    estimator = taught([runs(1, run_time=time, arguments=(f"bin-{n}",))[0] for n, time in enumerate(times)])
    assert [need(estimator, arguments=(f"bin-{n}",)).estimate for n in (0, 1)] == pytest.approx([70, 4], rel=0.32)


def test_very_short_runs_do_not_lower_the_cores_of_a_long_one():
    short = runs(12, run_time=3.0, cpu_time=3.0, arguments=("empty",))
    estimator = taught(runs(4, run_time=90.0, cpu_time=360.0, arguments=("full",)) + short)
    assert need(estimator, "cpu", arguments=("other",)).estimate == pytest.approx(4)
    assert need(estimator, "cpu", arguments=("empty",)).estimate == pytest.approx(1)


def test_very_short_runs_teach_too():
    assert need(taught(runs(5, run_time=2.0) + runs(5, "sort"))).estimate == pytest.approx(2, rel=0.1)


def test_numbered_names_are_kin_and_others_are_not():
    jobs = [job for n in range(18) for job in runs(1, f"align_{n}") + runs(1, f"sort_{n}", 30.0)]
    estimator = taught(jobs)
    found = need(estimator, application="align_18")
    assert (found.estimate, found.basis) == (pytest.approx(600), "similar_name")
    assert estimator.estimate(Job(application="blast")).needs == {}


def test_a_generic_name_does_not_make_jobs_alike():
    estimator = taught(runs(20, "bash", 9000.0, user="ann") + runs(20, "sort", 60.0, user="bob"))
    found = need(estimator, application="bash", user="bob")
    assert (found.estimate, found.basis) == (pytest.approx(60), "user")
    assert estimator.estimate(Job(application="bash", user="eve")).needs == {}


def test_arguments_in_any_order_tell_runs_apart():
    estimator = taught((runs(1, arguments=("-x", "deep")) + runs(1, run_time=40.0, arguments=("-x", "quick"))) * 10)
    assert need(estimator, arguments=("deep", "-x")).estimate == pytest.approx(600, rel=0.05)
    assert need(estimator, arguments=("quick", "-x")).estimate == pytest.approx(40, rel=0.05)
    assert need(estimator).upper >= 600


def test_a_larger_input_than_ever_needs_more_than_ever():
    sizes = np.random.default_rng(0).uniform(1, 8, 40).tolist()
    estimator = taught([Job(application="align", run_time=100 * size, input_size=size * GIB) for size in sizes])
    assert need(estimator, input_size=3 * GIB).estimate == pytest.approx(300, rel=0.1)
    assert need(estimator, input_size=16 * GIB).estimate == pytest.approx(1600, rel=0.3)


@pytest.mark.parametrize("method", ["auto", "median"])
def test_a_run_killed_for_memory_raises_memory_and_leaves_time(method):
    kill = runs(1, run_time=20.0, memory=3 * GIB, requested_memory=4 * GIB, status="out_of_memory")
    estimator = taught(runs(20, memory=GIB) + kill, method=method)
    assert need(estimator, "memory").request > 4 * GIB
    assert "killed" in need(estimator, "memory").reason
    assert need(estimator).estimate == pytest.approx(600)


def test_a_timeout_raises_the_time():
    assert need(taught(runs(20) + runs(1, run_time=900.0, requested_time=900.0, status="timeout"))).upper > 1200


def test_the_latest_timeout_raises_the_estimate_only_if_timeouts_have_not_come_and_gone_before():
    timeout = runs(1, run_time=900.0, requested_time=900.0, status="timeout")
    assert need(taught(runs(20) + timeout)).estimate > 900
    routine = need(taught(runs(10) + timeout + runs(10) + timeout))
    assert routine.estimate == pytest.approx(600, rel=0.05)
    assert routine.upper > 1200


def test_failures_neither_teach_nor_hide_what_came_before():
    estimator = taught(runs(3) + runs(200, run_time=20.0, status="failed"))
    assert need(estimator).estimate == pytest.approx(600)
    assert estimator.estimate(Job(application="align")).runs == 203


def test_a_resource_that_only_old_runs_recorded_is_still_answered():
    assert need(taught(runs(15, memory=GIB) + runs(600)), "memory").estimate == pytest.approx(GIB)


def test_the_user_s_own_figure_is_kept():
    found = need(taught(runs(20)), requested_time=50.0)
    assert (found.given, found.request) == (50, 50)
    assert found.upper >= 600


def test_bounds_are_missed_at_the_rate_that_was_set():
    jobs = busy_site(2500)
    for rate, least, most in (0.05, 0.025, 0.06), (0.01, 0.001, 0.016):
        for score in taught(jobs, miss_rate=rate).scores.bounds():
            assert least < score.miss_rate < most, (rate, score)
    with pytest.raises(InputError, match="miss rate"):
        Estimator().estimate(jobs[0], 0.9)


def test_the_totals_are_those_of_the_predictions():
    estimator = Estimator()
    replay = estimator.learn(runs(15, run_time=100.0) + runs(1, run_time=50.0, requested_time=200.0) + runs(1))
    score = next(score for score in estimator.scores.errors() if score.method == "max")
    assert (score.jobs, score.absolute_error, score.relative_error) == (2, 275, 550 / 650)
    assert (score.share_too_high, score.share_too_low) == (0.5, 0.5)
    ours, theirs = estimator.scores.bounds()
    assert (ours.jobs, ours.missed) == (16, (replay.used > replay.upper).sum())
    assert (theirs.jobs, theirs.miss_rate, theirs.waste) == (1, 0, 3)


def test_no_estimate_depends_on_a_job_that_had_not_ended():
    jobs = busy_site(500)
    now = jobs[400].submit_time
    altered = [
        msgspec.structs.replace(job, run_time=job.run_time * 3, end_time=job.end_time + job.run_time * 2)
        if job.end_time > now
        else job
        for job in jobs
    ]
    seen = []
    for replay in Estimator().learn(jobs), Estimator().learn(altered):
        order = np.argsort([job.submit_time for job in replay.jobs])[:400]
        seen.append(np.dstack([replay.estimates, replay.upper])[order])
    np.testing.assert_allclose(*seen, rtol=1e-6)


def test_a_live_log_with_restarts_gives_a_replay_s_numbers():
    whole = Estimator()
    replay = whole.learn(busy_site(1200))
    database, parts = sqlite3.connect(":memory:"), []
    for start, stop in (0, 1), (1, 50), (50, 51), (51, 1100), (1100, 1200):
        live = Estimator(store=SqliteRunStore(database))
        parts.append(live.learn(replay.jobs[start:stop]))
    for name in "estimates", "upper":
        joined = np.concatenate([getattr(part, name) for part in parts])
        np.testing.assert_allclose(joined, getattr(replay, name), rtol=1e-4)
    np.testing.assert_allclose(live.scores.totals, whole.scores.totals, rtol=1e-4)
    last = replay.jobs[-1]
    asked = need(live, application=last.application, user=last.user, cpus=2, submit_time=last.submit_time)
    assert (asked.estimate, asked.upper) == pytest.approx((replay.chosen[-1, 0], replay.upper[-1, 0]), rel=1e-4)


def test_learning_without_scores_leads_to_the_same_answers():
    jobs, unscored = busy_site(3200), Estimator()
    unscored.learn_unscored(jobs[:1])
    unscored.learn_unscored(jobs[1:])
    scored = taught(jobs[:1])
    scored.learn(jobs[1:])
    asked = [Job(application=job.application, user=job.user) for job in jobs[:20]]
    ours, theirs = (
        [(need.estimate, need.upper) for answer in estimator.estimate_each(asked) for need in answer.needs.values()]
        for estimator in (unscored, scored)
    )
    assert len(ours) == 2 * len(asked)
    np.testing.assert_allclose(ours, theirs, rtol=1e-5)


def test_old_runs_give_the_same_estimate_after_a_restart_and_none_once_forgotten():
    store = SqliteRunStore(sqlite3.connect(":memory:"))
    before = Estimator(store=store)
    before.learn([Job(application="align", memory=2 * GIB, end_time=1e6 + n) for n in range(40)] + busy_site(100))
    after = Estimator(store=store)
    assert need(after, "memory") == need(before, "memory")
    assert need(after, "memory").estimate == pytest.approx(2 * GIB)
    store.forget(1e9)
    forgotten = after.estimate(Job(application="align"))
    assert (forgotten.runs, forgotten.needs) == (0, {})


def test_damaged_weights_are_refused():
    database = sqlite3.connect(":memory:")
    Estimator(store=SqliteRunStore(database)).learn(runs(300))
    database.execute("UPDATE estimator_state SET value = substr(value, 1, 1000) WHERE length(value) > 100000")
    with pytest.raises(InputError, match="damaged"):
        Estimator(store=SqliteRunStore(database))


def test_a_history_that_is_refused_is_closed(tmp_path):
    history = JobHistory(tmp_path / "jobs.sqlite", EstimateSettings())
    history.estimator.store.put(PROGRESS_KEY, b"damaged")
    history.close()
    with pytest.raises(InputError) as refusal:  # its traceback keeps the History alive
        JobHistory(tmp_path / "jobs.sqlite", EstimateSettings())
    assert "damaged" in str(refusal.value)
    assert [path.name for path in tmp_path.iterdir()] == ["jobs.sqlite"]  # an open one has a journal beside it


def test_weights_of_another_model_restart_from_the_prior_and_the_history_stays():
    database, jobs = sqlite3.connect(":memory:"), busy_site(1100)
    Estimator(store=SqliteRunStore(database), prior=load_prior() * 0.5).learn(jobs[:600])
    for table, key in ("state", LEARNER_KEY), ("recorded", WEIGHTS_KEY):
        database.execute(f"UPDATE estimator_{table} SET value = substr(value, 1, 1000) WHERE key = ?", (key,))
    upgraded = Estimator(store=SqliteRunStore(database))
    name = jobs[0].application
    times = [job.run_time for job in jobs[:600] if job.application == name]
    assert upgraded.estimate(Job(application=name)).runs == len(times)
    assert min(times) <= need(upgraded, application=name).estimate <= max(times)
    upgraded.learn(jobs[600:])
    assert need(Estimator(store=SqliteRunStore(database)), application=name) == need(upgraded, application=name)


def test_extreme_figures_leave_later_estimates_sound():
    rng = np.random.default_rng(0)
    fields = "run_time", "memory", "cpu_time", "requested_time", "requested_memory", "input_size", "submit_time"
    amounts = [None, 0.0, 1e-9, 1.0, 1e18]
    odd = [Job(application="odd", **{name: amounts[rng.integers(5)] for name in fields}) for _ in range(200)]
    estimator = taught(odd)
    estimator.learn(runs(20))
    assert need(estimator).estimate == pytest.approx(600)
    assert 600 < need(estimator).upper < 6000


def test_the_network_s_gradient_is_its_slope():
    rng, network = np.random.default_rng(0), DenseNetwork(4, 5, 3, 2)
    weights, inputs, slope = rng.normal(size=network.size), rng.normal(size=(3, 4, 6)), rng.normal(size=(3, 2, 6))
    losses = [(network.forward(w, inputs)[-1] * slope).sum() for w in (weights, *weights + np.eye(network.size) * 1e-6)]
    found = network.gradient(weights, network.forward(weights, inputs), slope)
    np.testing.assert_allclose(found, (np.array(losses[1:]) - losses[0]) / 1e-6, atol=1e-3)
