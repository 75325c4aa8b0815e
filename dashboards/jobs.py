"""What will each application's next run need, how often are safe requests missed, and how much do they waste?"""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from dashboards.frame import HOSTS, JOB, Panel, any_of, board, job_and_cluster
from dashboards.panels import BYTES, COUNT, INK, SHARE, Look, chart, faults, figure, listing, matrix

RESOURCES = {"run_time": "Time", "memory": "Memory", "cpu": "CPU", "gpu": "GPU", "gpu_memory": "GPU mem"}
MISSED = Look("percentunit", 1, [(0, "green"), (0.1, "orange"), (0.2, "red")], INK)
_AUTO = f'{HOSTS}, method="auto"'


def build() -> Dashboard:
    sidecars = "loadvane_job_history_jobs"
    variables = [*job_and_cluster(sidecars), any_of("instance", f"{sidecars}{{{JOB}}}")]
    runs = {"Runs": (f"sum by (cluster, application) (loadvane_job_runs{{{HOSTS}}})", COUNT)}
    cores = {"Cores": (_of("estimate", "cpu"), Look(decimals=1))}
    times = _applications("The next run's time", "run_time", Look("s", 1), runs)
    memory = _applications("The next run's cores and memory", "memory", BYTES, cores)
    return board(
        "Jobs",
        __doc__,
        variables,
        (3, [(4, panel) for panel in _figures()]),
        (10, [(12, times), (12, memory)]),
        (7, [(16, _gpus()), (8, _fill_ins())]),
        (9, [(10, _methods()), (6, _misses()), (8, _logs())]),
    )


def _share(part: str, whole: str, matchers: str, by: str = "resource") -> str:
    """Over all history: the counters survive restarts."""
    return f"sum by ({by}) ({part}{{{matchers}}}) / (sum by ({by}) ({whole}{{{matchers}}}) > 0)"


def _figures() -> list[Panel]:
    def missed(resource: str) -> Panel:
        matchers = f'{_AUTO}, resource="{resource}"'
        return figure(
            f"{RESOURCES[resource]} requests missed",
            "The share of all scored jobs that used more than the safe request made at their submission.",
            _share("loadvane_job_bound_misses_total", "loadvane_job_bounds_scored_total", matchers),
            MISSED,
        )

    waste = "What was requested but not used, over what was used."
    return [
        figure(
            "Applications", "Those that are published.", f"count(group by (application) (loadvane_job_runs{{{HOSTS}}}))"
        ),
        figure("Jobs learned", "The jobs in the sidecars' histories.", f"sum(loadvane_job_history_jobs{{{HOSTS}}})"),
        missed("run_time"),
        missed("memory"),
        figure(
            "Memory waste",
            waste,
            f'avg(loadvane_job_bound_waste_ratio{{{_AUTO}, resource="memory"}})',
            SHARE,
        ),
        figure(
            "Users' memory waste",
            waste,
            f'avg(loadvane_job_request_waste_ratio{{{HOSTS}, resource="memory"}})',
            SHARE,
        ),
    ]


def _of(metric: str, resource: str) -> str:
    return f'max by (cluster, application) (loadvane_job_{metric}{{{HOSTS}, resource="{resource}"}})'


def _applications(title: str, resource: str, look: Look, extra: dict[str, tuple[str, Look]]) -> Panel:
    return listing(
        title,
        "The estimate and the safe request; then, over the completed runs among the last 100, how often that "
        "request was too small, and what it and the users' own left unused, over what was used. "
        "Of several sidecars, the highest figure.",
        {"application": "Application", "cluster": "Cluster"},
        {
            **extra,
            "Estimate": (_of("estimate", resource), look),
            "Safe": (_of("upper", resource), look),
            "Missed": (_of("recent_miss_ratio", resource), MISSED),
            "Waste": (_of("recent_upper_waste_ratio", resource), SHARE),
            "Users' waste": (_of("recent_request_waste_ratio", resource), SHARE),
        },
        sort="Safe",
        descending=True,
        width=140,
    )


def _gpus() -> Panel:
    return listing(
        "GPUs",
        "The GPUs that recent runs held, and how many the next run will keep busy at its peak, with their memory. "
        "Waste is what the last 100 runs left unused, over what they used. Use is known only where Slurm measures it.",
        {"application": "Application", "cluster": "Cluster"},
        {
            "Held": (f"max by (cluster, application) (loadvane_job_gpus{{{HOSTS}}})", COUNT),
            "Busy": (_of("estimate", "gpu"), Look(decimals=1)),
            "Users' waste": (_of("recent_request_waste_ratio", "gpu"), SHARE),
            "GPU memory": (_of("estimate", "gpu_memory"), BYTES),
            "Its upper bound": (_of("upper", "gpu_memory"), BYTES),
        },
        sort="Held",
        descending=True,
    )


def _fill_ins() -> Panel:
    def counted(counter: str) -> str:
        return f"sum by (resource) (increase(loadvane_jobs_{counter}_total{{{HOSTS}}}[$__range]))"

    return listing(
        "Requests that the Slurm plugin filled in",
        "Such jobs that ended in the time range, and those that were killed at that limit. The aim is 1% at most.",
        {"resource": "Resource"},
        {"Jobs": (counted("filled_in"), COUNT), "Killed": (counted("killed_after_fill_in"), faults("orange"))},
        sort="Killed",
        descending=True,
    )


def _methods() -> Panel:
    return matrix(
        "Each method's relative error",
        "The absolute error over what was used, on the same jobs for every method. Less is better.",
        _share("loadvane_job_absolute_error_total", "loadvane_job_used_total", HOSTS, by="method, resource"),
        SHARE,
        "method",
        "resource",
        RESOURCES,
    )


def _misses() -> Panel:
    def recent(counter: str) -> str:
        return f"sum by (resource) (increase(loadvane_job_{counter}_total{{{_AUTO}}}[3h]))"

    return chart(
        "Safe requests missed, over three hours",
        "The share of jobs that used more than the safe request, beside the share that is aimed at.",
        {"{{resource}}": f"{recent('bound_misses')} / ({recent('bounds_scored')} > 0)"},
        "percentunit",
        {"target": f"max(loadvane_job_bound_target_miss_ratio{{{HOSTS}}})"},
    ).min(0)


def _logs() -> Panel:
    def by_log(expression: str) -> str:
        return f"sum by (cluster, log) ({expression})"

    def counted(counter: str) -> str:
        return by_log(f"increase(loadvane_job_log_{counter}_total{{{HOSTS}}}[$__range])")

    return listing(
        "Job logs",
        "Jobs read and bad records skipped in the time range, and the sidecars that cannot read the log now.",
        {"log": "Log", "cluster": "Cluster"},
        {
            "Jobs": (counted("jobs"), COUNT),
            "Skipped": (counted("skipped"), faults("orange")),
            "Failing": (by_log(f"1 - loadvane_job_log_up{{{HOSTS}}}"), faults("red")),
        },
        sort="Failing",
        descending=True,
        width=240,
    )
