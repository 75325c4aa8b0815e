"""A Chromium that reaches only this machine, and checks that suit every page."""

from contextlib import contextmanager
from pathlib import Path

from harness.programs import need

PHONE, DESKTOP = {"width": 390, "height": 844}, {"width": 1400, "height": 1000}
_FLAGS = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
_TWO_FRAMES = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(done))))"
_FLAWS = Path(__file__).with_name("flaws.js").read_text()


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    program = need("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_FLAGS)
        yield browser
        browser.close()


def resize(page, size):
    page.set_viewport_size(size)
    page.evaluate(_TWO_FRAMES)


def flaws(page):
    """What is wrong with the page on a phone, and then on a desktop."""
    found = []
    for size in PHONE, DESKTOP:
        resize(page, size)
        found += page.evaluate(_FLAWS)
    return found


def lead(page):
    """The tone and the sentence of the page's answer."""
    box = page.locator(".answer").first
    return box.get_attribute("class").split()[1], box.locator("h2").inner_text()


def cells(within):
    """The texts of the rows that are shown."""
    return within.locator("tbody tr").evaluate_all("rows => rows.map(row => [...row.cells].map(one => one.innerText))")
