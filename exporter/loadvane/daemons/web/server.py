"""Listening sockets, with a thread per connection so that a silent client blocks no other.

cheroot (11.1) cannot replace this. It does each TLS handshake in its one accepting thread, so one silent client blocks
all others, and a plain connection that sends nothing holds one of its fixed number of workers until the timeout.
"""

import contextlib
import errno
import logging
import resource
import socket
import ssl
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from loadvane.common.errors import InputError
from loadvane.daemons.web.connection import REQUEST_SECONDS, Connection, Router, RoutesFor
from loadvane.daemons.web.replies import Route
from loadvane.daemons.web.security import RateLimiter, WebSecurity

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 512


class WebServer:
    def __init__(self, addresses: Sequence[str], config: Path | None = None) -> None:
        self._addresses = [parse_address(address) for address in addresses]
        machine = socket.gethostname()
        names = machine, machine.partition(".")[0], *(host for host, _ in self._addresses)
        self._router = Router(WebSecurity(config), {name.lower() for name in names})
        self._listeners: list[socket.socket] = []
        self._connections: set[Connection] = set()
        open_files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        self._max_connections = min(MAX_CONNECTIONS, open_files // 2)  # the daemon's own work needs files too
        self._log_rate = RateLimiter(60, 5)  # so that clients cannot fill the log

    def restrict(self, routes_for: RoutesFor) -> None:
        """Choose each client's routes, from the same paths. Call it before `listen`."""
        self._router.routes_for = routes_for

    def listen(self, routes: Mapping[str, Route]) -> list[str]:
        """Serve in the background. Returns the URLs, which tell the port if 0 was asked for.

        A later call only replaces the routes.
        """
        self._router.routes = routes
        if not self._listeners:
            self._listeners = [_bind(host, port) for host, port in self._addresses]
            for listener in self._listeners:
                threading.Thread(target=self._accept, args=[listener], daemon=True).start()
        scheme = "https" if self._router.security.tls else "http"
        places = (listener.getsockname()[:2] for listener in self._listeners)
        return [f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}" for host, port in places]

    def close(self) -> None:
        for listener in self._listeners:
            with contextlib.suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)  # wakes the thread in accept()
            listener.close()

    def _accept(self, listener: socket.socket) -> None:
        while listener.fileno() >= 0:
            try:
                client, (peer, *_) = listener.accept()
                if len(self._connections) >= self._max_connections:
                    self._make_room()
                threading.Thread(target=self._serve, args=[client, peer], daemon=True).start()
            except (OSError, RuntimeError):  # out of descriptors or threads, or the client has gone already
                self._make_room()
                time.sleep(0.01)

    def _make_room(self) -> None:
        """Hang up on the client that has been quiet longest, first of all on those that never asked anything."""
        if connections := self._connections.copy():
            quietest = min(connections, key=lambda connection: connection.last_heard)
            self._connections.discard(quietest)
            quietest.hang_up()

    def _serve(self, client: socket.socket, peer: str) -> None:
        security = self._router.renew_security()
        with contextlib.suppress(OSError), contextlib.ExitStack() as cleanup:
            cleanup.enter_context(client)
            client.settimeout(REQUEST_SECONDS)
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            if security.tls:
                client = cleanup.enter_context(security.tls.wrap_socket(client, True, do_handshake_on_connect=False))
            connection = Connection(client, self._router)
            self._connections.add(connection)
            cleanup.callback(self._connections.discard, connection)
            if isinstance(client, ssl.SSLSocket) and (cause := _handshake(client, security)):
                if self._log_rate.admits():
                    log.warning("TLS with %s failed: %s", peer, cause)
                return
            connection.answer_all()


def _handshake(client: ssl.SSLSocket, security: WebSecurity) -> str:
    """Why the client is refused, if it is. One that just hangs up, as a port check does, is an OSError."""
    try:
        client.do_handshake()
    except ssl.SSLCertVerificationError as error:
        return f"its certificate is refused: {error.verify_message}"
    except (ssl.SSLEOFError, ssl.SSLZeroReturnError, ssl.SSLSyscallError):
        raise
    except ssl.SSLError as error:
        cause = str(error.reason).lower().replace("_", " ")
        return "it asked by http, not https" if cause == "http request" else cause
    return "" if security.accepts_certificate(client) else "its certificate has none of the `client_allowed_sans`"


def parse_address(address: str) -> tuple[str, int]:
    host, colon, port = address.rpartition(":")
    if not (colon and port.isdecimal() and int(port) < 1 << 16) or (":" in host and not host.startswith("[")):
        raise InputError(f"{address!r} is not a listen address: write it like 127.0.0.1:19876, [::1]:19876 or :19876")
    return host.strip("[]"), int(port)


def _bind(host: str, port: int) -> socket.socket:
    try:
        both = host in ("", "::") and socket.has_dualstack_ipv6()
        family = socket.AF_INET6 if both or ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=MAX_CONNECTIONS, dualstack_ipv6=both)
    except (OSError, TypeError) as error:  # TypeError: a name that cannot be encoded
        cause = "the port is in use" if getattr(error, "errno", None) == errno.EADDRINUSE else error
        raise InputError(f"cannot listen on {host}:{port}: {cause}. Choose another --web.listen-address") from None
