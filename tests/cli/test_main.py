import subprocess
import sys

import pytest

from tests.support.processes import LOADVANE, loadvane


def after(preparation, *arguments):
    script = f"import sys; {preparation}; from loadvane.cli.main import main; main()"
    return subprocess.run([sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True)


def test_no_help_needs_a_heavy_import():
    script = (
        "import sys; sys.modules.update(numpy=None, requests=None, yaml=None, msgspec=None, psutil=None);"
        "from loadvane.cli.main import LOADVANE, main;"
        "paths = [[name, *inner] for name, entry in LOADVANE.commands.items() for inner in [[], *zip(entry.commands)]];"
        "[main([*path, '--help'], standalone_mode=False) for path in paths]"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.count("Usage:") == 15


@pytest.mark.parametrize("command", [["fit"], ["programs", "classify"], ["programs", "cluster", sys.executable]])
def test_a_command_that_lacks_the_extra_prints_the_install_line(command):
    hidden = "sys.modules.update(dict.fromkeys(['statsmodels', 'elftools', 'networkx', 'scipy', 'zstandard']))"
    result = after(hidden, *command, sys.executable)
    assert result.returncode == 2
    assert "pip install '.[analysis]'" in result.stderr


def test_a_files_name_cannot_drive_the_terminal():
    result = loadvane("node", "--config.check", "--config.file", "a\x1b[2Jb")
    assert (result.returncode, result.stderr) == (2, "Error: a\\x1b[2Jb: No such file or directory\n")


def test_a_reader_that_has_seen_enough_is_no_error(tmp_path):
    (log := tmp_path / "jobs.jsonl").write_text('{"application": "align", "run_time": 1}\n' * 20_000)
    with subprocess.Popen([*LOADVANE, "jobs", "read", log], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
