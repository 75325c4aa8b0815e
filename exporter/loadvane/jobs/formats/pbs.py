"""The accounting logs of PBS Professional, OpenPBS and Torque."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from loadvane.jobs.formats.format import Format
from loadvane.jobs.formats.values import between, count, moment, seconds, size, text
from loadvane.jobs.record import LARGEST_COUNT, Job, Status

_RECORD = re.compile(r"\d\d/\d\d/\d{4} \d\d:\d\d:\d\d;([A-Za-z]);([^;]*);")
_QUOTED = re.compile(r"""=("[^"]*"|'[^']*')""")
_SLOTS = re.compile(r"(\d{1,9})(?:-(\d{1,9})|\*(\d{1,9}))?")
_NODE_GPUS = re.compile(r"(?:^|\+)(?:(\d{1,6})|[^:+]+)(?::[^:+]+)*?:gpus=(\d{1,6})")  # Torque's `2:ppn=8:gpus=2`
_GPU_TYPE = re.compile(r"\bgpu_(?:type|model)=([^:+]+)")  # the usual names of a resource that each site defines
_DEFAULT_PROJECT = "_pbs_project_default"
_GPU_FIELDS = ["exec_gpus", *(f"Resource_List.{name}" for name in ("ngpus", "nodes", "select", "gpu_type"))]
_REQUESTS = [f"Resource_List.{name}" for name in ("ncpus", "nodes", "nodect", "mem", "pmem")]
_EXITS: dict[str, Status] = {"0": "completed", "271": "cancelled"}  # 256 + SIGTERM, from qdel
# The two families give the negative codes different meanings.
_TORQUE_EXITS: dict[str, Status] = {**_EXITS, "-10": "out_of_memory", "-11": "timeout"}
_PBS_EXITS: dict[str, Status] = {
    **_EXITS,
    "-11": "cancelled",  # to be run again
    "-26": "out_of_memory",  # virtual memory
    "-27": "out_of_memory",
    "-29": "timeout",
}


class Pbs(Format):
    @classmethod
    def recognises(cls, head: Sequence[str]) -> bool:
        return any(map(_RECORD.match, head))

    def parse(self, record: Sequence[str]) -> Iterable[Job]:
        if not (match := _RECORD.match(record[0])):
            raise ValueError("not a PBS accounting record")
        if match[1] != "E" or "[]" in match[2]:  # only E ends a job; an array's own record just spans its tasks
            return ()
        get = _fields(record[0][match.end() :]).get
        if (exit_status := get("Exit_status")) is None:
            raise ValueError("the record has no Exit_status")
        start, end = moment(get("start")), moment(get("end"))
        used_time, limit = get("resources_used.walltime"), seconds(get("Resource_List.walltime"))
        run_time = seconds(used_time) if used_time else between(start, end)
        hosts, slots = _allocation(get("exec_host", ""))
        cpus, nodes, requested_memory = _requests(slots, *map(get, _REQUESTS))
        exits = _TORQUE_EXITS if get("owner") else _PBS_EXITS  # only Torque writes this field
        memory = size(get("resources_used.mem"))
        job = Job(
            job_id=match[2],
            application=get("jobname", ""),
            status=exits.get(exit_status, "failed"),
            run_time=run_time,
            memory=memory,
            memory_sampled=memory is not None,
            cpu_time=seconds(get("resources_used.cput")) or None,
            user=text(get("user")),
            group=text(get("group")),
            account=text(get("account")) or text(get("project", "").replace(_DEFAULT_PROJECT, "")),
            queue=text(get("queue")),
            submit_time=moment(get("qtime") or get("ctime")),
            start_time=start,
            end_time=end,
            cpus=cpus,
            nodes=len(hosts) or nodes,
            requested_time=limit or None,
            requested_memory=requested_memory,
            host=hosts.pop() if len(hosts) == 1 else None,
        )
        job.gpus, job.gpu_type = _gpus(*(get(name, "") for name in _GPU_FIELDS))
        return (job,)


def _fields(message: str) -> dict[str, str]:
    if '"' in message or "'" in message:
        message = _QUOTED.sub(lambda match: "=" + "_".join(match[1][1:-1].split()), message)
    parts = (field.partition("=") for field in message.split())
    return {name: value for name, _, value in parts}


def _allocation(exec_host: str) -> tuple[set[str], int]:
    hosts, slots = set(), 0
    for place in exec_host.split("+") if exec_host else ():
        host, _, numbers = place.partition("/")
        hosts.add(host)
        slots += _slots(numbers)
    return hosts, slots


@lru_cache(maxsize=1024)
def _slots(numbers: str) -> int:
    """CPUs in `3`, in `0-3,8` (Torque) or in `0*13` (PBS)."""
    return sum(
        int(times) if times else max(int(last or first) - int(first) + 1, 0)
        for first, last, times in _SLOTS.findall(numbers)
    )


@lru_cache(maxsize=4096)
def _requests(slots: int, *written: str | None) -> tuple[int | None, int | None, float | None]:
    """CPUs, nodes and memory. Many jobs ask for the same."""
    ncpus, nodes, node_count, memory, per_process = written
    cpus = max(slots, count(ncpus) or 0) or _requested_cpus(nodes or "")
    whole = size(memory) or (size(per_process) or 0) * cpus
    return min(cpus, LARGEST_COUNT) or None, count((node_count or "").partition(":")[0]), whole or None


@lru_cache(maxsize=4096)
def _gpus(assigned: str, ngpus: str, nodes: str, select: str, gpu_type: str) -> tuple[int | None, str | None]:
    """PBS adds up the chunks' ngpus for the whole job. Torque lists the GPUs that it assigned, like its CPUs."""
    asked = sum(int(number or 1) * int(each) for number, each in _NODE_GPUS.findall(nodes))
    if not (gpus := min(count(ngpus) or _allocation(assigned)[1] or asked, LARGEST_COUNT)):
        return None, None
    return gpus, "+".join(sorted(set(_GPU_TYPE.findall(select)))) or text(gpu_type)


def _requested_cpus(nodes: str) -> int:
    """From Torque's `2:ppn=8+1:ppn=4`."""
    return sum(int(number) * int(each) for number, each in re.findall(r"(?:^|\+)(\d{1,6}):ppn=(\d{1,6})", nodes))
