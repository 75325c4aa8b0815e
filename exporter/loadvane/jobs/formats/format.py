"""What a log format provides."""

from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import ClassVar

import msgspec

from loadvane.jobs.record import Job


class Format:
    """A parser for one log. It gets lines without their line ends, and no blank ones."""

    name: ClassVar[str]
    from_scheduler = True  # its applications are a scheduler's job names
    one_document = False  # its records are not on lines of their own: see `records_in`

    def __init__(self, head: Sequence[str], path: PurePath) -> None:
        self.path = path
        self.header = ""  # the last line that changed how records are read; parsed again when reading resumes

    @classmethod
    def recognises(cls, head: Sequence[str]) -> bool:
        """Whether a log that starts so is of this format. A near miss raises ValueError, with the remedy."""
        raise NotImplementedError

    def unfinished(self, record: Sequence[str]) -> bool:
        """Whether these lines may be only the start of a record."""
        return False

    def continues(self, record: Sequence[str], line: str) -> bool:
        """Whether `line` belongs to an unfinished record."""
        return True

    def records_in(self, document: bytearray) -> Iterable[msgspec.Raw | ValueError]:
        """Those of a whole file. What it says of its own faults is yielded as such."""
        raise NotImplementedError

    def parse(self, record: Sequence[str]) -> Iterable[Job | ValueError]:
        """The finished jobs in a record. A bad record raises ValueError; a bad part of one is yielded as such."""
        raise NotImplementedError
