"""The exporter's own page, and the JSON behind it."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from loadvane.daemons.node.history import History
from loadvane.daemons.node.report import Report
from loadvane.daemons.web.replies import Query, Reply, Route, html_reply, json_reply
from loadvane.forecast.live.targets import labels
from loadvane.host.signals import SIGNALS
from loadvane.pages import render_page

_PAST_ROWS = 720  # three hours at the default interval


class NodePage:
    def __init__(self, report: Callable[[], Report], history: Callable[[], History], host: str) -> None:
        self._report, self._history, self._host = report, history, host

    def routes(self) -> Mapping[str, Route]:
        page = html_reply(render_page(self._host, Path(__file__).with_suffix(".js")))
        return {"/": lambda _: page, "/api/v1/forecast": self._forecast}

    def _forecast(self, _: Query) -> Reply:
        report, history = self._report(), self._history()
        shape, said, count = report.shape, report.forecasts, len(report.shape.horizons)
        times, values = history.rows(history.count - _PAST_ROWS)
        # Unlike the history, the plot needs its gaps spelled out.
        places = np.round((times - report.time) / shape.interval).astype(int) + _PAST_ROWS - 1
        shown = (places >= 0) & (places < _PAST_ROWS)
        past = np.full((_PAST_ROWS, shape.signals), np.nan)
        past[places[shown]], past[-1] = values[shown], report.sample.signals
        past = past[places[shown].min(initial=_PAST_ROWS - 1) :]
        signals = {
            name: {
                "now": report.sample.signals[index],
                "method": report.settings.shown[index],
                "learned_seconds": report.learned_seconds[index].item(),
                "past": past[:, index].tolist(),
                "predicted": said.shown[index, :count].tolist(),
                "lower": said.lower[index, :count].tolist(),
                "upper": said.upper[index, :count].tolist(),
                "coverage": report.coverage[index, :count].tolist(),
                "mean_squared_error": dict(
                    zip(report.settings.running, report.mean_squared_error[:, index, :count].tolist(), strict=True)
                ),
            }
            for index, name in enumerate(SIGNALS)
        }
        seconds = [samples * shape.interval for samples in shape.horizons]
        horizons = dict(zip(labels(shape, shape.horizons), seconds, strict=True))
        return json_reply({"time": report.time, "interval": shape.interval, "horizons": horizons, "signals": signals})
