"""Which hosts will run short of memory or CPU soon, and where is there room?"""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from dashboards.frame import HOSTS, JOB, Panel, any_of, board
from dashboards.panels import BAR, BYTES, SHARE, Look, chart, figure, listing

SHORT = 0.1  # of capacity
ROOM = Look("percentunit", 0, [(None, "red"), (SHORT, "orange"), (0.25, "green")], BAR)

FREE = f"instance:loadvane_memory_free:ratio{{{HOSTS}}}"
LEAST_FREE = f"instance:loadvane_memory_free_1h:min_ratio{{{HOSTS}}}"
IDLE = f"cpu_idle{{{HOSTS}}}"
MEAN_IDLE = f"instance:loadvane_cpu_idle_1h:mean_ratio{{{HOSTS}}}"
CPUS = f"loadvane_cpus{{{HOSTS}}}"


def _by_host(series: str) -> str:
    return f"max by (instance) ({series})"


SPARE_BYTES = f"{_by_host(LEAST_FREE)} * {_by_host(f'loadvane_memory_total_bytes{{{HOSTS}}}')}"
SPARE_CORES = f"{_by_host(MEAN_IDLE)} * {_by_host(CPUS)}"


def build() -> Dashboard:
    variables = [any_of("job", "loadvane_cpus"), any_of("instance", f"loadvane_cpus{{{JOB}}}")]
    figures, tables = [(4, panel) for panel in _figures()], [(8, panel) for panel in _tables()]
    charts = [
        (12, _tightest("Free memory of the five tightest hosts", FREE, LEAST_FREE)),
        (12, _tightest("Idle CPU of the five busiest hosts", IDLE, MEAN_IDLE)),
    ]
    return board("Fleet", __doc__, variables, (3, figures), (10, tables), (9, charts))


def _figures() -> list[Panel]:
    def trouble(title: str, description: str, series: str, color: str) -> Panel:
        # Zero only while some host reports, so that a blind dashboard doesn't look like a healthy fleet.
        look = Look(decimals=0, steps=[(None, "green"), (1, color)])
        return figure(title, description, f"count({series}) or 0 * count({CPUS})", look)

    alerts = f'ALERTS{{{HOSTS}, alertname=~"Loadvane.+", alertstate="firing", severity!="info"}}'
    return [
        figure("Hosts", "Exporters that Prometheus reaches.", f"count({_by_host(CPUS)})"),
        trouble(
            "Short of memory within 1h",
            f"Hosts whose free memory may fall under {SHORT:.0%} in the next hour.",
            f"{LEAST_FREE} < {SHORT}",
            "red",
        ),
        trouble(
            "Short of CPU within 1h",
            f"Hosts that are expected to average under {SHORT:.0%} idle CPU over the next hour.",
            f"{MEAN_IDLE} < {SHORT}",
            "orange",
        ),
        trouble("Host alerts", "Loadvane's warning and critical alerts that are firing for a host.", alerts, "red"),
        figure("Spare memory", "What is likely to stay free for the whole next hour.", f"sum({SPARE_BYTES})", BYTES),
        figure("Spare cores", "The cores expected to be idle, on average, over the next hour.", f"sum({SPARE_CORES})"),
    ]


def _tables() -> list[Panel]:
    host = {"instance": "Host"}
    memory = {"Free now": (_by_host(FREE), SHARE), "Least within 1h": (_by_host(LEAST_FREE), ROOM)}
    cpu = {"Idle now": (_by_host(IDLE), SHARE), "Mean over 1h": (_by_host(MEAN_IDLE), ROOM)}
    room = {"Spare cores": (SPARE_CORES, Look(decimals=1)), "Spare memory": (SPARE_BYTES, BYTES)}
    return [
        listing(
            "Least memory ahead",
            "Free memory as a share of the host's total: now, and its likely low in the next hour.",
            host,
            memory,
            sort="Least within 1h",
        ),
        listing(
            "Least CPU ahead",
            "The idle share of CPU time: now, and its expected mean over the next hour.",
            host,
            cpu,
            sort="Mean over 1h",
        ),
        listing(
            "Most room for the next hour",
            "The cores expected to be idle on average, and the memory likely to stay free throughout.",
            host,
            room,
            sort="Spare cores",
            descending=True,
        ),
    ]


def _tightest(title: str, series: str, ranking: str) -> Panel:
    five = _by_host(f"{series} and on (instance) bottomk(5, {ranking} @ end())")
    description = "The past of the first five hosts in the table above."
    return chart(title, description, {"{{instance}}": five}, "percentunit").min(0).max(1).max_data_points(240)
