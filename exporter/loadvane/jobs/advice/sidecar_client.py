"""Asking a sidecar for advice."""

import msgspec
import requests

from loadvane.common.errors import InputError
from loadvane.jobs.estimator.answer import Answer
from loadvane.jobs.record import Job

_TIMEOUT = 30
_DETAILS = "application", "user", "queue", "cpus", "tasks", "nodes", "gpus"


class _Refusal(msgspec.Struct):
    error: str


def ask_sidecar(url: str, job: Job, miss_rate: float | None, sampling_interval: float | None) -> Answer:
    """A password comes from the URL or from ~/.netrc."""
    query = {name: getattr(job, name) for name in _DETAILS}
    query |= {"input_size": job.input_size and f"{job.input_size:.0f}", "miss_rate": miss_rate}
    query |= {"sampling_interval": sampling_interval and f"{min(sampling_interval, 1e9):.0f}"}
    shown = url.rpartition("@")[2]
    if not url.startswith(("http://", "https://")):
        raise InputError("write --sidecar.url like http://127.0.0.1:19877")
    try:
        reply = requests.get(f"{url.rstrip('/')}/api/v1/estimate", query, timeout=_TIMEOUT)
        if not reply.ok:
            cause = msgspec.json.decode(reply.content, type=_Refusal).error
            raise InputError(f"the sidecar at {shown} answered {reply.status_code}: {cause}")
        return msgspec.json.decode(reply.content, type=Answer)
    except requests.RequestException as error:
        raise InputError(f"cannot ask the sidecar at {shown} ({type(error).__name__}): check --sidecar.url") from None
    except msgspec.DecodeError:
        raise InputError(f"{shown} does not answer as `loadvane jobs serve` does: check --sidecar.url") from None
