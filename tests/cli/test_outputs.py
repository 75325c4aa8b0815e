"""A result never takes the place of an input, and a command that fails leaves an earlier report alone."""

from contextlib import chdir
from pathlib import Path

import pytest
from click.testing import CliRunner

from loadvane.cli.main import main


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("fit trace.csv --html trace.csv", "also an input"),
        ("backtest trace.csv --html link", "also an input"),
        ("backtest trace.csv --html report --predictions ./report", "two results"),
        ("backtest trace.csv --html absent/report", "no folder absent"),
        ("backtest logs/jobs.csv --html report", "no header"),
        ("jobs backtest logs --predictions logs/jobs.csv", "also an input"),
        ("jobs backtest logs --config.file report --html report", "also an input"),
        ("programs cluster --content whole trace.csv report logs --matrix report", "also an input"),
    ],
)
def test_no_file_is_lost(tmp_path, command, cause):
    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    with chdir(tmp_path):
        Path("trace.csv").write_text("timestamp,load\n" + "".join(f"{60 * n},{n % 7}\n" for n in range(300)))
        Path("link").symlink_to("trace.csv")
        Path("report").write_text("# an earlier one\n")
        Path("logs").mkdir()
        Path("logs/jobs.csv").write_text("application,run_time\nalign,60\n")
        before = contents()
        result = CliRunner().invoke(main, command.split())
    assert (result.exit_code, contents()) == (2, before)
    assert cause in result.stderr
