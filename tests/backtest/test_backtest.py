"""`loadvane backtest` as users call it."""

import csv
import json
import os
import re

import numpy as np
import pytest
from click.testing import CliRunner

from harness.browser import flaws, lead
from harness.processes import loadvane
from loadvane.cli.main import main

HOSTILE = '=<img src=x onerror=alert(1)></script>,"\x1b[2J'


def write_trace(path, signal="load_avg", seed=0):
    values = 5 + np.random.default_rng(seed).normal(size=400)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("timestamp", signal), *zip(range(1_700_000_040, 2**40, 60), values, strict=False)])
    return path


def test_the_table_ranks_methods_against_the_last_value(tmp_path):
    text = write_trace(tmp_path / "a.csv").read_text()
    lines = loadvane("backtest", "-", "--methods", "Mean", input=text).stdout.splitlines()
    assert lines[3].split() == ["load_avg", "1m", "5m", "15m", "1h", "mean", "15m", "mean", "1h"]
    assert lines[4].split()[0] == "mean"
    assert 0.45 < float(lines[4].split()[1]) < 0.65  # on white noise, (1 + 1/10) / 2
    assert lines[5].split() == ["last", *["1.000"] * 6]


def test_named_horizons_are_scored_without_the_windows(tmp_path):
    lines = loadvane("backtest", write_trace(tmp_path / "a.csv"), "--horizons", "60s,5m").stdout.splitlines()
    assert lines[3].split() == ["load_avg", "1m", "5m"]


def test_a_folder_is_replayed_like_its_files_one_by_one(tmp_path):
    (folder := tmp_path / "hosts").mkdir()
    paths = [write_trace(folder / f"{seed}.csv", seed=seed) for seed in range(3)]

    def run(path):
        done = loadvane("backtest", path, "--methods", "mean", "--predictions", tmp_path / "out", "--json")
        return json.loads(done.stdout), list(csv.DictReader((tmp_path / "out").read_text().splitlines()))

    (together, rows), (alone, own_rows) = run(folder), run(paths[1])
    assert [trace["name"] for trace in together["traces"]] == list(map(str, paths))
    assert together["traces"][1] == alone["traces"][0]
    assert list(own_rows[0]) == ["timestamp", "signal", "method", "horizon_seconds", "predicted", "lower", "upper"]
    assert [row for row in rows if row.pop("trace") == str(paths[1])] == own_rows
    assert len(own_rows) == 400 * 4


def test_local_times_are_said_to_be_so():
    text = "time,x\n2024-01-31 12:00,1\n2024-01-31 12:01,2\n"
    done = loadvane("backtest", "-", "--json", "--methods", "last", input=text, env=os.environ | {"TZ": "EST5"})
    assert json.loads(done.stdout)["traces"][0]["start"] == 1_706_720_400
    assert "read as local (EST)" in done.stderr


def test_the_report_draws_and_names_stay_text(tmp_path, page):
    paths = write_trace(tmp_path / "a.csv", HOSTILE), write_trace(tmp_path / "b.csv", HOSTILE, seed=1)
    done = loadvane("backtest", *paths, "--html", tmp_path / "report.html", "--predictions", tmp_path / "out")
    assert "\x1b" not in done.stdout
    assert list(csv.reader((tmp_path / "out").read_text().splitlines()[:2]))[1][1] == f"'{HOSTILE}"
    page.goto((tmp_path / "report.html").as_uri())
    page.get_by_label("Horizon").select_option("1 h ahead")
    page.get_by_text("forecast 1 h earlier").wait_for()
    page.wait_for_function("document.querySelectorAll('svg path').length >= 6")
    text = page.inner_text("main")
    assert all(part in text for part in ("predict_linear", "better on 2 of 2", "<img src=x"))
    assert re.fullmatch(r"healthy auto had \d+% less error than assuming no change.", " ".join(lead(page)))
    assert (page.locator("img").count(), flaws(page)) == (0, [])
    page.get_by_role("button", name="last").first.tap()
    assert "last (assumes that nothing changes)" in page.inner_text("main")


def test_the_report_of_a_constant_trace_says_so_and_has_readable_axes(tmp_path, page):
    rows = (f"{1_700_000_040 + 60 * n},6140000000,6140000000\n" for n in range(200))
    (trace := tmp_path / "flat.csv").write_text("timestamp,free_mem,visits\n" + "".join(rows))
    CliRunner().invoke(main, ["backtest", str(trace), "--html", str(tmp_path / "report.html")])
    page.goto((tmp_path / "report.html").as_uri())
    assert lead(page) == ("neutral", "Every signal was constant, so there is nothing to compare.")
    assert {"5.7 GiB", "6.15 billion"} <= set(page.locator("text.y").all_text_contents())
    assert flaws(page) == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "either trace files or --prometheus.url"),
        (["a.csv", "--since", "1d"], "need --prometheus.url"),
        (["a.csv", "--methods", "magic"], "unknown method 'magic'"),
        (["a.csv", "--horizons", "100s"], "not a multiple of the interval, 1m"),
        (["a.csv", "--interval", "10ms"], "choose a longer --interval"),
        (["a.csv", "--predictions", "a.csv"], "is also an input"),
        (["a.csv", "--html", "nowhere/report.html"], "no folder nowhere"),
        (["a.csv", "bad.csv"], "bad.csv:3: 'many' is not a number"),
        (["short.csv", "--horizons", "1h"], "no forecast fell due"),
    ],
)
def test_mistakes_are_explained(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    before = write_trace(tmp_path / "a.csv").read_text()
    (tmp_path / "bad.csv").write_text("time,x\n0,1\n60,many\n")
    (tmp_path / "short.csv").write_text("time,x\n0,1\n60,2\n")
    done = CliRunner().invoke(main, ["backtest", *arguments])
    assert (done.exit_code, cause in done.stderr) == (2, True), done.stderr
    assert (tmp_path / "a.csv").read_text() == before
