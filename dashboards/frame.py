"""What every dashboard has: the data source, variables, links and a layout."""

from grafana_foundation_sdk.builders import dashboard, stat, table, timeseries
from grafana_foundation_sdk.models.common import DataSourceRef
from grafana_foundation_sdk.models.dashboard import (
    DashboardCursorSync,
    DashboardLinkType,
    VariableOption,
    VariableRefresh,
    VariableSort,
)

Panel = stat.Panel | table.Panel | timeseries.Panel

DATASOURCE = DataSourceRef("prometheus", "${datasource}")
JOB = 'job=~"$job"'
HOSTS = f'{JOB}, instance=~"$instance"'
SIGNALS = {"load_avg": "Load", "free_mem": "Free memory", "cpu_idle": "Idle CPU"}
HORIZONS = {"1m": 60, "5m": 300, "15m": 900, "1h": 3600}
_NAMES = "Fleet", "Accuracy", "Host", "Jobs"
_COLUMNS = 24


def url_of(name: str) -> str:
    """It keeps the data source. The other variables and the time range don't fit every dashboard."""
    return f"/d/loadvane-{name.lower()}?${{datasource:queryparam}}"


def one_of(label: str, series: str, default: str = "") -> dashboard.QueryVariable:
    variable = (
        dashboard.QueryVariable(label)
        .label(label.capitalize())
        .datasource(DATASOURCE)
        .query(f"label_values({series}, {label})")
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(VariableSort.NATURAL_ASC)
    )
    return variable.current(VariableOption(True, default, default)) if default else variable


def any_of(label: str, series: str) -> dashboard.QueryVariable:
    everything = VariableOption(True, ["All"], ["$__all"])
    return one_of(label, series).multi(True).include_all(True).all_value(".+").current(everything)


def board(
    name: str, question: str, variables: list[dashboard.QueryVariable], *rows: tuple[int, list[tuple[int, Panel]]]
) -> dashboard.Dashboard:
    """Each row is its height, then each panel with its width."""
    links = [
        dashboard.DashboardLink(other).type(DashboardLinkType.LINK).icon("dashboard").url(url_of(other))
        for other in _NAMES
        if other != name
    ]
    built = (
        dashboard.Dashboard(f"Loadvane / {name}")
        .uid(f"loadvane-{name.lower()}")
        .description(question)
        .tags(["loadvane"])
        .readonly()
        .time("now-6h", "now")
        .refresh("1m")
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .links(list(links))
        .variables([dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"), *variables])
    )
    for row, (height, panels) in enumerate(rows, 1):
        if sum(width for width, _ in panels) != _COLUMNS:
            raise ValueError(f"{name}: row {row} does not fill the grid")
        for place, (width, panel) in enumerate(panels, 1):
            built.with_panel(panel.id(10 * row + place).datasource(DATASOURCE).span(width).height(height))
    return built
