"""Outside programs that tests run."""

import importlib
import os
import shutil

import pytest


def need(*names):
    """The path of the first of these programs that is installed. Without one the test is skipped, but fails in CI."""
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")
    return path


def need_module(name):
    """The same for a Python package that only some tests use."""
    return importlib.import_module(name) if os.environ.get("CI") else pytest.importorskip(name)
