"""A client for Prometheus's query API."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import requests
from numpy.typing import NDArray
from requests.adapters import HTTPAdapter, Retry
from urllib3.exceptions import HTTPError

from loadvane.common.deadline import within
from loadvane.common.errors import InputError
from loadvane.prometheus.promql import Labels
from loadvane.prometheus.settings import PrometheusSettings

MAX_REPLY = 128 << 20  # bytes
_STEPS = 10_000  # for each request; Prometheus refuses more than 11,000
_LONGEST_GET = 1000  # characters of a query; some proxies allow only GET, and all limit its length
_RETRY = Retry(
    total=2,
    read=1,
    other=0,
    status_forcelist=(429, 502, 503, 504),
    allowed_methods=None,
    backoff_factor=0.5,
    raise_on_status=False,
    respect_retry_after_header=False,  # it may ask for hours
)
_TIMEOUTS_IN_ALL, _BACKOFF = 4, 1  # for three tries and a body, and the seconds between the tries
_REMEDIES = {
    401: "log in with --prometheus.bearer-token-file, or --prometheus.username and --prometheus.password-file",
    403: "these credentials may not query it",
    404: "give the URL up to, but without, /api/v1",
}


class PrometheusError(InputError):
    """The message names the server and the cause, and never a secret."""


class Point(NamedTuple):
    labels: Labels
    value: float


class Series(NamedTuple):
    labels: Labels
    times: NDArray[np.float64]
    values: NDArray[np.float64]


class _Entry(msgspec.Struct):
    metric: Labels = {}
    value: tuple[float, str] | None = None
    values: list[tuple[float, str]] = []


class _Data(msgspec.Struct):
    result: list[_Entry] | None = None


class _Reply(msgspec.Struct):
    status: str
    data: _Data | None = None
    error: str = ""
    warnings: list[str] | None = None


class Prometheus:
    """`warn` is called once with each distinct warning of the server: the data may then be incomplete."""

    def __init__(self, settings: PrometheusSettings, warn: Callable[[str], None], use_proxy: bool = True) -> None:
        self._settings, self._warn = settings, warn
        self.url = settings.url.rstrip("/")
        self._warned: list[str] = []
        self._session = requests.Session()
        self._session.trust_env = use_proxy
        self._session.mount(self.url, HTTPAdapter(max_retries=_RETRY))

    def instant(self, query: str, at: float | None = None) -> list[Point]:
        """For a query that gives an instant vector. Values may be NaN or infinite."""
        entries = self._ask("query", query, time=at)
        return [Point(entry.metric, self._number(entry.value[1])) for entry in entries if entry.value]

    def samples(self, query: str, at: float | None = None) -> list[Series]:
        """For a query that gives a range vector, such as `up[5m]`: the samples as they were scraped."""
        return [self._series(entry) for entry in self._ask("query", query, time=at)]

    def range(self, query: str, start: float, end: float, step: float) -> list[Series]:
        """The query at `start`, and at each step up to `end`."""
        joined: dict[frozenset[tuple[str, str]], list[Series]] = {}
        count = int((end - start) / step + 1e-9) + 1
        for first in range(0, count, _STEPS):
            last = min(first + _STEPS, count) - 1
            for entry in self._ask(
                "query_range", query, start=start + first * step, end=start + last * step, step=step
            ):
                joined.setdefault(frozenset(entry.metric.items()), []).append(self._series(entry))
        return [
            Series(parts[0].labels, np.concatenate([p.times for p in parts]), np.concatenate([p.values for p in parts]))
            for parts in joined.values()
        ]

    def _series(self, entry: _Entry) -> Series:
        times, values = [at for at, _ in entry.values], [self._number(text) for _, text in entry.values]
        return Series(entry.metric, np.array(times), np.array(values))

    def _number(self, text: str) -> float:
        try:
            return float(text)
        except ValueError:
            raise self._error(f"sent {text[:40]!r} as a number") from None

    def _ask(self, endpoint: str, query: str, **times: float | None) -> list[_Entry]:
        fields = {"query": query, **{name: f"{value:.3f}" for name, value in times.items() if value is not None}}
        try:
            fetch = partial(self._fetch, f"{self.url}/api/v1/{endpoint}", fields)
            response, body = within(_TIMEOUTS_IN_ALL * self._settings.timeout + _BACKOFF, fetch)
        except (OSError, ValueError, HTTPError) as error:  # requests' own errors among them
            raise self._error(self._cause(error)) from None
        status = response.status_code
        if response.is_redirect:
            raise self._error(f"redirects to {response.headers['Location'].partition('?')[0].rpartition('@')[2]}")
        if status in _REMEDIES:
            raise self._error(f"answered HTTP {status}: {_REMEDIES[status]}")
        try:
            reply = msgspec.json.decode(body, type=_Reply)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            doubt = ": is this URL a login page, or another service?" if response.ok else ""
            raise self._error(f"answered HTTP {status}, and not with a query's result{doubt}") from None
        if reply.status != "success" or not reply.data:
            shown = query if len(query) <= 100 else f"...{query[-100:]}"  # a user's own matchers come last
            raise self._error(f"refused the query {shown} with HTTP {status}: {reply.error[:500]}")
        for warning in reply.warnings or ():
            if warning not in self._warned:
                self._warned = [warning, *self._warned[:100]]
                self._warn(f"Prometheus says: {warning[:500]}")
        return reply.data.result or []

    def _fetch(self, url: str, fields: dict[str, str]) -> tuple[requests.Response, bytearray]:
        settings, short, body = self._settings, len(fields["query"]) <= _LONGEST_GET, bytearray()
        with self._session.request(
            "GET" if short else "POST",
            url,
            params=fields if short else None,
            data=None if short else fields,
            auth=self._log_in,
            verify=settings.ca_file or True,
            timeout=settings.timeout,
            allow_redirects=False,
            stream=True,
        ) as response:
            deadline = time.monotonic() + settings.timeout
            while chunk := response.raw.read1(1 << 16, decode_content=True):  # returns however little has come
                body += chunk
                if len(body) > MAX_REPLY:
                    raise self._error(f"sent more than {MAX_REPLY >> 20} MiB in one reply")
                if time.monotonic() > deadline:
                    raise TimeoutError
        return response, body

    def _log_in(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        settings = self._settings
        if settings.username and settings.password_file:
            request.prepare_auth((settings.username.encode(), _secret(settings.password_file)))
        elif settings.bearer_token_file:
            request.headers["Authorization"] = f"Bearer {_secret(settings.bearer_token_file).decode('latin-1')}"
        return request

    def _cause(self, error: BaseException) -> str:
        untrusted = isinstance(error, requests.exceptions.SSLError)
        while deeper := error.__cause__ or error.__context__:
            error = deeper
        if isinstance(error, TimeoutError):
            return f"did not answer within {self._settings.timeout:g} s: try a longer --prometheus.timeout"
        remedy = ": check the scheme and --prometheus.ca-file" if untrusted else ""
        return f"cannot be reached: {getattr(error, 'strerror', None) or type(error).__name__}{remedy}"

    def _error(self, cause: str) -> PrometheusError:
        return PrometheusError(f"Prometheus at {self.url} {cause}")


def _secret(path: str) -> bytes:
    try:
        with Path(path).open("rb") as file:
            lines = file.read(1 << 16).strip().splitlines()
    except OSError as error:
        raise PrometheusError(f"{path}: {error.strerror}") from None
    if len(lines) != 1:
        raise PrometheusError(f"{path}: the file must hold the secret alone, on one line")
    return lines[0]
