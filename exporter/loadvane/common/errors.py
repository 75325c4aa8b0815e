"""Errors and warnings that are shown to users, without a traceback."""

from collections.abc import Callable

Warn = Callable[[str], None]


class InputError(Exception):
    """Bad input or settings. The message names the place, the cause and, where there is one, the remedy."""


class DamagedStateError(InputError):
    """A stored file is corrupt, so trying again will not help."""
