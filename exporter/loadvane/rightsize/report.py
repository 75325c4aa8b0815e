"""Advice for many containers, with its totals: what the table, the JSON and the page show."""

from collections.abc import Iterable

import msgspec

from loadvane.common.text import counted
from loadvane.common.units import GIB, human_cores, human_size
from loadvane.rightsize.advice import MEANINGS, ContainerAdvice, Finding
from loadvane.rightsize.backtest import RightsizeBacktest
from loadvane.rightsize.containers import Resources

_BYTES_PER_CORE = 4 * GIB  # as on a general-purpose node. It only orders the rows


class WorkloadRow(msgspec.Struct):
    name: str
    cluster: str | None
    namespace: str | None
    kind: str | None
    workload: str | None
    container: str | None
    cpu_request: float | None
    cpu_limit: float | None
    memory_request: float | None
    memory_limit: float | None
    present: Resources
    pods: float
    cpu_freed: float  # over all pods; negative for a shortfall
    memory_freed: float
    memory_peak: float | None
    history_seconds: float
    at_risk: bool
    findings: list[Finding]

    @property
    def changes(self) -> bool:
        return self.present != Resources(self.cpu_request, self.cpu_limit, self.memory_request, self.memory_limit)


class RightsizeTotals(msgspec.Struct):
    """Of requests, over all pods."""

    cpu_savings: float
    memory_savings: float
    cpu_shortfall: float
    memory_shortfall: float
    at_risk: int


class RightsizeReport(msgspec.Struct):
    summary: str
    totals: RightsizeTotals
    workloads: list[WorkloadRow]  # those at risk first, then by the size of the change
    findings: dict[Finding, str]  # the meaning of each that occurs
    backtest: RightsizeBacktest | None


def rightsize_report(advice: Iterable[ContainerAdvice], backtest: RightsizeBacktest | None = None) -> RightsizeReport:
    rows = sorted(
        map(_row, advice),
        key=lambda row: (not row.at_risk, -abs(row.cpu_freed) - abs(row.memory_freed) / _BYTES_PER_CORE, row.name),
    )
    totals = RightsizeTotals(
        sum(max(row.cpu_freed, 0) for row in rows),
        sum(max(row.memory_freed, 0) for row in rows),
        sum(max(-row.cpu_freed, 0) for row in rows),
        sum(max(-row.memory_freed, 0) for row in rows),
        sum(row.at_risk for row in rows),
    )
    found = {finding for row in rows for finding in row.findings}
    meanings = {finding: meaning for finding, meaning in MEANINGS.items() if finding in found}
    return RightsizeReport(_summary(rows, totals), totals, rows, meanings, backtest)


def _row(advice: ContainerAdvice) -> WorkloadRow:
    record, advised, peaks = advice.record, advice.advised, advice.record.usage.memory.known
    cluster, namespace, kind, workload = record.workload or (None, None, None, None)
    return WorkloadRow(
        record.name,
        cluster or None,
        namespace,
        kind,
        workload,
        record.container if record.workload else None,
        advised.cpu_request,
        advised.cpu_limit,
        advised.memory_request,
        advised.memory_limit,
        record.present,
        record.pods,
        advice.freed("cpu_request"),
        advice.freed("memory_request"),
        float(peaks.max()) if len(peaks) else None,
        max(series.span for series in record.usage),
        advice.at_risk,
        advice.findings,
    )


def _amounts(cores: float, size: float) -> str:
    parts = [human_cores(cores) if round(cores, 2) else "", human_size(size) if size else ""]
    return " and ".join(filter(None, parts)) or "nothing"


def _summary(rows: list[WorkloadRow], totals: RightsizeTotals) -> str:
    if not rows:
        return "There is no Deployment, StatefulSet, DaemonSet or CronJob with a pod."
    short = sum(Finding.LITTLE_HISTORY in row.findings for row in rows)
    lacking = _amounts(totals.cpu_shortfall, totals.memory_shortfall)
    if short == len(rows) and not any(row.changes for row in rows):
        return "There is too little history for any advice."
    if not rows[0].kind:
        sentences = [f"Request {lacking} for {counted(len(rows), 'workload')}."]
    else:
        freed = _amounts(totals.cpu_savings, totals.memory_savings)
        risk = f"{totals.at_risk or 'None'} of {counted(len(rows), 'container')}"
        sentences = [
            f"Lower requests would free {freed}, and higher ones would take {lacking}.",
            f"{risk} {'is' if totals.at_risk <= 1 else 'are'} throttled or at risk of a kill.",
        ]
    if short:
        sentences.append(f"{short} {'has' if short == 1 else 'have'} too little history.")
    return " ".join(sentences)
