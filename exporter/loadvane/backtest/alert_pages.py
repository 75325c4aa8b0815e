"""The pages that a rule would have sent, and which of them came true."""

from collections.abc import Iterator, Sequence
from statistics import median
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from loadvane.backtest.alert_rules import AlertRule, Mask
from loadvane.common.arrays import Floats, Ints
from loadvane.prometheus.promql import Labels

_REACHED = 0.999  # of the limit: a full filesystem often has a few blocks left
_GRACE = 2  # a page is true if the limit is reached within this many times the rule's own time
_SAME_INCIDENT = 6 * 3600  # seconds away from the limit, after which reaching it counts again

Outcome = Literal["true", "false", "late", "open"]


class AlertPage(msgspec.Struct):
    series: str
    labels: Labels
    time: float
    resolved: float | None
    outcome: Outcome
    seconds_early: float | None  # for a true page
    used: float  # the share, at the page
    highest: float  # and in the time for which the page was judged


class LimitIncident(msgspec.Struct):
    series: str
    labels: Labels
    time: float


class RuleResult(msgspec.Struct):
    alert: str
    severity: str
    source: Literal["loadvane", "mixin"]
    outcomes: dict[Outcome, int]
    incidents_warned: int
    median_seconds_early: float | None
    pages: list[AlertPage]


class PresetResult(msgspec.Struct):
    forecast: str
    series: int
    start: float
    end: float
    limit: float
    incidents: list[LimitIncident]
    rules: list[RuleResult]


class ReplayedSeries(NamedTuple):
    """One preset's series, over the times that are replayed."""

    forecast: str
    limit: float
    names: Sequence[str]
    labels: Sequence[Labels]
    times: Floats
    values: Floats  # [series, time]


class AlertReplay(NamedTuple):
    result: PresetResult
    series: ReplayedSeries


def judge(
    series: ReplayedSeries, ours: Sequence[tuple[AlertRule, Mask]], mixins: Sequence[tuple[AlertRule, Mask]]
) -> PresetResult:
    """Each rule comes with when it was firing, as [series, time]."""
    times, reached = series.times, series.values >= _REACHED * series.limit
    starts = [_incident_starts(times, row, at_limit) for row, at_limit in zip(series.values, reached, strict=True)]

    def result(rule: AlertRule, firing: Mask, source: Literal["loadvane", "mixin"]) -> RuleResult:
        pages, warned = [], 0
        for row in np.flatnonzero(firing.any(axis=1)).tolist():
            covered = np.zeros(len(times), bool)
            for page, judged in _pages(series, row, rule, firing[row], reached[row]):
                pages.append(page)
                covered[judged.start + 1 : judged.stop] |= page.outcome == "true"
            warned += int(covered[starts[row]].sum())
        kinds: tuple[Outcome, ...] = ("true", "false", "late", "open")
        outcomes = {kind: sum(page.outcome == kind for page in pages) for kind in kinds}
        early = [page.seconds_early for page in pages if page.seconds_early]
        pages.sort(key=lambda page: page.time)
        return RuleResult(rule.name, rule.severity, source, outcomes, warned, median(early) if early else None, pages)

    incidents = [
        LimitIncident(name, labels, time)
        for name, labels, places in zip(series.names, series.labels, starts, strict=True)
        for time in times[places].tolist()
    ]
    incidents.sort(key=lambda incident: incident.time)
    rules = [*(result(*each, "loadvane") for each in ours), *(result(*each, "mixin") for each in mixins)]
    start, end = times[~np.isnan(series.values).all(axis=0)][[0, -1]].tolist()
    return PresetResult(series.forecast, len(series.names), start, end, series.limit, incidents, rules)


def _incident_starts(times: Floats, values: Floats, reached: Mask) -> Ints:
    """A series that is at its limit from its first sample has no incident there: nothing could have warned of it."""
    places = np.flatnonzero(reached)
    starts: Ints = places[np.diff(times[places], prepend=-np.inf) > _SAME_INCIDENT]
    return starts[starts > np.isnan(values).argmin()]


def _pages(
    series: ReplayedSeries, row: int, rule: AlertRule, firing: Mask, reached: Mask
) -> Iterator[tuple[AlertPage, slice]]:
    """Each with the steps by which it is judged: while it fires, and at least until its deadline."""
    times, values = series.times, series.values[row]
    last_sample = times[~np.isnan(values)][-1]
    edges = np.flatnonzero(np.diff(firing, prepend=False, append=False))
    for start, stop in edges.reshape(-1, 2).tolist():
        sent = float(times[start])
        deadline = sent + _GRACE * rule.within
        judged = slice(start, max(stop, int(np.searchsorted(times, deadline, "right"))))
        early = float(times[start + reached[judged].argmax()]) - sent
        outcome: Outcome = "false" if deadline <= last_sample else "open"
        if reached[judged].any():
            outcome = "true" if early else "late"
        resolved = float(times[stop]) if stop < len(times) else None
        shares = float(values[start]), float(np.nanmax(values[judged]))
        yield AlertPage(series.names[row], series.labels[row], sent, resolved, outcome, early or None, *shares), judged
