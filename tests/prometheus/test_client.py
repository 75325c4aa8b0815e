"""The client against a server that misbehaves on request. test_history.py has it against the real one."""

import base64
import contextlib
import json
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

from harness.processes import free_port, loadvane
from loadvane.prometheus import client as prometheus
from loadvane.prometheus.client import Point, Prometheus, PrometheusError
from loadvane.prometheus.settings import PrometheusSettings

GOOD = {"status": "success", "data": {"resultType": "vector", "result": [{"metric": {"a": "b"}, "value": [1, "+Inf"]}]}}
SILENCE, DRIPPING, DRIPPING_HEADERS = (None, None), (200, ...), (..., ...)


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(prometheus, "_RETRY", prometheus._RETRY.new(backoff_factor=0))


@contextlib.contextmanager
def answering(*replies, authority=None, clients=None, header="Authorization"):
    """Yields the URL and the requests seen. The last reply is repeated."""
    seen, over = [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers["Content-Length"] or 0))
            seen.append((self.command, self.headers[header]))
            status, body = replies[min(len(seen), len(replies)) - 1]
            if status is None:
                over.wait()
                return
            if status is ...:
                self.wfile.write(b"HTTP/1.1 200 OK\r\nServer:")
            else:
                self.send_response(status)
                self.send_header("Location", "/login?token=hush")
                self.end_headers()
            with contextlib.suppress(OSError):
                while body is ... and not over.wait(0.02):
                    self.wfile.write(b" ")
                self.wfile.write(b"" if body is ... else body if isinstance(body, bytes) else json.dumps(body).encode())

        do_POST = do_GET  # noqa: N815

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if authority:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            authority.issue_cert("127.0.0.1").configure_cert(context)
            if clients:
                clients.configure_trust(context)
                context.verify_mode = ssl.CERT_REQUIRED
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http{'s' if authority else ''}://127.0.0.1:{server.server_port}", seen
        finally:
            over.set()
            server.shutdown()


def ask(url, query="up", **settings):
    return Prometheus(PrometheusSettings(url, **settings), print).instant(query)


def test_secrets_come_from_files_and_may_rotate(tmp_path):
    secret = tmp_path / "secret"
    with answering((200, GOOD)) as (url, seen):
        client = Prometheus(PrometheusSettings(url, bearer_token_file=str(secret)), print)
        for token in ("one\n", "twö\r\n"):
            secret.write_bytes(token.encode())
            assert client.instant("up") == [Point({"a": "b"}, float("inf"))]
        ask(url, username="ann", password_file=str(secret))
    assert seen[0][1] == "Bearer one"
    assert seen[1][1].startswith("Bearer tw")
    assert seen[2][1] == "Basic " + base64.b64encode("ann:twö".encode()).decode()


