"""What the page and remote read ask for: what runs out first, and the history and path of a series."""

import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.daemons.forecaster.forecasts import FARTHEST, OFFSETS, STEP, at_offsets
from loadvane.daemons.forecaster.history import LENGTH, SeriesHistories
from loadvane.daemons.forecaster.presets import PRESETS
from loadvane.daemons.forecaster.settings import label_hash
from loadvane.daemons.forecaster.snapshot import EntrySnapshot, SeriesForecasts
from loadvane.forecast.baselines import BAND
from loadvane.forecast.quantities import Unit, query_units
from loadvane.prometheus.promql import Labels
from loadvane.prometheus.remote_read import ReadableSeries, ReadQuery
from loadvane.prometheus.series import short_names

PATH_METRIC = "loadvane_series_path"
ROWS = 100
FORECASTER_ANSWER = Path(__file__).with_name("answer.js")


def path_series(entries: Sequence[EntrySnapshot], now: float, query: ReadQuery) -> Iterator[ReadableSeries]:
    """With a sample at every step, since PromQL looks back only five minutes for one."""
    for entry in entries:
        if not (forecasts := entry.fresh(now)) or forecasts.paths is None:
            continue
        times = forecasts.origin + np.arange(0.0, FARTHEST + 1, STEP)
        times = times[(query.start <= times) & (times <= query.end)]
        own = [{"__name__": PATH_METRIC, "forecast": entry.spec.name, "quantile": str(level)} for level in BAND]
        columns = [column for column, labels in enumerate(own) if query.matches(labels, only=labels)]
        for row, labels in enumerate(forecasts.labels if columns and len(times) else ()):
            if query.matches(labels, without=own[0]):
                path = at_offsets(forecasts.paths[row : row + 1], times - forecasts.origin)[0]
                yield from (ReadableSeries(labels | own[column], times, path[:, column]) for column in columns)


def overview(entries: Sequence[EntrySnapshot], now: float, search: str, limit: int = ROWS) -> dict[str, object]:
    """The entries, and the `limit` most urgent of the series whose labels or entry hold the text `search`."""
    rows, reaching = [], 0
    for entry in entries:
        if forecasts := entry.fresh(now):
            left = entry.seconds_left(forecasts, now)
            reaching += int(np.isfinite(left[:, 1]).sum())
            rows += _urgent_rows(entry, forecasts, left, search.lower(), limit)
    return {
        "time": now,
        "reaching": reaching,
        "entries": list(map(partial(_entry, now=now), entries)),
        "series": [row for _, row in sorted(rows, key=lambda pair: pair[0])[:limit]],
    }


def parse_limit(text: str) -> int:
    if text != "all" and not text.isdecimal():
        raise ValueError("give a number of series, or `all`")
    return sys.maxsize if text == "all" else int(text)


def _entry(entry: EntrySnapshot, now: float) -> dict[str, object]:
    forecasts = entry.fresh(now)
    return {
        "name": entry.spec.name,
        "query": entry.spec.query,
        "error": entry.fault(now) or entry.warning,
        "ready": bool(forecasts),
        "series": len(forecasts.keys) if forecasts else 0,
        "dropped": entry.dropped,
        "fetched": entry.fetched,
        "accuracy": entry.scores,
    }


def _urgent_rows(
    entry: EntrySnapshot, forecasts: SeriesForecasts, left: Floats, search: str, limit: int
) -> list[tuple[list[float], dict[str, object]]]:
    """Each with its rank: by the likely time to the limit, then the earliest, then the distance from the limit."""
    spec, size = entry.spec, np.maximum(np.abs(forecasts.limits), np.abs(entry.values))
    distance = np.abs(forecasts.limits - entry.values) / np.where(size > 0, size, 1)
    ranks = np.nan_to_num(np.column_stack([left[:, 1], left[:, 0], distance]), nan=np.inf)
    order = np.lexsort(ranks.T[::-1]).tolist()
    rows = [row for row in order if search in f"{spec.name} {forecasts.keys[row]}".lower()][:limit]
    is_preset = spec.name in PRESETS and PRESETS[spec.name].query == spec.query
    units = (
        [Unit.SHARE] * len(rows)
        if is_preset
        else query_units(spec.query, np.abs(entry.values[rows]).tolist(), Unit.NUMBER)
    )
    named = list(dict.fromkeys([*rows, *order[:ROWS]]))  # so that a search does not shorten the names
    names = short_names([forecasts.labels[row] for row in named], "")[: len(rows)]
    return [
        (
            ranks[row].tolist(),
            {
                "forecast": spec.name,
                "id": _series_id(forecasts.keys[row]),
                "name": _with_place(name, forecasts.labels[row]) or spec.name,
                "labels": forecasts.labels[row],
                "unit": unit,
                "value": float(entry.values[row]),
                "limit": float(forecasts.limits[row]),
                "above": spec.above,
                "seconds_to_limit": dict(zip(map(str, BAND), left[row].tolist(), strict=True)),
            },
        )
        for row, name, unit in zip(rows, names, units, strict=True)
    ]


def _with_place(name: str, labels: Labels) -> str:
    """Names the host and the link even if there is only one. A series without a name gets that of its cluster."""
    if "direction" in labels and labels.get("device", "") not in name:
        name = f"{labels['device']} {name}"
    hosts = [labels[label] for label in ("node", "instance") if label in labels]
    if hosts and "persistentvolumeclaim" not in labels and not any(host in name for host in hosts):
        return f"{name} on {hosts[0]}"
    return name or labels.get("cluster", "")


def _series_id(key: str) -> str:
    return f"{label_hash(key):016x}"


def history_and_path(forecasts: SeriesForecasts, histories: SeriesHistories, series_id: str) -> object | None:
    row = next((row for row, key in enumerate(forecasts.keys) if _series_id(key) == series_id), None)
    if row is None or not (found := histories.copy_of(forecasts.keys[row])):
        return None
    end, values = found
    first = int(np.isnan(values).argmin())
    path = None
    if forecasts.paths is not None:
        quantiles = dict(zip(map(str, BAND), forecasts.paths[row].T.tolist(), strict=True))
        path = {"times": (forecasts.origin + OFFSETS).tolist(), "quantiles": quantiles}
    history = {"start": (end - LENGTH + 1 + first) * STEP, "step": STEP, "values": values[first:].tolist()}
    return {"labels": forecasts.labels[row], "origin": forecasts.origin, "history": history, "path": path}
