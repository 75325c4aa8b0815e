"""What `loadvane forecast` prints, and its CSV file."""

from collections import defaultdict
from collections.abc import Sequence
from typing import BinaryIO

import click
import msgspec
import numpy as np

from loadvane.backtest.predictions import csv_cells
from loadvane.cli.output import print_table
from loadvane.common.dates import local_date
from loadvane.common.errors import InputError, Warn
from loadvane.common.text import listed, printable
from loadvane.forecast.answers import SeriesAnswer, SeriesPath, SkippedSeries, span_in_words, steps_in, urgency
from loadvane.forecast.baselines import track_record

SHOWN = 40  # forecasts in the text, and charts on the page
_JSON_RECORDS = 200  # the worst forecasts in JSON have a track record, which costs three more forecasts


class PathWriter:
    """A row for each step. If the first series names its trace, each row ends with that name."""

    def __init__(self, file: BinaryIO, quantiles: Sequence[float]) -> None:
        self._file = file
        self._header = ["origin", "series", "timestamp", *(f"q{quantile}" for quantile in quantiles)]

    def write(self, path: SeriesPath) -> None:
        answer, traces = path.answer, [path.answer.trace] if path.answer.trace else []
        if self._header:
            self._file.write(csv_cells(*self._header, *["trace"] * len(traces)) + b"\n")
            self._header = []
        times = (path.history.end + answer.step * np.arange(1, len(path.quantiles) + 1)).round(6)
        rows = zip(map(_whole, times.tolist()), *path.quantiles.T.tolist(), strict=True)
        start = b"%a,%b," % (_whole(answer.origin), csv_cells(answer.series))
        end = b"," + csv_cells(*traces) + b"\n" if traces else b"\n"
        # The JSON encoder writes numbers ten times as fast as `repr`.
        self._file.write(start + msgspec.json.encode(list(rows))[2:-2].replace(b"],[", end + start) + end)


def _whole(seconds: float) -> float:
    return int(seconds) if seconds % 1 == 0 else seconds


class ForecastReport:
    """Collects the results. Only the worst keep their history, so memory does not grow with the input."""

    def __init__(self, for_json: bool, for_page: bool) -> None:
        """For either of them, `answers` holds every answer."""
        self._keep_all, self._kept = for_json or for_page, _JSON_RECORDS if for_json else SHOWN
        self.answers: list[SeriesAnswer] = []
        self.worst: list[SeriesPath] = []
        self.skipped: list[SkippedSeries] = []
        self.count = self.reaching = 0  # forecasts, and those that more likely than not reach their limit
        self._notes: dict[str, dict[str, None]] = defaultdict(dict)  # each with the names that it is about

    def add(self, result: SeriesPath | SkippedSeries) -> None:
        if isinstance(result, SkippedSeries):
            self.skipped.append(result)
            self._notes[f"not forecast: {result.reason}"][result.name] = None
            return
        answer = result.answer
        self.count += 1
        self.reaching += (answer.seconds_to_limit or {}).get("0.5") is not None
        for note in answer.notes:
            self._notes[note][answer.name] = None
        if self._keep_all:
            self.answers.append(answer)
        self.worst.append(result)
        if len(self.worst) > 2 * self._kept:
            self._keep_worst()

    def finish(self, warn: Warn, track_records: bool) -> None:
        notes = sorted(self._notes.items(), key=lambda item: -len(item[1]))
        for note, names in notes[:SHOWN]:
            warn(f"{listed(list(names))}: {note}")
        if notes[SHOWN:]:
            warn(f"{len(notes) - SHOWN:,} more notes are in the output of --json")
        if not self.count:
            raise InputError("there is nothing to forecast: no series has recent samples at the time to forecast from")
        self._keep_worst()
        self.answers.sort(key=urgency)
        for answer, history, _, _ in self.worst if track_records else ():
            answer.track_record = track_record(history.values[0], history.step, steps_in(answer.ahead, history.step))
        del self.worst[SHOWN:]

    def print(self) -> None:
        shown = [path.answer for path in self.worst]
        origins = {answer.origin for answer in shown}
        columns = {"Forecast": [answer.text for answer in shown]}
        if len(origins) > 1:
            columns["From"] = [local_date(answer.origin) for answer in shown]
        columns["Latest"] = [answer.unit.write(answer.latest) for answer in shown]
        records = [answer.track_record for answer in shown if answer.track_record]
        if records:
            cells = zip(*map(record_cells, shown), strict=True)
            columns.update(zip(RECORD_COLUMNS, map(list, cells), strict=True))
        print_table(list(columns), zip(*columns.values(), strict=True))
        click.echo()
        for line in self.explanation():
            click.echo(printable(line))

    def explanation(self) -> list[str]:
        shown, lines = [path.answer for path in self.worst], []
        if self.count > len(shown):
            reaching = f", of which {self.reaching:,} are likely to reach the limit" * (shown[0].limit is not None)
            which = "that change most" if shown[0].limit is None else "worst"
            lines.append(f"The {len(shown)} {which} of {self.count:,}{reaching}. --json and --output have all.")
        since = f"From the samples up to {local_date(shown[0].origin)}. " * (len({one.origin for one in shown}) == 1)
        lines.append(f"{since}A range in brackets should hold 8 times in 10.")
        if spans := sorted({one.track_record.ahead for one in shown if one.track_record}):
            reach = " to ".join(dict.fromkeys(map(span_in_words, (spans[0], spans[-1]))))
            lines.append(
                f"Past error: the mean error of three forecasts, {reach} ahead, within the series' own history."
            )
            lines.append("Beside it: that of repeating the last day, and of predict_linear with its best range.")
        return lines

    def _keep_worst(self) -> None:
        self.worst = sorted(self.worst, key=lambda path: urgency(path.answer))[: self._kept]


RECORD_COLUMNS = ("Past error", "Last day", "predict_linear", "Range held")


def record_cells(answer: SeriesAnswer) -> list[str]:
    if not (record := answer.track_record):
        return ["-"] * len(RECORD_COLUMNS)
    errors = record.error, record.last_day_error, record.predict_linear_error
    return [*map(answer.unit.write, errors), f"{record.coverage:.0%}"]
