"""A client for Prometheus's query API."""

import base64
import math
import re
import ssl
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
from loadvane.common.text import printable
from loadvane.prometheus.promql import Labels
from loadvane.prometheus.replicas import Deduplicator
from loadvane.prometheus.settings import PrometheusSettings, split_header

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
    401: "log in with --prometheus.bearer-token-file, or --prometheus.username and --prometheus.password-file, "
    "or name a tenant with --prometheus.header 'X-Scope-OrgID: NAME'",
    403: "these credentials may not query it",
    404: "give the URL up to, but without, /api/v1",
}
# The PromQL engine's remarks on a query. Other warnings come from the storage: a store or a remote read has failed.
_HARMLESS_WARNING = re.compile(r"PromQL (info|warning)|\d+ more (\w+ )?annotations omitted")
# Thanos says this of times before its retention. Of the last hour, it means that the stores are down.
_NO_STORES, _RECENT = "No StoreAPIs matched", 3600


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
    result: list[_Entry | float | str] | None = None

    def entries(self) -> list[_Entry]:
        """A scalar comes as a bare time and value, and counts as one series without labels."""
        match self.result:
            case [float(at), str(value)]:
                return [_Entry(value=(at, value))]
        return [entry for entry in self.result or () if isinstance(entry, _Entry)]


class _Reply(msgspec.Struct):
    status: str
    data: _Data | None = None
    error: str = ""
    warnings: list[str] | None = None
    partial: bool = msgspec.field(default=False, name="isPartial")  # VictoriaMetrics


