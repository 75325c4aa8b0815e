"""What is forecast. To add a signal, write its source and list it in SIGNALS."""

from math import inf
from typing import NamedTuple

from loadvane.host.sources import Source, cpu, load, memory


class Signal(NamedTuple):
    meaning: str
    source: type[Source]  # it gives a figure of the signal's name
    ceiling: float | str = inf  # a number, or the name of another figure
    high_is_bad: bool = False


SIGNALS = {
    "load_avg": Signal("The 1-minute load average", load.Load, high_is_bad=True),
    "free_mem": Signal("Bytes available to new programs", memory.Memory, ceiling="total_mem"),
    "cpu_idle": Signal("The idle share of CPU time, from 0 to 1", cpu.Cpu, ceiling=1),
}
