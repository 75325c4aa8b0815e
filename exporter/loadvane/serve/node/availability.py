"""The API that says whether there will be room, and what the node's days are like."""

import math
from collections.abc import Callable, Mapping

import msgspec
import numpy as np

from loadvane.common.errors import InputError
from loadvane.common.units import human_duration, parse_duration
from loadvane.host.sample import SIGNALS
from loadvane.placement.amounts import parse_cores, parse_memory
from loadvane.placement.habits import FEWEST_STEPS, SPANS_OF_HISTORY
from loadvane.placement.outlook import SIGNS, near_means
from loadvane.placement.room import CHANCES, LONGEST, SHORTEST, Room
from loadvane.placement.usage import DAY, STEP
from loadvane.serve.node.report import Report
from loadvane.serve.web.replies import Query, Reply, Route, error_reply, json_reply

_PARAMETERS = ("duration", "run_time", "cpu", "memory")


def routes(report: Callable[[], Report]) -> Mapping[str, Route]:
    return {
        "/api/v1/availability": lambda query: _availability(report(), query),
        "/api/v1/days": lambda _: _days(report()),
    }


def _availability(report: Report, query: Query) -> Reply:
    if unknown := query.keys() - set(_PARAMETERS):
        raise InputError(f"unknown parameter `{min(unknown)[:40]}`: choose from {', '.join(_PARAMETERS)}")
    sample, speed, near = report.sample, report.settings.speed, report.auto @ near_means(report.shape)
    duration = _duration(query, speed)
    needs = {
        "cpu": _amount(query, "cpu", parse_cores, sample.cpus),
        "memory": _amount(query, "memory", parse_memory, sample.total_mem),
    }
    room = report.ahead.outlook.room(duration, speed, near, sample)
    if math.isnan(room.cpu.expected + room.memory.expected + room.memory.total):
        return error_reply(503, "the CPU or the memory could not be read at the last tick: see loadvane_source_up")
    whole = room.covered >= room.duration
    answer = {"probability": room.chance(**needs) if whole else None, "message": _shortfall(report, room)}
    answer |= msgspec.to_builtins(room)
    for name, supply in (("cpu", room.cpu), ("memory", room.memory)):
        figures = {"need": needs[name], "probability": supply.chance(needs[name]) if whole else None}
        answer[name] = figures | msgspec.to_builtins(supply)
    return json_reply(answer | {"chances": CHANCES, "time": report.time})


def _duration(query: Query, speed: float) -> float:
    if ("duration" in query) == ("run_time" in query):
        raise InputError("give either duration or run_time, like ?duration=2.5h&cpu=4&memory=10GiB")
    if "run_time" in query:
        return max(_parsed(query, "run_time", parse_duration) / speed, 1)
    if not SHORTEST <= (duration := _parsed(query, "duration", parse_duration)) <= LONGEST:
        raise InputError("duration must be from 1m to 2d: a bare number is seconds")
    return duration


def _amount(query: Query, name: str, parse: Callable[[str], float], total: float) -> float:
    def with_percent(text: str) -> float:
        return parse_cores(text[:-1]) / 100 * total if text.endswith("%") else parse(text)

    return _parsed(query, name, with_percent) if query.get(name) else 0


def _parsed(query: Query, name: str, parse: Callable[[str], float]) -> float:
    try:
        return parse(query[name].strip()[:40])
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None


def _shortfall(report: Report, room: Room) -> str | None:
    if room.covered >= room.duration:
        return None
    if room.covered >= LONGEST:
        return "the outlook ends after 2d, and the figures tell of that much"
    history = human_duration(len(report.ahead.outlook.usage.steps) * STEP)
    needed = max(math.ceil(min(room.duration, LONGEST) / STEP) * SPANS_OF_HISTORY, FEWEST_STEPS) * STEP
    told = f"the first {human_duration(room.covered)}" if room.covered else "the next few minutes"
    return f"too little history: {history} of the {human_duration(needed)} that this needs. The figures tell of {told}"


def _days(report: Report) -> Reply:
    outlook = report.ahead.outlook
    midnight, place = divmod(outlook.step, DAY)
    paths = outlook.paths(report.auto @ near_means(report.shape))[:, : DAY - place] * SIGNS[:, None]
    signals = {}
    for index, (name, habits) in enumerate(zip(SIGNALS, outlook.habits, strict=True)):
        if habits and (typical := habits.days.typical()):
            today, ceiling = np.full(DAY, np.nan), np.fmin(report.sample.ceilings[index], np.inf)
            today[outlook.today.steps % DAY] = outlook.today.means[:, index]
            signals[name] = {
                "typical_days": [
                    {
                        "values": (day.curve * SIGNS[index]).clip(0, ceiling).tolist(),
                        "dates": day.days.astype("datetime64[D]").astype(str).tolist(),
                        "match": float(match),
                    }
                    for day, match in zip(typical, outlook.matches[index], strict=True)
                ],
                "today": today[:place].tolist(),
                "expected": paths[index].clip(0, ceiling).tolist(),
            }
    history = len(outlook.usage.steps) * STEP
    return json_reply({"midnight": midnight * DAY * STEP, "step": STEP, "history_seconds": history, "signals": signals})
