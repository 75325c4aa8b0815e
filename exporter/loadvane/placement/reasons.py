"""Why a node ranks where it does, in a line."""

from collections.abc import Callable

from loadvane.common.units import human_cores, human_duration, human_size
from loadvane.placement.ranking import LIKELY, Ranked

_SAFE = 0.9


def reason(ranked: Ranked, cpu: float, memory: float) -> str:
    room, jobs = ranked.node.room, max(ranked.jobs, 1)
    writers: dict[str, Callable[[float], str]] = {"CPU": human_cores, "memory": human_size}
    resources = {"CPU": (room.cpu, jobs * cpu), "memory": (room.memory, jobs * memory)}
    for name, (supply, need) in resources.items():
        if need > supply.total:
            return (
                f"{'overbooked' if ranked.large_enough else 'too small'}: it has {writers[name](supply.total)} in all"
            )
    if ranked.chance is None:
        short = [name for name, (supply, need) in resources.items() if need > supply.expected]
        return f"too little history; {'short of ' + ' and '.join(short) if short else 'it has room'} for now"

    chances = {name: supply.chance(need) or 0 for name, (supply, need) in resources.items()}
    name = min(chances, key=chances.__getitem__)
    supply, write = resources[name][0], writers[name]
    if chances[name] >= _SAFE:
        text = "it has room"
    else:
        text = f"{'may run' if chances[name] >= LIKELY else 'will likely run'} short of {name}"
        text += f": at worst {write(supply.worst or 0)} free"
    return f"{text}; it can see only {human_duration(room.covered)} ahead" if room.covered < room.duration else text
