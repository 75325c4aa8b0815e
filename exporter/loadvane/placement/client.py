"""An HTTP client for our own daemons: all nodes at once, and the sidecar."""

import base64
import contextlib
import http.client
import resource
import ssl
import threading
import time
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeVar
from urllib.parse import urlencode, urlsplit

import msgspec

from loadvane.common.deadline import within
from loadvane.common.errors import InputError
from loadvane.placement.room import HOST_NAME, Node, Room
from loadvane.prometheus.hosts import MissingHost

NODE_PORT, SIDECAR_PORT = 19876, 19877
MAX_NODES = 2000  # each takes a thread and a socket; larger fleets are for Prometheus
_MAX_REPLY = 1 << 16

T = TypeVar("T")


class Address(NamedTuple):
    name: str  # as typed, less the scheme
    secure: bool
    host: str
    port: int
    path: str

    @classmethod
    def parse(cls, text: str, default_port: int) -> "Address":
        """`host`, `host:port`, or a URL, which has its scheme's usual port only if it has a path: that is a proxy."""
        if "@" in text:
            raise InputError("a URL shows in process lists: log in with --client.username and --client.password-file")
        with contextlib.suppress(ValueError):
            url = urlsplit(text if "://" in text else f"http://{text}")
            path, secure = url.path.rstrip("/"), url.scheme == "https"
            if url.scheme in ("http", "https") and HOST_NAME.fullmatch(host := url.hostname or "") and not url.query:
                port = url.port or ((443 if secure else 80) if path else default_port)
                return cls(url.netloc + path, secure, host, port, path)
        raise InputError(f"{text!r} is no address: write it like node1, node1:{default_port} or https://node1")


class DaemonClient:
    """Plain http.client: a thousand nodes would spend their whole timeout in `requests`' own work."""

    def __init__(self, timeout: float, username: str | None, password_file: Path | None, ca_file: Path | None) -> None:
        if bool(username) != bool(password_file):
            raise InputError("--client.username and --client.password-file go together")
        self._timeout, self._ca_file, self._headers = timeout, ca_file, {}
        if username and password_file:
            login = base64.b64encode(username.encode() + b":" + password_file.read_bytes().strip())
            self._headers["Authorization"] = f"Basic {login.decode()}"

    def get(self, address: Address, path: str, query: Mapping[str, str], kind: type[T]) -> T:
        """Raises InputError with only the cause: the caller adds the address."""
        try:
            return within(2 * self._timeout, lambda: self._get(address, path, query, kind))  # to connect, and to answer
        except TimeoutError:
            raise InputError(self._late) from None

    def _get(self, address: Address, path: str, query: Mapping[str, str], kind: type[T]) -> T:
        connection = (
            http.client.HTTPSConnection(address.host, address.port, timeout=self._timeout, context=self._tls)
            if address.secure
            else http.client.HTTPConnection(address.host, address.port, timeout=self._timeout)
        )
        try:
            with contextlib.closing(connection):
                connection.request("GET", f"{address.path}{path}?{urlencode(query)}", headers=self._headers)
                with connection.getresponse() as response:
                    status, body = response.status, response.read(_MAX_REPLY)
            if status == 200:
                return msgspec.json.decode(body, type=kind)
        except TimeoutError:
            raise InputError(self._late) from None
        except OSError as error:
            raise InputError(error.strerror or str(error)) from None
        except (http.client.HTTPException, ValueError, RecursionError, msgspec.DecodeError):
            raise InputError("its reply is not Loadvane's") from None
        raise InputError(f"HTTP {status}{_remedy(status, body)}")

    def nodes(self, addresses: Sequence[Address], run_time: float) -> tuple[list[Node], list[MissingHost]]:
        """All share one deadline, so any number of dead or slow nodes costs one timeout."""
        if len(addresses) > MAX_NODES:
            raise InputError(f"at most {MAX_NODES} nodes can be asked directly: use --prometheus.url")
        _allow_open_files(len(addresses) + 100)
        answers: dict[Address, Room | str] = dict.fromkeys(addresses, self._late)
        if any(address.secure for address in answers):
            _ = self._tls  # once, and before the clock runs

        def ask(address: Address) -> None:
            try:
                answers[address] = self._get(address, "/api/v1/availability", {"run_time": f"{run_time:.3f}"}, Room)
            except InputError as error:
                answers[address] = str(error)

        # Daemon threads, since nothing can interrupt a name lookup.
        threads = [threading.Thread(target=ask, args=[address], daemon=True) for address in answers]
        for thread in threads:
            thread.start()
        deadline = time.monotonic() + self._timeout
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))
        heard = answers.copy().items()
        return (
            [Node(address.name, address.host, room) for address, room in heard if isinstance(room, Room)],
            [MissingHost(address.name, cause) for address, cause in heard if isinstance(cause, str)],
        )

    @property
    def _late(self) -> str:
        return f"no answer within {self._timeout:g} s (--client.timeout)"

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        try:
            return ssl.create_default_context(cafile=self._ca_file)
        except ssl.SSLError:
            raise InputError(f"{self._ca_file}: it holds no certificate in PEM") from None


class _ErrorReply(msgspec.Struct):
    error: str


def _remedy(status: int, body: bytes) -> str:
    if status == 401:
        return ": log in with --client.username and --client.password-file"
    try:
        return f": {msgspec.json.decode(body, type=_ErrorReply).error[:200]}"
    except (msgspec.DecodeError, ValueError, RecursionError):
        return ""


def _allow_open_files(count: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < count:
        resource.setrlimit(resource.RLIMIT_NOFILE, (count if hard < 0 else min(count, hard), hard))
