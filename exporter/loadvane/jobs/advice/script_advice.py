"""Advice for a batch script, which tells what a log cannot: the layout, and what to leave alone."""

import math
import re
from collections.abc import Callable, Iterator

import msgspec
from msgspec.structs import replace

from loadvane.common.errors import InputError
from loadvane.common.units import MIB
from loadvane.jobs import slurm_site
from loadvane.jobs.advice import sbatch
from loadvane.jobs.advice.rules import GPUS_NEED_CPUS
from loadvane.jobs.advice.script import Script, parse_count, parse_mebibytes, parse_time, write_mebibytes, write_time
from loadvane.jobs.estimator.answer import Answer, Need
from loadvane.jobs.record import Job, MemoryFlag

_WORTH_A_CHANGE = 0.9  # of the script's own figure
_LAUNCHER = re.compile(r"\b(srun|mpirun|mpiexec|orterun|prterun|ibrun|aprun|torchrun)\b")
_STEP_MEMORY = re.compile(r"--mem(-per-cpu)?[= ]")
_STEP_TIME = re.compile(r"\bsrun\b.*\s(--time\b|-t\s*\d)")
_GPU_OPTIONS = {"gpus", "gpus-per-node", "gpus-per-task", "gpus-per-socket", "cpus-per-gpu", "mem-per-gpu"}


class Change(msgspec.Struct):
    flag: str  # without its dashes
    now: str | None
    advised: str | None  # None leaves it as it is
    reason: str


class ScriptAdvice(msgspec.Struct):
    application: str
    runs: int
    flags: list[Change]
    warnings: list[str]

    def values(self) -> dict[str, str]:
        return {change.flag: change.advised for change in self.flags if change.advised}


def job_of(script: Script, **details: object) -> Job:
    """The job that the script would submit. `details` that are not None come before what it says."""
    nodes = script.value("nodes", lambda text: None if re.search("[-,]", text) else parse_count(text))
    per_node = script.value("ntasks-per-node", parse_count)
    tasks = script.value("ntasks", parse_count)
    if tasks is None and (nodes or "nodes" not in script.options):
        tasks = (nodes or 1) * (per_node or 1)
    if tasks and not nodes and "nodes" not in script.options:
        nodes = math.ceil(tasks / per_node) if per_node else 1 if tasks == 1 else None
    # With these, Slurm chooses the CPUs.
    chosen = script.options.keys() & {"exclusive", "cpus-per-gpu", "mincpus"}
    cpus = None if chosen or not tasks else tasks * (script.value("cpus-per-task", parse_count) or 1)
    name = script.value("job-name", str) or script.path.name
    job = Job(application=name, queue=script.value("partition", str), cpus=cpus, tasks=tasks, nodes=nodes)
    job.gpus = _gpus(script, tasks, nodes)
    return replace(job, **{field: value for field, value in details.items() if value is not None})


def _gpus(script: Script, tasks: int | None, nodes: int | None) -> int | None:
    """On all its nodes. None if it has none, or if Slurm's choice of nodes decides."""
    gres = [part for part in (script.value("gres", str) or "").split(",") if part.partition(":")[0] == "gpu"]
    options = (("gpus", 1), ("gpus-per-task", tasks), ("gpus-per-node", nodes))
    asked = [(value.split(","), times) for name, times in options if (value := script.value(name, str))]
    parts, times = [*asked, (gres, nodes)][0]
    counts = (part.rpartition(":")[2] for part in parts)  # as in `2`, `a100:2`, or `gpu:a100` for one
    return sum(int(one) if re.fullmatch("[0-9]{1,6}", one) else 1 for one in counts) * (times or 0) or None


def sampling_interval(script: Script) -> float | None:
    """The script's own, from `--acctg-freq=task=30` or `--acctg-freq=30`."""
    match = re.search(r"(?:^|(?:^|,)task=)([0-9]{1,9})(?:,|$)", script.value("acctg-freq", str) or "")
    return None if match is None else int(match[1]) or math.inf


def advise_script(script: Script, job: Job, ask: Callable[[Job], Answer]) -> ScriptAdvice:
    answer = ask(job)
    cpus, fewer = _cpus(script, job, answer), 1.0
    if cpus.advised and job.cpus:
        slower = ask(replace(job, cpus=(count := int(cpus.advised))))
        if (_need(slower, "run_time").safe or 0) > (script.value("time", parse_time) or math.inf):
            cpus = replace(cpus, advised=None, reason=f"{cpus.reason}, but on fewer it might run out of time")
        else:
            answer, fewer = slower, job.cpus / count
    changes = [_time(script, job, answer), _memory(script, job, answer, fewer), cpus]
    return ScriptAdvice(job.application, answer.runs, changes, list(_warnings(script, answer, changes)))


def _need(answer: Answer, resource: str) -> Need:
    reason = "no completed run measured it" if answer.runs else "the history has no completed run of this name"
    return answer.needs.get(resource, Need(reason=reason))


