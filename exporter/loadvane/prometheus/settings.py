"""Where a Prometheus is, and how to log in. Apart from the client, so that the exporter need not import requests."""

from urllib.parse import urlsplit

import msgspec


class PrometheusSettings(msgspec.Struct, frozen=True):
    """Secrets are named by their files, which are read for each request, so that they can be rotated."""

    url: str
    bearer_token_file: str | None = None
    username: str | None = None
    password_file: str | None = None
    ca_file: str | None = None
    timeout: float = 30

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
        if not 0 < self.timeout <= 86_400:
            raise ValueError("--prometheus.timeout must be above 0, and at most 1d")