class Prometheus:
    """Copies of a series come back as one, without replica labels. A partial reply is an error.

    `warn` is called once with each distinct warning.
    """

    def __init__(self, settings: PrometheusSettings, warn: Callable[[str], None], use_proxy: bool = True) -> None:
        self._settings, self._warn = settings, warn
        self.replica_labels = settings.replica_label
        self._deduplicator = Deduplicator(settings.replica_label)
        self._secrets: list[str] = []  # of the latest request
        self.url = settings.url.rstrip("/")
        self._warned: list[str] = []
        self._session = requests.Session()
        self._session.trust_env = use_proxy
        self._session.mount(self.url, HTTPAdapter(max_retries=_RETRY))

    def instant(self, query: str, at: float | None = None) -> list[Point]:
        """For a query that gives an instant vector or a scalar. Values may be NaN or infinite."""
        points = self.instant_copies(query, at)
        return [
            Point(labels, next((points[i].value for i in copies if not math.isnan(points[i].value)), math.nan))
            for labels, copies in self._deduplicator.groups(query, [point.labels for point in points])
        ]

    def samples(self, query: str, at: float | None = None) -> list[Series]:
        """For a query that gives a range vector, such as `up[5m]`: the samples as the fullest copy scraped them."""
        found = [self._series(entry) for entry in self._ask("query", query, time=at)]
        return [
            max((found[i] for i in copies), key=lambda copy: len(copy.times))._replace(labels=labels)
            for labels, copies in self._deduplicator.groups(query, [series.labels for series in found])
        ]

    def range(self, query: str, start: float, end: float, step: float) -> list[Series]:
        """The query at `start`, and at each step up to `end`. One copy's gaps are filled from the others."""
        found = self.range_copies(query, start, end, step)
        return [
            _merged(labels, [found[i] for i in copies])
            for labels, copies in self._deduplicator.groups(query, [series.labels for series in found])
        ]

    def instant_copies(self, query: str, at: float | None = None) -> list[Point]:
        """As `instant`, with each copy apart: for callers that must take several series from the same scrape."""
        entries = self._ask("query", query, time=at)
        return [Point(entry.metric, self._number(entry.value[1])) for entry in entries if entry.value]

    def range_copies(self, query: str, start: float, end: float, step: float) -> list[Series]:
        """As `range`, with each copy apart."""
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

    def warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned = [message, *self._warned[:100]]
            self._warn(message)

    def _series(self, entry: _Entry) -> Series:
        times, values = [at for at, _ in entry.values], [self._number(text) for _, text in entry.values]
        return Series(entry.metric, np.array(times), np.array(values))

    def _number(self, text: str) -> float:
        try:
            return float(text)
        except ValueError:
            raise self._error(f"sent {self._quote(text)[:40]!r} as a number") from None

    def _ask(self, endpoint: str, query: str, **times: float | None) -> list[_Entry]:
        fields = {"query": query, **{name: f"{value:.3f}" for name, value in times.items() if value is not None}}
        try:
            fetch = partial(self._fetch, f"{self.url}/api/v1/{endpoint}", fields)
            response, body = within(_TIMEOUTS_IN_ALL * self._settings.timeout + _BACKOFF, fetch)
        except (OSError, ValueError, HTTPError) as error:  # requests' own errors among them
            raise self._error(self._cause(error)) from None
        status = response.status_code
        if response.is_redirect:
            target = response.headers["Location"].partition("?")[0].rpartition("@")[2]
            raise self._error(f"redirects to {self._quote(target)}")
        try:
            reply = msgspec.json.decode(body, type=_Reply)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            reply = None
        if reply is None and response.ok:
            doubt = "is this URL a login page, or another service?"
            raise self._error(f"answered HTTP {status}, and not with a query's result: {doubt}")
        if reply is None or status in _REMEDIES:
            text = reply.error if reply and reply.error else _page_text(body)
            reason = f" ({self._quote(text)})" if text else ""
            raise self._error(
                f"answered HTTP {status}{reason}" + (f": {_REMEDIES[status]}" if status in _REMEDIES else "")
            )
        if reply.status != "success" or not reply.data:
            shown = query if len(query) <= 100 else f"...{query[-100:]}"  # a user's own matchers come last
            raise self._error(f"refused the query {shown} with HTTP {status}: {self._quote(reply.error)}")
        warnings = [
            *(reply.warnings or ()),
            *(["isPartial: some storage nodes did not answer"] if reply.partial else []),
        ]
        past = (times.get("end") or times.get("time") or math.inf) < time.time() - _RECENT
        for warning in warnings:
            if warning.startswith(_NO_STORES) and past and not reply.data.result:
                continue
            if not _HARMLESS_WARNING.match(warning) and not self._settings.allow_partial:
                remedy = "--prometheus.allow-partial accepts such replies"
                raise self._error(f"sent a partial reply ({self._quote(warning)}): {remedy}")
            self.warn_once(f"Prometheus says: {self._quote(warning)}")
        return reply.data.entries()

    def _fetch(self, url: str, fields: dict[str, str]) -> tuple[requests.Response, bytearray]:
        settings, short, body = self._settings, len(fields["query"]) <= _LONGEST_GET, bytearray()
        with self._session.request(
            "GET" if short else "POST",
            url,
            params=fields if short else None,
            data=None if short else fields,
            auth=self._log_in,
            verify=settings.ca_file or True,
            cert=(settings.cert_file, settings.key_file or settings.cert_file) if settings.cert_file else None,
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
        headers = {name: value.encode() for name, value in map(split_header, settings.header)}
        headers |= {name: _secret(path) for name, path in map(split_header, settings.header_file)}
        secrets = []
        if settings.username and settings.password_file:
            secrets.append(_secret(settings.password_file))
            headers["Authorization"] = b"Basic " + base64.b64encode(settings.username.encode() + b":" + secrets[0])
        elif settings.bearer_token_file:
            headers["Authorization"] = b"Bearer " + _secret(settings.bearer_token_file)
        secrets += [part for value in headers.values() for part in (value, value.rpartition(b" ")[2])]
        self._secrets = [secret.decode(errors="replace") for secret in secrets]
        request.headers.update({name: value.decode("latin-1") for name, value in headers.items()})
        return request

    def _quote(self, text: str) -> str:
        """The server's text on one short line, without any secret that it repeats."""
        for secret in sorted(self._secrets, key=len, reverse=True):
            # A tenant's short name is also a part of many words.
            text = re.sub(re.escape(secret) if len(secret) >= 8 else rf"(?<!\w){re.escape(secret)}(?!\w)", "***", text)
        return printable(" ".join(text[:2000].split())[:500])

    def _cause(self, error: BaseException) -> str:
        settings, in_tls = self._settings, isinstance(error, requests.exceptions.SSLError)
        if settings.cert_file:
            try:
                ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_cert_chain(settings.cert_file, settings.key_file, "")
            except OSError as fault:
                files = " and ".join(filter(None, (settings.cert_file, settings.key_file)))
                wanted = "a certificate and its key, in PEM format and without a passphrase"
                return f"was not asked: {files} must hold {wanted} ({fault.strerror})"
        while deeper := error.__cause__ or error.__context__:
            error = deeper
        if isinstance(error, TimeoutError):
            return f"did not answer within {settings.timeout:g} s: try a longer --prometheus.timeout"
        remedy = ": check the scheme, --prometheus.ca-file and --prometheus.cert-file" if in_tls else ""
        return f"cannot be reached: {getattr(error, 'strerror', None) or type(error).__name__}{remedy}"

    def _error(self, cause: str) -> PrometheusError:
        return PrometheusError(f"Prometheus at {self.url} {cause}")


def _merged(labels: Labels, copies: list[Series]) -> Series:
    """At each time, the value of the first copy that has a number."""
    if len(copies) == 1:
        return copies[0]._replace(labels=labels)
    times, values = np.concatenate([copy.times for copy in copies]), np.concatenate([copy.values for copy in copies])
    order = np.argsort(np.isnan(values), kind="stable")
    times, first = np.unique(times[order], return_index=True)
    return Series(labels, times, values[order][first])


def _page_text(body: bytearray) -> str:
    """What a gateway or a proxy said: its plain text, or the title of its HTML page."""
    text = body.decode(errors="replace").strip()
    if not text.startswith("<"):
        return text
    return title[1] if (title := re.search(r"<title>([^<]*)<", text, re.IGNORECASE)) else ""


def _secret(path: str) -> bytes:
    try:
        with Path(path).open("rb") as file:
            lines = file.read(1 << 16).strip().splitlines()
    except OSError as error:
        raise PrometheusError(f"{path}: {error.strerror}") from None
    if len(lines) != 1:
        raise PrometheusError(f"{path}: the file must hold the secret alone, on one line")
    return lines[0]
