"""Arguments as keyed hashes: equal ones stay equal, and their text, which may hold secrets, is never stored."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from loadvane.jobs.measure.log import locked

KEY_FILE = "arguments.key"
_KEY_BYTES = 32


def hashed(arguments: Iterable[str], state_dir: Path) -> tuple[str, ...]:
    key = _private_key(state_dir / KEY_FILE)
    return tuple(hashlib.blake2b(os.fsencode(argument), key=key, digest_size=8).hexdigest() for argument in arguments)


def _private_key(path: Path) -> bytes:
    if path.exists() and len(key := path.read_bytes()) >= _KEY_BYTES:  # a batch node's home may be read-only
        return key[:_KEY_BYTES]
    with locked(path) as file:
        key = file.read(_KEY_BYTES)
        missing = os.urandom(_KEY_BYTES - len(key))
        file.write(missing)
    return key + missing
