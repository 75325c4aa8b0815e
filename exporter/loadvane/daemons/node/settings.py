"""The exporter's settings."""

import math
from pathlib import Path
from typing import Annotated, Literal, get_args

import msgspec

from loadvane.common.config import Duration, Section, load_config
from loadvane.common.errors import InputError
from loadvane.common.units import duration_label
from loadvane.forecast.live.block import Shape
from loadvane.forecast.live.methods import DEFAULT_METHODS, method_name
from loadvane.forecast.live.targets import of_one_host, shape_for
from loadvane.host.signals import SIGNALS

Group = Literal["host", "methods", "errors", "error_totals", "intervals", "windows"]
SHORTEST_INTERVAL, LONGEST_INTERVAL = 0.1, 3600
SLOWEST, FASTEST = 0.001, 1000


class MethodName(str):
    __slots__ = ()

    def __new__(cls, text: object) -> "MethodName":
        return super().__new__(cls, method_name(str(text)))


class NodeSettings(Section, frozen=True):
    interval: Duration = Duration(15)
    horizons: tuple[Duration, ...] = ()  # by default the usual ones, as near as the interval allows
    history: Annotated[int, msgspec.Meta(ge=1, le=500)] = 10
    methods: dict[str, MethodName] = msgspec.field(default_factory=dict)  # by signal; `auto` where none is named
    compare: Annotated[tuple[MethodName, ...], msgspec.Meta(max_length=20)] = tuple(map(MethodName, DEFAULT_METHODS))
    speed: float = 1.0  # a job takes half as long at 2
    publish: tuple[Group, ...] = get_args(Group)

    def __post_init__(self) -> None:
        if unknown := self.methods.keys() - SIGNALS:
            raise ValueError(f"`methods`: unknown signal {min(unknown)!r}: choose from {', '.join(SIGNALS)}")
        if not SHORTEST_INTERVAL <= self.interval <= LONGEST_INTERVAL:
            raise ValueError(f"`interval` must be between 100ms and {duration_label(LONGEST_INTERVAL)}")
        if not SLOWEST <= self.speed <= FASTEST:
            raise ValueError(f"`speed` must be between {SLOWEST} and {FASTEST}")
        if not math.isclose(self.interval, round(self.interval, 3)):
            raise ValueError("`interval` must be a whole number of milliseconds")

    @property
    def shape(self) -> Shape:
        return of_one_host(shape_for(float(self.interval), len(SIGNALS), self.horizons, self.history), list(SIGNALS))

    @property
    def shown(self) -> list[str]:
        return [str(self.methods.get(signal, "auto")) for signal in SIGNALS]

    @property
    def running(self) -> list[str]:
        """Every method that runs. `last` is the baseline for all others, and the outlook needs `auto`."""
        return list(dict.fromkeys(["auto", "last", *map(str, self.compare), *self.shown]))


def read_settings(path: Path | None, **flags: object) -> NodeSettings:
    """The file's settings, except where a flag was given."""
    settings = load_config(path, NodeSettings) if path else NodeSettings()
    try:
        settings = msgspec.structs.replace(
            settings, **{name: value for name, value in flags.items() if value is not None}
        )
        settings.__post_init__()
        _ = settings.shape
    except ValueError as error:
        raise InputError(f"{path}: {error}" if path else str(error)) from None
    return settings
