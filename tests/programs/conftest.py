import subprocess
from pathlib import Path

import pytest

from harness.programs import need

SOURCES = Path(__file__).parents[2] / "benchmarks/programs/c"
NAMES = ["cpu/fourier", "cpu/integral", "cpu/orbits", "io/copy", "io/journal", "io/reread"]


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    def compile_program(name, *flags, folder=None):
        program = (folder or tmp_path_factory.mktemp("built")) / name
        program.parent.mkdir(exist_ok=True)
        subprocess.run([need("gcc"), SOURCES / f"{name}.c", "-o", program, *flags, "-lm"], check=True)
        return program

    return compile_program


@pytest.fixture(scope="session")
def programs(build, tmp_path_factory):
    """A folder with three programs in cpu/ and three in io/."""
    folder = tmp_path_factory.mktemp("programs")
    for name in NAMES:
        build(name, folder=folder)
    return folder


@pytest.fixture
def cli():
    from click.testing import CliRunner

    from loadvane.cli.main import main

    return lambda *arguments: CliRunner().invoke(main, ["programs", *map(str, arguments)], catch_exceptions=False)
