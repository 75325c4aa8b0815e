"""A replay of the past: each rule's advice at earlier times, against what was used next."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import msgspec
import numpy as np

from loadvane.common.arrays import Floats
from loadvane.common.errors import InputError
from loadvane.common.units import DAY, WEEK, human_duration
from loadvane.rightsize.advice import ContainerAdvice, advise
from loadvane.rightsize.containers import ContainerRecord, Resources
from loadvane.rightsize.usage import Samples

_MARGIN = 1.15  # of both KRR and the VPA


class RuleScore(msgspec.Struct):
    """Amounts are totals over all pods, as a mean over the replayed times. None where the rule sets none."""

    rule: str
    memory_exceeded: float | None  # the share of the containers with a limit that went over it
    memory_limits: float | None
    memory_requests: float | None
    cpu_exceeded: float | None  # the share of the time above the request
    cpu_requests: float | None


class RightsizeBacktest(msgspec.Struct):
    ahead_seconds: float
    origins: int
    trials: int
    rules: list[RuleScore]


def krr_rule(record: ContainerRecord) -> Resources:
    """KRR's `simple` strategy: of two weeks, the 95th percentile of CPU, and the peak of memory plus 15%."""
    cpu, memory = (series.known for series in record.usage.between(2 * WEEK, 0))
    size = _MARGIN * float(memory.max()) if len(memory) else None
    return Resources(float(np.quantile(cpu, 0.95)) if len(cpu) else None, None, size, size)


def vpa_rule(record: ContainerRecord) -> Resources:
    """The VPA's target: the 90th percentile of CPU and of daily memory peaks, plus 15%. Weights halve each day.

    After a kill, it takes 1.2 times the limit for a sample. It keeps the present ratio of limit to request.
    """
    peaks, present = record.usage.memory.peaks(DAY), record.present
    for kill in record.kills:
        if kill.limit and (day := int(kill.ago // DAY) + 1) <= len(peaks.values):
            peaks.values[-day] = np.fmax(peaks.values[-day], 1.2 * kill.limit)
    size = _decayed_percentile(peaks)
    ratio = present.memory_limit / present.memory_request if present.memory_limit and present.memory_request else 1
    return Resources(_decayed_percentile(record.usage.cpu), None, size, size and size * ratio)


def _decayed_percentile(series: Samples) -> float | None:
    if not len(known := np.flatnonzero(~np.isnan(series.values))):
        return None
    weights = 0.5 ** ((known[-1] - known) * series.step / DAY)
    return _MARGIN * float(np.quantile(series.values[known], 0.9, weights=weights, method="inverted_cdf"))


def backtest(records: Sequence[ContainerRecord], min_history: float) -> RightsizeBacktest:
    """Each time is scored on the week after it, or on half of the history if that is shorter."""
    span = max((record.usage.memory.span for record in records), default=0)
    ahead = min(WEEK, span / 2, span - min_history)
    ahead = ahead // DAY * DAY or ahead  # kills are dated to a day
    if ahead < min_history / 3:
        needed = human_duration(min_history * 4 / 3)
        raise InputError(f"--backtest needs {needed} of history, and the longest is {human_duration(span)}")
    rules: dict[str, Callable[[ContainerAdvice], Resources]] = {
        "present": lambda advice: advice.record.present,
        "Loadvane": lambda advice: advice.advised,
        "KRR": lambda advice: krr_rule(advice.record),
        "VPA": lambda advice: vpa_rule(advice.record),
    }
    origins = (ahead * np.arange(1, max((span - max(ahead, min_history)) // ahead, 1) + 1)).tolist()
    rows: dict[str, list[tuple[float, ...]]] = {name: [] for name in rules}
    for ago in origins:
        for advice, cpu, peak in _trials(records, ago, ahead, min_history):
            for name, rule in rules.items():
                rows[name].append(_outcome(rule(advice), advice.record.pods, cpu, peak))
    if not rows["present"]:
        raise InputError("--backtest found no container with enough history both before and after an earlier time")
    scores = [_score(name, np.array(found), len(origins)) for name, found in rows.items()]
    scores = [score for score in scores if score.cpu_requests or score.memory_requests or score.memory_limits]
    return RightsizeBacktest(ahead, len(origins), len(rows["present"]), scores)


def _trials(
    records: Sequence[ContainerRecord], ago: float, ahead: float, min_history: float
) -> Iterator[tuple[ContainerAdvice, Samples, float]]:
    """The advice from what was known then, with the CPU and the peak of memory that followed."""
    for record, advice in zip(records, advise([_as_of(record, ago) for record in records], min_history), strict=True):
        cpu, memory = record.usage.between(ago, ago - ahead)
        # A container that was killed wanted more than its limit, whatever the samples say.
        killed = [kill.limit + 1 for kill in record.kills if kill.limit and ago - ahead <= kill.ago < ago]
        peaks = [*memory.known.tolist(), *killed]
        if peaks and advice.record.usage.memory.covers(min_history) and not record.short_runs:
            yield (
                advice._replace(record=replace(record, usage=advice.record.usage, kills=advice.record.kills)),
                cpu,
                max(peaks),
            )


def _as_of(record: ContainerRecord, ago: float) -> ContainerRecord:
    """Only the usage and the kills have dates. Today's settings would tell how the story went on."""
    kills = [kill._replace(ago=kill.ago - ago) for kill in record.kills if kill.ago >= ago]
    past = record.usage.between(record.usage.memory.step * len(record.usage.memory.values) + DAY, ago)
    return ContainerRecord(record.container, past, kills=kills)


def _outcome(resources: Resources, pods: float, cpu: Samples, peak: float) -> tuple[float, ...]:
    """NaN for what is not set."""
    amounts = resources.memory_limit, resources.memory_request, resources.cpu_request
    limit, request, cores = np.array(amounts, float)
    over = np.mean(cpu.known > cores) if len(cpu.known) and not np.isnan(cores) else np.nan
    return np.nan if np.isnan(limit) else peak > limit, limit * pods, request * pods, float(over), cores * pods


def _score(rule: str, rows: Floats, origins: int) -> RuleScore:
    exceeded, limits, requests, over, cores = (column[~np.isnan(column)] for column in rows.T)
    shares = [float(column.mean()) if len(column) else None for column in (exceeded, over)]
    totals = [float(column.sum()) / origins if len(column) else None for column in (limits, requests, cores)]
    return RuleScore(rule, shares[0], totals[0], totals[1], shares[1], totals[2])
