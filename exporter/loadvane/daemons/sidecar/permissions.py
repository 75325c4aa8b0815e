"""Which users could read all the logs that a history was learned from, going by modes and POSIX ACLs.

The permissions are stored in the history, since its jobs remain after their log is deleted.
"""

import errno
import os
import pwd
import struct
import time
import zlib
from collections.abc import Generator, Iterable, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

import msgspec

from loadvane.common.text import printable
from loadvane.jobs.history.job_history import JobHistory
from loadvane.jobs.sources.files import FileSource, logs_under
from loadvane.jobs.sources.rotation import copies_of
from loadvane.jobs.sources.source import Entry, JobSource, SavedPosition

READ, ENTER = 4, 1
_NAMED_USER, _OWNING_GROUP, _NAMED_GROUP = 2, 4, 8  # tags of an ACL's entries
_GROUPS_KEPT_SECONDS = 60

_KEY = "permissions of the logs"  # its key in the `positions` table
_MOST_FILES = 200  # for each log; those of further files are stored as if the files were gone
_CHECKED_BYTES = 4096


class Permission(msgspec.Struct, frozen=True, array_like=True):
    """As in acl(5): the entry for the user decides, else those for the user's groups, else `others`."""

    users: tuple[tuple[int, bool], ...]
    groups: tuple[tuple[int, bool], ...]
    others: bool

    def allows(self, uid: int | None) -> bool:
        """An unknown user is allowed only if all users are, and one with unknown groups only if all groups are."""
        for user, allowed in self.users:
            if user == uid:
                return allowed
        if uid is None and not all(allowed for _, allowed in self.users):
            return False
        groups = None if uid is None else _groups_of(uid, int(time.monotonic() / _GROUPS_KEPT_SECONDS))
        if groups is None:
            return self.others and all(allowed for _, allowed in self.groups)
        matches = [allowed for group, allowed in self.groups if group in groups]
        return any(matches) if matches else self.others


def permission(path: Path, needed: int) -> Permission:
    status = path.stat()

    def grants(bits: int) -> bool:
        return bits & needed == needed

    users, groups = [(status.st_uid, grants(status.st_mode >> 6))], []
    group_bits = status.st_mode >> 3  # with an ACL, these are its mask
    acl = _acl(path) if group_bits & 0o7 else []  # Linux ignores an ACL whose mask is empty
    for tag, bits, number in acl or [(_OWNING_GROUP, group_bits, 0)]:
        if tag == _NAMED_USER:
            users.append((number, grants(bits & group_bits)))
        elif tag in (_OWNING_GROUP, _NAMED_GROUP):
            groups.append((number if tag == _NAMED_GROUP else status.st_gid, grants(bits & group_bits)))
    return Permission(tuple(users), tuple(groups), grants(status.st_mode))


def _acl(path: Path) -> list[tuple[int, ...]]:
    try:
        return list(struct.iter_unpack("<HHI", os.getxattr(path, "system.posix_acl_access")[4:]))
    except OSError as error:
        if error.errno in (errno.ENODATA, errno.ENOTSUP):
            return []
        raise


@lru_cache(maxsize=1024)
def _groups_of(uid: int, _period: int) -> frozenset[int] | None:
    """Cached for one `_period`, since the user database may be a slow LDAP server."""
    try:
        account = pwd.getpwuid(uid)
    except KeyError:
        return None
    return frozenset(os.getgrouplist(account.pw_name, account.pw_gid))


class _PrivateFile(msgspec.Struct, array_like=True):
    size: int
    checksum: int  # of the bytes before `size`, since inodes are reused
    permissions: frozenset[Permission]  # its own and its folders', where they keep anyone out


class _SavedPermissions(msgspec.Struct):
    unknown: str = ""  # if set, the reason why permissions cannot tell who may see some of the jobs
    files: dict[str, dict[int, _PrivateFile]] = {}  # by log and inode; a chmod can still open these
    gone: frozenset[Permission] = frozenset()  # of files that were deleted, moved away or written over


_decode = msgspec.msgpack.Decoder(_SavedPermissions).decode


