"""The forecaster's thread that right-sizes a cluster's workloads, and its metrics."""

import logging
import threading
import time
from collections.abc import Sequence
from math import nan
from typing import NamedTuple

from loadvane.common.errors import InputError
from loadvane.daemons.web.replies import Fragment
from loadvane.kubernetes.queries import ClusterQueries
from loadvane.prometheus.client import Prometheus
from loadvane.prometheus.exposition import Exposition, Family, Labels
from loadvane.rightsize.advice import RISKS, advise
from loadvane.rightsize.cluster import read_cluster
from loadvane.rightsize.report import RightsizeReport, WorkloadRow, rightsize_report
from loadvane.rightsize.settings import RightsizeSettings

log = logging.getLogger(__name__)
_RETRY_SECONDS = 600
_KEPT_INTERVALS = 3  # after these without a success, the advice is withdrawn


class _PublishedAdvice(NamedTuple):
    report: RightsizeReport
    text: Fragment
    made: float


class _RetiredError(Exception):
    """The settings have changed, so the run is of no use."""


class RightsizeThread(threading.Thread):
    def __init__(self, settings: RightsizeSettings, prometheus: Prometheus) -> None:
        super().__init__(daemon=True)
        self.settings, self._prometheus = settings, prometheus
        self._retired = threading.Event()
        self._published: _PublishedAdvice | None = None
        self._up = nan  # until the first run has ended

    def run(self) -> None:
        while not self._retired.wait(self.work()):
            pass

    def retire(self) -> None:
        self._retired.set()

    def work(self) -> float:
        """One run. Returns the seconds until the next."""
        settings, now = self.settings, time.time() // 1
        queries = ClusterQueries(settings.match, settings.cluster_label)
        try:
            records = read_cluster(
                self._prometheus, queries, now, settings.history, settings.min_history, log.info, self._check_retired
            )
            report = rightsize_report(advise(records, settings.min_history))
            text = Fragment.of(Exposition().render(_workload_families(report.workloads), None))
            self._published, self._up = _PublishedAdvice(report, text, now), 1
            return settings.interval
        except InputError as error:
            log.warning("right-sizing failed: %s", error)
        except Exception:
            if not self._retired.is_set():
                log.exception("right-sizing failed")
        self._up = 0
        return min(settings.interval, _RETRY_SECONDS)

    def report(self, now: float) -> RightsizeReport | None:
        return published.report if (published := self._fresh(now)) else None

    def fragments(self, now: float) -> list[Fragment]:
        made = self._published.made if self._published else nan
        health = [
            _gauge("loadvane_rightsize_up", "Whether the last run of right-sizing worked.", [({}, self._up)]),
            _gauge("loadvane_rightsize_last_success_timestamp_seconds", "When the advice was made.", [({}, made)]),
        ]
        texts = [published.text] if (published := self._fresh(now)) else []
        return [Fragment.of(Exposition().render(health, None)), *texts]

    def _fresh(self, now: float) -> _PublishedAdvice | None:
        published = self._published
        return published if published and now - published.made < _KEPT_INTERVALS * self.settings.interval else None

    def _check_retired(self, _: float) -> None:
        if self._retired.is_set():
            raise _RetiredError


def _gauge(name: str, text: str, series: Sequence[tuple[Labels, float | None]]) -> Family[None]:
    values = [nan if value is None else value for _, value in series]
    return Family(name, text, lambda _: values, [labels for labels, _ in series])


def _workload_families(rows: Sequence[WorkloadRow]) -> list[Family[None]]:
    names = "cluster", "namespace", "kind", "workload", "container"
    labelled = [({name: getattr(row, name) for name in names if getattr(row, name)}, row) for row in rows]

    def amounts(name: str, resource: str, present: bool) -> Family[None]:
        series = [
            (labels | {"setting": setting}, getattr(row.present if present else row, f"{resource}_{setting}"))
            for labels, row in labelled
            for setting in ("request", "limit")
        ]
        return _gauge(name, f"The {'present' if present else 'advised'} request and limit in one pod.", series)

    findings = [
        (labels | {"finding": finding.value, "risk": str(finding in RISKS).lower()}, 1)
        for labels, row in labelled
        for finding in row.findings
    ]
    pods = [(labels, row.pods) for labels, row in labelled]
    return [
        amounts("loadvane_workload_recommended_cpu_cores", "cpu", present=False),
        amounts("loadvane_workload_recommended_memory_bytes", "memory", present=False),
        amounts("loadvane_workload_present_cpu_cores", "cpu", present=True),
        amounts("loadvane_workload_present_memory_bytes", "memory", present=True),
        _gauge("loadvane_workload_pods", "The pods that run this container. For a CronJob, their mean number.", pods),
        _gauge("loadvane_workload_finding", "1 for each thing that right-sizing found of a container.", findings),
    ]
