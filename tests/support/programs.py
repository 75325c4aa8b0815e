"""Outside programs that tests run."""

import os
import shutil

import pytest


def need(*names):
    """The path of the first of these programs that is installed. Without one the test is skipped, but fails in CI."""
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")
    return path
