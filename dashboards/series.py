"""What has this series done, where is it going, and when does it meet its limit?"""

from grafana_foundation_sdk.builders.dashboard import Dashboard
from grafana_foundation_sdk.models.common import DataSourceRef

from dashboards.capacity import CHANCES, HIDDEN, LABELS, TIME_LEFT, VALUE, gauge, time_left
from dashboards.frame import Panel, any_of, board, data_source, one_of
from dashboards.panels import banded, chart, figure, line

_ENTRY = 'forecast="$forecast"'
_CHOICES = [label for label in LABELS if label != "forecast"]
_CHOSEN = ", ".join([_ENTRY, *(f'{label}=~"${label}"' for label in _CHOICES)])
# A scrape adds labels, such as the forecaster's `namespace`, that remote read does not. So a path may lack any.
_PATH = ", ".join([_ENTRY, *(f'{label}=~"${label}|"' for label in _CHOICES)])
_PATHS = DataSourceRef("prometheus", "${paths}")
_MIXED = DataSourceRef("datasource", "-- Mixed --")


def build() -> Dashboard:
    variables, matchers = [one_of("forecast", "loadvane_series_value")], [_ENTRY]
    for label in _CHOICES:
        series = f"loadvane_series_value{{{', '.join(matchers)}}}"
        # No choice of all hosts, which could be thousands of paths.
        variables.append(one_of(label, series).multi(True) if label == "instance" else any_of(label, series))
        matchers.append(f'{label}=~"${label}"')
    # The time range ends in the future, where these would find nothing.
    figures = [panel.time_from("1h").hide_time_override(True) for panel in _figures()]
    return board(
        "Series",
        __doc__,
        [data_source("paths", "Data source for paths"), *variables],
        (3, list(zip((5, 5, 5, 5, 4), figures, strict=True))),
        (14, [(24, _plot())]),
    ).time("now-96h", "now+96h")


def _figures() -> list[Panel]:
    times = [
        figure(
            f"{heading} time to the limit",
            f"The time by which the limit is reached with a chance of {float(chance):.0%}. Of several series, the "
            "first. A dash means further than the forecaster looks, or no forecast, or no limit.",
            f"min({time_left(chance, _CHOSEN)})",
            TIME_LEFT,
        )
        for heading, chance in CHANCES.items()
    ]
    return [
        *times,
        figure(
            "Now",
            "The latest value. Of several series, the highest.",
            f"max({gauge('value', _CHOSEN)})",
            VALUE,
            "No data",
        ),
        figure(
            "Series chosen",
            "Narrow the variables until this is 1.",
            f"count({gauge('value', _CHOSEN)})",
            absent="No data",
        ),
    ]


def _plot() -> Panel:
    def whole(series: str) -> str:
        """One line, even if the forecaster's own labels have changed."""
        return f"max without ({', '.join(HIDDEN)}) ({series})"

    def band(metric: str, matchers: str, suffix: str = "") -> dict[str, str]:
        """Grafana can fill between only two lines, so several series get one band around them all."""
        low, median, high = (f'{metric}{{{matchers}, quantile="{quantile}"}}' for quantile in (0.1, 0.5, 0.9))
        return {f"Low{suffix}": f"min({low})", f"Forecast{suffix}": whole(median), f"High{suffix}": f"max({high})"}

    expected, ahead = band("loadvane_series_expected", _CHOSEN), band("loadvane_series_path", _PATH, " ahead")
    panel = chart(
        "History, path and limit of $forecast",
        "The bands run from quantile 0.1 to 0.9. The dashed line and its band are the path ahead. They need a data "
        "source that reads the forecaster by remote read: choose it under 'Data source for paths'.",
        {**expected, **ahead, "Measured": whole(f"loadvane_series_value{{{_CHOSEN}}}")},
        "short",
        {"Limit": whole(f"last_over_time(loadvane_series_limit{{{_CHOSEN}}}[32d] @ end())")},
    )
    for target in panel.build().targets:
        if target.legend_format in ahead:
            target.datasource = _PATHS
    return banded(panel).override_by_name("Limit", line("red", dashed=True)).datasource(_MIXED)