def test_a_private_authority_is_trusted_only_if_named(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with answering((200, GOOD), authority=authority) as (url, _):
        assert ask(url, ca_file=str(tmp_path / "ca.pem"))
        with pytest.raises(PrometheusError, match=r"certificate verify failed.*--prometheus\.ca-file"):
            ask(url)


def test_headers_come_from_flags_and_from_files_that_may_rotate(tmp_path):
    with answering((200, GOOD), header="X-Scope-OrgID") as (url, seen):
        loadvane(
            "place", "--prometheus.url", url, "--prometheus.header", "X-Scope-OrgID: a|b", "--prometheus.header=B=c"
        )
        assert {value for _, value in seen} == {"a|b"}
        client = Prometheus(PrometheusSettings(url, header_file=(f"X-Scope-OrgID={tmp_path / 'tenant'}",)), print)
        for tenant in ("one", "two"):
            (tmp_path / "tenant").write_text(f"{tenant}\n")
            client.instant("up")
            assert seen[-1][1] == tenant


def test_a_secret_that_the_server_repeats_is_hidden(tmp_path):
    (tmp_path / "key").write_text("Key hush-hush-1")
    (tmp_path / "password").write_text("hush")
    login = {"username": "ann", "password_file": str(tmp_path / "password")}
    said = b"bad key=hush-hush-1x, hush-2, hush, " + base64.b64encode(b"ann:hush")
    with answering((401, said)) as (url, _), pytest.raises(PrometheusError) as caught:
        ask(url, header_file=(f"X-Key={tmp_path / 'key'}",), header=("X-Other: hush-2",), **login)
    assert "(bad key=***x, ***, ***, ***)" in str(caught.value)


def test_a_redirect_is_not_followed_so_no_header_reaches_its_target():
    with answering((307, ""), (200, GOOD)) as (url, seen), pytest.raises(PrometheusError, match="redirects"):
        ask(url, header=("X-Key: hush",))
    assert len(seen) == 1


def test_a_client_certificate(tmp_path):
    authority = trustme.CA()
    own, files = authority.issue_cert("client"), {name: str(tmp_path / name) for name in ("ca", "cert", "key", "both")}
    pems = authority.cert_pem, own.cert_chain_pems[0], own.private_key_pem, own.private_key_and_cert_chain_pem
    for pem, path in zip(pems, files.values(), strict=True):
        pem.write_to_path(path)
    with answering((200, GOOD), authority=authority, clients=authority) as (url, _):
        assert ask(url, ca_file=files["ca"], cert_file=files["cert"], key_file=files["key"])
        assert ask(url, ca_file=files["ca"], cert_file=files["both"])
        with pytest.raises(PrometheusError, match="cannot be reached"):
            ask(url, ca_file=files["ca"])
        with pytest.raises(PrometheusError, match="cert must hold a certificate and its key"):
            ask(url, ca_file=files["ca"], cert_file=files["cert"])


@pytest.mark.parametrize(
    "mark",
    [
        {"isPartial": True},
        {"warnings": ["PromQL info: not a counter", "receive series from Addr: store:10901: rpc error: Unavailable"]},
    ],
)
def test_a_partial_reply_is_an_error_unless_allowed(mark):
    warnings = []
    with answering((200, GOOD | mark)) as (url, _):
        with pytest.raises(PrometheusError, match=r"sent a partial reply \((isPartial|receive series)"):
            ask(url)
        assert Prometheus(PrometheusSettings(url, allow_partial=True), warnings.append).instant("up")
    assert warnings


@pytest.mark.parametrize(
    "mark",
    [
        {"isPartial": False},
        {"infos": ["PromQL info: metric might not be a counter"]},
        {
            "warnings": [
                "PromQL warning: quantile value should be between 0 and 1",
                "3 more warning annotations omitted",
            ]
        },
    ],
)
def test_a_remark_on_the_query_is_no_partial_reply(mark):
    with answering((200, GOOD | mark)) as (url, _):
        assert ask(url)


def test_no_thanos_store_is_an_outage_now_and_the_end_of_history_earlier():
    empty = {"status": "success", "data": {"result": []}, "warnings": ["No StoreAPIs matched for this query"]}
    with answering((200, empty)) as (url, _):
        assert Prometheus(PrometheusSettings(url), print).range("up", 1000, 2000, 100) == []
        with pytest.raises(PrometheusError, match="partial reply"):
            ask(url)


def test_passing_trouble_is_retried_twice():
    with answering((503, ""), (429, ""), (200, GOOD)) as (url, _):
        assert ask(url)
    with answering((502, "")) as (url, seen), pytest.raises(PrometheusError, match="HTTP 502"):
        ask(url)
    assert len(seen) == 3


def test_each_warning_is_shown_once_and_a_long_query_is_posted():
    warnings = []
    with answering((200, GOOD | {"warnings": ["PromQL warning: bad quantile"]})) as (url, seen):
        client = Prometheus(PrometheusSettings(url), warnings.append)
        client.instant("up")
        client.instant("up or " * 1000 + "up")
    assert warnings == ["Prometheus says: PromQL warning: bad quantile"]
    assert [method for method, _ in seen] == ["GET", "POST"]


def test_of_a_long_query_that_is_refused_the_end_is_shown():
    with answering((400, {"status": "error", "error": "parse error"})) as (url, _):
        client = Prometheus(PrometheusSettings(url), print)
        with pytest.raises(PrometheusError, match=r"query \.\.\..*up\{job=node\} with HTTP 400: parse error"):
            client.instant("up or " * 50 + "up{job=node}")


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((401, "hush is wrong"), r'HTTP 401 \("\*\*\* is wrong"\): log in with'),
        ((401, b"no org id\n"), r"HTTP 401 \(no org id\): .*--prometheus.header 'X-Scope-OrgID"),
        ((403, {"status": "error", "error": "tenant is\nblocked"}), r"HTTP 403 \(tenant is blocked\)"),
        ((400, b"too many tenants \x1b[2J"), r"HTTP 400 \(too many tenants [^\x1b]*$"),
        ((500, b"<html><title>Upstream failed</title><p>hush"), r"HTTP 500 \(Upstream failed\)$"),
        ((404, ""), "without, /api/v1"),
        ((302, ""), "redirects to /login$"),
        ((200, "<html>hush"), "not with a query's result: is this URL a login page"),
        (
            (422, {"status": "error", "error": "too many samples"}),
            "refused the query up with HTTP 422: too many samples",
        ),
        ((200, "x" * 2000), "sent more than"),
        (SILENCE, "did not answer within"),
    ],
)
def test_failures_name_their_cause_and_no_secret(tmp_path, monkeypatch, reply, cause):
    monkeypatch.setattr(prometheus, "MAX_REPLY", 1000)
    (tmp_path / "token").write_text("hush")
    with answering(reply) as (url, _), pytest.raises(PrometheusError, match=cause) as caught:
        ask(url, bearer_token_file=str(tmp_path / "token"), timeout=0.1 if reply == SILENCE else 30)
    assert "hush" not in str(caught.value)


