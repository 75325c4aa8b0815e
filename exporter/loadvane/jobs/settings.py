"""Which method estimates what, and how fast each node is."""

from fnmatch import fnmatchcase
from typing import Annotated, Literal, get_args

import msgspec

from loadvane.jobs.record import Resource

Method = Literal["auto", "mean", "median", "max", "decayed_max", "confidence"]
METHODS: tuple[Method, ...] = get_args(Method)
LOWEST_MISS_RATE, HIGHEST_MISS_RATE = 0.001, 0.5


class ApplicationMethods(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    method: Method | None = None
    run_time: Method | None = None
    memory: Method | None = None
    cpu: Method | None = None


class EstimateSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    method: Method = "auto"
    resources: dict[Resource, Method] = {}
    applications: dict[str, ApplicationMethods] = {}
    miss_rate: Annotated[float, msgspec.Meta(ge=LOWEST_MISS_RATE, le=HIGHEST_MISS_RATE)] = 0.05
    node_speeds: dict[str, Annotated[float, msgspec.Meta(ge=0.001, le=1000)]] = {}
    sampling_interval: Annotated[float, msgspec.Meta(gt=0)] | None = None  # of memory, in seconds. None asks Slurm.
    # The rest concern the paper's methods.
    min_runs: Annotated[int, msgspec.Meta(ge=1)] = 15
    min_run_time: Annotated[float, msgspec.Meta(ge=0)] = 15
    decay_rate: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.02
    max_plus_deviation: bool = False

    def method_for(self, application: str, resource: Resource) -> Method:
        """The most specific setting wins."""
        own = self.applications.get(application)
        chosen: Method | None = (getattr(own, resource) or own.method) if own else None
        return chosen or self.resources.get(resource, self.method)

    def speed(self, host: str | None) -> float:
        """The speed set for this very name, else for the first pattern that matches it, else 1."""
        if host is None:
            return 1.0
        matches = (speed for pattern, speed in self.node_speeds.items() if fnmatchcase(host, pattern))
        return self.node_speeds.get(host) or next(matches, 1.0)
