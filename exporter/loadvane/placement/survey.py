"""Every node's room for a job, and what the job needs, from the gauges in a Prometheus."""

import math
from itertools import pairwise

from loadvane.common.units import duration_label
from loadvane.jobs.record import RESOURCES
from loadvane.placement.gauges import GAUGED_CHANCES, WINDOWS, Window, supply_from
from loadvane.placement.needs import Figure, Figures
from loadvane.placement.nodes import HOST_NAME, Node
from loadvane.placement.room import Room, Supply
from loadvane.prometheus.client import Prometheus
from loadvane.prometheus.exporters import Fleet, Member
from loadvane.prometheus.hosts import Missing, host_of
from loadvane.prometheus.promql import matchers

_SPEED, _CPUS, _MEMORY = "loadvane_node_speed_ratio", "loadvane_cpus", "loadvane_memory_total_bytes"
_LABELS = {seconds: duration_label(seconds) for seconds in WINDOWS}


def survey(fleet: Fleet, run_time: float) -> tuple[list[Node], list[Missing]]:
    fleet.read(["cpu_idle", "free_mem", _SPEED, _CPUS, _MEMORY])
    members, missing = fleet.members()
    longest = run_time / min(map(_speed, members.values()), default=1)
    needless = "|".join(_LABELS[window] for shorter, window in pairwise(WINDOWS) if shorter >= longest)
    if members:
        names = ["loadvane_window_mean", "loadvane_window_free"]
        fleet.read(names, 'signal=~"cpu_idle|free_mem"', f'window!~"{needless}"')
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
    duration, covered = max(run_time / _speed(member), 1), []

    def supply(signal: str, unit: float, total: float) -> Supply:
        windows: dict[float, Window] = {}
        for seconds, label in _LABELS.items():
            free = [member.get("loadvane_window_free", signal, label, str(chance)) for chance in GAUGED_CHANCES]
            figures = [member.window("mean", signal, seconds), *free]
            if not math.isnan(sum(figures)):
                windows[seconds] = Window(*(figure * unit for figure in figures))
        covered.append(min(max(windows, default=0), duration))
        if math.isnan(soon := member.window("mean", signal, 900)):
            soon = member.get(signal)
        return supply_from(windows, soon * unit, total, duration)

    cpu, memory = supply("cpu_idle", member.get(_CPUS), member.get(_CPUS)), supply("free_mem", 1, member.get(_MEMORY))
    if math.isnan(cpu.expected + memory.expected + memory.total):
        return None
    return Room(duration=duration, covered=min(covered), speed=_speed(member), cpu=cpu, memory=memory)


def published_needs(prometheus: Prometheus, application: str) -> Figures:
    """What sidecars publish of the application; the most, where several know it."""
    own = matchers({"application": application})
    chosen = f'loadvane_job_estimate{{{own},resource="cpu"}} or loadvane_job_upper{{{own},resource!="cpu"}}'
    found = {point.labels.get("resource"): point.value for point in prometheus.instant(f"max by (resource) ({chosen})")}
    return {name: Figure(found[name], "from the sidecar", True) for name in RESOURCES if found.get(name, -1) >= 0}
