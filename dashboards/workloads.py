"""Which namespaces request more than they need, and which containers are at risk?"""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from dashboards.frame import JOB, Panel, any_of, board, job_and_cluster
from dashboards.panels import BAR, BYTES, Look, chart, faults, figure, listing

_CHOSEN = f'{JOB}, namespace=~"$namespace"'
_CONTAINER = "cluster, namespace, kind, workload, container"
_NAMES = {"workload": "Workload", "container": "Container", "namespace": "Namespace", "cluster": "Cluster"}
_CPU, _MEMORY = "cpu_cores", "memory_bytes"
_CORES = Look(decimals=2)
_ROWS = 100


def _gauge(name: str, where: str = "", by: str = _CONTAINER) -> str:
    """One series for each container, however many forecasters or jobs there are."""
    return f"max by ({by}) (loadvane_workload_{name}{{{', '.join(filter(None, (_CHOSEN, where)))}}})"


def _requests(source: str, resource: str) -> str:
    """Of all pods. A request that is not set is 0."""
    request, pods = _gauge(f"{source}_{resource}", 'setting="request"'), _gauge("pods")
    return f"({request} * {pods} or 0 * {pods})"


def _excess(resource: str, larger: str = "present", smaller: str = "recommended") -> str:
    return f"clamp_min({_requests(larger, resource)} - {_requests(smaller, resource)}, 0)"


def _shortfall(resource: str) -> str:
    return _excess(resource, "recommended", "present")


_AT_RISK = _gauge("finding", 'risk="true"')
_RISK_OR_0 = f"({_AT_RISK} or 0 * {_gauge('pods')})"


def build() -> Dashboard:
    variables = [
        *job_and_cluster("loadvane_workload_pods"),
        any_of("namespace", f"loadvane_workload_pods{{{JOB}}}"),
    ]
    return board(
        "Workloads",
        __doc__,
        variables,
        (3, [(4, panel) for panel in _figures()]),
        (8, [(24, _namespaces())]),
        (9, [(24, _risks())]),
        (9, [(24, _waste())]),
        (8, [(12, _trend("CPU requests, in cores", _CPU, "short")), (12, _trend("Memory requests", _MEMORY, "bytes"))]),
    ).time("now-168h", "now")


def _figures() -> list[Panel]:
    over, under = "Requests above the advice, over all pods.", "Requests below the advice, over all pods."
    return [
        figure(
            "At risk",
            "Containers that were killed for memory, are near their memory limit, or are throttled.",
            f"sum({_RISK_OR_0})",
            faults("red"),
            "No data",
        ),
        figure("CPU to free", f"{over} In cores.", f"sum({_excess(_CPU)})", _CORES),
        figure("Memory to free", over, f"sum({_excess(_MEMORY)})", BYTES),
        figure("CPU short", f"{under} In cores.", f"sum({_shortfall(_CPU)})", _CORES),
        figure("Memory short", under, f"sum({_shortfall(_MEMORY)})", BYTES),
        figure(
            "Age of the advice",
            "The forecaster renews it every 6 hours by default. It needs `rightsize: {enabled: true}`.",
            'time() - min(loadvane_rightsize_last_success_timestamp_seconds{job=~"$job"})',
            Look("s", 0),
        ),
    ]


def _namespaces() -> Panel:
    def total(series: str) -> str:
        return f"sum by (cluster, namespace) ({series})"

    def wasted(resource: str) -> str:
        return f"{total(_excess(resource))} / ({total(_requests('present', resource))} > 0)"

    share = Look("percentunit", 0, [(0, "blue")], BAR)
    return listing(
        "Waste and risk by namespace",
        "Waste is the share of the present requests that the advice would free.",
        {"namespace": "Namespace", "cluster": "Cluster"},
        {
            "At risk": (total(_RISK_OR_0), faults("red")),
            "Cores to free": (total(_excess(_CPU)), _CORES),
            "CPU waste": (wasted(_CPU), share),
            "Memory to free": (total(_excess(_MEMORY)), BYTES),
            "Memory waste": (wasted(_MEMORY), share),
            "Cores short": (total(_shortfall(_CPU)), _CORES),
            "Memory short": (total(_shortfall(_MEMORY)), BYTES),
        },
        "Memory to free",
        descending=True,
    )


def _amounts(rows: str, setting: str) -> dict[str, tuple[str, Look]]:
    """The present and the recommended amounts, with the labels of `rows`."""
    return {
        heading: (f"0 * {rows} + on ({_CONTAINER}) group_left () {_gauge(f'{source}_{resource}', where)}", look)
        for where in [f'setting="{setting}"']
        for name, resource, look in (("Memory", _MEMORY, BYTES), ("CPU", _CPU, _CORES))
        for source, heading in (("present", f"{name} {setting}"), ("recommended", f"{name} advised"))
    }


def _risks() -> Panel:
    rows = _gauge("finding", 'risk="true"', f"{_CONTAINER}, finding")
    return listing(
        "Containers at risk",
        "Their present limits, and the advised ones. `loadvane rightsize --patches` writes the changes.",
        _NAMES | {"finding": "Finding"},
        _amounts(rows, "limit"),
        "Finding",
    )


def _waste() -> Panel:
    rows = f"topk({_ROWS}, {_excess(_MEMORY)} / 4 / 2^30 + {_excess(_CPU)} > 0)"
    return listing(
        "The largest savings",
        f"The {_ROWS} containers that free the most, with a core counted as 4 GiB. Requests are those of one pod.",
        _NAMES,
        {
            "Memory to free": (f"{_excess(_MEMORY)} and {rows}", BYTES),
            "Cores to free": (f"{_excess(_CPU)} and {rows}", _CORES),
            **_amounts(rows, "request"),
        },
        "Memory to free",
        descending=True,
    )


def _trend(title: str, resource: str, unit: str) -> Panel:
    lines = {source.capitalize(): f"sum({_requests(source, resource)})" for source in ("present", "recommended")}
    return chart(title, "Of all pods. The lines meet as the advice is taken.", lines, unit).min(0)
