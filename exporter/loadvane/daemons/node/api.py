"""The exporter's page and JSON API: forecasts, availability and typical days."""

import math
from collections.abc import Callable, Mapping
from pathlib import Path

import msgspec
import numpy as np

from loadvane.common.errors import InputError
from loadvane.common.units import human_duration, parse_cores, parse_duration, parse_memory
from loadvane.daemons.node.history import CPU, MEMORY, SampleHistory
from loadvane.daemons.node.outlook import FEWEST_STEPS, LIMIT_CHANCES, SPANS_OF_HISTORY, Outlook
from loadvane.daemons.node.snapshot import NodeSnapshot
from loadvane.daemons.web.replies import Query, Reply, Route, error_reply, html_reply, json_reply, parameters
from loadvane.forecast.live.targets import labels
from loadvane.forecast.paths.days import DAY, STEP, TypicalDay, typical_days
from loadvane.host.signals import SIGNALS
from loadvane.pages import METHODS_SCRIPT, render_page
from loadvane.placement.room import CHANCES, LONGEST, SHORTEST, Room

NODE_ANSWER = Path(__file__).with_name("answer.js")
_PAST_ROWS = 720  # three hours at the default interval
_FREE_SHARES = {CPU: 0.7, MEMORY: 0.5}  # an hour counts as free with this much of the machine to spare


def node_routes(
    snapshot: Callable[[], NodeSnapshot], history: Callable[[], SampleHistory], host: str
) -> Mapping[str, Route]:
    page = html_reply(render_page(host, [METHODS_SCRIPT, NODE_ANSWER, NODE_ANSWER.with_name("page.js")]))
    return {
        "/": lambda _: page,
        "/api/v1/forecast": lambda _: _forecast(snapshot(), history()),
        "/api/v1/availability": lambda query: _availability(snapshot(), query),
        "/api/v1/days": lambda _: _days(snapshot(), history()),
    }


def _forecast(snapshot: NodeSnapshot, history: SampleHistory) -> Reply:
    shape, forecasts, count = snapshot.shape, snapshot.forecasts, len(snapshot.shape.horizons)
    times, values = history.rows(history.count - _PAST_ROWS)
    # Unlike the history, the plot needs its gaps spelled out.
    places = np.round((times - snapshot.time) / shape.interval).astype(int) + _PAST_ROWS - 1
    shown = (places >= 0) & (places < _PAST_ROWS)
    past = np.full((_PAST_ROWS, shape.signals), np.nan)
    past[places[shown]], past[-1] = values[shown], snapshot.sample.signals
    past = past[places[shown].min(initial=_PAST_ROWS - 1) :]
    signals = {
        name: {
            "now": snapshot.sample.signals[index],
            "ceiling": snapshot.sample.ceilings[index],
            "method": snapshot.settings.shown[index],
            "learned_seconds": snapshot.learned_seconds[index].item(),
            "past": past[:, index].tolist(),
            "predicted": forecasts.shown[index, :count].tolist(),
            "lower": forecasts.lower[index, :count].tolist(),
            "upper": forecasts.upper[index, :count].tolist(),
            "coverage": snapshot.coverage[index, :count].tolist(),
            "mean_squared_error": dict(
                zip(snapshot.settings.running, snapshot.mean_squared_error[:, index, :count].tolist(), strict=True)
            ),
        }
        for index, name in enumerate(SIGNALS)
    }
    seconds = [samples * shape.interval for samples in shape.horizons]
    horizons = dict(zip(labels(shape, shape.horizons), seconds, strict=True))
    signals["free_mem"] |= _memory_left(snapshot.outlook)
    report = {"time": snapshot.time, "interval": shape.interval, "history_seconds": _history_seconds(snapshot, history)}
    return json_reply(report | {"horizons": horizons, "signals": signals})


def _history_seconds(snapshot: NodeSnapshot, history: SampleHistory) -> float:
    """Usage is kept for longer than the samples, but its first and last steps may each hold just one."""
    steps = len(snapshot.usage.steps)
    return steps * STEP if steps > DAY else history.seconds_since(0, snapshot.shape.interval)


