"""The settings file that all `loadvane jobs` commands share."""

import math
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, get_args

import msgspec

from loadvane.common.config import Duration, Section, load_config
from loadvane.common.units import DAY
from loadvane.jobs.resources import RESOURCES

Method = Literal["auto", "mean", "median", "max", "decayed_max", "confidence"]
METHODS: tuple[Method, ...] = get_args(Method)
LOWEST_MISS_RATE, HIGHEST_MISS_RATE = 0.001, 0.5

if TYPE_CHECKING:
    ResourceName = str
    MethodKey = str
else:  # msgspec checks the settings against the table, which mypy cannot read
    ResourceName, MethodKey = Literal[*RESOURCES], Literal["method", *RESOURCES]


class EstimateSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    method: Method = "auto"
    resources: dict[ResourceName, Method] = {}
    applications: dict[str, dict[MethodKey, Method | None]] = {}
    miss_rate: Annotated[float, msgspec.Meta(ge=LOWEST_MISS_RATE, le=HIGHEST_MISS_RATE)] = 0.05
    node_speeds: dict[str, Annotated[float, msgspec.Meta(ge=0.001, le=1000)]] = {}
    sampling_interval: Annotated[float, msgspec.Meta(gt=0)] | None = None  # of memory, in seconds. None asks Slurm.
    # The rest concern the methods other than `auto`.
    min_runs: Annotated[int, msgspec.Meta(ge=1)] = 15
    min_run_time: Annotated[float, msgspec.Meta(ge=0)] = 15
    decay_rate: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.02
    max_plus_deviation: bool = False

    def method_for(self, application: str, resource: str) -> Method:
        """The most specific setting wins."""
        own = self.applications.get(application, {})
        return own.get(resource) or own.get("method") or self.resources.get(resource, self.method)

    def learned_with(self) -> str:
        """The settings that change what is learned. The others change only the answers."""
        return repr((self.node_speeds, self.min_runs, self.min_run_time, self.decay_rate, self.max_plus_deviation))

    def speed(self, host: str | None) -> float:
        """The speed set for this very name, else for the first pattern that matches it, else 1."""
        if host is None:
            return 1.0
        matches = (speed for pattern, speed in self.node_speeds.items() if fnmatchcase(host, pattern))
        return self.node_speeds.get(host) or next(matches, 1.0)


class HistorySettings(Section, frozen=True):
    retention: Duration = Duration(math.inf)
    max_jobs: Annotated[int, msgspec.Meta(ge=1)] = 1_500_000

    def __post_init__(self) -> None:
        if self.retention < 3600:
            raise ValueError(
                "retention must be at least 1h: write it like 180d, since m is minutes and a bare number seconds"
            )


class PublishSettings(Section, frozen=True):
    applications: frozenset[str] | None = None
    max_applications: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = 500
    expiry: Duration = Duration(30 * DAY)

    def __post_init__(self) -> None:
        if self.expiry <= 0:
            raise ValueError("expiry must be above 0")


class JobsConfig(Section, frozen=True):
    estimates: EstimateSettings = EstimateSettings()
    history: HistorySettings = HistorySettings()
    publish: PublishSettings = PublishSettings()


def load_jobs_config(path: Path | None) -> JobsConfig:
    return load_config(path, JobsConfig) if path else JobsConfig()
