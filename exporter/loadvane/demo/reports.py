"""The reports of the real commands, run on the demo's files when they are first asked for."""

import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Mapping
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.daemons.web.replies import Query, Reply, Route, html_reply
from loadvane.demo.capacity import disk_shares
from loadvane.demo.fleet import JOB_LOG, SimulatedFleet
from loadvane.demo.workloads import LEAKING_HOST, container_usage
from loadvane.pages import render_page

_PROGRAMS = "bzip2 cat cmp cp diff find grep gzip head ln ls md5sum mv sed sha1sum sort tail tar uniq xargs xz"


class DemoReport(NamedTuple):
    question: str
    command: str
    library: str = ""  # of the extra `analysis`, if it needs one

    def lacks_extra(self) -> bool:
        return bool(self.library) and not find_spec(self.library)


class DemoReports:
    by_path: Mapping[str, DemoReport] = {
        "/reports/forecast": DemoReport("When is each disk full?", "forecast disks.csv --above 100% --ahead 30d"),
        "/reports/rightsize": DemoReport("What should each container request?", "rightsize containers.csv --backtest"),
        "/reports/waste": DemoReport("Who holds what without using it?", f"jobs report {JOB_LOG} --since 1d"),
        "/reports/savings": DemoReport("What would right-sized jobs have saved?", f"jobs backtest {JOB_LOG}"),
        "/accuracy": DemoReport("How right were the hosts' forecasts?", "backtest hosts"),
        "/reports/fit": DemoReport(
            "Which ARIMA model suits a host?", f"fit hosts/{LEAKING_HOST}.csv --signals load_avg", "statsmodels"
        ),
        "/reports/programs": DemoReport(
            "Which of this machine's tools are alike?", "programs cluster programs", "elftools"
        ),
    }

    def __init__(self, fleet: SimulatedFleet, folder: Path) -> None:
        self._fleet, self._folder = fleet, folder
        self._pages: dict[str, Reply] = {}
        self._lock = threading.Lock()  # one command at a time
        self._process: subprocess.Popen[str] | None = None

    def routes(self) -> Mapping[str, Route]:
        return {path: partial(self._page, report) for path, report in self.by_path.items()}

    def close(self) -> None:
        """Stops a command that is running. The lock is kept, so that no other starts."""
        while not self._lock.acquire(timeout=0.05):
            if self._process:
                self._process.kill()

    def _page(self, report: DemoReport, _: Query) -> Reply:
        if report.command not in self._pages:
            with self._lock:
                if report.command not in self._pages:
                    self._pages[report.command] = html_reply(self._run(report))
        return self._pages[report.command]

    def _run(self, report: DemoReport) -> str:
        if not self._folder.exists():
            self._write_inputs()
        command = [sys.executable, "-m", "loadvane", *report.command.split(), "--html", "report.html"]
        self._process = subprocess.Popen(
            command, cwd=self._folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        )
        _, errors = self._process.communicate()
        if self._process.returncode:  # as without the extra `analysis`
            data = {"command": report.command, "cause": errors.strip().rpartition("\n")[2]}
            return render_page(report.question, Path(__file__).with_name("no_report.js"), data)
        return (self._folder / "report.html").read_text(encoding="utf-8")

    def _write_inputs(self) -> None:
        for name in "hosts", "programs":
            (self._folder / name).mkdir(parents=True)
        shutil.copy(self._folder.with_name(JOB_LOG), self._folder)
        _write_trace(self._folder / "disks.csv", *disk_shares(self._fleet.now))
        _write_trace(self._folder / "containers.csv", *container_usage(self._fleet.now))
        for trace in (host.trace() for host in self._fleet.hosts):
            columns = dict(zip(trace.signals, trace.values.T, strict=True))
            _write_trace(self._folder / "hosts" / f"{trace.name}.csv", trace.times, columns)
        for name in _PROGRAMS.split():
            if program := shutil.which(name, path=os.defpath):
                shutil.copy(program, self._folder / "programs")


def _write_trace(path: Path, times: Floats, columns: Mapping[str, Floats]) -> None:
    header = ",".join(["timestamp", *columns])
    np.savetxt(path, np.column_stack([times, *columns.values()]), "%.12g", ",", header=header, comments="")
