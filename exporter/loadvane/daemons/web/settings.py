"""The web config file, in the format of Prometheus's exporter-toolkit.

A key that we don't implement, such as `cipher_suites`, is refused: ignoring it would be less safe than was asked.
"""

import re
from typing import Annotated, Literal

import msgspec

from loadvane.common.config import Duration, Section

TlsVersion = Literal["TLS12", "TLS13"]
HeaderName = Literal[
    "Content-Security-Policy",
    "Strict-Transport-Security",
    "X-Content-Type-Options",
    "X-Frame-Options",
    "X-XSS-Protection",
]


class TlsSettings(Section, frozen=True):
    cert: str = ""
    key: str = ""
    client_ca: str = ""
    cert_file: str = ""
    key_file: str = ""
    client_ca_file: str = ""
    client_auth_type: Literal["", "NoClientCert", "VerifyClientCertIfGiven", "RequireAndVerifyClientCert"] = ""
    client_allowed_sans: tuple[str, ...] = ()
    min_version: TlsVersion = "TLS12"
    max_version: TlsVersion = "TLS13"
    prefer_server_cipher_suites: bool = True  # the server always chooses, as in Go

    def __bool__(self) -> bool:
        """As in exporter-toolkit, a section that names no certificate, key or check of clients means plain HTTP."""
        own = self.cert, self.cert_file, self.key, self.key_file
        return any((*own, self.client_ca, self.client_ca_file, self.client_auth_type))

    def __post_init__(self) -> None:
        if self and not ((self.cert or self.cert_file) and (self.key or self.key_file)):
            raise ValueError("TLS needs both `cert_file` and `key_file` (or `cert` and `key`)")
        if self.min_version > self.max_version:
            raise ValueError("`min_version` is above `max_version`")
        verifies, has_ca = "Verify" in self.client_auth_type, bool(self.client_ca or self.client_ca_file)
        if verifies and not has_ca:
            raise ValueError("verifying clients needs `client_ca_file` (or `client_ca`)")
        if not verifies and (has_ca or self.client_allowed_sans):
            raise ValueError(
                "client certificates would go unchecked: set `client_auth_type: RequireAndVerifyClientCert`"
            )


class HttpSettings(Section, frozen=True):
    http2: bool = True  # only a permission: we speak HTTP/1.1
    headers: dict[HeaderName, Annotated[str, msgspec.Meta(pattern=r"^[ -~]*\Z")]] = msgspec.field(default_factory=dict)


class RateLimit(Section, frozen=True):
    interval: Duration = Duration(0)  # per request, once the burst is spent
    burst: Annotated[int, msgspec.Meta(ge=0)] = 0


class WebSettings(Section, frozen=True):
    tls_server_config: TlsSettings | None = None
    http_server_config: HttpSettings = HttpSettings()
    basic_auth_users: dict[str, str] = msgspec.field(default_factory=dict)
    rate_limit: RateLimit = RateLimit()

    def __post_init__(self) -> None:
        for name, hashed in self.basic_auth_users.items():
            if not re.fullmatch(r"\$2[aby]\$(0[4-9]|[12]\d|3[01])\$[./A-Za-z0-9]{53}", hashed):
                raise ValueError(
                    f"`basic_auth_users`: {name} needs a bcrypt hash: make one with `htpasswd -nBC 10 NAME`"
                )
