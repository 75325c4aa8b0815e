"""A backtest as one HTML file."""

from pathlib import Path

import numpy as np

from loadvane.jobs.backtest import Report
from loadvane.jobs.estimator.estimator import Replay
from loadvane.jobs.resources import resource_facts
from loadvane.pages import render_page

_PLOTTED_APPLICATIONS, _PLOTTED_RUNS = 12, 200


def backtest_page(title: str, report: Report, replay: Replay) -> str:
    rows: dict[str, list[int]] = {}
    for row, job in enumerate(replay.jobs):
        if job.status == "completed":
            rows.setdefault(job.application, []).append(row)
    by_saving = [saving.application for saving in report.savings]
    names = (by_saving or sorted(rows, key=lambda name: -len(rows[name])))[:_PLOTTED_APPLICATIONS]
    amounts = {"used": replay.used, "estimate": replay.chosen, "upper": replay.upper, "requested": replay.requested}
    plots = [
        {"application": name, "runs": len(rows[name]), "memory_scope": replay.jobs[rows[name][-1]].memory_scope}
        | {kind: np.round(values[rows[name][-_PLOTTED_RUNS:]].T, 2).tolist() for kind, values in amounts.items()}
        for name in names
    ]
    data = {"report": report, "plots": plots, "resources": resource_facts()}
    return render_page(title, Path(__file__).with_suffix(".js"), data)
