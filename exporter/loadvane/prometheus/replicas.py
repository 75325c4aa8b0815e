"""Finds the series that are copies of one another: those of HA replicas, and those of a host that two jobs scrape."""

import re
from collections.abc import Sequence

from loadvane.prometheus.promql import Labels

# These describe the host, whichever job scrapes them. Others, such as `up` or `probe_success`, differ by job.
_HOST_METRIC = re.compile(
    r"(?<![\w\"'])(node_\w+|kubelet_volume_stats_\w+|load_avg|free_mem|cpu_idle)\b(?!\s*[=!]~?\s*[\"'])"
)
_SUBJECTS = {"instance", "persistentvolumeclaim"}  # without these, as in `sum by (job)`, the job is the subject
_MOST_REMEMBERED = 100_000


class Deduplicator:
    def __init__(self, replica_labels: Sequence[str]) -> None:
        self._replica_labels = replica_labels
        # The job that a series scraped twice was given, to keep its labels in replies that have only the other job.
        self._jobs: dict[int, str] = {}

    def groups(self, query: str, series: Sequence[Labels]) -> list[tuple[Labels, list[int]]]:
        """For each distinct series, its labels and the indexes of its copies, in the order of their labels."""
        of_hosts = bool(_HOST_METRIC.search(query))
        copies: dict[frozenset[tuple[str, str]], list[int]] = {}
        for index, labels in enumerate(series):
            ignored = (*self._replica_labels, "job") if of_hosts and _SUBJECTS & labels.keys() else self._replica_labels
            copies.setdefault(frozenset(item for item in labels.items() if item[0] not in ignored), []).append(index)
        if len(self._jobs) > _MOST_REMEMBERED:
            self._jobs.clear()
        groups = []
        for shared, indexes in copies.items():
            if len(indexes) > 1:
                indexes.sort(key=lambda index: (series[index].get("job", ""), sorted(series[index].items())))
            labels = {name: value for name, value in series[indexes[0]].items() if name not in self._replica_labels}
            if "job" in labels:
                key = hash((query, shared))
                if series[indexes[-1]].get("job") != labels["job"]:
                    self._jobs.setdefault(key, labels["job"])
                labels["job"] = self._jobs.get(key, labels["job"])
            groups.append((labels, indexes))
        return groups
