"""Where a Prometheus is, and how to log in. Apart from the client, so that the exporter need not import requests."""

import re
from urllib.parse import urlsplit

import msgspec

from loadvane.common.units import DAY

REPLICA_LABELS = ("prometheus_replica", "replica", "__replica__")
_HEADER = re.compile(r"([\w.-]+) *[:=] *(\S.*?) *", re.ASCII)
_OWN_HEADERS = {"content-length", "content-type", "transfer-encoding"}


def split_header(text: str) -> tuple[str, str]:
    """`Name: value` or `Name=value`. The error does not repeat the text, which may be a secret."""
    if not (match := _HEADER.fullmatch(text)) or not text.isprintable():
        raise ValueError("write --prometheus.header like 'X-Scope-OrgID: team', and .header-file like X-Api-Key=FILE")
    return match[1], match[2]


class PrometheusSettings(msgspec.Struct, frozen=True):
    """Secrets are named by their files, which are read for each request, so that they can be rotated."""

    url: str
    bearer_token_file: str | None = None
    username: str | None = None
    password_file: str | None = None
    ca_file: str | None = None
    timeout: float = 30
    header: tuple[str, ...] = ()
    header_file: tuple[str, ...] = ()
    cert_file: str | None = None
    key_file: str | None = None
    replica_label: tuple[str, ...] = REPLICA_LABELS
    allow_partial: bool = False

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            sound = False
        if "@" in self.url:
            raise ValueError("a URL shows in process lists: log in with --prometheus.username and .password-file")
        if not sound or parts.query or parts.fragment:
            raise ValueError("write --prometheus.url like http://prometheus:9090")
        if bool(self.username) != bool(self.password_file):
            raise ValueError("--prometheus.username and --prometheus.password-file go together")
        if self.username and self.bearer_token_file:
            raise ValueError("give either --prometheus.bearer-token-file or --prometheus.username")
        if not 0 < self.timeout <= DAY:
            raise ValueError("--prometheus.timeout must be above 0, and at most 1d")
        if self.key_file and not self.cert_file:
            raise ValueError("--prometheus.key-file needs --prometheus.cert-file")
        if self.cert_file and parts.scheme != "https":
            raise ValueError("--prometheus.cert-file needs an https URL")
        names = [split_header(text)[0].lower() for text in (*self.header, *self.header_file)]
        names += ["authorization"] if self.username or self.bearer_token_file else []
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"the header {name} is given twice")
            if name in _OWN_HEADERS:
                raise ValueError(f"the header {name} cannot be set")
