"""What is known of a container of a workload, over all its pods."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from loadvane.kubernetes.owners import Workload
from loadvane.rightsize.usage import Usage


class Resources(msgspec.Struct, frozen=True):
    """Cores and bytes. None is not set."""

    cpu_request: float | None = None
    cpu_limit: float | None = None
    memory_request: float | None = None
    memory_limit: float | None = None

    @property
    def guaranteed(self) -> bool:
        """A pod has the QoS class Guaranteed if this holds for all its containers."""
        equal = self.cpu_request == self.cpu_limit and self.memory_request == self.memory_limit
        return bool(equal and self.cpu_limit and self.memory_limit)

    def raised_since(self, earlier: "Resources") -> frozenset[str]:
        """Of `cpu` and `memory`. To take a limit away is to raise it, and to set a first request is not."""
        return frozenset(
            resource
            for resource in ("cpu", "memory")
            for field in (f"{resource}_request", f"{resource}_limit")
            if (getattr(self, field) or math.inf) > (getattr(earlier, field) or math.inf)
        )


class OomKill(NamedTuple):
    ago: float  # it was at least this many seconds before now, and at most a day more
    limit: float | None


@dataclass
class ContainerRecord:
    """A workload of a trace has only a name and its usage."""

    container: str
    usage: Usage
    workload: Workload | None = None
    present: Resources = field(default_factory=Resources)
    pods: float = 1  # for a CronJob, the mean number that run
    init: bool = False  # it stands under `initContainers`
    kills: list[OomKill] = field(default_factory=list)
    autoscaled: frozenset[str] = frozenset()  # the resources that an HPA scales on
    raised: frozenset[str] = frozenset()  # those whose request or limit was raised less than the least history ago
    throttling: float = 0  # the share of CPU periods, under the present limit
    high_water_mark: float = 0  # the kernel's peak less the page cache, in bytes. It also sees between scrapes
    start_unseen: bool = False  # every pod is older than the history
    short_runs: bool = False  # it ends before enough scrapes have seen it
    best_effort: bool = False  # the pod has no request or limit at all

    @property
    def name(self) -> str:
        return "/".join(filter(None, (*(self.workload or ()), self.container)))
