"""The errors that users are meant to see."""


class InputError(Exception):
    """Bad input or settings. The message names the place, the cause and, where there is one, the remedy."""


class DamagedStateError(InputError):
    """What was stored makes no sense, and waiting will not mend it."""
