"""Which hosts will run short of memory or CPU soon, and where is there room?"""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from dashboards.frame import HOSTS, JOB, Panel, any_of, board, by_host, job_and_cluster
from dashboards.panels import BAR, BYTES, HOST_LABELS, SHARE, Look, chart, faults, figure, listing

SHORT = 0.1  # of capacity
ROOM = Look("percentunit", 0, [(0, "red"), (SHORT, "orange"), (0.25, "green")], BAR)

FREE = f"instance:loadvane_memory_free:ratio{{{HOSTS}}}"
LEAST_FREE = f"instance:loadvane_memory_free_1h:min_ratio{{{HOSTS}}}"
IDLE = f"cpu_idle{{{HOSTS}}}"
MEAN_IDLE = f"instance:loadvane_cpu_idle_1h:mean_ratio{{{HOSTS}}}"
CPUS = f"loadvane_cpus{{{HOSTS}}}"


SPARE_BYTES = f"{by_host(LEAST_FREE)} * {by_host(f'loadvane_memory_total_bytes{{{HOSTS}}}')}"
SPARE_CORES = f"{by_host(MEAN_IDLE)} * {by_host(CPUS)}"


def build() -> Dashboard:
    variables = [*job_and_cluster("loadvane_cpus"), any_of("instance", f"loadvane_cpus{{{JOB}}}")]
    figures, tables = list(zip((2, 3, 4, 4, 3, 4, 4), _figures(), strict=True)), [(8, panel) for panel in _tables()]
    charts = [
        (12, _tightest("Free memory of the five tightest hosts", FREE, LEAST_FREE)),
        (12, _tightest("Idle CPU of the five busiest hosts", IDLE, MEAN_IDLE)),
    ]
    return board("Fleet", __doc__, variables, (3, figures), (10, tables), (9, charts))


def _figures() -> list[Panel]:
    def trouble(title: str, description: str, series: str, judged: str, color: str) -> Panel:
        """Zero only if every host that reports is `judged`, so that a blind dashboard doesn't look healthy."""
        none = f"0 * count({judged}) unless on () ({CPUS} unless ignoring (pod) {judged})"
        return figure(title, description, f"count({series}) or ({none})", faults(color), "No data")

    down = f"up{{{HOSTS}}} == 0 and last_over_time({CPUS}[6h])"
    alerts = (
        f'ALERTS{{{HOSTS}, alertname=~"Loadvane.+", instance!="", forecast="", alertstate="firing", severity!="info"}}'
    )
    return [
        figure("Hosts", "Exporters that Prometheus reaches.", f"count({by_host(CPUS)})"),
        figure(
            "Hosts down",
            "Exporters that answered in the last six hours, and now fail their scrapes. No other figure counts them.",
            f"count({by_host(down)}) or 0 * count({CPUS})",
            faults("red"),
        ),
        trouble(
            "Short of memory within 1h",
            f"Hosts whose free memory may fall under {SHORT:.0%} in the next hour.",
            by_host(f"{LEAST_FREE} < {SHORT}"),
            LEAST_FREE,
            "red",
        ),
        trouble(
            "Short of CPU within 1h",
            f"Hosts that are expected to average under {SHORT:.0%} idle CPU over the next hour.",
            by_host(f"{MEAN_IDLE} < {SHORT}"),
            MEAN_IDLE,
            "orange",
        ),
        trouble(
            "Host alerts", "Loadvane's warning and critical alerts that are firing for a host.", alerts, FREE, "red"
        ),
        figure("Spare memory", "What is likely to stay free for the whole next hour.", f"sum({SPARE_BYTES})", BYTES),
        figure("Spare cores", "The cores expected to be idle, on average, over the next hour.", f"sum({SPARE_CORES})"),
    ]


def _tables() -> list[Panel]:
    hosts = {"width": 140, "opens": "Host"}
    memory = {"Free now": (by_host(FREE), SHARE), "Least within 1h": (by_host(LEAST_FREE), ROOM)}
    cpu = {"Idle now": (by_host(IDLE), SHARE), "Mean over 1h": (by_host(MEAN_IDLE), ROOM)}
    room = {"Spare cores": (SPARE_CORES, Look(decimals=1)), "Spare memory": (SPARE_BYTES, BYTES)}
    return [
        listing(
            "Least memory ahead",
            "Free memory as a share of the host's total: now, and its likely low in the next hour.",
            HOST_LABELS,
            memory,
            sort="Least within 1h",
            **hosts,
        ),
        listing(
            "Least CPU ahead",
            "The idle share of CPU time: now, and its expected mean over the next hour.",
            HOST_LABELS,
            cpu,
            sort="Mean over 1h",
            **hosts,
        ),
        listing(
            "Most room for the next hour",
            "The cores expected to be idle on average, and the memory likely to stay free throughout.",
            HOST_LABELS,
            room,
            sort="Spare cores",
            descending=True,
            **hosts,
        ),
    ]


def _tightest(title: str, series: str, ranking: str) -> Panel:
    five = by_host(f"{series} and ignoring (pod) bottomk(5, {ranking} @ end())")
    description = "The past of the first five hosts in the table above."
    return (
        chart(title, description, {"{{instance}} {{cluster}}": five}, "percentunit").min(0).max(1).max_data_points(240)
    )
