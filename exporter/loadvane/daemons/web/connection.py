"""One client's requests, each within a limit of time and size."""

import contextlib
import io
import logging
import socket
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl

from prometheus_client.exposition import gzip_accepted

from loadvane.common.errors import InputError
from loadvane.daemons.web.client import Client, Peer, is_foreign
from loadvane.daemons.web.replies import ForbiddenError, PostRoute, Reply, Route, UnavailableError, error_reply
from loadvane.daemons.web.security import RateLimiter, WebSecurity

log = logging.getLogger(__name__)

REQUEST_SECONDS = 10  # for a handshake, a request or a reply
IDLE_SECONDS = 330  # between requests: longer than Prometheus's five minutes, so that it hangs up first
MAX_REQUEST_BYTES, MAX_BODY_BYTES = 32 << 10, 1 << 20
API_REQUESTS_PER_SECOND, API_BURST = 1000, 10_000
_WRITE_BUFFER = 32 << 10  # bytes

RoutesFor = Callable[[Client], Mapping[str, Route]]  # may raise ForbiddenError


@dataclass
class Router:
    """Checks a request against the web config, and calls its route. All connections share one."""

    security: WebSecurity
    own_names: Collection[str]
    routes: Mapping[str, Route] = field(default_factory=dict)
    routes_for: RoutesFor | None = None  # if set, it replaces all routes but the probes
    api_rate: RateLimiter = field(default_factory=lambda: RateLimiter(1 / API_REQUESTS_PER_SECOND, API_BURST))

    def renew_security(self) -> WebSecurity:
        if (security := self.security.current()) is not self.security:
            self.security = security
        return security

    def answer(
        self, target: str, authorization: str, host: str, peer: Peer, read_body: Callable[[], bytes] | None = None
    ) -> Reply:
        """`read_body` is for a POST, and is called only once the client is let in."""
        path, _, query = target.partition("?")
        security = self.renew_security()
        is_probe = path.startswith("/-/")  # probes have no password, and their replies reveal nothing
        if not is_probe:
            if not security.rate.admits() or (path.startswith("/api/") and not self.api_rate.admits()):
                return error_reply(429, "too many requests")
            if not security.accepts_login(authorization):
                return error_reply(401, "a user name and password are needed")
        if path and f"{path}/" in self.routes:
            return Reply(b"", status=307, location=f"{path.rpartition('/')[2]}/")  # relative, to work behind a proxy
        if not (route := self.routes.get(path)):
            return error_reply(404, f"no such page: try {', '.join(self.routes)}")
        try:
            if self.routes_for and not is_probe:
                # A connection may be older than the rule that requires certificates.
                authenticated = bool(security.settings.basic_auth_users) or (
                    security.authenticates and peer.has_certificate
                )
                route = self.routes_for(Client(peer, authenticated, is_foreign(host, self.own_names)))[path]
            if read_body and isinstance(route, PostRoute):
                return route.answer(read_body())
            return route(dict(parse_qsl(query, keep_blank_values=True)))
        except InputError as error:
            return error_reply(400, str(error))
        except ForbiddenError as error:
            return error_reply(403, str(error))
        except UnavailableError as error:
            return error_reply(503, str(error))
        except Exception:
            log.exception("answering %s failed", path)
            return error_reply(500, "internal error: see the log")


class Connection(io.RawIOBase):
    """The client's socket, as a stream that ends when a request takes too long or grows too large."""

    def __init__(self, client: socket.socket, router: Router) -> None:
        self.client, self.router, self.peer = client, router, Peer(client)
        self.last_heard = (False, time.monotonic())  # whether it has asked anything yet, and when
        self._deadline: float | None = time.monotonic() + REQUEST_SECONDS
        self._allowance = MAX_REQUEST_BYTES

    def answer_all(self) -> None:
        _Handler(self, ("", 0), None)  # type: ignore[arg-type]

    def await_next_request(self) -> None:
        self.last_heard = (True, time.monotonic())
        self._deadline, self._allowance = None, MAX_REQUEST_BYTES

    def allow_body(self, length: int) -> None:
        self._allowance += length

    def hang_up(self) -> None:
        with contextlib.suppress(OSError):
            socket.socket.shutdown(self.client, socket.SHUT_RDWR)  # beneath TLS, whose state is another thread's

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        if self._allowance <= 0:
            self.client.sendall(b"HTTP/1.1 431 Request Header Fields Too Large\r\nConnection: close\r\n\r\n")
            raise ConnectionAbortedError
        self.client.settimeout(max(self._deadline - time.monotonic(), 1e-3) if self._deadline else IDLE_SECONDS)
        count = self.client.recv_into(buffer)
        self._deadline = self._deadline or time.monotonic() + REQUEST_SECONDS
        self._allowance -= count
        return count


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    request: Connection

    def setup(self) -> None:
        self.rfile = io.BufferedReader(self.request)
        self.wfile = io.BufferedWriter(self.request.client.makefile("wb", 0), _WRITE_BUFFER)

    def do_GET(self, read_body: Callable[[], bytes] | None = None) -> None:
        authorization, host = self.headers.get("Authorization", ""), self.headers.get("Host", "")
        self._send(self.request.router.answer(self.path, authorization, host, self.request.peer, read_body))

    def do_POST(self) -> None:
        if isinstance(self.request.router.routes.get(self.path.partition("?")[0]), PostRoute):
            self.do_GET(self._read_body if self.command == "POST" else None)
        else:
            self._send(error_reply(405, "nothing can be changed here: use GET"))

    do_HEAD = do_GET  # noqa: N815
    do_PUT = do_PATCH = do_DELETE = do_POST  # noqa: N815

    def _read_body(self) -> bytes:
        length = self.headers.get("Content-Length", "")
        if not (length.isdecimal() and len(length) < 10 and int(length) <= MAX_BODY_BYTES):
            raise InputError("the request needs a Content-Length of at most 1 MiB")
        self.request.allow_body(int(length))
        try:
            body = self.rfile.read(int(length))
        except OSError:
            raise InputError("the request's body did not arrive in time") from None
        del self.headers["Content-Length"]  # nothing is left unread, so the connection can stay open
        return body

    def _send(self, reply: Reply) -> None:
        body, encoding = reply.encoded(gzip_accepted(self.headers.get("Accept-Encoding", "")))
        headers = {"Content-Type": reply.content_type, "X-Content-Type-Options": "nosniff", "Vary": "Accept-Encoding"}
        headers["Date"] = self.date_time_string()  # a page tells by it how old its data is
        if encoding:
            headers["Content-Encoding"] = encoding
        if reply.location:
            headers["Location"] = reply.location
        if reply.status == HTTPStatus.UNAUTHORIZED:
            headers["WWW-Authenticate"] = 'Basic realm="Loadvane"'
        if reply.status == HTTPStatus.METHOD_NOT_ALLOWED:
            headers["Allow"] = reply.allow
        if self.headers.get("Content-Length", "0") != "0" or "Transfer-Encoding" in self.headers:
            headers["Connection"] = "close"  # the unread body must not be read as the next request
        self.send_response_only(reply.status)
        configured = self.request.router.security.settings.http_server_config.headers.items()
        for name, value in (*headers.items(), *configured, ("Content-Length", str(len(body)))):
            self.send_header(name, value)
        self.request.client.settimeout(REQUEST_SECONDS)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)
        self.request.await_next_request()

    def log_message(self, format: str, *args: object) -> None:
        log.debug(format, *args)
