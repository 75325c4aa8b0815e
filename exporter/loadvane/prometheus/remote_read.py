"""The server's side of Prometheus's remote read, with replies of the type SAMPLES, which every client accepts."""

from collections.abc import Callable, Container, Iterable
from functools import cache
from typing import Any, NamedTuple

import cramjam
import numpy as np
import re2
from google.protobuf import descriptor_pb2, message_factory
from google.protobuf.message import DecodeError

from loadvane.common.arrays import Floats
from loadvane.common.errors import InputError
from loadvane.prometheus.promql import Labels

MAX_SAMPLES = 5_000_000  # in one reply
_MAX_REQUEST_BYTES, _MAX_MATCHERS, _MAX_QUERIES = 1 << 20, 100, 10
_EQUAL, _NOT_EQUAL, _REGEX, _NOT_REGEX = range(4)

# The fields that we use of prompb's remote.proto and types.proto, numbered from 1. `bytes` is an encoded message.
_SCHEMA = {
    "LabelMatcher": {"type": "int32", "name": "string", "value": "string"},
    "Query": {"start_timestamp_ms": "int64", "end_timestamp_ms": "int64", "matchers": "repeated LabelMatcher"},
    "ReadRequest": {"queries": "repeated Query"},
    "Label": {"name": "string", "value": "string"},
    "TimeSeries": {"labels": "repeated Label"},
    "QueryResult": {"timeseries": "repeated bytes"},
    "ReadResponse": {"results": "repeated QueryResult"},
}
# One item of TimeSeries.samples: its tag and length, a double, and a timestamp as a varint of 7 bytes.
_SAMPLE = np.dtype([("head", "S3"), ("value", "<f8"), ("tag", "S1"), ("time", "u1", 7)])


def _message_classes() -> dict[str, Any]:
    file, field = (
        descriptor_pb2.FileDescriptorProto(name="read.proto", syntax="proto3"),
        descriptor_pb2.FieldDescriptorProto,
    )
    for name, fields in _SCHEMA.items():
        message = file.message_type.add(name=name)
        for number, (field_name, declared) in enumerate(fields.items(), 1):
            repeated, _, kind = declared.rpartition(" ")
            typed: dict[str, Any] = {"type_name": kind} if kind in _SCHEMA else {"type": f"TYPE_{kind.upper()}"}
            label = field.LABEL_REPEATED if repeated else field.LABEL_OPTIONAL
            message.field.add(name=field_name, number=number, label=label, **typed)
    return message_factory.GetMessages([file])


MESSAGES = _message_classes()


class ReadableSeries(NamedTuple):
    labels: Labels
    times: Floats  # Unix seconds
    values: Floats


class ReadQuery(NamedTuple):
    start: float  # Unix seconds
    end: float
    matchers: list[tuple[str, Callable[[str], bool]]]

    def matches(self, labels: Labels, only: Container[str] | None = None, without: Container[str] = ()) -> bool:
        """By the matchers on the names in `only`, or else by all but those in `without`."""
        return all(
            accepts(labels.get(name, ""))
            for name, accepts in self.matchers
            if name not in without and (only is None or name in only)
        )


def answer(body: bytes, select: Callable[[ReadQuery], Iterable[ReadableSeries]]) -> bytes:
    """Both bodies are protobuf, compressed as raw snappy."""
    response, samples = MESSAGES["ReadResponse"](), 0
    for query in _queries(body):
        result = response.results.add()
        for series in select(query):
            if (samples := samples + len(series.times)) > MAX_SAMPLES:
                raise InputError(f"that is over {MAX_SAMPLES:,} samples: select fewer series, or a shorter time")
            result.timeseries.append(_encoded(series))
    return bytes(cramjam.snappy.compress_raw(response.SerializeToString()))


def _queries(body: bytes) -> list[ReadQuery]:
    try:
        if cramjam.snappy.decompress_raw_len(body) > _MAX_REQUEST_BYTES:
            raise InputError("the request unpacks to over 1 MiB")
        queries = MESSAGES["ReadRequest"].FromString(bytes(cramjam.snappy.decompress_raw(body))).queries
    except (cramjam.DecompressionError, DecodeError):
        raise InputError("this is not a remote read request: put this URL under Prometheus's `remote_read`") from None
    if len(queries) > _MAX_QUERIES or any(len(query.matchers) > _MAX_MATCHERS for query in queries):
        raise InputError(f"a request may have {_MAX_QUERIES} queries of {_MAX_MATCHERS} matchers")
    return [
        ReadQuery(
            query.start_timestamp_ms / 1000,
            query.end_timestamp_ms / 1000,
            [(one.name, _matcher(one.type, one.value)) for one in query.matchers],
        )
        for query in queries
    ]


def _matcher(kind: int, wanted: str) -> Callable[[str], bool]:
    if kind in (_EQUAL, _NOT_EQUAL):
        return lambda value: (value == wanted) == (kind == _EQUAL)
    if kind not in (_REGEX, _NOT_REGEX):
        raise InputError(f"unknown type of matcher: {kind}")
    options = re2.Options()  # RE2 has Prometheus's syntax, and no pattern can make it slow
    options.dot_nl, options.log_errors = True, False
    try:
        pattern = re2.compile(wanted, options)
    except re2.error:
        raise InputError(f"{wanted[:100]!r} is not a regular expression") from None
    return cache(lambda value: bool(pattern.fullmatch(value)) == (kind == _REGEX))


def _encoded(series: ReadableSeries) -> bytes:
    """numpy writes the samples, since the library would need a Python call for each."""
    labels = [{"name": name, "value": value} for name, value in sorted(series.labels.items())]
    samples = np.empty(len(series.times), _SAMPLE)
    samples["head"], samples["value"], samples["tag"] = b"\x12\x11\x09", series.values, b"\x10"
    groups = np.rint(series.times * 1000).astype(np.int64)[:, None] >> np.arange(0, 49, 7)
    samples["time"] = groups & 0x7F | [*[0x80] * 6, 0]
    return bytes(MESSAGES["TimeSeries"](labels=labels).SerializeToString() + samples.tobytes())
