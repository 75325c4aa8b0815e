"""The client against a server that misbehaves on request. tests/traces has it against the real one."""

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
def answering(*replies, authority=None):
    """Yields the URL and the requests seen. The last reply is repeated."""
    seen, over = [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers["Content-Length"] or 0))
            seen.append((self.command, self.headers["Authorization"]))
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
                self.wfile.write(b"" if body is ... else json.dumps(body).encode())

        do_POST = do_GET  # noqa: N815

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if authority:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            authority.issue_cert("127.0.0.1").configure_cert(context)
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


def test_passing_trouble_is_retried_twice():
    with answering((503, ""), (429, ""), (200, GOOD)) as (url, _):
        assert ask(url)
    with answering((502, "")) as (url, seen), pytest.raises(PrometheusError, match="HTTP 502"):
        ask(url)
    assert len(seen) == 3


def test_each_warning_is_shown_once_and_a_long_query_is_posted():
    warnings = []
    with answering((200, GOOD | {"warnings": ["partial"]})) as (url, seen):
        client = Prometheus(PrometheusSettings(url), warnings.append)
        client.instant("up")
        client.instant("up or " * 1000 + "up")
    assert warnings == ["Prometheus says: partial"]
    assert [method for method, _ in seen] == ["GET", "POST"]


def test_of_a_long_query_that_is_refused_the_end_is_shown():
    with answering((400, {"status": "error", "error": "parse error"})) as (url, _):
        client = Prometheus(PrometheusSettings(url), print)
        with pytest.raises(PrometheusError, match=r"query \.\.\..*up\{job=node\} with HTTP 400: parse error"):
            client.instant("up or " * 50 + "up{job=node}")


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((401, "hush is wrong"), "HTTP 401: log in with"),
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
