"""TLS, client certificates, passwords and the rate limit, from the web config file as it is now."""

import base64
import hashlib
import logging
import ssl
import tempfile
import threading
import time
from pathlib import Path

from loadvane.common.config import load_config
from loadvane.common.errors import InputError
from loadvane.daemons.web.settings import TlsSettings, WebSettings

log = logging.getLogger(__name__)

Stamp = tuple[int, int, int] | None  # differs once a file has changed

_VERSIONS = {"TLS12": ssl.TLSVersion.TLSv1_2, "TLS13": ssl.TLSVersion.TLSv1_3}
_VERIFY = {"RequireAndVerifyClientCert": ssl.CERT_REQUIRED, "VerifyClientCertIfGiven": ssl.CERT_OPTIONAL}
_REMEMBERED_LOGINS = 100
_BCRYPT_BYTES = 72  # all that bcrypt looks at


class RateLimiter:
    """Lets `burst` requests through at once, and one per `interval` after that."""

    def __init__(self, interval: float, burst: int) -> None:
        self._interval, self._slack = interval, interval * max(burst - 1, 0)
        self._full_at = 0.0

    def admits(self) -> bool:
        now = time.monotonic()
        if self._full_at - now > self._slack:
            return False
        self._full_at = max(self._full_at, now) + self._interval
        return True


class WebSecurity:
    """One reading of the web config and the certificates that it names."""

    def __init__(self, path: Path | None, stamps: dict[Path, Stamp] | None = None) -> None:
        """`stamps` is given one for each file that is needed, even if the reading then fails."""
        self._path, self._stamps = path, {} if stamps is None else stamps
        self._stamps |= {path: _stamp(path)} if path else {}
        self.settings = load_config(path, WebSettings) if path else WebSettings()
        self.tls = None
        if path and (tls := self.settings.tls_server_config):
            files = [path.parent / name for name in (tls.cert_file, tls.key_file, tls.client_ca_file) if name]
            self._stamps |= {file: _stamp(file) for file in files}
            self.tls = _tls_context(tls, path)
        self.rate = RateLimiter(self.settings.rate_limit.interval, self.settings.rate_limit.burst)
        self._good_logins: set[bytes] = set()
        self._one_check_at_a_time = threading.Lock()

    @property
    def authenticates(self) -> bool:
        """Whether every client must prove who it is."""
        return bool(self.settings.basic_auth_users or (self.tls and self.tls.verify_mode == ssl.CERT_REQUIRED))

    def current(self) -> "WebSecurity":
        """A new instance if the files have changed and are valid, so that certificates renew without a restart."""
        stamps = {path: _stamp(path) for path in self._stamps}
        if stamps == self._stamps:
            return self
        self._stamps, needed = stamps, dict[Path, Stamp]()
        try:
            renewed = WebSecurity(self._path, needed)
            # An editor may leave the file empty for a moment, and that must not turn security off.
            if (self.tls and not renewed.tls) or (self.authenticates and not renewed.authenticates):
                raise InputError(f"{self._path}: turning TLS or authentication off takes a restart")
        except (InputError, OSError) as error:
            log.error("keeping the old web config: %s", error)
            self._stamps = stamps | needed  # a certificate may arrive after the config that names it
            return self
        log.info("web config reloaded")
        return renewed

    def accepts_certificate(self, connection: ssl.SSLSocket) -> bool:
        tls = self.settings.tls_server_config
        if not tls or not tls.client_allowed_sans:
            return True
        names = (connection.getpeercert() or {}).get("subjectAltName", ())
        return any(name[1] in tls.client_allowed_sans for name in names)

    def accepts_login(self, authorization: str) -> bool:
        if not (users := self.settings.basic_auth_users):
            return True
        fingerprint = hashlib.sha256(authorization.encode()).digest()
        if fingerprint in self._good_logins:  # bcrypt would cost a hundred scrapes' CPU
            return True
        import bcrypt

        scheme, _, encoded = authorization.partition(" ")
        if scheme.lower() != "basic":
            return False
        try:
            name, _, password = base64.b64decode(encoded).partition(b":")
            known = users.get(name.decode())
            with self._one_check_at_a_time:
                # An unknown name takes as long as a known one.
                matches = bcrypt.checkpw(password[:_BCRYPT_BYTES], (known or next(iter(users.values()))).encode())
        except ValueError:
            return False
        if known and matches and len(self._good_logins) < _REMEMBERED_LOGINS:
            self._good_logins.add(fingerprint)
        return bool(known) and matches


def _stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns, status.st_size


def _tls_context(tls: TlsSettings, config: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version, context.maximum_version = _VERSIONS[tls.min_version], _VERSIONS[tls.max_version]
    context.verify_mode = _VERIFY.get(tls.client_auth_type, ssl.CERT_NONE)

    def pem(key: str, holds: str) -> bytes:
        """The inline text or the file of a setting. OpenSSL's own errors would not say which is at fault."""
        name = getattr(tls, f"{key}_file")
        place = f"{config}: `{key}_file`: {config.parent / name}" if name else f"{config}: `{key}`"
        try:
            content: bytes = (config.parent / name).read_bytes() if name else getattr(tls, key).encode()
        except (OSError, ValueError) as error:
            raise InputError(f"{place}: {getattr(error, 'strerror', error)}") from None
        if f"{holds}-----".encode() not in content:
            raise InputError(f"{place} holds no {holds.lower()} in PEM format")
        return content

    def refuse_passphrase() -> str:
        raise InputError(f"{config}: the key has a passphrase: remove it with `openssl pkey -in KEY -out NEW_KEY`")

    own = pem("cert", "CERTIFICATE") + b"\n" + pem("key", "PRIVATE KEY")
    try:
        if tls.cert_file and tls.key_file:
            context.load_cert_chain(config.parent / tls.cert_file, config.parent / tls.key_file, refuse_passphrase)
        else:
            with tempfile.NamedTemporaryFile(buffering=0) as chain:  # OpenSSL takes keys only from files
                chain.write(own)
                context.load_cert_chain(chain.name, password=refuse_passphrase)
        if context.verify_mode != ssl.CERT_NONE:
            context.load_verify_locations(cadata=pem("client_ca", "CERTIFICATE").decode("ascii", "ignore"))
    except (OSError, ValueError) as error:
        files = ", ".join(name for name in (tls.cert_file, tls.key_file, tls.client_ca_file) if name) or "inline"
        cause = "the key is not this certificate's" if "MISMATCH" in str(error) else error
        raise InputError(f"{config}: cannot load the PEM certificates and their key ({files}): {cause}") from None
    return context
