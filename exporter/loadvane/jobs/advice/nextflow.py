"""Advice as a Nextflow config."""

import re
from collections.abc import Iterable

from loadvane.common.units import GIB, HOUR, MIB, MINUTE, round_up
from loadvane.jobs.advice.attempts import RETRIES, Rounding, comment_text, evidence, plan_attempts, why_unchanged
from loadvane.jobs.estimator.answer import Answer

_DIRECTIVES: dict[str, str] = {"memory": "memory", "run_time": "time"}
_ROUNDING: dict[str, Rounding] = {
    "memory": Rounding(GIB),  # scripts pass `task.memory.toGiga()` to their tools, which is 0 below 1 GB
    "run_time": Rounding(HOUR, overhead=15 * MINUTE),  # `realtime` leaves out staging files and pulling an image
}
_UNITS: dict[str, dict[str, int]] = {"memory": {"GB": GIB, "MB": MIB}, "run_time": {"h": HOUR, "min": MINUTE}}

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
    maxRetries = {RETRIES}"""


def nextflow_config(answers: Iterable[Answer]) -> str:
    """A config with one `withName` block for each process that has advice."""
    processes = {answer.application: answer for answer in answers}
    # Slurm's job names have `_` for each `:`, so a single `:` shows that the names are Nextflow's own.
    exact = any(":" in name for name in processes)
    body, changed = [], []
    for name, answer in sorted(processes.items()):
        also_selected = [processes[other] for other in _also_selected(name, processes, exact)]
        lines = {resource: _line(answer, resource, also_selected) for resource in _DIRECTIVES}
        if needs := [answer.needs[resource] for resource, line in lines.items() if not line.startswith("//")]:
            block = [f"withName: '{_selector(name, exact)}' {{", *(f"    {line}" for line in lines.values()), "}"]
        else:
            block = [f"// {comment_text(name)}", *lines.values()]
        body += ["", *(f"    {line}" for line in block)]
        changed += needs
    header = _HEADER if all(need.limit for need in changed) else _HEADER + _MISSING_FIELDS
    retries = [_MAX_RETRIES] if changed else []
    return "\n".join([f"{header}process {{", *retries, *body, "}"])


def _line(answer: Answer, resource: str, also_selected: list[Answer]) -> str:
    """A directive, or a comment that says why there is none."""
    if (directive := _directive(answer, resource)) is None:
        reason = why_unchanged(answer, resource)
    elif exposed := [other.application for other in also_selected if not _directive(other, resource)]:
        reason = f"the selector would also change {comment_text(exposed[0])}"
    else:
        return directive
    return f"// {_DIRECTIVES[resource]} is unchanged: {reason}"


def _directive(answer: Answer, resource: str) -> str | None:
    attempts = plan_attempts(answer, resource, _ROUNDING[resource])
    if attempts is None or attempts[0] == attempts[1]:  # then the pipeline's own directive is as good
        return None
    first, second = (_literal(amount, resource) for amount in attempts)
    closure = f"{{ task.attempt == 1 ? {first} : {second} * (task.attempt - 1) }}"
    return f"{_DIRECTIVES[resource]} = {closure}  // {evidence(answer, resource)}"


def _literal(amount: float, resource: str) -> str:
    """Such as `2.GB`. The smaller unit is for an original request, or the user's own, that is not whole."""
    large, small = units = _UNITS[resource]
    unit = small if amount % units[large] else large
    return f"{round_up(amount / units[unit])}.{unit}"


def _selector(name: str, exact: bool) -> str:
    """A regular expression for this name, inside a Groovy string: all but plain characters go by their code."""
    escaped = re.sub(r"[^A-Za-z0-9_:]", lambda match: f"\\\\x{{{ord(match[0]):x}}}", name)
    return escaped if exact else escaped.replace("_", "[_:]")


def _also_selected(name: str, names: Iterable[str], exact: bool) -> list[str]:
    """Nextflow also tries a selector on each process's name without its workflows, so `ALIGN` selects `RNA:ALIGN`."""
    ending = f":{name}" if exact else f"_{name}"
    return [] if ":" in name else [other for other in names if other.endswith(ending)]
