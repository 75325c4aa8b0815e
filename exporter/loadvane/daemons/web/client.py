"""Who sent a request: whether it logged in, the name it asked for, and which user of this machine it is."""

import socket
import ssl
import struct
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path
from urllib.parse import urlsplit

_MAPPED = bytes(10) + b"\xff\xff"  # how an IPv6 socket writes an IPv4 address
_UID, _INODE = 7, 9  # columns of /proc/net/tcp


class Peer:
    """The other end of a TCP connection."""

    def __init__(self, connection: socket.socket) -> None:
        self._theirs, self._ours = connection.getpeername()[:2], connection.getsockname()[:2]
        self._connection = connection
        self.on_loopback = _address(self._ours[0]).is_loopback

    @cached_property
    def has_certificate(self) -> bool:
        """One that was verified in the handshake."""
        return isinstance(self._connection, ssl.SSLSocket) and bool(self._connection.getpeercert())

    @cached_property
    def uid(self) -> int | None:
        """Who opened the client's socket. None if it is on another machine or in another container, or is closed."""
        for table, width in ("tcp", 4), ("tcp6", 16):
            if width == 4 and _address(self._theirs[0]).version == 6:
                continue
            ends = b": %b %b " % (_as_in_proc(self._theirs, width), _as_in_proc(self._ours, width))
            with suppress(OSError), Path("/proc/net", table).open("rb") as rows:
                for columns in (row.split() for row in rows if ends in row):
                    if int(columns[_INODE]):  # a closed socket has none, and may be listed as root's
                        return int(columns[_UID])
        return None


@dataclass(frozen=True)
class Client:
    peer: Peer
    authenticated: bool
    foreign_host: bool  # it asked for a name that is not ours, as a web page does after DNS rebinding


def is_foreign(host_header: str, own_names: Collection[str]) -> bool:
    """An address is never foreign, since no DNS server had a say in it. A client that sends no Host is no browser."""
    name = host_header
    with suppress(ValueError):
        name = (urlsplit(f"//{host_header}").hostname or host_header).removesuffix(".")
        ip_address(name)
        return False
    return bool(name) and name != "localhost" and not name.endswith(".localhost") and name not in own_names


def _address(text: str) -> IPv4Address | IPv6Address:
    address = ip_address(text)
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


def _as_in_proc(end: tuple[str, int], width: int) -> bytes:
    """The kernel prints an address as 32-bit words in the machine's byte order."""
    host, port = end
    packed = (_MAPPED + _address(host).packed)[-width:]
    return b"".join(b"%08X" % word for (word,) in struct.iter_unpack("=I", packed)) + b":%04X" % port
