"""The report as one HTML page."""

from itertools import pairwise
from pathlib import Path

import numpy as np

from loadvane.jobs.report.ledger import COLUMNS, Ledger, Period
from loadvane.jobs.report.summary import CORES_WORTH, UNKNOWN, UsageReport, UsageRow, rows_by
from loadvane.pages import render_page

PAGE_GROUPINGS = "user", "account", "family", "queue"
_STEPS = 60  # of the chart


def report_page(title: str, report: UsageReport, ledger: Ledger, period: Period) -> str:
    """`ledger` has the report's own grouping, and PAGE_GROUPINGS."""
    tables = {by: rows_by(ledger, by, period) for by in dict.fromkeys((report.by, *PAGE_GROUPINGS))}
    data = {
        "columns": COLUMNS,
        "worth": CORES_WORTH,
        "total": _packed(report.total),
        "tables": {
            by: list(map(_packed, rows))
            for by, rows in tables.items()
            if by == report.by or [row.name for row in rows] != [UNKNOWN]
        },
        "trend": _trend(ledger, report.since, report.until),
        **{field: getattr(report, field) for field in ("by", "since", "until", "previous_since", "warnings", "note")},
    }
    return render_page(title, Path(__file__).with_name("page.js"), data)


def _packed(row: UsageRow) -> list[object]:
    """Its name, then COLUMNS for the period, and for the one before if it had jobs then."""
    periods = filter(None, (row, row.previous))
    return [row.name, *([_short(getattr(one, column)) for column in COLUMNS] for one in periods)]


def _short(figure: float) -> float:
    return round(figure) if figure >= 1000 or not figure % 1 else float(f"{figure:.4g}")


def _trend(ledger: Ledger, since: float | None, until: float | None) -> dict[str, list[float]] | None:
    """The mean amounts in each step, under the names of their hours."""
    if not since or not until or until - since < _STEPS:
        return None
    edges, hours = np.linspace(since, until, _STEPS + 1), (until - since) / _STEPS / 3600
    amounts = ledger.hours_in([Period(*step) for step in pairwise(edges)]) / hours
    series = {column: list(map(_short, values)) for column, values in zip(COLUMNS[2:], amounts.T.tolist(), strict=True)}
    return {"times": ((edges[:-1] + edges[1:]) / 2).tolist(), **series}
