"""What commands write loses no file, and stays text."""

import csv
import json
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


def test_control_characters_stay_escaped_in_json_and_csv(tmp_path):
    name, log = "a\r\x9b2J\u202e\\é", tmp_path / "jobs.jsonl"
    log.write_text("".join(json.dumps({"job_id": name, "application": name, "run_time": n}) + "\n" for n in (60, 70)))
    for command in "read", "estimate":
        first = CliRunner().invoke(main, ["jobs", command, str(log), "--json"]).stdout.split("\n")[0]
        assert first.isprintable()
        assert json.dumps(name) in json.dumps(json.loads(first))
    CliRunner().invoke(main, ["jobs", "backtest", str(log), "--predictions", str(tmp_path / "out.csv")])
    with (tmp_path / "out.csv").open(encoding="utf-8", newline="") as file:
        assert [row[0] for row in csv.reader(file)] == ["job_id", "a\\r\\x9b2J\\u202e\\é"]
