"""The warm-up's child process: a Question on standard input, and an array's bytes on standard output."""

import sys

import msgspec
import numpy as np

from loadvane.common.arrays import Floats
from loadvane.common.errors import InputError
from loadvane.daemons.node.warmup import Question
from loadvane.prometheus.client import Prometheus
from loadvane.prometheus.history import node_history

_HOSTS = "count(last_over_time(node_uname_info[1h])) or count(count by (instance) (last_over_time(load_avg[1h])))"


def answer(question: Question) -> Floats:
    prometheus = Prometheus(question.prometheus, _remark)
    if question.hosts_only:
        return np.array([sum(point.value for point in prometheus.instant(_HOSTS))], dtype=float)
    trace = node_history(prometheus, question.node, question.since, question.interval, _remark)
    return np.column_stack((trace.times, trace.values)) if trace else np.empty(0)


def _remark(text: str) -> None:
    print(text, file=sys.stderr)


if __name__ == "__main__":
    try:
        sys.stdout.buffer.write(answer(msgspec.json.decode(sys.stdin.read(), type=Question)).tobytes())
    except InputError as error:
        sys.exit(str(error))