def _time(script: Script, job: Job, answer: Answer) -> Change:
    now, need = script.value("time", str), _need(answer, "run_time")
    own, minutes = script.value("time", parse_time), sbatch.minutes(answer)
    if watching := script.options.keys() & {"signal", "time-min"}:
        return Change("time", now, None, f"with --{min(watching)}, the job fits itself to its limit")
    if _STEP_TIME.search(script.commands):
        return Change("time", now, None, "its steps have time limits of their own")
    if not minutes:
        return Change("time", now, None, need.reason)
    if minutes * 60 > (own or need.limit or math.inf):
        minutes = math.floor(min(minutes, (slurm_site.partition_limits(job.queue)[0] or math.inf) / 60))
    changes = _differs_enough(minutes * 60, own, need)
    return Change("time", now, write_time(minutes, now) if changes else None, need.reason)


def _memory(script: Script, job: Job, answer: Answer, fewer: float) -> Change:
    """The job is to have `fewer` times fewer CPUs, so that --mem-per-cpu must change for the memory to stay."""
    if {"mem", "mem-per-cpu"} <= script.options.keys():
        raise InputError(f"{script.path}:{script.options['mem'].line + 1}: sbatch refuses --mem beside --mem-per-cpu")
    kind = script.memory_flag or sbatch.usual_memory_flag(answer)
    flag, need = sbatch.MEMORY_FLAGS[kind].removeprefix("--"), _need(answer, "memory")
    now, own = script.value(flag, str), script.value(flag, parse_mebibytes)
    if reason := _memory_is_its_own(script, job, answer, kind, own):
        return Change(flag, now, None, reason)
    if not (mebibytes := sbatch.mebibytes(answer, kind)) or not need.safe:
        return Change(flag, now, None, sbatch.SHARED_BY_STEPS if need.safe else need.reason)
    scale = need.safe / mebibytes  # from the flag's unit to that of `need`
    if need.safe > (need.limit or math.inf):
        on_a_node = need.safe * answer.memory_shares
        most = (slurm_site.partition_limits(job.queue)[1] or math.inf) * (answer.nodes or 1)
        mebibytes = math.floor(mebibytes * min(most / on_a_node, 1))
    if own and kind == "cpu" and fewer > 1:
        return Change(flag, now, write_mebibytes(min(mebibytes, math.ceil(own * fewer))), need.reason)
    changes = _differs_enough(mebibytes * scale, own and own * scale, need)
    return Change(flag, now, write_mebibytes(mebibytes) if changes else None, need.reason)


def _memory_is_its_own(script: Script, job: Job, answer: Answer, kind: MemoryFlag, own: float | None) -> str:
    """Why the script's memory must stay, if it must."""
    if "mem-per-gpu" in script.options:
        return "it has --mem-per-gpu"
    if own == 0 or (own is None and "exclusive" in script.options):
        return "it asks for whole nodes"
    if _STEP_MEMORY.search(script.commands) and _LAUNCHER.search(script.commands):
        return "its steps ask for memory of their own, which the job must hold"
    if "/dev/shm" in script.commands:
        return "it uses /dev/shm, which counts towards its limit but may not be in the log"
    if "-Xmx" in script.commands:
        return "Java may grow to its -Xmx, so lower that first"
    if kind == "cpu" and not job.nodes and not answer.has_steps and not _LAUNCHER.search(script.commands):
        return "without --nodes, the script's node may get fewer of its CPUs next time"
    if kind == "node" and not job.nodes and (answer.nodes or 1) > 1:
        return "without --nodes, a node may get more of its tasks next time"
    return ""


def _cpus(script: Script, job: Job, answer: Answer) -> Change:
    now, need = script.value("cpus-per-task", str), _need(answer, "cpu")
    if script.options.keys() & _GPU_OPTIONS or "gpu" in (script.value("gres", str) or ""):
        return Change("cpus-per-task", now, None, GPUS_NEED_CPUS)
    if fixed := script.options.keys() & {"exclusive", "mincpus"}:
        return Change("cpus-per-task", now, None, f"with --{min(fixed)}, it would get as many anyway")
    if need.safe and (launcher := _LAUNCHER.search(script.commands)):
        return Change("cpus-per-task", now, None, f"{need.reason}, but {launcher[0]} may count on all of them")
    fewer = need.safe and job.cpus and need.safe < job.cpus
    return Change("cpus-per-task", now, f"{need.safe:.0f}" if fewer else None, need.reason)


def _differs_enough(ours: float, own: float | None, need: Need) -> bool:
    """A figure is raised only if it would have failed a recent run, and lowered only if that saves something.

    One that its owner has raised after a kill is not lowered before a run has shown what the job needs.
    """
    if own is None:
        return True
    if ours > own:
        return own <= (need.too_little or 0) * 1.001
    return ours < _WORTH_A_CHANGE * own and not need.after_kill


def _warnings(script: Script, answer: Answer, changes: list[Change]) -> Iterator[str]:
    yield from answer.warnings
    if script.ignored_lines:
        yield f"sbatch ignores the #SBATCH on line {script.ignored_lines[0]}, since a command comes first"
    if re.search("^#(PBS|BSUB)", script.text, re.MULTILINE):
        yield "only #SBATCH lines are read, and this script has another scheduler's too"
    asked = {"run_time": script.value("time", parse_time), "memory": (script.value("mem", parse_mebibytes) or 0) * MIB}
    for (resource, own), change in zip(asked.items(), changes, strict=False):
        if change.advised and (own or 0) > 1.01 * (_need(answer, resource).limit or math.inf):
            yield f"no recent run asked for as much --{change.flag}: if this one is larger, keep your own"
