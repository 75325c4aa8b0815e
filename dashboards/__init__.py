"""The Grafana dashboards. Edit the Python, then run `python -m dashboards` to rewrite the JSON."""

from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from dashboards import accuracy, capacity, fleet, host, jobs, series, workloads

BOARDS = {
    "capacity": capacity.build,
    "series": series.build,
    "fleet": fleet.build,
    "accuracy": accuracy.build,
    "host": host.build,
    "jobs": jobs.build,
    "workloads": workloads.build,
}


def generated() -> dict[Path, str]:
    """What each JSON file should hold."""
    encode = JSONEncoder(indent=2, sort_keys=True).encode
    return {Path(__file__).with_name(f"{name}.json"): encode(build().build()) + "\n" for name, build in BOARDS.items()}
