"""What every dashboard has: the data source, variables, links and a layout."""

from grafana_foundation_sdk.builders import dashboard, stat, table, timeseries
from grafana_foundation_sdk.models.common import DataSourceRef
from grafana_foundation_sdk.models.dashboard import (
    DashboardCursorSync,
    DashboardLink,
    DashboardLinkType,
    VariableOption,
    VariableRefresh,
    VariableSort,
)

Panel = stat.Panel | table.Panel | timeseries.Panel
Variable = dashboard.QueryVariable | dashboard.DatasourceVariable

DATASOURCE = DataSourceRef("prometheus", "${datasource}")
CLUSTER = 'cluster=~"$cluster"'
JOB = f'job=~"$job", {CLUSTER}'
HOSTS = f'{JOB}, instance=~"$instance"'
SIGNALS = {"load_avg": "Load", "free_mem": "Free memory", "cpu_idle": "Idle CPU"}
HORIZONS = {"1m": 60, "5m": 300, "15m": 900, "1h": 3600}
_NAMES = "Capacity", "Fleet", "Accuracy", "Host", "Jobs", "Workloads"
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
    """All includes the series that lack the label."""
    everything = VariableOption(True, ["All"], ["$__all"])
    return one_of(label, series).multi(True).include_all(True).all_value(".*").current(everything)


def job_and_cluster(metric: str) -> list[Variable]:
    return [any_of("job", metric), any_of("cluster", f'{metric}{{job=~"$job"}}')]


def by_host(series: str, *without: str) -> str:
    """One series for each host, however many jobs scrape it. Hosts that differ in any other label stay apart."""
    return f"max without ({', '.join(('job', 'pod', *without))}) ({series})"


def data_source(name: str, label: str) -> dashboard.DatasourceVariable:
    return dashboard.DatasourceVariable(name).label(label).type("prometheus")


def _link_to(name: str) -> DashboardLink:
    link = dashboard.DashboardLink(name).type(DashboardLinkType.LINK).icon("dashboard").url(url_of(name)).build()
    link.placement = None  # the SDK would hide the link in a menu
    return link


def board(
    name: str, question: str, variables: list[Variable], *rows: tuple[int, list[tuple[int, Panel]]]
) -> dashboard.Dashboard:
    """Each row is its height, then each panel with its width."""
    other_labels = dashboard.AdHocVariable("filters").label("Other labels").datasource(DATASOURCE)
    built = (
        dashboard.Dashboard(f"Loadvane / {name}")
        .uid(f"loadvane-{name.lower()}")
        .description(question)
        .tags(["loadvane"])
        .readonly()
        .time("now-6h", "now")
        .refresh("1m")
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .variables([data_source("datasource", "Data source"), *variables, other_labels])
    )
    built.build().links = [_link_to(other) for other in _NAMES if other != name]
    for row, (height, panels) in enumerate(rows, 1):
        if sum(width for width, _ in panels) != _COLUMNS:
            raise ValueError(f"{name}: row {row} does not fill the grid")
        for place, (width, panel) in enumerate(panels, 1):
            panel.datasource(panel.build().datasource or DATASOURCE)
            built.with_panel(panel.id(10 * row + place).span(width).height(height))
    return built
