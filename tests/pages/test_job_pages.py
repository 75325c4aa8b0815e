"""The sidecar's page, and the report of `jobs backtest`."""

import contextlib

import pytest
from click.testing import CliRunner

from harness.browser import cells, flaws, lead
from harness.sidecar import append, line
from harness.web import serving
from loadvane.cli.main import main
from loadvane.jobs.settings import JobsConfig, PublishSettings
from tests.daemons.sidecar.conftest import Rig

GIB = 2**30
ODD_NAME = "<img src=x> & #a" + "long" * 30


@pytest.fixture
def rig(tmp_path):
    yield (rig := Rig(tmp_path))
    rig.stop()


@pytest.fixture
def visit(rig, page):
    with contextlib.ExitStack() as stack:

        def visit(lines, application=None, view="all"):
            append(rig.log, *lines)
            rig.jobs()
            address = stack.enter_context(serving(rig.sidecar.routes(view=view)))
            page.goto(f"http://{address}/" + (f"#application={application}" if application else ""))

        yield visit


def jobs(*arguments):
    return CliRunner().invoke(main, ["jobs", *map(str, arguments)])


@pytest.mark.parametrize(
    ("last", "sentence", "warnings"),
    [
        ({}, "For align, ask for 5 min and 128 MiB of memory.", 0),
        ({"status": "out_of_memory"}, "For align, ask for 5 min.", 1),
    ],
)
def test_the_request_and_the_warnings_are_those_of_the_command(visit, rig, page, last, sentence, warnings):
    run = {"run_time": 4, "memory": 3.3 * 2**20, "cpu_time": 4}
    visit([*(line(n, **run) for n in range(30)), line(30, **run, **last)], "align")
    done = jobs("estimate", rig.log, "--application=align", "--format=sbatch")
    assert lead(page)[1] == sentence
    assert page.inner_text(".answer pre") == done.stdout.strip()
    said = [one.partition("align: ")[2] for one in done.stderr.splitlines()]
    assert (len(said), page.locator(".answer .caution").all_inner_texts()[:warnings]) == (warnings, said)


def test_kills_count_and_each_figure_has_its_count(visit, page):
    killed = {"status": "timeout", "run_time": 600}
    visit(line(n, requested_time=600, **(killed if n % 3 == 2 else {"run_time": 500})) for n in range(45))
    assert lead(page) == ("trouble", "align ran out of time in 15 of its last 45 runs.")
    assert "15 of 45" in cells(page.locator("table").first)[0]
    page.get_by_text("Compare the methods").click()
    trust = page.locator(".card", has_text="Can I trust it?")
    assert "counted apart: 33% (15 of 45)" in trust.inner_text()
    assert "Of the 45 jobs in the history, only those count" in trust.inner_text()
    assert ["Run time", "users'", "0% (0 of 30)", "20%"] in cells(trust)
    assert all(0 < int(row[2]) < 30 for row in cells(trust.locator("details")))
    page.locator(".answer").get_by_role("link", name="align").click()
    page.get_by_text("of runs were killed (15) or went above our upper bound").wait_for()
    page.get_by_text("used, and killed").wait_for()
    assert flaws(page) == []


def crowd():
    """The one that wastes the most memory has the fewest runs."""
    names = [*(f"app{letter}-2{other}" for letter in "abcde" for other in "vwxyz"), "2", ODD_NAME]
    run = {"run_time": 3600, "memory": GIB, "requested_memory": 1.5 * GIB}
    runs = [(name, run) for name in names] * 7 + [("hog", run | {"requested_memory": 101 * GIB})] * 5
    return [line(100 * n, name, **fields) for n, (name, fields) in enumerate(runs)]


def check_the_list(page):
    table = page.locator("data-table").first
    assert cells(table)[0][0] == "hog"
    table.get_by_role("button", name="Runs").click()
    table.get_by_label("Last page").click()
    assert cells(table)[-1][0] == "hog"
    table.get_by_label("Filter").fill("2")
    assert cells(table)[0][0] == "2"
    table.get_by_label("Filter").fill("img")
    assert (cells(table)[0][0], page.locator("img").count(), flaws(page)) == (ODD_NAME, 0, [])


def test_the_sidecar_lists_the_top_waster_first_and_every_application_can_be_found(visit, page):
    visit(crowd())
    assert lead(page) == ("warning", "hog asks for 101 times the memory that it uses.")
    assert cells(page.locator("table").first)[0][-1] == "500"
    check_the_list(page)
    page.get_by_role("link", name=ODD_NAME).click()
    page.get_by_text("Its latest 7 runs").wait_for()
    assert (page.locator(".chart").count(), flaws(page)) == (2, [])


def test_the_backtest_does_the_same(tmp_path, page):
    append(log := tmp_path / "jobs.log", *crowd())
    assert jobs("backtest", log, "--html", tmp_path / "report.html").exit_code == 0
    page.goto((tmp_path / "report.html").as_uri())
    assert lead(page)[1].startswith("Right-sized requests would have saved ")
    assert "Waste: what was left over, as a share of what was used" in page.inner_text("main")
    check_the_list(page)


def test_memory_that_is_counted_by_task_says_so(visit, page):
    visit([line(0, "mpi", memory=GIB, memory_scope="task", tasks=8)], "mpi")
    page.get_by_text("1 GiB/task").wait_for()
    assert flaws(page) == []


def test_a_stranger_s_page_has_only_the_published_applications(visit, rig, page):
    rig.config = JobsConfig(publish=PublishSettings(applications=frozenset({"align"})))
    secret = (line(n, "secret", user="secret", status="timeout", requested_time=20) for n in range(10, 30))
    visit([*map(line, range(10)), *secret], view="published")
    assert lead(page) == ("neutral", "align runs most often: 10 runs.")
    assert "secret" not in page.content()
    page.goto(f"{page.url}#application=secret")
    page.get_by_text("There are no runs of secret to show.").wait_for()
