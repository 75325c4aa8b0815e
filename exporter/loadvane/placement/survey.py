"""Every node's room for a job, from the gauges in a Prometheus."""

import math
import re

from loadvane.common.units import duration_label
from loadvane.placement.fleet import Fleet, Member, Missing, host_of
from loadvane.placement.gauges import GAUGED_CHANCES, WINDOWS, Window, supply_from
from loadvane.placement.ranking import Node
from loadvane.placement.room import Room, Supply

_SPEED, _CPUS, _MEMORY = "loadvane_node_speed_ratio", "loadvane_cpus", "loadvane_memory_total_bytes"
_LABELS = {seconds: duration_label(seconds) for seconds in WINDOWS}
HOST_NAME = re.compile(r"[\w:][\w.:-]{0,252}", re.ASCII)  # a shell will split it, and ssh would take `-o...` for a flag


def survey(fleet: Fleet, run_time: float) -> tuple[list[Node], list[Missing]]:
    fleet.read(["cpu_idle", "free_mem", _SPEED, _CPUS, _MEMORY])
    members, missing = fleet.members()
    longest = run_time / min(map(_speed, members.values()), default=1)
    needed = [label for index, label in enumerate(_LABELS.values()) if not index or WINDOWS[index - 1] < longest]
    if members:
        matchers = 'signal=~"cpu_idle|free_mem"', f'window=~"15m|{"|".join(needed)}"'
        fleet.read(["loadvane_window_mean", "loadvane_window_free"], *matchers)
    nodes = []
    for name, member in members.items():
        if not HOST_NAME.fullmatch(host := host_of(member.identity)):
            missing.append(Missing(name, "that is no host name: choose another --node-label"))
        elif room := _room(member, run_time):
            nodes.append(Node(name, host, room))
        else:
            missing.append(Missing(name, "it publishes no figure for its CPU or its memory"))
    return nodes, [*missing, *fleet.down()]


def _speed(member: Member) -> float:
    return speed if (speed := member.get(_SPEED)) > 0 else 1


def _room(member: Member, run_time: float) -> Room | None:
    duration, covered = run_time / _speed(member), []

    def supply(signal: str, unit: float, total: float) -> Supply:
        windows: dict[float, Window] = {}
        for seconds, label in _LABELS.items():
            free = [member.get("loadvane_window_free", signal, label, str(chance)) for chance in GAUGED_CHANCES]
            figures = [member.get("loadvane_window_mean", signal, label), *free]
            if not math.isnan(sum(figures)):
                windows[seconds] = Window(*(figure * unit for figure in figures))
        covered.append(min(max(windows, default=0), duration))
        soon = member.series.get(("loadvane_window_mean", signal, "15m"), member.get(signal))
        return supply_from(windows, soon * unit, total, duration)

    cpu, memory = supply("cpu_idle", member.get(_CPUS), member.get(_CPUS)), supply("free_mem", 1, member.get(_MEMORY))
    if math.isnan(cpu.expected + memory.expected + memory.total):
        return None
    return Room(duration=duration, covered=min(covered), speed=_speed(member), cpu=cpu, memory=memory)