def _memory_left(outlook: Outlook) -> dict[str, object]:
    seconds = dict(zip(map(str, LIMIT_CHANCES), outlook.seconds_to_no_memory().tolist(), strict=True))
    return {"seconds_to_limit": seconds, "limit_reach": outlook.limit_reach * STEP}


def _availability(snapshot: NodeSnapshot, query: Query) -> Reply:
    sample, speed = snapshot.sample, snapshot.settings.speed
    amounts = {
        "cpu": _or_percent(parse_cores, sample["cpus"]),
        "memory": _or_percent(parse_memory, sample["total_mem"]),
    }
    asked = parameters(query, {"duration": parse_duration, "run_time": parse_duration, **amounts})
    duration, needs = _duration(asked, speed), {name: asked.get(name, 0) for name in amounts}
    room = snapshot.outlook.room(duration, speed)
    if math.isnan(room.cpu.expected + room.memory.expected + room.memory.total):
        return error_reply(503, "the CPU or the memory could not be read at the last tick: see loadvane_source_up")
    whole = room.covered >= room.duration
    answer = msgspec.to_builtins(room)
    answer = {"probability": room.chance(**needs) if whole else None, "message": _shortfall(snapshot, room)} | answer
    for name, supply in (("cpu", room.cpu), ("memory", room.memory)):
        figures = {"need": needs[name], "probability": supply.chance(needs[name]) if whole else None}
        answer[name] = figures | msgspec.to_builtins(supply)
    answer["memory"] |= _memory_left(snapshot.outlook)
    return json_reply(answer | {"chances": CHANCES, "time": snapshot.time})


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


def _shortfall(snapshot: NodeSnapshot, room: Room) -> str | None:
    if room.covered >= room.duration:
        return None
    if room.covered >= LONGEST:
        return "the outlook ends after 2d, and the figures tell of that much"
    history = human_duration(snapshot.outlook.known[[CPU, MEMORY]].min() * STEP)
    needed = max(math.ceil(min(room.duration, LONGEST) / STEP) * SPANS_OF_HISTORY, FEWEST_STEPS) * STEP
    told = f"the first {human_duration(room.covered)}" if room.covered else "the next few minutes"
    return f"too little history: {history} of the {human_duration(needed)} that this needs. The figures tell of {told}"


def _days(snapshot: NodeSnapshot, history: SampleHistory) -> Reply:
    usage, (date, place) = snapshot.usage, divmod(int(snapshot.time // STEP), DAY)
    signals = {}
    for index, name in enumerate(SIGNALS):
        known = ~np.isnan(usage.means[:, index])
        steps, values = usage.steps[known], usage.means[known, index]
        if kinds := typical_days(steps, values, date):
            today = np.full(DAY, np.nan)
            today[steps[steps // DAY == date] % DAY] = values[steps // DAY == date]
            signals[name] = {
                "typical_days": [_kind(kind, index, snapshot.sample.ceilings[index]) for kind in kinds],
                "today": today[:place].tolist(),
                "expected": snapshot.outlook.expected[index, : DAY - place].tolist(),
            }
    seconds = _history_seconds(snapshot, history)
    return json_reply({"midnight": date * DAY * STEP, "step": STEP, "history_seconds": seconds, "signals": signals})


def _kind(kind: TypicalDay, signal: int, ceiling: float) -> dict[str, object]:
    described: dict[str, object] = {
        "name": kind.name,
        "values": kind.curve.clip(0, ceiling).tolist(),
        "dates": kind.days.astype("datetime64[D]").astype(str).tolist(),
        "match": kind.match,
    }
    if share := _FREE_SHARES.get(signal):
        hours = kind.hours_above(share * ceiling)
        spans = " and ".join(f"from {start:02}:00 to {end:02}:00" for start, end in hours)
        when = "all day" if hours == [(0, 24)] else f"{spans} UTC" if hours else "at no hour"
        summary = f"{kind.name}: usually at least {share:.0%} free {when}."
        described |= {"free_share": share, "free_hours": hours, "summary": summary}
    return described
