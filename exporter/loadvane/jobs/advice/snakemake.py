"""Advice as a Snakemake profile."""

import json
import math
from collections.abc import Iterable

from loadvane.common.units import MIB, MINUTE, round_up
from loadvane.jobs.advice.attempts import RETRIES, Rounding, comment_text, evidence, plan_attempts, why_unchanged
from loadvane.jobs.estimator.answer import Answer, Need, SizeLine

_MB = 10**6  # the unit of `mem_mb`, although that of `input.size_mb` is MiB
_NAMES: dict[str, str] = {"memory": "mem_mb", "run_time": "runtime"}
_UNITS: dict[str, int] = {"memory": _MB, "run_time": MINUTE}
# On a cluster each job starts a Snakemake of its own, and its software environment. A benchmark counts neither.
_ROUNDING: dict[str, Rounding] = {
    "memory": Rounding(100 * _MB, overhead=300 * _MB),
    "run_time": Rounding(5 * MINUTE, overhead=10 * MINUTE),
}

_HEADER = """\
# Written by `loadvane jobs estimate`. Save it as FOLDER/config.yaml, and use `snakemake --workflow-profile FOLDER`.
# If the workflow has profiles/default, or another profile has set-resources, merge this into that file instead.
# A retry gets the original request, or more.
"""
_MISSING_FIELDS = """\
# The log lacks some original requests, so their retries are a generous guess. To record them, use --benchmark-extended.
"""


def snakemake_profile(answers: Iterable[Answer]) -> str:
    """A profile's config.yaml, with `set-resources` for each rule that has advice."""
    lines, guessed = [], False
    for answer in sorted(answers, key=lambda answer: answer.application):
        name = answer.application
        if not name.isidentifier():
            lines.append(f"  # {comment_text(name)} is left out: no rule can have this name")
            continue
        settings = {resource: text for resource in _NAMES if (text := _setting(answer, resource))}
        # Quoted, since YAML reads names such as `on` and `null` as values. Snakemake refuses a rule with no settings.
        lines.append(f"  {json.dumps(name, ensure_ascii=False)}:" if settings else f"  # {name}")
        for resource, key in _NAMES.items():
            lines.append("    " + settings.get(resource, f"# {key} is unchanged: {why_unchanged(answer, resource)}"))
        guessed |= any(not answer.needs[resource].limit for resource in settings)
    return "\n".join([f"{_HEADER}{_MISSING_FIELDS * guessed}retries: {RETRIES}", "set-resources:", *lines])


def _setting(answer: Answer, resource: str) -> str | None:
    if (attempts := plan_attempts(answer, resource, _ROUNDING[resource])) is None:
        return None
    need, (first, second) = answer.needs[resource], attempts
    raised = need.limit and first > need.limit  # after kills, which the line does not know of
    if need.by_input and need.by_input.slope > 0 and need.given is None and not raised:
        expression = _by_input(need, need.by_input, _whole(second, need, resource), resource)
    elif first == second:  # the rule's own setting is as good
        return None
    else:
        first, second = (_whole(amount, need, resource) for amount in attempts)
        expression = f"{first} if attempt == 1 else {second} * (attempt - 1)"
    return f'{_NAMES[resource]}: "{expression}"  # {evidence(answer, resource)}'


def _by_input(need: Need, line: SizeLine, second: int, resource: str) -> str:
    """Follows the line up to the largest input seen. Beyond it the line is a guess, so only a retry follows it."""
    unit = _UNITS[resource]
    base = round_up((max(line.base, 0) + _ROUNDING[resource].overhead) / unit)
    slope = line.slope * MIB / unit
    digits = 2 - math.floor(math.log10(slope))  # keeps three, rounded up
    slope = round_up(slope * 10**digits) / 10**digits
    largest = round_up(line.largest / MIB)
    sized, highest = f"{base} + {slope:g} * input.size_mb", round_up(base + slope * largest)
    if need.limit:
        first, beyond = sized if highest <= second else f"min({sized}, {second})", second
    else:
        first, beyond, second = sized, 2 * highest, max(second, 4 * highest)
    return (
        f"({first} if input.size_mb <= {largest} else {beyond}) if attempt == 1"
        f" else max({sized}, {second}) * (attempt - 1)"
    )


def _whole(amount: float, need: Need, resource: str) -> int:
    """Rounds the original request down, since a benchmark has it rounded up to whole MiB."""
    units = amount / _UNITS[resource]
    return max(math.floor(units) if amount == need.limit else round_up(units), 1)
