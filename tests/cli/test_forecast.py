"""`loadvane forecast` on trace files."""

import csv
import json
import re
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from harness.browser import cells, flaws, lead
from loadvane.cli import forecast_output
from loadvane.cli.main import main

START, DAY, GIB = 1_700_000_100, 86_400, 2**30
HOSTILE = '=<img src=x onerror=alert(1)></script>],["\x1b[2J'


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(columns, days=10, step=300, name="t.csv", times=None):
    """Each column is a function of the days until the end."""
    times = START + np.arange(0, days * DAY + 1, step) if times is None else times
    left = (times - times[-1]) / DAY
    noise = 1 + np.random.default_rng(0).normal(0, 5e-4, len(times))
    with Path(name).open("w", newline="") as file:
        rows = zip(times.tolist(), *((shape(left) * noise).tolist() for shape in columns.values()), strict=True)
        csv.writer(file).writerows([("timestamp", *columns), *rows])
    return times


def line(now, daily):
    return lambda days: now + daily * days


def run(*arguments, code=0):
    done = CliRunner().invoke(main, ["forecast", *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == code, done.stderr
    return done


def forecasts(*arguments):
    return json.loads(run(*arguments, "--json").stdout)["forecasts"]


def rows(*arguments):
    run(*arguments, "--output", "out.csv")
    with Path("out.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def test_the_text_says_when_each_is_full_and_the_worst_first():
    write({"/": line(0.3, 0), "/var": line(0.8, 0.05), "/tmp": line(1.01, 0)})
    head, first, second, third, *_ = run("t.csv", "--above", "100%").stdout.splitlines()
    assert head.split() == ["Forecast", "Latest", "Past", "error", "Last", "day", "predict_linear", "Range", "held"]
    assert first.startswith("/tmp is full now ")
    assert re.match(r"/var is full in [45] days", second)
    assert third.startswith("/ is unlikely to be full within 7 days ")


def test_weeks_ahead_a_small_chance_is_told_only_of_a_series_that_heads_for_its_limit():
    write({"rotated": lambda days: 0.3 + 0.6 * ((days + 0.9) % 1), "filling": line(0.7, 0.00985)}, days=14)
    filling, rotated = forecasts("t.csv", "--above", "100%", "--ahead", "30d")
    assert filling["text"].startswith("filling may be full in")
    assert list(rotated["seconds_to_limit"].values()) == [None] * 3


def test_without_a_limit_it_says_what_will_be_and_the_peak():
    write({"heap_bytes": lambda days: GIB * (10 + 2 * np.sin(2 * np.pi * days))})
    text = run("t.csv", "--ahead", "1d").stdout
    found = re.search(r"heap_bytes will be ([\d.]+) GiB in 1 day.*, with a peak of ([\d.]+) GiB", text)
    assert list(map(float, found.groups())) == pytest.approx([10, 12], abs=0.4)


@pytest.mark.parametrize(
    ("now", "daily", "flag", "typed", "limit"),
    [
        (0.8, 0.025, "--above", "90%", 0.9),
        (80, 2.5, "--above", "90%", 90),
        (400 * GIB, 25 * GIB, "--above", "500GiB", 500 * GIB),
        (8000, 500, "--above", "10k", 10_000),
        (-1, -1, "--below", "-5", -5),
    ],
)
def test_limits_are_read_as_people_type_them(now, daily, flag, typed, limit):
    write({"x": line(now, daily)})
    (found,) = forecasts("t.csv", flag, typed)
    early, likely, late = (found["seconds_to_limit"][chance] for chance in ("0.1", "0.5", "0.9"))
    assert found["limit"] == pytest.approx(limit)
    assert early <= likely <= (late or np.inf)
    assert likely == pytest.approx(4 * DAY, rel=0.25)


@pytest.mark.parametrize(
    ("now", "typed", "doubted"), [(0.8, "90", True), (500, "600GB", True), (0.005, "100%", False), (5, "90", False)]
)
def test_a_limit_in_another_unit_is_doubted(now, typed, doubted):
    write({"used": line(now, 0)})
    assert ("check that both are in one unit" in run("t.csv", "--above", typed).stderr) == doubted


def test_a_percentage_is_no_limit_for_bytes():
    write({"free_mem": line(8 * GIB, 0)})
    done = run("t.csv", "--below", "10%", "--json")
    assert json.loads(done.stdout)["forecasts"][0]["seconds_to_limit"] is None
    assert "not percentages" in done.stderr


@pytest.mark.parametrize("days", [3, 10])
def test_a_steady_fall_goes_on_for_a_week(days):
    write({"disk": line(800, -20)}, days)
    (found,) = forecasts("t.csv")
    assert found["latest"] - found["value"]["0.5"] == pytest.approx(140, rel=0.2)


@pytest.mark.parametrize(
    ("step", "days", "ahead", "used"),
    [(15, 1, 3600, 15), (15, 2, 90 * DAY, 3600), (1, 0.1, 600, 15), (DAY, 200, 90 * DAY, DAY), (60, 3, DAY, 60)],
)
def test_there_is_a_row_for_each_step(step, days, ahead, used):
    end = write({"x": line(1000, 2)}, days, step)[-1]
    found = rows("t.csv", "--ahead", ahead, "--quantiles", "5%,0.5")
    assert list(found[0]) == ["origin", "series", "timestamp", "q0.05", "q0.5"]
    assert [float(row["timestamp"]) for row in found] == list(end + np.arange(used, ahead + 1, used))
    assert float(found[0]["q0.5"]) == pytest.approx(1000, rel=0.01)


def test_irregular_times_and_gaps_keep_the_rate():
    times = START + np.random.default_rng(1).uniform(100, 1100, 2000).cumsum()
    write({"x": line(100, 5)}, times=np.delete(times, range(1200, 1500)))
    (found,) = forecasts("t.csv", "--ahead", "2d")
    assert found["value"]["0.5"] == pytest.approx(110, abs=2)


def test_nothing_after_the_origin_counts_not_even_its_step():
    past = START + 300 * np.arange(600)
    times = np.append(past, past[-1] + 107 + 15 * np.arange(3000))
    write({"x": lambda days: np.where(days > days[599], 70, 0.5 + 0.1 * np.sin(9 * days))}, times=times)
    with Path("t.csv").open() as whole, Path("cut.csv").open("w") as cut:
        cut.writelines(whole.readlines()[:601])
    origin = int(past[-1]) + 100
    flags = "--ahead", "6h", "--above", "90%", "--at", origin
    assert forecasts("t.csv", *flags) == forecasts("cut.csv", *flags)
    both = rows("t.csv", *flags, "--at", datetime.fromtimestamp(times[-1], UTC).isoformat())
    assert [row for row in both if row["origin"] == str(origin)] == rows("cut.csv", *flags)
    assert (both[0]["timestamp"], both[-1]["origin"]) == (str(past[-1] + 300), str(times[-1]))


def test_doubtful_series_get_a_note_and_ended_ones_no_forecast():
    write(
        {
            "ended": lambda days: np.where(days < -3, 1, np.nan),
            "late": lambda days: np.where(days < -0.25, 1, np.nan),
            "new": lambda days: np.where(days == 0, 1, np.nan),
            "young": lambda days: np.where(days > -3, 1, np.nan),
            "requests_total": lambda days: np.exp(days + 10),
            "workers_count": line(8, 0),
        }
    )
    done = run("t.csv", "--json")
    found = json.loads(done.stdout)
    notes = {one["series"]: " ".join(one["notes"]) for one in found["forecasts"]}
    assert [(one["series"], one["reason"]) for one in found["skipped"]] == [("ended", "no sample in the last day")]
    assert notes.pop("workers_count") == ""
    expected = {
        "late": "6 hours old",
        "new": "only 1 sample:",
        "young": "3 days of history",
        "requests_total": "rate()",
    }
    assert all(expected[name] in note and note in done.stderr for name, note in notes.items())


def test_a_short_history_is_no_doubt_about_a_limit_that_is_near():
    write({"near": line(0.9, 0.2), "far": line(0.3, 0)}, days=3)
    assert [bool(one["notes"]) for one in forecasts("t.csv", "--above", "100%")] == [False, True]


def test_several_traces_are_told_apart():
    for name in ("a.csv", "b.csv"):
        write({"x": line(1, 0)}, 1, name=name)
    found = rows("a.csv", "b.csv", "--ahead", "5m")
    assert [(row["series"], row["trace"]) for row in found] == [("x", "a.csv"), ("x", "b.csv")]
    assert "x on b will be" in run("a.csv", "b.csv").stdout


def test_of_many_series_the_worst_are_shown_and_all_are_written(monkeypatch):
    monkeypatch.setattr(forecast_output, "SHOWN", 2)
    write({f"s{number}": line(number, 0) for number in range(1, 41)}, 1)
    text = run("t.csv", "--above", "37.5", "--ahead", "1h").stdout
    assert re.findall(r"^s\d+", text, re.MULTILINE) == ["s40", "s39"]
    assert "The 2 worst of 40, of which 3 are likely" in text
    found = rows("t.csv", "--ahead", "5m")
    assert {row["series"]: round(float(row["q0.5"])) for row in found} == {f"s{n}": n for n in range(1, 41)}


def test_the_page_leads_with_its_answer_and_names_stay_text(tmp_path, page):
    write({HOSTILE: line(80, 5), "calm": line(10, 0)})
    flags = "--above", "100", "--html", "page.html"
    assert "\x1b" not in run("t.csv", *flags).stdout
    assert {row["series"] for row in rows("t.csv", *flags)} == {f"'{HOSTILE}", "calm"}
    page.goto((tmp_path / "page.html").as_uri())
    assert re.fullmatch(r"trouble .*<img src=x.* reaches 100 in \d days.*", " ".join(lead(page)))
    assert (page.locator("img").count(), page.locator(".chart:has(path)").count(), flaws(page)) == (0, 2, [])
    page.get_by_role("link", name="calm").click()
    page.locator(".answer.healthy").wait_for()
    assert lead(page)[1] == "calm is unlikely to reach 100 within 7 days."


def test_the_page_lists_every_series_also_beyond_those_with_a_chart(tmp_path, page):
    write({f"disk{n}": line(n, 0) for n in range(45)})
    run("t.csv", "--above", "100", "--ahead", "1d", "--html", "page.html")
    page.goto((tmp_path / "page.html").as_uri())
    page.get_by_label("Filter").fill("disk1")
    assert cells(page.locator(".card", has_text="Every forecast"))[0][0].startswith("disk1 is unlikely")
    assert "of 11 (45 in all)" in page.inner_text(".pager")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "either trace files, or --prometheus.url and --query"),
        (["t.csv", "--query", "up"], "either trace files"),
        (["t.csv", "--ahead", "91d"], "from 1s to 90d"),
        (["t.csv", "--ahead", "1y"], "from 1s to 90d"),
        (["t.csv", "--above", "1", "--below", "0"], "either --above or --below"),
        (["t.csv", "--above", "lots"], "'lots' is not a limit"),
        (["t.csv", "--above", "500m"], "write the number in full"),
        (["t.csv", "--quantiles", "0,1"], "from 0.001 to 0.999"),
        (["t.csv", "--at", "01/02/2024"], "is ambiguous"),
        (["t.csv", "--at", "2001-01-01"], "fewer than two rows up to 2001-01-01"),
        (["t.csv", "--at", "2999-01-01"], "no sample in the last day"),
        (["t.csv", "--output", "t.csv"], "is also an input"),
    ],
)
def test_mistakes_are_explained(arguments, cause):
    write({"x": line(1, 0)}, 1)
    assert cause in run(*arguments, code=2).stderr
