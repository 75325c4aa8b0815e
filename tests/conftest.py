import compileall
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import loadvane  # before any test imports numpy, so that BLAS keeps to one thread
from harness.browser import DESKTOP, chromium

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=30, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_configure(config):
    """Where PYTHONDONTWRITEBYTECODE is set, each of several hundred commands would compile its modules again."""
    if not hasattr(config, "workerinput"):
        compileall.compile_dir(Path(loadvane.__file__).parent, quiet=2)


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, since many tests wait for a server."""
    return (yield) + 1


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests go to one worker, so that its servers start only once."""
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(item.path.stem))


def pytest_make_parametrize_id(val, argname):
    """Parallel workers must agree on every id, and gzip's bytes hold the time."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(autouse=True)
def private_state(tmp_path_factory, monkeypatch):
    """No test may touch the state or the cache of whoever runs it."""
    folder = tempfile.mkdtemp(dir=tmp_path_factory.getbasetemp())  # `mktemp` would list all earlier ones each time
    monkeypatch.setenv("XDG_STATE_HOME", folder)
    monkeypatch.setenv("XDG_CACHE_HOME", f"{folder}/cache")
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
