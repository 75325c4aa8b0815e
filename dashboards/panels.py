"""Three kinds of panel, in one style."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.models import common as kinds
from grafana_foundation_sdk.models.dashboard import DataTransformerConfig, DynamicConfigValue, Threshold, ThresholdsMode
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from dashboards.frame import DATASOURCE, url_of

Steps = Sequence[tuple[float, str]]  # from each value up, a colour

TINT = {"type": "color-background", "mode": "basic"}
BAR = {"type": "gauge", "mode": "basic", "valueDisplayMode": "text"}
INK = {"type": "color-text"}
UNSEEN = "Order"  # the heading of a column that only sorts the rows


@dataclass(frozen=True)
class Look:
    unit: str = "none"
    decimals: int | None = None
    steps: Steps = ()
    cell: Mapping[str, str] | None = None
    width: int | None = None  # of a column, in pixels

    def properties(self) -> list[DynamicConfigValue]:
        values = {"unit": self.unit, "decimals": self.decimals, "thresholds": _thresholds(self).build()}
        bar = {"min": 0, "max": 1} if self.cell == BAR else {}
        return properties({**values, **bar, "custom.cellOptions": self.cell})


COUNT, BYTES, SHARE = Look(decimals=0), Look("bytes", 1), Look("percentunit", 0)
HOST_LABELS = {"instance": "Host", "cluster": "Cluster"}


def faults(color: str) -> Look:
    """For a count that should be 0."""
    return Look(decimals=0, steps=[(0, "green"), (1, color)], cell=INK)


def properties(values: Mapping[str, Any]) -> list[DynamicConfigValue]:
    return [DynamicConfigValue(key, value) for key, value in values.items() if value is not None]


def figure(title: str, description: str, expression: str, look: Look = COUNT, absent: str = "-") -> stat.Panel:
    panel = stat.Panel().title(title).description(description).with_target(_query(0, expression).instant())
    panel.reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"])).graph_mode(kinds.BigValueGraphMode.NONE)
    panel.text(common.VizTextDisplayOptions().value_size(36)).justify_mode(kinds.BigValueJustifyMode.CENTER)
    if look.decimals is not None:
        panel.decimals(look.decimals)
    return panel.unit(look.unit).thresholds(_thresholds(look)).no_value(absent)


def chart(
    title: str, description: str, lines: Mapping[str, str], unit: str, marks: Mapping[str, str] | None = None
) -> timeseries.Panel:
    """`lines` and `marks` map each legend to its query. Marks are yardsticks, drawn grey and dashed."""
    legend = common.VizLegendOptions().show_legend(True).display_mode(kinds.LegendDisplayMode.LIST)
    panel = timeseries.Panel().title(title).description(description).unit(unit).line_width(2)
    panel.legend(legend.placement(kinds.LegendPlacement.BOTTOM)).show_points(kinds.VisibilityMode.NEVER)
    panel.tooltip(common.VizTooltipOptions().mode(kinds.TooltipDisplayMode.MULTI).sort(kinds.SortOrder.DESCENDING))
    for name in marks or {}:
        panel.override_by_name(name, line("gray", width=1, dashed=True))
    for number, (name, expression) in enumerate({**lines, **(marks or {})}.items()):
        panel.with_target(_query(number, expression).range().legend_format(name))
    return panel


def banded(panel: timeseries.Panel) -> timeseries.Panel:
    """Styles the lines Measured, Low, Forecast and High, and the last three with " ahead" after their names."""
    unlisted = properties({"custom.hideFrom": {"legend": True, "tooltip": False, "viz": False}})
    for suffix, color in ("", "orange"), (" ahead", "purple"):
        fill = properties({"custom.fillBelowTo": f"Low{suffix}", "custom.fillOpacity": 18})
        panel.override_by_name(f"High{suffix}", line(color, width=0) + unlisted + fill)
        panel.override_by_name(f"Low{suffix}", line(color, width=0) + unlisted)
        panel.override_by_name(f"Forecast{suffix}", line(color, width=2 if suffix else 1, dashed=bool(suffix)))
    return panel.override_by_name("Measured", line("blue"))


def line(color: str, width: int = 2, dashed: bool = False) -> list[DynamicConfigValue]:
    style = {"fill": "dash", "dash": [8, 6]} if dashed else None
    return properties(
        {"color": {"mode": "fixed", "fixedColor": color}, "custom.lineWidth": width, "custom.lineStyle": style}
    )


def listing(
    title: str,
    description: str,
    labels: Mapping[str, str],
    columns: Mapping[str, tuple[str, Look]],
    sort: str,
    descending: bool = False,
    width: int = 190,
    opens: str | None = None,
    hidden: Sequence[str] | None = None,
) -> table.Panel:
    """A row for each series. The columns' queries have the same labels, and `labels` maps those shown to headings.

    `sort` is a column's heading, and `width` that of the first label, which `opens` a dashboard with the row's labels
    as its variables. With `hidden`, every other label is shown too.
    """
    panel = _table(title, description, [expression for expression, _ in columns.values()])
    values = [f"Value #{ref}" for ref in ascii_uppercase] if len(columns) > 1 else ["Value"]  # as Grafana names them
    headings = {**labels, **dict(zip(values, columns, strict=False))}
    panel.with_transformation(DataTransformerConfig("merge", options={}))
    if hidden is not None:  # the other labels come last, so put the figures before all labels but the first
        headings = dict.fromkeys([next(iter(labels)), *values[: len(columns)]], "") | headings
    else:
        panel.with_transformation(
            DataTransformerConfig("filterFieldsByName", options={"include": {"names": [*headings]}})
        )
    _arrange(panel, headings, sort, descending, hidden or ())
    for heading, (_, look) in columns.items():
        panel.override_by_name(heading, look.properties() + properties({"custom.width": look.width}))
    chosen = "".join(
        f"&var-{label}=${{__data.fields.{heading}:percentencode}}"
        for label, heading in labels.items()
        if label != "signal"
    )
    links = [{"title": f"Open the {opens} dashboard", "url": url_of(opens) + chosen}] if opens else None
    return panel.override_by_name(next(iter(labels.values())), properties({"custom.width": width, "links": links}))


def matrix(
    title: str, description: str, expression: str, look: Look, rows: str, across: str, headings: Mapping[str, str]
) -> table.Panel:
    """The label `rows` runs down and `across` along, starting with `headings`; the second of them sorts the rows."""
    panel = _table(title, description, [expression])
    pivot = {"rowField": rows, "columnField": across, "valueField": "Value", "emptyValue": "null"}
    panel.with_transformation(DataTransformerConfig("groupingToMatrix", options=pivot))
    _arrange(panel, {f"{rows}\\{across}": rows.capitalize(), **headings}, list(headings.values())[1], descending=False)
    panel.override_by_field_type("number", look.properties())
    return panel.override_by_name(rows.capitalize(), properties({"custom.width": 195}))


def _table(title: str, description: str, expressions: Sequence[str]) -> table.Panel:
    queries = [_query(number, text).instant().format(PromQueryFormat.TABLE) for number, text in enumerate(expressions)]
    panel = table.Panel().title(title).description(description).targets(list(queries))
    return panel.unit("none").min_width(50).cell_height(kinds.TableCellHeight.SM)


def _arrange(
    panel: table.Panel, headings: Mapping[str, str], sort: str, descending: bool, hidden: Sequence[str] = ()
) -> None:
    order = {field: index for index, field in enumerate(headings)}
    options = {"excludeByName": dict.fromkeys(["Time", *hidden], True), "indexByName": order, "renameByName": headings}
    panel.with_transformation(DataTransformerConfig("organize", options=options))
    if sort == UNSEEN:
        panel.with_transformation(DataTransformerConfig("sortBy", options={"sort": [{"field": sort}]}))
        panel.with_transformation(DataTransformerConfig("organize", options={"excludeByName": {sort: True}}))
    else:
        panel.sort_by([common.TableSortByFieldState().display_name(sort).desc(descending)])


def _query(number: int, expression: str) -> prometheus.Dataquery:
    return prometheus.Dataquery().ref_id(ascii_uppercase[number]).datasource(DATASOURCE).expr(expression)


def _thresholds(look: Look) -> dashboard.ThresholdsConfig:
    """Grafana paints a missing value in the first step's colour, so that one is neutral."""
    steps = [(None, "transparent" if look.cell == TINT else "text"), *look.steps]
    return dashboard.ThresholdsConfig().mode(ThresholdsMode.ABSOLUTE).steps([Threshold(*step) for step in steps])
