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

Steps = Sequence[tuple[float | None, str]]  # from each value up, a colour; the first value is None

PLAIN: Steps = ((None, "text"),)
TINT = {"type": "color-background", "mode": "basic"}
BAR = {"type": "gauge", "mode": "basic", "valueDisplayMode": "text"}
INK = {"type": "color-text"}
UNSEEN = "Order"  # the heading of a column that only sorts the rows
_HOST_URL = url_of("Host") + "&var-instance=${__value.text:percentencode}"


@dataclass(frozen=True)
class Look:
    unit: str = "none"
    decimals: int | None = None
    steps: Steps = PLAIN
    cell: Mapping[str, str] | None = None

    def properties(self) -> list[DynamicConfigValue]:
        values = {"unit": self.unit, "decimals": self.decimals, "thresholds": _thresholds(self.steps).build()}
        bar = {"min": 0, "max": 1} if self.cell == BAR else {}
        return properties({**values, **bar, "custom.cellOptions": self.cell})


COUNT, BYTES, SHARE = Look(decimals=0), Look("bytes", 1), Look("percentunit", 0)


def properties(values: Mapping[str, Any]) -> list[DynamicConfigValue]:
    return [DynamicConfigValue(key, value) for key, value in values.items() if value is not None]


def figure(title: str, description: str, expression: str, look: Look = COUNT, absent: str = "-") -> stat.Panel:
    panel = stat.Panel().title(title).description(description).with_target(_query(0, expression).instant())
    panel.reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"])).graph_mode(kinds.BigValueGraphMode.NONE)
    panel.text(common.VizTextDisplayOptions().value_size(36)).justify_mode(kinds.BigValueJustifyMode.CENTER)
    if look.decimals is not None:
        panel.decimals(look.decimals)
    return panel.unit(look.unit).thresholds(_thresholds(look.steps)).no_value(absent)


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
) -> table.Panel:
    """A row for each value of `labels`, which maps them to headings. Each column's query has just those labels.

    `sort` is a column's heading, and `width` that of the first label.
    """
    panel = _table(title, description, [expression for expression, _ in columns.values()])
    headings = {**labels, **{f"Value #{ref}": heading for ref, heading in zip(ascii_uppercase, columns, strict=False)}}
    panel.with_transformation(DataTransformerConfig("merge", options={}))
    _arrange(panel, headings, sort, descending)
    for heading, (_, look) in columns.items():
        panel.override_by_name(heading, look.properties())
    if "instance" in labels:
        panel.override_by_name(
            labels["instance"], properties({"links": [{"title": "Open this host", "url": _HOST_URL}]})
        )
    return panel.override_by_name(next(iter(labels.values())), properties({"custom.width": width}))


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


def _arrange(panel: table.Panel, headings: Mapping[str, str], sort: str, descending: bool) -> None:
    order = {field: index for index, field in enumerate(headings)}
    options = {"excludeByName": {"Time": True}, "indexByName": order, "renameByName": headings}
    panel.with_transformation(DataTransformerConfig("organize", options=options))
    if sort == UNSEEN:
        panel.with_transformation(DataTransformerConfig("sortBy", options={"sort": [{"field": sort}]}))
        panel.with_transformation(DataTransformerConfig("organize", options={"excludeByName": {sort: True}}))
    else:
        panel.sort_by([common.TableSortByFieldState().display_name(sort).desc(descending)])


def _query(number: int, expression: str) -> prometheus.Dataquery:
    return prometheus.Dataquery().ref_id(ascii_uppercase[number]).datasource(DATASOURCE).expr(expression)


def _thresholds(steps: Steps) -> dashboard.ThresholdsConfig:
    return dashboard.ThresholdsConfig().mode(ThresholdsMode.ABSOLUTE).steps([Threshold(*step) for step in steps])