def test_an_absent_server_and_a_bad_secret_file(tmp_path):
    url = f"http://127.0.0.1:{free_port()}"
    with pytest.raises(PrometheusError, match="cannot be reached: Connection refused"):
        ask(url)
    (tmp_path / "token").write_text("hush\nhush")
    with pytest.raises(PrometheusError, match=r"token: the file must hold the secret alone, on one line$"):
        ask(url, bearer_token_file=str(tmp_path / "token"))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--prometheus.url", "http://ann:hush@127.0.0.1:1"], "log in with --prometheus.username"),
        (["--prometheus.url", "127.0.0.1:1"], "like http://"),
        (["--prometheus.url", "http://127.0.0.1:1", "--prometheus.username", "ann"], "go together"),
        (["--prometheus.url", "http://127.0.0.1:1", "--prometheus.header", "hush"], "like 'X-Scope-OrgID: team'"),
        (["--prometheus.url", "http://127.0.0.1:1", "--prometheus.header", "A: hush\r\nB: c"], "like 'X-Scope"),
        (["--prometheus.url", "http://127.0.0.1:1", *["--prometheus.header", "A: hush"] * 2], "a is given twice"),
        (["--prometheus.url", "http://127.0.0.1:1", "--prometheus.cert-file", __file__], "needs an https URL"),
        (["--prometheus.url", "https://127.0.0.1:1", "--prometheus.key-file", __file__], "needs --prometheus.cert"),
        (["--prometheus.timeout", "5s"], "--prometheus.timeout needs --prometheus.url"),
    ],
)
def test_bad_flags(flags, cause):
    done = loadvane("backtest", *flags)
    assert (done.returncode, cause in done.stderr, "hush" in done.stderr) == (2, True, False)


def test_the_flags_and_settings_do_without_requests():
    modules = "loadvane.cli.prometheus_options, loadvane.prometheus.settings"
    subprocess.run([sys.executable, "-c", f"import sys, {modules}; assert 'requests' not in sys.modules"], check=True)


@pytest.mark.parametrize("reply", [DRIPPING, DRIPPING_HEADERS], ids=["body", "headers"])
def test_a_reply_that_drips_times_out_too(reply):
    with answering(reply) as (url, _), pytest.raises(PrometheusError, match="did not answer within"):
        ask(url, timeout=0.2)
