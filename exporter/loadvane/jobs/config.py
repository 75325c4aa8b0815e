"""The settings file that all `loadvane jobs` commands share."""

import math
from pathlib import Path
from typing import Annotated

import msgspec

from loadvane.common.config import Duration, Section, load_config
from loadvane.jobs.settings import EstimateSettings

_DAY = 86_400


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
    expiry: Duration = Duration(30 * _DAY)

    def __post_init__(self) -> None:
        if self.expiry <= 0:
            raise ValueError("expiry must be above 0")


class JobsConfig(Section, frozen=True):
    estimates: EstimateSettings = EstimateSettings()
    history: HistorySettings = HistorySettings()
    publish: PublishSettings = PublishSettings()


def load_jobs_config(path: Path | None) -> JobsConfig:
    return load_config(path, JobsConfig) if path else JobsConfig()
