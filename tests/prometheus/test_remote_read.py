"""Bad requests and limits. The forecaster's tests read through a real Prometheus."""

import cramjam
import numpy as np
import pytest

from loadvane.common.errors import InputError
from loadvane.prometheus import remote_read
from loadvane.prometheus.remote_read import MESSAGES, ReadableSeries, answer


def request(kind=0, value=""):
    message = MESSAGES["ReadRequest"](queries=[{"matchers": [{"type": kind, "name": "a", "value": value}]}])
    return bytes(cramjam.snappy.compress_raw(message.SerializeToString()))


@pytest.mark.parametrize(
    ("kind", "value", "wanted"),
    [(0, "", [""]), (1, "x", ["", "xy", "X"]), (2, "x|y", ["x"]), (2, r"(?i)\pL", ["x", "X"]), (3, ".+", [""])],
)
def test_matchers_work_as_in_promql(kind, value, wanted):
    queries = []
    answer(request(kind, value), lambda query: queries.append(query) or [])
    assert [text for text in ("", "x", "xy", "X") if queries[0].matches({"a": text} if text else {})] == wanted


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"query=up", "not a remote read request"),
        (bytes(cramjam.snappy.compress_raw(b"\xff\xff")), "not a remote read request"),
        (request(0, "x" * 2**20), "over 1 MiB"),
        (request(2, "("), "not a regular expression"),
        (request(7), "unknown type"),
    ],
)
def test_a_bad_request_is_refused(body, cause):
    with pytest.raises(InputError, match=cause):
        answer(body, lambda _: [])


def test_a_reply_is_bounded(monkeypatch):
    monkeypatch.setattr(remote_read, "MAX_SAMPLES", 5)
    with pytest.raises(InputError, match="over 5 samples"):
        answer(request(), lambda _: [ReadableSeries({}, np.ones(3), np.ones(3))] * 2)
