"""What a release is made of."""

import re
import subprocess
import tomllib

import pytest
import yaml
from packaging.requirements import Requirement

from harness.programs import need
from loadvane import __version__
from tests.deploy.chart import ROOT


def pins(name):
    """Each requirement's line, and its hashes."""
    lines = (ROOT / "requirements" / name).read_text().replace("\\\n", "").splitlines()
    split = (line.split("--hash=") for line in lines if not line.startswith("#"))
    return {pin.strip(): hashes for pin, *hashes in split}


def test_the_chart_and_make_have_the_packages_version():
    chart = yaml.safe_load((ROOT / "helm/loadvane/Chart.yaml").read_text())
    printed = subprocess.check_output([need("make"), "-s", "--no-print-directory", "version"], cwd=ROOT, text=True)
    assert (chart["version"], chart["appVersion"], printed.strip()) == (__version__,) * 3, "run `make chart`"


def test_the_image_gets_the_versions_that_are_tested():
    assert pins("image.txt").keys() == pins("run.txt").keys() <= pins("dev.txt").keys(), "run `make lock`"


@pytest.mark.parametrize(
    ("name", "table", "key"), [("image.txt", "project", "dependencies"), ("build.txt", "build-system", "requires")]
)
def test_all_that_the_image_downloads_is_pinned_with_hashes(name, table, key):
    assert all(pins(name).values())
    locked = [(one.name, str(one.specifier).removeprefix("==")) for one in map(Requirement, pins(name))]
    for wanted in map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())[table][key]):
        assert {version in wanted.specifier for name, version in locked if name == wanted.name} == {True}, wanted
    assert re.search(rf"--require-hashes .*-r {name}", (ROOT / "deploy/Containerfile").read_text())
    assert f"!requirements/{name}\n" in (ROOT / ".dockerignore").read_text()
