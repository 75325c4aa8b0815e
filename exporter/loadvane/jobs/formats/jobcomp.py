"""Slurm's jobcomp/filetxt log. It has no memory or CPU use."""

import re
from collections.abc import Iterable, Sequence

from loadvane.jobs.formats import slurm
from loadvane.jobs.formats.format import Format
from loadvane.jobs.formats.values import count, moment, number, text
from loadvane.jobs.record import Job

_START = re.compile(r"JobId=\d+ UserId=")
# Names and folders are written as they are, so the fields are found by their fixed order and not by splitting.
_RECORD = re.compile(
    r"JobId=(?P<id>\d+) UserId=(?P<user>[^(]*)\(\d+\) GroupId=(?P<group>[^(]*)\(\d+\) Name=(?P<name>.*) "
    r"JobState=(?P<state>\w+) Partition=(?P<queue>\S*) TimeLimit=(?P<limit>\S+) StartTime=(?P<start>\S+) "
    r"EndTime=(?P<end>\S+) NodeList=(?P<hosts>\S*) NodeCnt=(?P<nodes>\d+) ProcCnt=(?P<cpus>\d+)",
    re.DOTALL,
)
_LATER_FIELD = re.compile(r" (Tres|Account|SubmitTime|ArrayJobId|ArrayTaskId|HetJobId|HetJobOffset)=(\S*)")


class JobComp(Format):
    @classmethod
    def recognises(cls, head: Sequence[str]) -> bool:
        return any(map(_START.match, head))

    def unfinished(self, record: Sequence[str]) -> bool:
        return " JobState=" not in record[-1] and bool(_START.match(record[0]))

    def continues(self, record: Sequence[str], line: str) -> bool:
        return not _START.match(line)

    def parse(self, record: Sequence[str]) -> Iterable[Job]:
        line = "\n".join(record)
        if not (match := _RECORD.match(line)):
            raise ValueError("not a whole jobcomp record")
        job_id, user, group, name, state, queue, limit, started, ended, hosts, nodes, cpus = match.groups()
        later = dict(_LATER_FIELD.findall(line, match.end()))
        status, start, end = slurm.status_of(state), moment(started), moment(ended)
        run_time = slurm.run_time_between(start, end, (started, ended))
        if status is None or not start or not end or (status == "cancelled" and end <= start and not run_time):
            return ()
        if "ArrayTaskId" in later:
            job_id = f"{later.get('ArrayJobId')}_{later['ArrayTaskId']}"
        elif "HetJobOffset" in later:
            job_id = f"{later.get('HetJobId')}+{later['HetJobOffset']}"
        job = Job(
            job_id=job_id,
            application=name.strip(),
            status=status,
            run_time=run_time,
            memory_scope="node",
            memory_sampled=True,
            user=text(user),
            group=text(later.get("Account")) or text(group),
            account=text(later.get("Account")),
            queue=text(queue),
            submit_time=moment(later.get("SubmitTime")),
            start_time=start,
            end_time=end,
            cpus=count(cpus),
            nodes=count(nodes),
            requested_time=number(limit, 60) or None,
            requested_memory=slurm.tres_memory(later.get("Tres", "")),
            host=slurm.single_host(hosts),
        )
        job.gpus, job.gpu_type = slurm.tres_gpus(later.get("Tres", ""))
        return (job,)
