"""A Job as bytes, for the history and the cache."""

from typing import Any

import msgspec

from loadvane.common.errors import DamagedStateError
from loadvane.jobs.record import Job

_DEFAULTS = msgspec.structs.asdict(Job(application=""))


class PackedJob(msgspec.Struct, array_like=True, gc=False):
    """Has at hand what the commands look at in every job. To decode them all would take longer than the answer."""

    record: bytes
    application: str
    memory: float | None

    def unpack(self) -> Job:
        return decode(self.record)


def pack(job: Job) -> PackedJob:
    return PackedJob(encode(job), job.application, job.memory)


def encode(job: Job) -> bytes:
    fields = msgspec.structs.asdict(job).items()
    return msgspec.json.encode({name: value for name, value in fields if value != _DEFAULTS[name]})


def decode(record: bytes) -> Job:
    """Does not validate: a value that a log reader accepted must not make the database look damaged."""
    try:
        fields: dict[str, Any] = {"application": ""} | msgspec.json.decode(record, type=dict[str, Any])
        job = Job(**{name: value for name, value in fields.items() if name in _DEFAULTS})
        job.arguments = None if job.arguments is None else tuple(job.arguments)
    except TypeError as error:
        raise DamagedStateError(f"a job's record is damaged: {error}") from error
    return job
