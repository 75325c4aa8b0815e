import pytest
from hypothesis import HealthCheck, settings

from harness.browser import DESKTOP, chromium

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=30, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_make_parametrize_id(val, argname):
    """Parallel workers must agree on every id, and gzip's bytes hold the time."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(autouse=True)
def private_state(tmp_path_factory, monkeypatch):
    """No test may touch the state or the cache of whoever runs it."""
    monkeypatch.setenv("XDG_STATE_HOME", str(folder := tmp_path_factory.mktemp("state")))
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
    monkeypatch.delenv("STATE_DIRECTORY", raising=False)


@pytest.fixture(scope="session")
def browser():
    with chromium() as shared:
        yield shared


@pytest.fixture
def page(browser):
    """A Chromium tab, in a time zone that is not UTC. A script error on it fails the test."""
    tab = browser.new_page(viewport=DESKTOP, has_touch=True, timezone_id="Asia/Kolkata")
    tab.set_default_timeout(60_000)
    errors = []
    tab.on("pageerror", lambda error: errors.append(error.stack))
    yield tab
    tab.close()
    assert not errors
