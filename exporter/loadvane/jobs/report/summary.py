"""The report's rows: the hours of each user, account, application or queue, beside those of the period before."""

import math

import msgspec
import numpy as np

from loadvane.common.dates import local_date
from loadvane.common.errors import InputError
from loadvane.common.text import counted
from loadvane.jobs.estimator.runs import Array
from loadvane.jobs.report.ledger import COLUMNS, Ledger, Period

UNKNOWN = "(unknown)"
CORES_WORTH = {"core": 1, "gib": 0.25, "gpu": 16}  # to rank waste of different kinds, as on a usual node
_GAP = 0.1  # of a period, without jobs


class UsageRow(msgspec.Struct, kw_only=True, omit_defaults=True):
    """Hours are an amount times run time. All that was held is either used, idle or unknown."""

    name: str
    jobs: int
    killed_jobs: int  # at their time or memory limit
    core_hours: float
    used_core_hours: float
    idle_core_hours: float
    unknown_core_hours: float
    lost_core_hours: float  # all that the killed jobs held
    gib_hours: float
    used_gib_hours: float
    idle_gib_hours: float
    unknown_gib_hours: float
    lost_gib_hours: float
    gpu_hours: float
    used_gpu_hours: float
    idle_gpu_hours: float
    unknown_gpu_hours: float
    lost_gpu_hours: float
    previous: "UsageRow | None" = None

    def hours(self, unit: str, kind: str = "") -> float:
        return float(getattr(self, f"{kind}{unit}_hours"))

    def idle_share(self, unit: str) -> float | None:
        """Of the hours whose use is known."""
        known = self.hours(unit, "used_") + self.hours(unit, "idle_")
        return self.hours(unit, "idle_") / known if known else None

    def worth(self, kind: str = "") -> float:
        """Its hours of all three units, as core-hours."""
        return sum(self.hours(unit, kind) * cores for unit, cores in CORES_WORTH.items())


class UsageReport(msgspec.Struct, kw_only=True):
    by: str
    since: float | None  # as asked for, or else the log's own span
    until: float | None
    previous_since: float | None  # the period before is as long, and ends at `since`
    total: UsageRow
    rows: list[UsageRow]  # the most idle first
    warnings: list[str]
    note: str | None = None  # for one user


def summarise(ledger: Ledger, by: str, period: Period, *, whole_log: bool) -> UsageReport:
    """`whole_log` says that the first and the last job show how far the log reaches."""
    span = ledger.span()
    if not (sums := ledger.sums(by, period)):
        dates = f"they ran from {local_date(span.since)} to {local_date(span.until)}" if span else "they have no dates"
        raise InputError(f"none of the jobs ran in this period: {dates}")
    before = period_before(period)
    earlier = ledger.sums(by, before) if before else {}
    total = _row("all", *(np.sum(list(one.values()), axis=0) for one in (sums, earlier) if one))
    since, until = (asked if math.isfinite(asked) else span and span[side] for side, asked in enumerate(period))
    return UsageReport(
        by=by,
        since=since,
        until=until,
        previous_since=before and before.since,
        total=total,
        rows=_rows(sums, earlier),
        warnings=_warnings(ledger, total, period, span if earlier and whole_log else None),
    )


def rows_by(ledger: Ledger, by: str, period: Period) -> list[UsageRow]:
    before = period_before(period)
    return _rows(ledger.sums(by, period), ledger.sums(by, before) if before else {})


def period_before(period: Period) -> Period | None:
    return Period(2 * period.since - period.until, period.since) if math.isfinite(period.since) else None


def _rows(sums: dict[str | None, Array], earlier: dict[str | None, Array]) -> list[UsageRow]:
    rows = [_row(name or UNKNOWN, own, earlier.get(name)) for name, own in sums.items()]
    return sorted(rows, key=lambda row: (-row.worth("idle_"), -row.worth(), row.name))


def _row(name: str, sums: Array, earlier: Array | None = None) -> UsageRow:
    jobs, killed, *hours = sums.tolist()
    previous = None if earlier is None else _row(name, earlier)
    figures = dict(zip(COLUMNS[2:], hours, strict=True))
    return UsageRow(name=name, jobs=int(jobs), killed_jobs=int(killed), previous=previous, **figures)


def _warnings(ledger: Ledger, total: UsageRow, period: Period, span: Period | None) -> list[str]:
    found = []
    if period != Period() and (undated := ledger.count(lambda rows: np.isnan(rows["end"]))):
        found.append(f"no period includes the {counted(undated, 'job')} without dates")
    if uncounted := ledger.count(lambda rows: rows["held"][:, 0] == 0):
        found.append(f"the log lacks the CPUs of {counted(uncounted, 'job')}, which add no core-hours")
    if total.gib_hours and total.idle_share("gib") is None:
        found.append("memory use is unknown for these jobs: Slurm has it as the steps' MaxRSS, which sacct -X omits")
    if total.gpu_hours and total.idle_share("gpu") is None:
        found.append("GPU use is unknown for these jobs: only Slurm records it, as gres/gpuutil in TRESUsageInTot")
    if span and (before := period_before(period)):
        gap = _GAP * (period.until - period.since)
        if span.since > before.since + gap:
            found.append(f"the first job started on {local_date(span.since)}, so the period before may be incomplete")
        if span.until < period.until - gap:
            found.append(f"the last job ended on {local_date(span.until)}, so this period may be incomplete")
    return found
