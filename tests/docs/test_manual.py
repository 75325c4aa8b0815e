"""The manual says what the code does."""

import math
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from loadvane.daemons.node.settings import read_settings
from loadvane.jobs.settings import load_jobs_config
from tools import reference

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SAMPLES = ROOT / "tests/jobs/formats/samples"
COMMANDS = {context.command_path: context for context in reference.commands()}


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [text.replace("\\\n", " ") for language, text in found if language in languages]


def calls(text):
    """Each call of a command: its context and its words."""
    for path, rest in re.findall(rf"({'|'.join(COMMANDS)})\b((?:'[^'\n]*'|[^\n)|>#`'])*)", text):
        yield COMMANDS[path], shlex.split(rest)


@pytest.mark.parametrize("path", reference.PAGES, ids=lambda path: path.name)
def test_the_generated_pages_are_current(path):
    assert path.read_text() == reference.PAGES[path](), "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_that_is_shown_parses(page):
    for context, words in calls("\n".join(blocks(page, "sh", "console"))):
        context.command.make_parser(context).parse_args(words)


@pytest.mark.parametrize("path", COMMANDS)
def test_every_help_has_an_example_that_parses(path):
    examples = list(calls(COMMANDS[path].command.epilog))
    assert path in [context.command_path for context, _ in examples]
    for context, words in examples:
        context.command.make_parser(context).parse_args(words)


def runnable(line):
    """Not a daemon, and in need of nothing but sample files."""
    serves = re.search(r"loadvane (node|jobs serve|watcher|demo|place)", line) and "--config.check" not in line
    return line.startswith("loadvane ") and not serves and not re.search(r"http|/(var|opt|usr)/", line)


SCRIPTS = {
    f"{page.name}-{number}": lines
    for page in PAGES
    for number, block in enumerate(blocks(page, "sh"))
    if (lines := list(filter(runnable, block.splitlines())))
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_the_examples_run(name, tmp_path):
    rows = (f"{1_700_000_040 + 60 * n},{2 + math.sin(n / 9) + n * 7 % 11 / 20:.3f}\n" for n in range(300))
    (tmp_path / "trace.csv").write_text("timestamp,load_avg\n" + "".join(rows))
    (tmp_path / "loadvane.yml").write_text(blocks(ROOT / "docs/configuration.md", "yaml")[0])
    (tmp_path / "reads.fastq").write_text("ACGT\n" * 1000)
    shutil.copy(SAMPLES / "sacct.txt", tmp_path)
    shutil.copy(SAMPLES / "nextflow.tsv", tmp_path / "trace.txt")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for line in SCRIPTS[name]:
        result = subprocess.run(line, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, f"{line}\n{result.stderr}"


def test_the_settings_that_are_shown_load(tmp_path):
    def saved(page):
        (tmp_path / "shown.yml").write_text(blocks(ROOT / "docs" / page, "yaml")[0])
        return tmp_path / "shown.yml"

    shown, defaults = read_settings(saved("configuration.md")), read_settings(None)
    for name in ("shape", "running", "shown", "publish", "speed"):
        assert getattr(shown, name) == getattr(defaults, name)
    assert read_settings(saved("backtest.md")).shown[0] == "arima(1,1,2)"
    assert load_jobs_config(saved("sidecar.md")).publish.applications
    assert load_jobs_config(saved("job-estimates.md")).estimates.applications


def test_the_docs_name_every_metric_and_no_other():
    def names(paths, pattern):
        return {name for path in paths for name in re.findall(pattern, path.read_text())}

    published = names((ROOT / "exporter/loadvane").rglob("*.py"), r'"(loadvane_\w+)"')
    assert names(PAGES, r"(?<![\w/:])(loadvane_\w+[a-z0-9])\b") == published


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_the_readme_lists_every_page():
    assert set(re.findall(r"docs/([\w-]+\.md)", PAGES[0].read_text())) == {page.name for page in PAGES[1:]}
