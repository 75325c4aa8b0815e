"""The API that says whether there will be room, and what the node's days are like."""

import math
from collections.abc import Callable, Mapping

import msgspec
import numpy as np

from loadvane.common.errors import InputError
from loadvane.common.units import human_duration, parse_cores, parse_duration, parse_memory
from loadvane.daemons.node.outlook import SIGNS, near_means
from loadvane.daemons.node.report import Report
from loadvane.daemons.web.replies import Query, Reply, Route, error_reply, json_reply, parameters
from loadvane.forecast.paths.days import DAY, STEP
from loadvane.forecast.paths.habits import CHANCES, FEWEST_STEPS, SPANS_OF_HISTORY
from loadvane.host.signals import SIGNALS
from loadvane.placement.room import LONGEST, SHORTEST, Room


def routes(report: Callable[[], Report]) -> Mapping[str, Route]:
    return {
        "/api/v1/availability": lambda query: _availability(report(), query),
        "/api/v1/days": lambda _: _days(report()),
    }


def _availability(report: Report, query: Query) -> Reply:
    sample, speed, near = report.sample, report.settings.speed, report.auto @ near_means(report.shape)
    amounts = {
        "cpu": _or_percent(parse_cores, sample["cpus"]),
        "memory": _or_percent(parse_memory, sample["total_mem"]),
    }
    asked = parameters(query, {"duration": parse_duration, "run_time": parse_duration, **amounts})
    duration, needs = _duration(asked, speed), {name: asked.get(name, 0) for name in amounts}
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


def _duration(asked: Mapping[str, float], speed: float) -> float:
    if ("duration" in asked) == ("run_time" in asked):
        raise InputError("give either duration or run_time, like ?duration=2.5h&cpu=4&memory=10GiB")
    if "run_time" in asked:
        return max(asked["run_time"] / speed, 1)
    if not SHORTEST <= asked["duration"] <= LONGEST:
        raise InputError("duration must be from 1m to 2d: a bare number is seconds")
    return asked["duration"]


def _or_percent(parse: Callable[[str], float], total: float) -> Callable[[str], float]:
    return lambda text: parse_cores(text.rstrip("% ")) / 100 * total if "%" in text else parse(text)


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
            today, ceiling = np.full(DAY, np.nan), report.sample.ceilings[index]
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
