"""This machine's users."""

import pwd


def user_name(uid: int) -> str:
    """The number itself if it has no name, as often in a container."""
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)
