"""The nodes that a job could go to, and those that had to be left out."""

import re
from typing import NamedTuple

from loadvane.placement.room import Room

HOST_NAME = re.compile(r"[\w:][\w.:-]{0,252}", re.ASCII)  # a shell will split it, and ssh would take `-o...` for a flag


class Node(NamedTuple):
    name: str
    host: str  # to log in to
    room: Room


class Missing(NamedTuple):
    name: str
    cause: str


def host_of(address: str) -> str:
    """Without the port, and without the brackets of an IPv6 address."""
    match = re.fullmatch(r"\[(.*)\](?::\d+)?|([^:]*):\d+", address)
    return (match[1] or match[2] or "") if match else address
