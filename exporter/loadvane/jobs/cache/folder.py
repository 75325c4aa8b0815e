"""The cache's files. Each is replaced whole and has a checksum, so there are no locks, and damage is only a miss."""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from zlib import crc32

import msgspec
import numpy as np
from cramjam import DecompressionError, snappy

import loadvane
from loadvane.common.units import DAY, MIB

MAX_BYTES, MAX_AGE = 256 * MIB, 7 * DAY  # of one kind of entry, and since an entry's last use


def digest(content: bytes) -> bytes:
    return sha256(content).digest()[:16]


class CacheFolder:
    """If its folder cannot be made, or is another user's, it finds nothing and keeps nothing."""

    def __init__(self, kind: str, max_entries: int) -> None:
        self._max_entries, self._folder = max_entries, None
        with suppress(OSError, RuntimeError):  # RuntimeError: a user id without a home
            root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "loadvane")
            for folder in root, root / kind:
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                if {folder.stat().st_uid, folder.lstat().st_uid} != {os.geteuid()}:  # nor through another's link
                    return
            self._folder = folder

    @property
    def usable(self) -> bool:
        return self._folder is not None

    def load(self, key: object) -> memoryview | None:
        if self._folder is None:
            return None
        with suppress(OSError, DecompressionError), (self._folder / _name(key)).open("rb") as file:
            if os.fstat(file.fileno()).st_uid == os.geteuid() and file.read(len(_environment())) == _environment():
                with suppress(OSError):
                    os.utime(file.fileno())
                return _unpacked(np.fromfile(file, np.uint8).data)
        return None

    def save(self, key: object, content: bytes) -> None:
        if self._folder is None:
            return
        with suppress(OSError), _draft(self._folder) as draft:
            packed = _packed(content)
            with draft.open("wb") as file:
                file.writelines([_environment(), crc32(packed).to_bytes(4), packed])
            draft.replace(self._folder / _name(key))

    def delete(self, key: object) -> None:
        if self._folder is not None:
            with suppress(OSError):
                (self._folder / _name(key)).unlink()

    def prune(self) -> None:
        """Delete the entries that were used longest ago, down to the limits, and drafts that a crash left."""
        if self._folder is None:
            return
        with suppress(OSError):  # another command may be pruning too
            files = sorted(((path.stat(), path) for path in self._folder.iterdir()), key=lambda one: -one[0].st_mtime)
            size = 0
            for count, (status, path) in enumerate(files, 1):
                size += status.st_size
                if size > MAX_BYTES or count > self._max_entries or status.st_mtime < time.time() - MAX_AGE:
                    path.unlink(missing_ok=True)


@contextmanager
def _draft(folder: Path) -> Iterator[Path]:
    """A new file that only this user can read."""
    handle, name = tempfile.mkstemp(dir=folder)
    os.close(handle)
    try:
        yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)


def _buffer(size: int) -> memoryview:
    """A numpy array gets huge pages. To fill small ones would take as long as the packing or unpacking."""
    return np.empty(size, np.uint8).data


def _packed(content: bytes) -> memoryview:
    room = _buffer(snappy.compress_raw_max_len(content))
    return room[: snappy.compress_raw_into(content, room)]


def _unpacked(content: memoryview) -> memoryview:
    if crc32(packed := content[4:]).to_bytes(4) != content[:4]:
        raise DecompressionError
    snappy.decompress_raw_into(packed, whole := _buffer(snappy.decompress_raw_len(packed)))
    return whole


def _name(key: object) -> str:
    return digest(ascii(key).encode()).hex()


@cache
def _environment() -> bytes:
    """All else that an entry depends on: our code and model, the libraries, and the zone that dates are read in."""
    package = Path(loadvane.__file__).parent
    # The files themselves, since all installs from git between two releases have one version.
    files = sorted(
        path for part in ("common", "jobs") for path in (package / part).rglob("*.*") if path.suffix != ".pyc"
    )
    zone = time.tzname, [time.localtime(moment).tm_gmtoff for moment in range(0, 2**31, 7 * DAY)]
    versions = loadvane.__version__, sys.version, np.__version__, msgspec.__version__
    return digest(repr((versions, zone)).encode() + b"".join(path.read_bytes() for path in files))
