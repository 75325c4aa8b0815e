"""One reading of the machine."""

from math import inf, nan

from loadvane.host.signals import SIGNALS


class Sample(dict[str, float]):
    """The sources' figures by name. One that is unknown reads as NaN."""

    def __missing__(self, name: str) -> float:
        return nan

    @property
    def signals(self) -> list[float]:
        return [self[name] for name in SIGNALS]

    @property
    def ceilings(self) -> list[float]:
        ceilings = (signal.ceiling for signal in SIGNALS.values())
        return [self.get(ceiling, inf) if isinstance(ceiling, str) else ceiling for ceiling in ceilings]
