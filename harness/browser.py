"""A Chromium that reaches only this machine, and checks that suit every page."""

from contextlib import contextmanager

from harness.programs import need

PHONE, DESKTOP = {"width": 390, "height": 844}, {"width": 1400, "height": 1000}
_FLAGS = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
_TWO_FRAMES = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(done))))"
_FLAWS = """() => {
  const found = [], all = (selector, within = document) => [...within.querySelectorAll(selector)];
  if (document.documentElement.scrollWidth > innerWidth) found.push("the page is wider than the screen");
  for (const node of all("main :is(td, th, p, h2, pre, select, .figure, text)").filter((node) => node.checkVisibility())) {
    const box = node.getBoundingClientRect(), frame = (node.closest(".card, .answer") ?? document.body).getBoundingClientRect();
    const spills = node.matches("td, p, h2, pre, .figure") && node.scrollWidth > node.clientWidth + 1;
    if (spills || box.left < frame.left - 1 || box.right > frame.right + 1) found.push(`cut off: ${node.textContent}`);
  }
  for (const chart of all(".chart")) {
    const ticks = all("text.y", chart).map((tick) => tick.textContent);
    if (new Set(ticks).size < Math.max(ticks.length, 2)) found.push(`ticks: ${ticks}`);
    if (/NaN|Infinity/.test(all("path", chart).map((path) => path.getAttribute("d")))) found.push("a line is not drawn");
  }
  const words = /\\b(NaN|undefined|null|Infinity)\\b|\\[object|(?<![\\d.,])1 (run|job|day|hour|minute|host|time|trace|program)s\\b/g;
  return [...found, ...(document.querySelector("main").innerText.match(words) ?? [])];
}"""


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
