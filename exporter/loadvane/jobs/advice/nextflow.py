"""Advice as a Nextflow config."""

import re
from collections.abc import Iterable, Iterator

from loadvane.jobs.advice.attempts import (
    GIB,
    HOUR,
    MIB,
    MINUTE,
    RETRIES,
    Rounding,
    comment_text,
    evidence,
    plan_attempts,
    round_up,
    why_unchanged,
)
from loadvane.jobs.estimates.answer import Answer
from loadvane.jobs.record import Resource

_DIRECTIVES: dict[Resource, str] = {"memory": "memory", "run_time": "time"}
_ROUNDING: dict[Resource, Rounding] = {
    "memory": Rounding(GIB),  # scripts pass `task.memory.toGiga()` to their tools, which is 0 below 1 GB
    "run_time": Rounding(HOUR, overhead=15 * MINUTE),  # `realtime` leaves out staging files and pulling an image
}
_UNITS: dict[Resource, dict[str, int]] = {"memory": {"GB": GIB, "MB": MIB}, "run_time": {"h": HOUR, "min": MINUTE}}

_HEADER = """\
// Written by `loadvane jobs estimate`. Use it with `nextflow run ... -c THIS_FILE`.
// A retry gets the original request, or more. It happens only if the pipeline's own
// errorStrategy retries a killed task, as nf-core's does and Nextflow's default does not.
"""
_MISSING_FIELDS = """\
// The log lacks some original requests, so their retries are a generous guess. To record them, set:
//   trace.fields = 'hash,process,tag,status,exit,submit,start,complete,realtime,%cpu,peak_rss,cpus,memory,time'
"""
_MAX_RETRIES = f"""\
    // The smaller first attempt uses up one retry. Keep this above the pipeline's own default.
    maxRetries = {RETRIES}
"""


def nextflow_config(answers: Iterable[Answer]) -> str:
    """A config with one `withName` block for each process that has advice."""
    processes = sorted(answers, key=lambda answer: answer.application)
    names = [answer.application for answer in processes]
    # Slurm's job names have `_` for each `:`, so a single `:` shows that the names are Nextflow's own.
    exact = any(":" in name for name in names)
    blocks, changed, guessed = [], False, False
    for answer in processes:
        selector = _selector(answer.application, exact)
        if other := _also_selected(answer.application, names):
            blocks.append(comment_text(f"    // {answer.application} is unchanged: its selector also matches {other}"))
            continue
        directives = {resource: text for resource in _DIRECTIVES if (text := _directive(answer, resource))}
        blocks.append("\n".join(f"    {line}" for line in _block(answer, selector, directives)))
        changed |= bool(directives)
        guessed |= any(not answer.needs[resource].limit for resource in directives)
    body = "".join(f"\n{block}\n" for block in blocks)
    return f"{_HEADER}{_MISSING_FIELDS * guessed}process {{\n{_MAX_RETRIES * changed}{body}}}"


def _block(answer: Answer, selector: str, directives: dict[Resource, str]) -> Iterator[str]:
    lines = (
        directives.get(resource) or f"// {directive} is unchanged: {why_unchanged(answer, resource)}"
        for resource, directive in _DIRECTIVES.items()
    )
    yield f"withName: '{selector}' {{" if directives else f"// {comment_text(answer.application)}"
    yield from (f"    {line}" if directives else line for line in lines)
    if directives:
        yield "}"


def _directive(answer: Answer, resource: Resource) -> str | None:
    attempts = plan_attempts(answer, resource, _ROUNDING[resource])
    if attempts is None or attempts.first == attempts.second:  # then the pipeline's own directive is as good
        return None
    first, second = _literal(attempts.first, resource), _literal(attempts.second, resource)
    closure = f"{{ task.attempt == 1 ? {first} : {second} * (task.attempt - 1) }}"
    return f"{_DIRECTIVES[resource]} = {closure}  // {evidence(answer, resource)}"


def _literal(amount: float, resource: Resource) -> str:
    """Such as `2.GB`. The smaller unit is for an original request, or the user's own, that is not whole."""
    large, small = units = _UNITS[resource]
    unit = small if amount % units[large] else large
    return f"{round_up(amount / units[unit])}.{unit}"


def _selector(name: str, exact: bool) -> str:
    """A regular expression for this name, inside a Groovy string: all but plain characters go by their code."""
    escaped = re.sub(r"[^A-Za-z0-9_:]", lambda match: f"\\\\x{{{ord(match[0]):x}}}", name)
    return escaped if exact else escaped.replace("_", "[_:]")


def _also_selected(name: str, names: list[str]) -> str | None:
    """Nextflow also tries a selector on each process's name without its workflows, so `ALIGN` selects `RNA:ALIGN`."""
    if ":" in name:
        return None
    return next((other for other in names if other.endswith(f":{name}")), None)
