import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness.processes import LOADVANE, loadvane
from harness.programs import need
from loadvane.cli.main import GROUPS, SECTIONS


def after(preparation, *arguments):
    script = f"import sys; {preparation}; from loadvane.cli.main import main; main()"
    return subprocess.run([sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True)


def test_no_help_needs_a_heavy_import():
    script = (
        "import sys; sys.modules.update(numpy=None, requests=None, yaml=None, msgspec=None, psutil=None);"
        "from loadvane.cli.main import GROUPS, SECTIONS, main;"
        "paths = [name.split() for section in (GROUPS, *SECTIONS.values()) for name in section];"
        "[main([*path, '--help'], standalone_mode=False) for path in paths]"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.count("Usage:") == len(GROUPS) + sum(map(len, SECTIONS.values()))


def test_help_lists_every_command_once_under_those_who_need_it():
    lines = loadvane("--help").stdout.splitlines()
    listed = re.findall(r"^  ([a-z]+(?: [a-z]+)?)  ", "\n".join(lines), re.MULTILINE)
    modules = (Path(__file__).parents[2] / "exporter/loadvane/cli").glob("*.py")
    written = [path.stem.replace("_", " ") for path in modules if "\ndef command(" in path.read_text()]
    assert sorted(listed) == sorted(written)
    under = {line: lines[index + 1] for index, line in enumerate(lines) if line.startswith("For ")}
    assert [(heading.split()[1], first.split()[0]) for heading, first in under.items()] == [
        ("SREs,", "forecaster"),
        ("cluster", "jobs"),
        ("schedulers,", "place"),
    ]


def test_a_group_lists_only_its_own_commands():
    text = loadvane("programs", "--help").stdout
    assert re.findall(r"^  ([a-z]+)  ", text, re.MULTILINE) == ["classify", "cluster"]
    assert "No such command" in loadvane("programs", "advise").stderr


@pytest.mark.parametrize("command", [["fit"], ["programs", "classify"], ["programs", "cluster", sys.executable]])
def test_a_command_that_lacks_the_extra_prints_the_install_line(command):
    hidden = "sys.modules.update(dict.fromkeys(['statsmodels', 'elftools', 'networkx', 'scipy', 'zstandard']))"
    result = after(hidden, *command, sys.executable)
    assert result.returncode == 2
    assert f"{sys.executable} -m pip install 'loadvane[analysis]'" in result.stderr


def test_a_files_name_cannot_drive_the_terminal():
    result = loadvane("node", "--config.check", "--config.file", "a\x1b[2Jb")
    assert (result.returncode, result.stderr) == (2, "Error: a\\x1b[2Jb: No such file or directory\n")


def test_a_reader_that_has_seen_enough_is_no_error(tmp_path):
    (log := tmp_path / "jobs.jsonl").write_text('{"application": "align", "run_time": 1}\n' * 20_000)
    with subprocess.Popen([*LOADVANE, "jobs", "read", log], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_as_process_1_it_hears_sigterm_before_its_slow_imports():
    on_import = "lambda event, details: event == 'import' and details[0] == 'click' and signal.raise_signal(15)"
    result = after(f"import os, signal; os.getpid = lambda: 1; sys.addaudithook({on_import})", "--version")
    assert (result.returncode, result.stdout) == (128 + signal.SIGTERM, "")


def test_a_user_without_a_home_is_told_what_to_set():
    homeless = "import os, pwd; os.environ.clear(); pwd.getpwuid = {}.__getitem__"
    result = after(homeless, "node", "--web.listen-address", "127.0.0.1:0")
    assert (result.returncode, "set XDG_STATE_HOME" in result.stderr) == (2, True)


def test_make_refuses_an_old_python_before_it_sets_anything_up(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.version_info = (3, 9)")
    venv = tmp_path / "venv"
    command = [
        need("make"),
        "-C",
        Path(__file__).parents[2],
        f"{venv}/bin/pip",
        f"VENV={venv}",
        f"PYTHON={sys.executable}",
    ]
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert "needs Python 3.11" in result.stderr
    assert not venv.exists()
