"""From what a container will need to the requests and limits that it should have."""

import math
from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from loadvane.common.units import DAY, MIB, WEEK, round_up
from loadvane.rightsize.containers import ContainerRecord, Resources
from loadvane.rightsize.demand import LEAST_MARGIN, Demand, cpu_demands, memory_demands
from loadvane.rightsize.usage import Samples

_LEAST_CPU, _LEAST_REQUEST, _LEAST_LIMIT = 0.01, 16 * MIB, 64 * MIB
_RAISE = 1.5  # after a kill or under throttling, the true need is unknown, and a small step would only fail again
_SOME_THROTTLING, _HIGH_THROTTLING = 0.05, 0.25  # the second is that of the mixin's alert CPUThrottlingHigh
_KEPT = 0.97, 1.1  # a present amount this near the advice is not worth a rollout
_GROWTH = 1.1
_MOSTLY, _LEAST_CHANGES = 0.75, 3  # noise and a cycle rise in about half of the steps
_BATCH = 256
# Admission webhooks add these to pods. They are not in the workload's template, so a patch could not name them.
_INJECTED = {
    *("istio-proxy", "istio-init", "istio-validation", "linkerd-proxy", "linkerd-init", "kuma-sidecar", "kuma-init"),
    *("consul-dataplane", "daprd", "vault-agent", "vault-agent-init"),
}


class Finding(StrEnum):
    OOM_KILLED = "oom_killed"
    LIMIT_TOO_LOW = "limit_too_low"
    THROTTLED = "throttled"
    GROWING = "growing"
    POSSIBLE_LEAK = "possible_leak"
    JUST_RAISED = "just_raised"
    NOISY = "noisy"
    HIDDEN_PEAK = "hidden_peak"
    START_UNSEEN = "start_unseen"
    LITTLE_HISTORY = "little_history"
    SHORT_RUNS = "short_runs"
    HPA_CPU = "hpa_cpu"
    HPA_MEMORY = "hpa_memory"
    GUARANTEED = "guaranteed"
    BEST_EFFORT = "best_effort"
    INJECTED = "injected"


RISKS = Finding.OOM_KILLED, Finding.LIMIT_TOO_LOW, Finding.THROTTLED
MEANINGS = {
    Finding.OOM_KILLED: "It was killed for memory, at a limit that is not far below the present one.",
    Finding.LIMIT_TOO_LOW: "Its past or forecast peak is within 15% of its present memory limit, or above it.",
    Finding.THROTTLED: "It reaches its CPU limit in over a quarter of the periods, so it may need more than it uses.",
    Finding.GROWING: "Its memory peak rises on most days, or is forecast to rise by 10%. Its limit is not lowered.",
    Finding.POSSIBLE_LEAK: "Its memory rises in most hours, and restarts may hide a leak. Its limit is not lowered.",
    Finding.JUST_RAISED: "Its CPU or memory was raised lately, perhaps for a need still to come. That is not lowered.",
    Finding.NOISY: "Its memory peaks vary much, and such workloads tend to jump. Its limit is over twice the highest.",
    Finding.HIDDEN_PEAK: "The kernel saw a higher peak than the scrapes did, as at a start. The limit covers it.",
    Finding.START_UNSEEN: "No pod started within the history, so a peak at the start would not be known.",
    Finding.LITTLE_HISTORY: "There is too little history of its CPU or memory. That is left as it is, but for a kill.",
    Finding.SHORT_RUNS: "It ends too soon for scrapes to see its peak. Its resources are raised, but never lowered.",
    Finding.HPA_CPU: "An HPA scales on its CPU, so that is left as it is.",
    Finding.HPA_MEMORY: "An HPA scales on its memory, so that is left as it is, but for the limit after a kill.",
    Finding.GUARANTEED: "Its requests equal its limits, and they stay equal.",
    Finding.BEST_EFFORT: "Its pod has no requests or limits. With them, its QoS class becomes Burstable.",
    Finding.INJECTED: "A webhook adds this container, so it gets no patch. Set it in the injector's annotations.",
}