class LogPermissions:
    def __init__(self) -> None:
        self._record: _SavedPermissions | None = None
        self._saved: bytes | None = None
        self._required = "the history has not been read yet", frozenset[Permission]()

    def refusal(self, uid: int | None) -> str:
        """Why this user may not see the history, or nothing. None is any user at all."""
        unknown, permissions = self._required
        if unknown or all(one.allows(uid) for one in permissions):
            return unknown
        return "the history has jobs from a log that you could not read"

    def load(self, history: JobHistory, sources: Sequence[JobSource]) -> None:
        """Call this before adding any job to `history`."""
        saved = history.position(_KEY)
        if saved and saved == self._saved:
            return
        # After a damaged history is set aside, what was published from it is still served for a while.
        record = _decode(saved) if saved else self._record or _SavedPermissions()
        if not saved and history.size():
            record.unknown = "the history is from a release that did not record who could read its logs"
        for source in sources:
            if not isinstance(source, PermissionTrackingSource):
                record.unknown = f"the history has jobs from {source.name}, which may hide them from you"
        if (encoded := self._use(record)) != saved:
            with history.transaction():
                history.save_positions({_KEY: encoded})
        self._saved = encoded

    def update(self, log: Path, saved: SavedPosition) -> dict[str, bytes]:
        """Record the log's current permissions. Returns what must be saved with its jobs."""
        before = saved(_KEY)
        record = _decode(before) if before else _SavedPermissions()
        name = printable(str(log))
        earlier, files, gone = record.files.pop(name, {}), dict[int, _PrivateFile](), set(record.gone)
        for path, permissions in _files_of(log):
            if not permissions and not earlier:
                continue
            try:
                with path.open("rb") as file:
                    status = os.fstat(file.fileno())
                    known = earlier.get(status.st_ino)
                    if known and known.checksum == _checksum(file.fileno(), known.size):
                        del earlier[status.st_ino]
                    if permissions and len(files) < _MOST_FILES and status.st_ino not in files:
                        checksum = _checksum(file.fileno(), status.st_size)
                        files[status.st_ino] = _PrivateFile(status.st_size, checksum, permissions)
                        continue
            except PermissionError:
                continue  # no job comes from a file that we cannot read ourselves
            except OSError:
                pass
            gone |= permissions
        record.files[name] = files
        record.gone = frozenset(gone.union(*(file.permissions for file in earlier.values())))
        encoded = self._use(record)
        return {} if before and record == _decode(before) else {_KEY: encoded}

    def _use(self, record: _SavedPermissions) -> bytes:
        present = (file.permissions for files in record.files.values() for file in files.values())
        self._record, self._required = record, (record.unknown, record.gone.union(*present))
        return msgspec.msgpack.encode(record)


class PermissionTrackingSource(FileSource):
    """A log whose permissions are committed with its jobs."""

    def __init__(self, path: Path, permissions: LogPermissions) -> None:
        super().__init__(path)
        self._permissions, self._unsaved = permissions, dict[str, bytes]()

    def entries(self, saved: SavedPosition, now: float) -> Generator[Entry]:
        def update() -> None:
            self._unsaved |= self._permissions.update(self._path, lambda key: self._unsaved.get(key) or saved(key))

        update()
        entries = super().entries(saved, now)
        if first := next(entries, None):
            update()  # a file may have appeared between the first check and the listing
            yield first
            yield from entries

    def positions(self) -> dict[str, bytes]:
        unsaved, self._unsaved = self._unsaved, {}
        return super().positions() | unsaved


def _files_of(log: Path) -> Iterable[tuple[Path, frozenset[Permission]]]:
    """Each file that is followed, with the permissions on the way to it that keep anyone out."""
    top = Path(os.path.realpath(log))

    @cache
    def folder_permissions(folder: Path) -> frozenset[Permission]:
        # In a followed folder the files' names are not given, so a reader must be able to list them.
        own = _if_restrictive(permission(folder, READ | ENTER if folder.is_relative_to(top) else ENTER))
        return own if folder == folder.parent else own | folder_permissions(folder.parent)

    for path in logs_under(top) if log.is_dir() else [*copies_of(log), log]:
        with suppress(FileNotFoundError, PermissionError):
            real = Path(os.path.realpath(path)) if path.is_symlink() or not path.is_relative_to(top) else path
            if real.is_file():
                yield real, _if_restrictive(permission(real, READ)) | folder_permissions(real.parent)


def _if_restrictive(one: Permission) -> frozenset[Permission]:
    return frozenset() if one.allows(None) else frozenset({one})


def _checksum(descriptor: int, size: int) -> int:
    return zlib.crc32(os.pread(descriptor, min(size, _CHECKED_BYTES), max(size - _CHECKED_BYTES, 0)))
