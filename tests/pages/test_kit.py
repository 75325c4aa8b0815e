"""The kit, in a real browser."""

import re
import time
from pathlib import Path

import pytest

from harness.browser import PHONE, cells, flaws, lead, resize
from loadvane.pages import render_page, with_way_back

MANUAL = re.search(r"```js\n(.*?)```", (Path(__file__).parents[2] / "docs/pages.md").read_text(), re.DOTALL)[1]
NOON = 1_700_029_800  # in the tab's time zone
GIB = 2**30
SITE = "http://127.0.0.1:9/"  # every request to it is answered by the test


@pytest.fixture
def visit(page, tmp_path):
    def visit(script, data=None):
        (tmp_path / "page.js").write_text(script)
        html = with_way_back(render_page("<b>Title", tmp_path / "page.js", data), "Index", "/index")
        page.route(SITE, lambda route: route.fulfill(body=html, content_type="text/html"))
        page.goto(SITE)

    return visit


def disks(names):
    history = {"times": [NOON, NOON + 60], "history": [GIB, 2 * GIB]}
    return {
        "disks": [{"name": name, "used": n * GIB, "size": len(names) * GIB, **history} for n, name in enumerate(names)]
    }


def test_the_manual_s_page_leads_to_a_detail_and_back_and_names_stay_text(visit, page):
    name = "</script><img src=x onerror=alert(1)>&#" + "long" * 60
    visit(MANUAL, disks(["a", name]))
    assert lead(page) == ("healthy", "Every disk has room.")
    assert flaws(page) == []
    page.get_by_role("link", name=name).click()
    page.get_by_role("heading", name=f"{name} holds 1 GiB.").wait_for()
    assert (page.locator("img").count(), page.inner_text("h1"), flaws(page)) == (0, "<b>Title", [])
    assert "unfinished" not in page.inner_text("main")
    page.get_by_role("button", name="journal").tap()
    assert "journal (the log of unfinished writes)" in page.inner_text("main")
    page.get_by_role("link", name="All disks").click()
    page.get_by_text("Every disk has room.").wait_for()
    assert page.get_by_role("link", name="Index").get_attribute("href") == "/index"


@pytest.mark.parametrize("way", ["link", "browser"])
def test_the_way_back_keeps_the_filter_the_scroll_and_the_focus(visit, page, way):
    visit(MANUAL, disks([f"disk{n}" for n in range(300)]))
    page.get_by_label("Filter").fill("disk1")
    page.get_by_label("Rows on a page").select_option("100")
    (row := page.get_by_role("link", name="disk120")).scroll_into_view_if_needed()
    before = page.evaluate("scrollY"), cells(page), "disk120"
    row.click()
    page.get_by_text("disk120 holds").wait_for()
    page.get_by_role("link", name="All disks").click() if way == "link" else page.go_back()
    row.wait_for()
    assert (page.evaluate("scrollY"), cells(page), page.evaluate("document.activeElement.innerText")) == before
    assert before[0] > 0


def test_back_undoes_a_choice_and_keeps_the_scroll(visit, page):
    visit("""page(() => [el("p", { style: "height:3000px" }), card("Unit", choice("In", "unit", ["a", "b"]),
        text(`Now ${chosen("unit") ?? "a"}`))])""")
    page.get_by_role("combobox").scroll_into_view_if_needed()
    scroll = page.evaluate("scrollY")
    page.get_by_role("combobox").select_option("b")
    page.get_by_text("Now b").wait_for()
    page.go_back()
    page.get_by_text("Now a").wait_for()
    assert (page.get_by_role("combobox").input_value(), page.evaluate("scrollY")) == ("a", scroll)
    assert scroll > 0


def test_trouble_differs_from_health_by_more_than_colour_also_in_dark_mode(visit, page):
    visit('page(() => [answer("trouble", "Bad."), answer("healthy", "Good.")])')
    looks = """nodes => nodes.map(node => getComputedStyle(node).backgroundColor)"""
    light = page.locator(".answer").evaluate_all(looks)
    page.emulate_media(color_scheme="dark")
    assert len({*light, *page.locator(".answer").evaluate_all(looks)}) == 4
    assert [sign.get_attribute("data-sign") for sign in page.get_by_role("img").all()] == ["!", "✓"]


def test_every_one_of_20_000_rows_can_be_reached(visit, page):
    visit(MANUAL, disks([str(n) for n in range(20_000)]))
    assert lead(page) == ("trouble", "1,999 disks of 20,000 are nearly full.")
    assert [row[0] for row in cells(page)] == [str(19_999 - n) for n in range(15)]
    page.get_by_label("Last page").click()
    assert cells(page)[-1][0] == "0"
    assert "19,996 to 20,000 of 20,000" in page.inner_text(".pager")
    page.get_by_role("button", name="Disk").click()
    page.get_by_label("Next page").click()
    assert cells(page)[0][0] == "15"
    page.get_by_role("button", name="Disk").click()
    page.get_by_label("Filter").fill("2")
    assert [row[0] for row in cells(page)[:2]] == ["2", "19992"]
    page.get_by_label("Rows on a page").select_option("100")
    assert len(cells(page)) == 100
    page.get_by_label("Filter").fill("nothing")
    assert "No row matches" in page.inner_text(".pager")


def test_missing_values_sort_last_and_wide_rows_stack_on_a_phone(visit, page):
    visit(
        'page(() => card("T", table(["Name", ..."abcdefghij"], DATA)))',
        [[name, *[value] * 10] for name, value in [("x", 123_456), ("y", None), ("z", 99_000)]],
    )
    resize(page, PHONE)
    for order in "xzy", "zxy":
        page.get_by_role("button", name="j").click()
        assert "".join(row[0] for row in cells(page)) == order
    assert flaws(page) == []
    assert page.locator(".stacked").count() == 0


