"""Answers that are worked out for each request."""

from collections.abc import Callable

import numpy as np

from loadvane.common.units import SizeBase, parse_duration, parse_memory, parse_share, parse_size
from loadvane.daemons.web.replies import Query, parameters
from loadvane.jobs.advice.advisor import Advisor
from loadvane.jobs.formats.values import count, cpus, moment_or_now
from loadvane.jobs.history.job_history import JobHistory
from loadvane.jobs.record import Job, application_name
from loadvane.jobs.resources import RESOURCES

PLOTTED_RUNS = 300
_PARAMETERS: dict[str, Callable[[str], object]] = {
    "application": application_name,
    **dict.fromkeys(("user", "group", "queue", "host"), str),
    **dict.fromkeys(("tasks", "nodes", "gpus"), count),
    "cpus": cpus,
    "arguments": lambda text: tuple(text.split()),
    "input_size": lambda text: parse_size(text, SizeBase.BINARY),
    "requested_time": parse_duration,
    "requested_memory": parse_memory,
    "submit_time": moment_or_now,
    "miss_rate": parse_share,
    "sampling_interval": parse_duration,
}


def estimate(history: JobHistory, query: Query) -> object:
    fields = parameters(query, _PARAMETERS)
    miss_rate = fields.pop("miss_rate", None)
    advisor = Advisor(history.estimator, fields.pop("sampling_interval", None))
    return advisor.advise(Job(**fields), miss_rate)


def runs(history: JobHistory, query: Query) -> object:
    latest = history.latest(application_name(query["application"]), PLOTTED_RUNS)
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
