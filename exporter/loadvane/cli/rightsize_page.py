"""The page of `loadvane rightsize --html`."""

from collections.abc import Sequence
from pathlib import Path

import yaml

from loadvane.backtest.report import rounded
from loadvane.pages import render_page
from loadvane.rightsize.advice import ContainerAdvice
from loadvane.rightsize.patches import patch
from loadvane.rightsize.report import RightsizeReport
from loadvane.rightsize.usage import Samples

_POINTS, _MOST_PLOTS = 84, 2000


def rightsize_page(report: RightsizeReport, advice: Sequence[ContainerAdvice]) -> str:
    by_name = {one.record.name: one for one in advice}
    details = [_details(by_name[row.name], rank < _MOST_PLOTS) for rank, row in enumerate(report.workloads)]
    return render_page("Right-sizing", Path(__file__).with_suffix(".js"), {"report": report, "details": details})


def _details(advice: ContainerAdvice, plotted: bool) -> dict[str, object]:
    plots = {name: _plot(series) for name, series in advice.record.usage._asdict().items() if plotted and series.span}
    return {**plots, "patch": (body := patch(advice)) and yaml.safe_dump(body, sort_keys=False)}


def _plot(series: Samples) -> dict[str, object]:
    """The peaks of equal periods, the last of which ends now."""
    values, step = series.since_start()
    peaks = Samples(values, step).peaks(len(values) * step / _POINTS)
    return {"step": peaks.step, "values": rounded(peaks.values.astype(float))}