class ContainerAdvice(NamedTuple):
    record: ContainerRecord
    advised: Resources  # what is left alone has its present amount
    findings: list[Finding]

    @property
    def at_risk(self) -> bool:
        return any(finding in RISKS for finding in self.findings)

    def freed(self, request: str) -> float:
        """Of `cpu_request` or `memory_request`, over all pods. It is negative for a shortfall."""
        present, advised = (getattr(resources, request) or 0 for resources in (self.record.present, self.advised))
        return (present - advised) * self.record.pods


def advise(records: Sequence[ContainerRecord], min_history: float) -> Iterator[ContainerAdvice]:
    for batch in (records[first : first + _BATCH] for first in range(0, len(records), _BATCH)):
        cpu = _demands(cpu_demands, [record.usage.cpu for record in batch], min_history)
        memory = _demands(memory_demands, [record.usage.memory for record in batch], min_history)
        yield from map(_advice, batch, cpu, memory)


def _demands(
    demands: Callable[[Sequence[Samples]], list[Demand]], series: Sequence[Samples], min_history: float
) -> list[Demand | None]:
    enough = [one.covers(min_history) for one in series]
    found = iter(demands([one for one, wanted in zip(series, enough, strict=True) if wanted]))
    return [next(found) if wanted else None for wanted in enough]


def _advice(record: ContainerRecord, cpu: Demand | None, memory: Demand | None) -> ContainerAdvice:
    findings = _findings(record, cpu, memory)
    if not record.workload:  # a trace's units may be any, so nothing is rounded
        advised = Resources(cpu_request=cpu.cpu_request() if cpu else None)
        if memory:
            limit = max(memory.memory_limit(), _RAISE * _killed_at(record))
            advised = replace(advised, memory_request=memory.forecast, memory_limit=limit)
        return ContainerAdvice(record, advised, findings)
    advised = Resources(*_cpu(record, cpu), *_memory(record, memory))
    if advised.guaranteed and not record.present.guaranteed:
        advised = replace(advised, cpu_limit=(advised.cpu_limit or 0) + _LEAST_CPU)
    return ContainerAdvice(record, advised, findings)


def _findings(record: ContainerRecord, cpu: Demand | None, memory: Demand | None) -> list[Finding]:
    limit, peak = record.present.memory_limit or math.inf, max(memory.peak, memory.forecast) if memory else 0
    holds = {
        Finding.OOM_KILLED: record.kills and (limit == math.inf or limit < _KEPT[0] * _RAISE * _killed_at(record)),
        Finding.LIMIT_TOO_LOW: limit < _KEPT[0] * LEAST_MARGIN * peak,
        Finding.THROTTLED: record.throttling > _HIGH_THROTTLING,
        Finding.GROWING: memory and _grows(record, memory),
        Finding.POSSIBLE_LEAK: memory and not _grows(record, memory) and _rises(record.usage.memory, memory),
        Finding.JUST_RAISED: record.raised,
        Finding.NOISY: memory and memory.memory_limit() > 2 * peak,
        Finding.HIDDEN_PEAK: memory and LEAST_MARGIN * record.high_water_mark > _KEPT[1] * memory.memory_limit(),
        Finding.START_UNSEEN: memory and record.start_unseen and not record.high_water_mark,
        Finding.LITTLE_HISTORY: _lacks_history(record, cpu, memory) and not record.short_runs,
        Finding.SHORT_RUNS: record.short_runs,
        Finding.HPA_CPU: "cpu" in record.autoscaled,
        Finding.HPA_MEMORY: "memory" in record.autoscaled,
        Finding.GUARANTEED: record.present.guaranteed,
        Finding.BEST_EFFORT: record.best_effort,
        Finding.INJECTED: record.workload and record.container in _INJECTED,
    }
    return [finding for finding, true in holds.items() if true]


def _lacks_history(record: ContainerRecord, cpu: Demand | None, memory: Demand | None) -> bool:
    """A trace may leave out a resource."""
    pairs = zip((cpu, memory), record.usage, strict=True)
    return not (cpu or memory) or any(not demand and (record.workload or usage.span) for demand, usage in pairs)


