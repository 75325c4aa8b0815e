"""Answers that are worked out for each request."""

from collections.abc import Callable
from typing import Any

import numpy as np

from loadvane.common.errors import InputError
from loadvane.common.units import parse_duration, parse_size
from loadvane.jobs.history.jobs import History
from loadvane.jobs.logs.values import count, number
from loadvane.jobs.record import RESOURCES, Job, application_name
from loadvane.serve.web.replies import Query

PLOTTED_RUNS = 300
_PARAMETERS: dict[str, Callable[[str], object]] = {
    **dict.fromkeys(("user", "group", "queue", "host"), str),
    **dict.fromkeys(("cpus", "tasks", "nodes"), count),
    "application": application_name,
    "arguments": lambda text: tuple(text.split()),
    "input_size": parse_size,
    "requested_time": parse_duration,
    "requested_memory": parse_size,
    "miss_rate": number,
}


def estimate(history: History, query: Query) -> object:
    fields = {name: _parsed(name, text) for name, text in query.items() if text}
    miss_rate = fields.pop("miss_rate", None)
    return history.estimator.estimate(Job(**fields), miss_rate)


def runs(history: History, query: Query) -> object:
    latest = history.latest(query["application"], PLOTTED_RUNS)
    outcomes = latest.outcomes
    return {
        "times": latest.times,
        "statuses": latest.statuses,
        "resources": {
            resource: {field: outcomes[field][:, index].tolist() for field in outcomes.dtype.names or ()}
            for index, resource in enumerate(RESOURCES)
            if np.isfinite(outcomes["used"][:, index]).any()
        },
    }


def _parsed(name: str, text: str) -> Any:
    if name not in _PARAMETERS:
        raise InputError(f"unknown parameter `{name[:40]}`: choose from {', '.join(sorted(_PARAMETERS))}")
    try:
        return _PARAMETERS[name](text)
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None
