"""The nodes that a job could go to."""

import re
from typing import NamedTuple

from loadvane.placement.room import Room

HOST_NAME = re.compile(r"[\w:][\w.:-]{0,252}", re.ASCII)  # a shell will split it, and ssh would take `-o...` for a flag


class Node(NamedTuple):
    name: str
    host: str  # to log in to
    room: Room
