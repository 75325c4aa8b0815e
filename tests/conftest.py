import pytest
from hypothesis import HealthCheck, settings

from harness.programs import need

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=30, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_make_parametrize_id(val, argname):
    """Parallel workers must agree on every id, and gzip's bytes hold the time."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(autouse=True)
def private_state(tmp_path_factory, monkeypatch):
    """No test may touch the state of whoever runs it."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
    monkeypatch.delenv("STATE_DIRECTORY", raising=False)


@pytest.fixture
def page():
    """A Chromium tab. A script error on it fails the test."""
    from playwright.sync_api import sync_playwright

    program = need("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])
        tab = browser.new_page(viewport={"width": 1400, "height": 1000})
        tab.set_default_timeout(60_000)
        errors = []
        tab.on("pageerror", errors.append)
        yield tab
        browser.close()
    assert not errors
