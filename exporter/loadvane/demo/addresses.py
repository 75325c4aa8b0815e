"""The demo's ports are checked before it spends time on simulating."""

import socket

from loadvane.common.errors import InputError
from loadvane.daemons.web.server import parse_address

_LOOPBACK_FOR = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}


def claimable(address: str, flag: str) -> str:
    """Where a client on this machine will find what listens at `address`. InputError if nothing can listen there."""
    host, port = parse_address(address)
    if not port:
        raise InputError(f"the demo prints links to its ports, so {flag} needs one other than 0")
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except (OSError, TypeError) as error:  # TypeError: a name that cannot be encoded
        raise InputError(f"cannot listen on {address}: {error}. Choose another {flag}") from None
    host = _LOOPBACK_FOR.get(host, host)
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
