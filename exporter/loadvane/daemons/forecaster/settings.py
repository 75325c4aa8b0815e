"""The forecaster's settings: which series to forecast, and which share of them this process takes."""

import hashlib
import math
import re
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec

from loadvane.common.config import Duration, Section, load_config
from loadvane.common.units import DAY, HOUR, WEEK, duration_label
from loadvane.daemons.forecaster.forecasts import FARTHEST, STEP
from loadvane.daemons.forecaster.presets import GROUPS, PRESETS
from loadvane.rightsize.settings import RightsizeSettings

Horizons = Annotated[tuple[Duration, ...], msgspec.Meta(min_length=1, max_length=10)]
SeriesCap = Annotated[int, msgspec.Meta(ge=1, le=100_000)]


class EntrySpec(NamedTuple):
    """A preset or an item of `series`, with the defaults filled in."""

    name: str
    query: str
    limit: float | str = math.nan  # a number or a query
    above: bool = True
    horizons: tuple[float, ...] = (HOUR, DAY, WEEK)
    max_series: int = 10_000
    ceiling: float = math.inf


class SeriesSettings(Section, frozen=True):
    name: str = ""
    query: str = ""
    above: str | None = None
    below: str | None = None
    horizons: Horizons | None = None
    max_series: SeriesCap | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w.-]{0,62}", self.name, re.ASCII):
            raise ValueError("each entry needs a `name` of up to 63 ASCII letters, digits, dots, dashes or underscores")
        try:
            if not self.query.strip():
                raise ValueError("`query` is missing")
            if self.above is not None and self.below is not None:
                raise ValueError("give `above` or `below`, not both")
            _check_horizons(self.horizons or ())
            _ = self.limit
        except ValueError as error:
            raise ValueError(f"{self.name}: {error}") from None

    @property
    def limit(self) -> float | str:
        key, text = ("above", self.above) if self.below is None else ("below", self.below)
        if text is None:
            return math.nan
        try:
            if math.isfinite(level := float(text)):
                return level
        except ValueError:
            if text.strip() and not re.fullmatch(r"[\d.,]+\s*(%|[kKMGTP]i?B?)?", text.strip()):
                return text
        raise ValueError(f"`{key}` must be a query or a plain number, such as 0.9 or 5e9, not {text[:40]!r}")


class ForecasterSettings(Section, frozen=True):
    presets: tuple[str, ...] = GROUPS
    series: Annotated[tuple[SeriesSettings, ...], msgspec.Meta(max_length=200)] = ()
    horizons: Horizons = tuple(map(Duration, EntrySpec("", "").horizons))
    max_series: SeriesCap = EntrySpec("", "").max_series
    rightsize: RightsizeSettings = RightsizeSettings()

    def __post_init__(self) -> None:
        if unknown := set(self.presets).difference(GROUPS):
            raise ValueError(f"`presets`: unknown preset {min(unknown)[:40]!r}: choose from {', '.join(GROUPS)}")
        _check_horizons(self.horizons)
        if not (names := [entry.name for entry in self.entries()]) and not self.rightsize.enabled:
            raise ValueError("there is nothing to forecast: add `presets` or `series`")
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"`series`: the name {twice[0]} is taken by another entry, or by one in `presets`")

    def entries(self) -> list[EntrySpec]:
        def spec(name: str, query: str, limit: float | str, own: "SeriesSettings | ForecasterSettings") -> EntrySpec:
            horizons = tuple(sorted(set(map(float, own.horizons or self.horizons))))
            return EntrySpec(name, query, limit, horizons=horizons, max_series=own.max_series or self.max_series)

        presets = [
            spec(name, preset.query, preset.above, self)._replace(ceiling=preset.ceiling)
            for name, preset in PRESETS.items()
            if preset.group in self.presets
        ]
        return presets + [
            spec(one.name, one.query, one.limit, one)._replace(above=one.below is None) for one in self.series
        ]


def _check_horizons(horizons: tuple[Duration, ...]) -> None:
    if not all(STEP <= horizon <= FARTHEST and horizon % 60 == 0 for horizon in horizons):
        raise ValueError(f"`horizons` must be whole minutes, from {duration_label(STEP)} to {duration_label(FARTHEST)}")


def read_entries(path: Path | None) -> list[EntrySpec]:
    return _read(path).entries()


def read_rightsize(path: Path | None) -> RightsizeSettings:
    return _read(path).rightsize


def _read(path: Path | None) -> ForecasterSettings:
    return load_config(path, ForecasterSettings) if path else ForecasterSettings()


class Shard(NamedTuple):
    number: int = 0
    total: int = 1

    def owns(self, key: str) -> bool:
        return label_hash(key) % self.total == self.number


def label_hash(key: str) -> int:
    """The same in every process, unlike `hash`."""
    return int.from_bytes(hashlib.blake2b(key.encode(), digest_size=8).digest())