CHART = """chart({ marker: DATA, limits: [{ name: "limit", y: 50 }], series: [
  { name: "measured", x: [DATA - 120, DATA - 60, DATA], y: [1, null, 3] },
  { name: "forecast", x: [DATA + 60, DATA + 3600], y: [10, 20] },
  { name: "range", x: [DATA + 60, DATA + 3600], low: [9, 15], high: [11, 25] }] })"""
LAST = ["Nov 15, 2023, 13:00:00", "forecast 20", "range 15 to 25", "limit 50"]


def readout(page):
    return page.inner_text(".readout").splitlines()


def test_a_readout_gives_only_what_there_is_at_its_time_by_mouse_touch_and_keyboard(visit, page):
    visit(f"page(() => {CHART})", NOON)
    chart = page.locator(".chart")
    chart.hover(position={"x": 1000, "y": 100})
    assert readout(page) == LAST
    page.mouse.move(0, 0)
    assert readout(page) == []
    chart.tap(position={"x": 1000, "y": 100})
    assert readout(page) == LAST
    for key, lines in [
        ("Escape", []),
        ("ArrowLeft", ["Nov 15, 2023, 12:00:00", "measured 3", "limit 50"]),
        ("ArrowLeft", ["Nov 15, 2023, 11:58:00", "measured 1", "limit 50"]),
        ("End", LAST),
    ]:
        chart.press(key)
        assert readout(page) == lines


def test_ticks_differ_and_figures_are_in_plain_units(visit, page):
    ranges = [
        [5.7201 * GIB, 5.7204 * GIB],
        [0, 0],
        [7, 7],
        [-3e-9, 2e-9],
        [1, 6.14e9],
        [0.9991, 1],
        [95, 101],
        [None] * 2,
    ]
    visit(
        """page(() => ["number", "bytes", "share", "duration", "ratio"].flatMap((unit) => DATA.flatMap((y) =>
          [false, true].map((log) => chart({ log, yFormat: format[unit],
            series: [{ name: "a", x: [0, 60], y }] })))))""",
        ranges,
    )
    assert flaws(page) == []
    written = {
        "format.number(6.14e9)": "6.14 billion",
        "format.number(123456)": "123,456",
        "format.number(NaN)": "\N{EN DASH}",
        "format.duration(97.8)": "1 min 38 s",
        "format.duration(3599.8)": "1 h",
        "format.duration(4.67)": "4.7 s",
        "format.roughly(5400)": "90 minutes",
        "format.bytes(1023 * 1024)": "1,023 KiB",
        "format.share(0.00001)": "<0.1%",
        "format.share(0.99999)": ">99.9%",
        "format.outOf(15, 45)": "33% (15 of 45)",
        "plural(1, 'run')": "1 run",
    }
    assert {call: page.evaluate(call) for call in written} == written


LIVE = f"""page(() => {{
  const data = live("data", 0.05, (data) => data.expires);
  return data && [
    data.count % 2 === 1 && card("Now and then", table(["A"], [[1]])),
    answer("healthy", `Update ${{data.count}} has come.`),
    card("Rows", table(["Name", "Count"],
      Array.from({{ length: 300 }}, (_, n) => [`row${{n}}`, data.count + n]), {{ pageSize: 100 }})),
    card("Chart", {CHART}, more("More", "Unfolded")),
  ];
}})"""


class Feed:
    def __init__(self, page):
        self.page, self.count, self.expires, self.held = page, 0, time.time() + 3600, None
        page.route(f"{SITE}data", self.answer)

    def answer(self, route):
        if self.held is None:
            route.fulfill(json={"count": self.count, "expires": self.expires})
        else:
            self.held.append(route)

    def update(self, by=1):
        self.count += by
        self.page.get_by_text(f"Update {self.count} has").wait_for()


def test_an_update_keeps_focus_selection_scroll_order_and_readout(visit, page):
    feed = Feed(page)
    visit(LIVE, NOON)
    page.get_by_role("button", name="Count").click()
    page.get_by_label("Filter").fill("row1")
    feed.update()
    page.keyboard.type("5")
    assert [row[0] for row in cells(page.locator(".card", has_text="Rows"))[:2]] == ["row15", "row159"]
    page.get_by_label("Filter").fill("")
    page.get_by_text("More").click()
    page.locator(".chart").press("End")
    page.evaluate("getSelection().selectAllChildren(document.querySelector('tr[key=row250] td'))")
    place = "[document.activeElement.className, `${getSelection()}`, document.activeElement.getBoundingClientRect().y]"
    before = page.evaluate(place)
    feed.update()
    assert page.evaluate(place) == ["chart", "row250", pytest.approx(before[2], abs=1)]
    assert readout(page) == LAST
    assert page.get_by_text("Unfolded").is_visible()
    assert cells(page)[0] == ["row299", "301"]


def test_a_hung_server_and_old_data_are_flagged_until_they_recover(visit, page):
    page.clock.install()
    feed = Feed(page)
    visit(LIVE, NOON)
    feed.update()
    assert page.inner_text("#stale") == ""
    feed.held = []
    while not feed.held:
        page.wait_for_timeout(50)
    page.clock.fast_forward(5000)
    page.get_by_text("Out of date. The server does not answer. Its last answer came at").wait_for()
    [route], feed.held, feed.expires = feed.held, None, time.time() - 60
    feed.answer(route)
    page.get_by_text("its data has stopped changing").wait_for()
    feed.expires += 3600
    page.get_by_text("Live, updated").wait_for()
    assert page.inner_text("#stale") == ""
