"""The node's page, on made-up machines."""

import contextlib
import re

import numpy as np
import pytest

from harness.browser import flaws, lead
from harness.fleet import Machine, steady
from harness.web import serving


@pytest.fixture
def visit(tmp_path, page):
    with contextlib.ExitStack() as stack:

        def visit(**kind):
            machine = Machine(tmp_path, **{"busy": steady(0.3), **kind})
            stack.callback(machine.exporter.close)
            page.goto(f"http://{stack.enter_context(serving(machine.exporter.routes()))}/")
            return machine

        yield visit


def test_a_leak_leads_the_page_and_its_line_meets_zero_at_that_time(visit, page):
    """It loses 6 GiB an hour, and has 34 minutes left: between the horizons of 15 minutes and an hour."""
    machine = visit(used=lambda ahead: np.maximum(16 + (ahead - 34 * 60) / 600, 4), days=1, ticks=20, interval=60)
    tone, sentence = lead(page)
    assert (tone, int(re.fullmatch(r"Memory runs out in about (\d+) minutes.", sentence)[1])) == (
        "trouble",
        pytest.approx(34, abs=2),
    )
    chart = page.locator(".chart").first
    for key in "End", "ArrowLeft":
        chart.press(key)
    time, *values = page.locator(".readout").first.inner_text().splitlines()
    assert values == ["forecast 0 B"]
    assert page.evaluate("Date.parse", time) / 1000 == pytest.approx(machine.now + 34 * 60, abs=120)
    assert f"That is at {time[-8:-3]}." in page.inner_text(".answer")
    assert flaws(page) == []


def test_a_new_exporter_says_that_it_is_warming_up_with_one_true_age(visit, page):
    visit(days=0, ticks=21, interval=5)
    assert lead(page) == ("neutral", "Warming up. So far, memory shows no sign of running out.")
    page.get_by_text("They show after two whole days").wait_for()
    assert re.findall(r"has (.*) of history", page.inner_text("main")) == ["1 min 40 s"]
    assert page.inner_text("main").count("history") == 1
    assert flaws(page) == []


@pytest.mark.parametrize(
    ("busy", "said"),
    [
        (0.3, ("healthy", "Memory is not expected to run out in the next 2 days.")),
        (0.97, ("warning", "The CPUs are over 90% busy now.")),
    ],
)
def test_a_busy_host_looks_different_from_a_healthy_one(visit, page, busy, said):
    visit(busy=steady(busy), days=2)
    assert lead(page) == said
    assert "Held: how often the value lay within that range" in page.inner_text("main")
