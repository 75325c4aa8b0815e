"""A host's identity in Prometheus."""

import re
from typing import NamedTuple


class Missing(NamedTuple):
    name: str
    cause: str


def host_of(address: str) -> str:
    """Without the port, and without the brackets of an IPv6 address."""
    match = re.fullmatch(r"\[(.*)\](?::\d+)?|([^:]*):\d+", address)
    return (match[1] or match[2] or "") if match else address
