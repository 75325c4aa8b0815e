"""Made-up Slurm jobs, written as `sacct --parsable2` would."""

from dataclasses import dataclass, field

GIB = 2**30
HEADER = "JobID|User|State|Start|End|ElapsedRaw|TimelimitRaw|AllocCPUS|NNodes|NTasks|TotalCPU|ReqMem|MaxRSS|JobName"


@dataclass
class Step:
    """`start` and `end` are shares of the job's run time. `memory` is the largest task's."""

    memory: float
    tasks: int = 1
    cpus: int = 1
    nodes: int = 1
    start: float = 0
    end: float = 1
    name: str = "work"


@dataclass
class Run:
    name: str = "align"
    user: str = "ann"
    state: str = "COMPLETED"
    seconds: float = 1800
    minutes_limit: int = 1440
    cpus: int = 1
    nodes: int = 1
    busy: float = 1  # cores
    memory_limit: float = 16 * GIB  # on a node
    batch: float = GIB  # the script's own memory
    steps: list[Step] = field(default_factory=list)


def write_sacct(path, runs):
    rows = [HEADER]
    for number, run in enumerate(runs, 1):
        start, seconds = 1_700_000_000 + number * 200_000, round(run.seconds)
        cpu_time = "{}:{:02}".format(*divmod(round(run.busy * seconds), 60))
        request = run.minutes_limit, run.cpus, run.nodes, "", cpu_time, f"{run.memory_limit * run.nodes / 2**20:.0f}M"
        rows.append(_row(number, run.user, run.state, start, start + seconds, seconds, *request, "", run.name))
        steps = {"batch": Step(run.batch, cpus=run.cpus // run.nodes, name="batch"), **dict(enumerate(run.steps))}
        for label, step in steps.items():
            begin, end = start + round(step.start * seconds), start + round(step.end * seconds)
            usage = step.cpus, step.nodes, step.tasks, "", "", f"{step.memory / 1024:.0f}K"
            rows.append(_row(f"{number}.{label}", "", run.state, begin, end, end - begin, "", *usage, step.name))
    path.write_text("\n".join(rows) + "\n")
    return path


def _row(*cells):
    return "|".join(map(str, cells))
