"""Takes the README's picture, the top of the demo's overview: python -m tools.picture"""

from pathlib import Path

from harness.browser import chromium
from harness.demo import starting_demo
from harness.processes import eventually

PICTURE = Path(__file__).parents[1] / "docs/overview.png"
WIDTH, MARGIN = 1280, 12  # pixels


def main() -> None:
    with starting_demo() as demo, chromium() as browser:
        eventually(lambda: demo.get("/-/ready").ok, seconds=600)
        address = "/forecaster/api/v1/forecasts"
        eventually(lambda: all(entry["ready"] for entry in demo.get(address).json()["entries"]), seconds=600)
        page = browser.new_page(viewport={"width": WIDTH, "height": 1000}, timezone_id="UTC")
        page.goto(demo.url)
        for text in "is full in", "asks for", "measured":
            page.get_by_text(text).first.wait_for()
        page.get_by_text("Still starting").wait_for(state="detached")
        cards = page.locator(".columns").first.bounding_box()
        page.screenshot(
            path=PICTURE, clip={"x": 0, "y": 0, "width": WIDTH, "height": cards["y"] + cards["height"] + MARGIN}
        )


if __name__ == "__main__":
    main()