def _grows(record: ContainerRecord, memory: Demand) -> bool:
    """The forecast sees no growth in a few nightly runs, so the daily peaks are looked at too."""
    return memory.forecast > _GROWTH * memory.peak or _rises(record.usage.memory.peaks(DAY), memory)


def _rises(usage: Samples, memory: Demand) -> bool:
    """Whether most steps are rises, and a week of them would pass the limit. A forecast expects the drops to go on."""
    changes = np.diff(usage.since_start().values)
    if len(changes) < _LEAST_CHANGES or np.mean(changes > 0) < _MOSTLY:  # a pause counts as no rise
        return False
    return bool(usage.known[-1] + np.nanmedian(changes) * WEEK / usage.step > memory.memory_limit())


def _killed_at(record: ContainerRecord) -> float:
    """The most memory that has proved too little. Without a limit, it was the node that ran out."""
    return max((kill.limit or float(record.usage.memory.known.max(initial=0)) for kill in record.kills), default=0)


def _cpu(record: ContainerRecord, demand: Demand | None) -> tuple[float | None, float | None]:
    """No CPU limit is added or taken away, and one that stands above the request is never lowered."""
    request, limit = record.present.cpu_request, record.present.cpu_limit
    if not demand or "cpu" in record.autoscaled:
        return request, limit
    wanted = max(demand.cpu_request(), _LEAST_CPU)
    if record.short_runs or "cpu" in record.raised or record.throttling > _SOME_THROTTLING:
        wanted = max(wanted, request or 0)
    if limit is None:
        return _settled(wanted, request, 0.001), None
    least_limit = _RAISE * limit if record.throttling > _HIGH_THROTTLING else 0
    if request == limit:
        # The request is also the limit, so it must leave room for bursts, such as that of a start.
        both = max(wanted, min(_RAISE * demand.peak, limit), least_limit)
        whole_cores = record.present.guaranteed and limit % 1 == 0  # the static CPU manager pins these
        return (settled := _settled(both, limit, 1 if whole_cores else 0.001)), settled
    request = _settled(wanted, request, 0.001)
    raised = max(least_limit, _RAISE * request if request >= limit else 0)
    return request, _settled(raised, None, 0.001) if raised else limit


def _memory(record: ContainerRecord, demand: Demand | None) -> tuple[float | None, float | None]:
    request, limit, killed_at = record.present.memory_request, record.present.memory_limit, _killed_at(record)
    equal, scaled = limit is not None and request == limit, "memory" in record.autoscaled
    if scaled and (equal or not killed_at or limit is None):
        return request, limit
    wanted_request, wanted_limit = killed_at, _RAISE * killed_at
    if demand and not scaled:
        # The high-water mark may hold page cache that was dropped since, so it only keeps a limit from being lowered.
        unseen = min(LEAST_MARGIN * record.high_water_mark, limit or math.inf)
        wanted_request = max(wanted_request, demand.forecast, _LEAST_REQUEST)
        wanted_limit = max(wanted_limit, demand.memory_limit(), unseen, min(_LEAST_LIMIT, limit or math.inf))
        # The forecast ends after a week, and the growth may not.
        if _grows(record, demand) or _rises(record.usage.memory, demand):
            wanted_limit = max(wanted_limit, limit or math.inf)
    elif not killed_at:
        return request, limit
    if not demand or scaled or record.short_runs or "memory" in record.raised:
        wanted_request, wanted_limit = max(wanted_request, request or 0), max(wanted_limit, limit or math.inf)
    new_limit = None if wanted_limit == math.inf else _settled(wanted_limit, limit, MIB)
    if equal or scaled:
        return new_limit if equal else request, new_limit
    return min(_settled(wanted_request, request, MIB), new_limit or math.inf), new_limit


def _settled(wanted: float, present: float | None, unit: float) -> float:
    """The present amount if it is near enough, or else the wanted one, rounded up to the unit."""
    if present and _KEPT[0] * wanted <= present <= _KEPT[1] * wanted:
        return present
    return round(round_up(wanted / unit, 4) * unit, 3)
