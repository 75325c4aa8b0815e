"""What `loadvane jobs estimate` prints for people."""

import pytest
from click.testing import CliRunner

from loadvane.cli.main import main
from tests.support.sacct import GIB, Run, write_sacct


@pytest.fixture
def estimate(tmp_path):
    runs = [Run(user="ann")] * 5 + [Run(user="bob", batch=8 * GIB)] * 10 + [Run("sort", "bob")] * 20
    log = write_sacct(tmp_path / "log", runs)
    return lambda *flags: CliRunner().invoke(main, ["jobs", "estimate", str(log), *flags], catch_exceptions=False)


def test_a_user_s_own_runs_are_counted_apart_and_come_first(estimate):
    assert "15 runs in the log, 5 of them by ann" in estimate("--application=align", "--user=ann").stdout
    rows = [line.split()[:3] for line in estimate("--user=ann").stdout.splitlines()[1:3]]
    assert rows == [["align", "15", "5"], ["sort", "20", "0"]]


def test_a_workflow_s_comment_counts_the_runs_that_its_peak_is_of(estimate):
    assert " 5 runs, peak 1 GiB" in estimate("--application=align", "--user=ann", "--format=nextflow").stdout
    assert "15 runs, peak 8 GiB" in estimate("--application=align", "--format=nextflow").stdout


def test_arguments_for_a_log_that_has_none_get_a_warning(estimate):
    assert "no job in the log has arguments" in estimate("--application=align", "--argument=-v").stderr
