"""The method and the backtest, through `loadvane rightsize` on trace files."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from harness.browser import flaws
from loadvane.cli.main import main
from loadvane.kubernetes.owners import Workload
from loadvane.rightsize.advice import advise
from loadvane.rightsize.backtest import backtest, krr_rule, vpa_rule
from loadvane.rightsize.containers import ContainerRecord, OomKill, Resources
from loadvane.rightsize.demand import memory_demands
from loadvane.rightsize.patches import write_patches
from loadvane.rightsize.usage import Samples, Usage

DAY, MIB, GIB = 86_400, 2**20, 2**30
HOSTILE = "<img src=x onerror=alert(1)></script>\x1b[2J"


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(columns, days=14, step=300, name="t.csv"):
    """Each column is a number, or a function of the days until the end."""
    ago = np.arange(step - days * DAY, 1, step)
    values = [np.broadcast_to(one(ago / DAY) if callable(one) else one, ago.shape) for one in columns.values()]
    rows = np.column_stack([1_700_000_100 + ago, *values])
    np.savetxt(name, rows, "%.12g", ",", header=",".join(["timestamp", *columns]), comments="")


def noisy(level, spread):
    return lambda days: level * np.random.default_rng(0).lognormal(0, spread, len(days))


def run(*arguments, code=0):
    done = CliRunner().invoke(main, ["rightsize", *arguments], catch_exceptions=False)
    assert done.exit_code == code, done.stderr
    return done


def advice(*arguments):
    return {row["name"]: row for row in json.loads(run(*arguments or ["t.csv"], "--json").stdout)["workloads"]}


def record(memory, cpu=0.5, **known):
    usage = Usage(Samples(np.full(len(memory), cpu, float), 3600), Samples(np.array(memory, float), 3600))
    return ContainerRecord("main", usage, Workload("", "shop", "Deployment", "web"), **known)


def test_the_margin_follows_the_noise_and_not_a_daily_cycle():
    daily = lambda days: GIB * (1 + 0.5 * np.sin(2 * np.pi * days))  # noqa: E731
    write({"calm.memory": noisy(GIB, 0.002), "daily.memory": daily, "wild.memory": noisy(GIB, 0.5)})
    found = advice()
    margins = {name: row["memory_limit"] / row["memory_peak"] for name, row in found.items()}
    assert 1.15 <= margins["calm"] < 1.2
    assert 1.15 <= margins["daily"] < 1.3
    assert 3 < margins["wild"] < 5
    assert all(row["memory_request"] < row["memory_limit"] for row in found.values())


def test_a_week_of_growth_fits_in_the_advice():
    write({"a.memory": lambda days: GIB * (3 + days / 7), "a.cpu": lambda days: 3 + days / 7})
    assert 4 * GIB < advice()["a"]["memory_limit"] < 5.2 * GIB
    assert 3.6 < advice()["a"]["cpu_request"] < 4.3


@pytest.mark.parametrize("limit", [2 * GIB, None])
@pytest.mark.parametrize(("restarted_every", "finding"), [(24, "possible_leak"), (1000, "growing")])
def test_a_leak_gets_no_lower_limit_and_no_new_one_even_if_restarts_hide_it(restarted_every, finding, limit):
    hours = np.arange(8 * 24)
    memory = (200 + 3 * (hours % restarted_every)) * noisy(MIB, 0.002)(hours)
    [found] = advise([record(memory, present=Resources(0.5, None, GIB, limit))], DAY)
    assert (found.findings, found.advised.memory_limit) == ([finding], limit)


@pytest.mark.parametrize(("rise", "findings"), [(100, ["growing"]), (2, [])])
def test_a_few_nightly_runs_that_grow_fast_keep_their_limit(rise, findings):
    hours = np.arange(4 * 24)
    memory = np.where(hours % 24 == 2, 1000 + rise * (hours // 24), np.nan) * MIB
    [found] = advise([record(memory, present=Resources(0.5, None, GIB, 4 * GIB))], 3 * DAY)
    assert (found.findings, found.advised.memory_limit == 4 * GIB) == (findings, bool(findings))


def test_a_daily_cycle_noise_and_runs_that_fill_up_are_no_leak():
    hours = np.arange(8 * 24)
    runs = np.where(hours % 24 < 4, 1 + hours % 24, np.nan)
    shapes = 2 + np.sin(2 * np.pi * hours / 24), noisy(1, 0.1)(hours), runs, 1 + hours * 1e-5
    found = advise([record(GIB * shape) for shape in shapes], DAY)
    assert not any("possible_leak" in one.findings for one in found)


def test_a_trace_of_memory_alone_lacks_no_history_and_the_table_shows_its_peak():
    write({"a.memory": GIB})
    lines = run("t.csv").stdout.splitlines()
    assert lines[0] == "Request 1 GiB for 1 workload."
    assert (lines[2].endswith("Memory peak  Findings"), lines[3].split()) == (True, ["a", "1Gi", "1178Mi", "1Gi"])


def test_the_cpu_request_is_exceeded_about_a_twentieth_of_the_time():
    write({"a.cpu": noisy(2, 0.2)})
    assert 0.02 < np.mean(noisy(2, 0.2)(range(100_000)) > advice()["a"]["cpu_request"]) < 0.06


def test_the_unit_does_not_matter():
    write({"a.memory": noisy(GIB, 0.02), "b.memory": noisy(0.5, 0.02)})
    assert advice()["a"]["memory_limit"] / GIB == pytest.approx(advice()["b"]["memory_limit"] / 0.5, rel=1e-3)


@pytest.mark.parametrize("step", [15, 420, 3600, DAY])
def test_one_high_sample_counts_at_any_step(step):
    write({"a.memory": lambda days: np.where(np.arange(len(days)) == 2, 3, 1) * GIB, "a.cpu": 0.5}, 5, step)
    found = advice()["a"]
    assert (found["cpu_request"], found["memory_limit"] >= 3.4 * GIB) == (0.5, True)


def test_too_little_history_gives_no_figures_and_older_history_is_not_read():
    write({"new.memory": lambda days: np.where(days > -2, GIB, np.nan), "old.memory": lambda days: -days * GIB})
    found = advice("t.csv", "--history", "7d")
    assert (found["new"]["memory_limit"], found["new"]["findings"]) == (None, ["little_history"])
    assert found["old"]["memory_peak"] == pytest.approx(7 * GIB, rel=0.01)


def test_files_with_the_same_workload_are_kept_apart():
    write({"a.memory": GIB}, name="x.csv")
    write({"a.Memory": 2 * GIB}, name="y.csv")
    found = advice("x.csv", "y.csv")
    assert {name: row["memory_request"] for name, row in found.items()} == {"x.csv/a": GIB, "y.csv/a": 2 * GIB}


def test_the_backtest_knows_nothing_of_the_week_that_it_scores():
    write({"a.cpu": 1, "a.memory": GIB, "b.memory": lambda days: np.where(days > -7, 9, 1) * GIB})
    found = json.loads(run("t.csv", "--json", "--backtest").stdout)["backtest"]
    assert (found["ahead_seconds"], found["origins"], found["trials"]) == (7 * DAY, 1, 2)
    assert [score["rule"] for score in found["rules"]] == ["Loadvane", "KRR", "VPA"]
    for score in found["rules"]:
        assert (score["memory_exceeded"], score["memory_limits"]) == (0.5, pytest.approx(2.3 * GIB))
    assert "against the 7d that followed (2 trials)" in run("t.csv", "--backtest").stdout


@pytest.mark.parametrize(("days_ago", "exceeded"), [(2, [1, 1, 1, 0]), (9, [0, 0, 0, 0])])
def test_the_backtest_counts_a_kill_in_its_own_week(days_ago, exceeded):
    present = Resources(1, None, 100 * MIB, 200 * MIB)
    killed = record([100 * MIB] * 336, present=present, kills=[OomKill(days_ago * DAY, 200 * MIB)])
    assert [score.memory_exceeded for score in backtest([killed], 3 * DAY).rules] == exceeded


def test_krr_remembers_a_peak_for_two_weeks_and_the_vpa_for_days():
    peaked = record([9 * GIB] + [GIB] * 24 * 10 + [3 * GIB] + [GIB] * 24 * 7)
    assert krr_rule(peaked).memory_limit == pytest.approx(3.45 * GIB)
    assert vpa_rule(peaked).memory_request == pytest.approx(1.15 * GIB)


@st.composite
def resources(draw):
    """As the API server holds them: a limit implies a request, which is no larger."""
    amounts = []
    for choices in [0.01, 0.5, 0.505, 0.75, 2], [20 * MIB, 200 * MIB, 230 * MIB, 10**9]:
        request, limit = sorted(draw(st.sampled_from(choices)) for _ in range(2))
        amounts += draw(st.sampled_from([(request, limit), (limit, limit), (request, None), (None, None)]))
    return Resources(*amounts)


@given(st.lists(st.tuples(resources(), st.booleans(), st.booleans(), st.sampled_from([0, 0.1, 0.9])), min_size=8))
def test_advice_is_valid_keeps_the_qos_class_and_raises_after_a_kill(cases):
    records = [
        record(
            [200 * MIB] * (100 if known else 1),
            present=present,
            kills=[OomKill(0, present.memory_limit)] * killed,
            throttling=throttling if present.cpu_limit else 0,
        )
        for present, known, killed, throttling in cases
    ]
    for one, new, _ in advise(records, 3 * DAY):
        assert (new.cpu_request or 0) <= (new.cpu_limit or np.inf)
        assert (new.memory_request or 0) <= (new.memory_limit or np.inf)
        assert new.guaranteed == one.present.guaranteed
        assert (new.cpu_limit is None) == (one.present.cpu_limit is None)
        if one.kills and one.present.memory_limit:
            assert new.memory_limit > 1.4 * one.present.memory_limit


def test_a_patch_stays_in_its_folder_whatever_the_labels_say(tmp_path):
    records = [record([GIB] * 100) for _ in range(2)]
    records[0].workload = Workload("../..", "../x", "Deployment", "/y")
    assert write_patches(tmp_path / "out", advise(records, DAY)) == 2
    assert len(list(tmp_path.glob("out/cluster-*/*.yaml"))) == 2


def test_names_stay_text(page):
    write({f"{HOSTILE}.memory": GIB, f"{HOSTILE}.cpu": 1})
    assert "\x1b" not in run("t.csv", "--html", "page.html", "--backtest").stdout
    page.goto(Path("page.html").resolve().as_uri())
    page.get_by_role("link", name="<img src=x").click()
    assert "<img src=x" in page.locator(".answer").inner_text()
    assert not flaws(page)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "either trace files or --prometheus.url"),
        (["other.csv"], "other.csv:1: no column is named like NAME.cpu"),
        (["millicores.csv"], "a.cpu is in the millions"),
        (["t.csv", "--patches", "out"], "need --prometheus.url"),
        (["t.csv", "--history", "1d"], "--min-history"),
        (["t.csv", "--history", "1000d"], "from 1m to 90d"),
        (["t.csv", "--backtest"], "--backtest needs 4d of history"),
        (["t.csv", "--html", "t.csv"], "is also an input"),
    ],
)
def test_bad_input_is_explained(arguments, message):
    write({"a.memory": GIB}, days=2)
    write({"load": 1}, days=2, name="other.csv")
    Path("millicores.csv").write_text("timestamp,a.cpu\n1700000100,250m\n1700000400,300m\n")
    assert message in run(*arguments, code=2).stderr


@pytest.mark.parametrize("samples", [1, 2, 3, 5])
def test_a_jump_just_now_is_covered_but_is_no_leak(samples):
    values = np.concatenate([np.full(4000, 200.0), np.full(samples, 800.0)])
    [demand] = memory_demands([Samples(values, 300)])
    assert demand.memory_limit() == pytest.approx(1.15 * 800, rel=0.16)


def test_todays_limit_does_not_reach_the_advice_of_earlier_times():
    days = np.arange(14 * 288) / 288
    usage = Usage(Samples(np.ones(len(days)), 300), Samples((100 + 20 * days) * MIB, 300))

    def scores(limit):
        present = Resources(memory_request=100 * MIB, memory_limit=limit)
        record = ContainerRecord("main", usage, Workload("", "shop", "Deployment", "web"), present)
        return {score.rule: score for score in backtest([record], 3 * DAY).rules}

    tight, roomy = scores(200 * MIB), scores(64 * GIB)
    assert tight["Loadvane"] == roomy["Loadvane"]
    assert (tight["present"].memory_exceeded, roomy["present"].memory_exceeded) == (1, 0)


@pytest.mark.parametrize("samples", [7, 8, 9, 10])
def test_a_leak_shows_in_a_short_history(samples):
    [demand] = memory_demands([Samples(200 + 5.0 * np.arange(samples), 1800)])
    assert demand.forecast > demand.peak + 5 * 2 * samples
