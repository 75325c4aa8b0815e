"""Which users a file's mode and POSIX ACL let in, worked out for users other than ourselves."""

import errno
import os
import pwd
import struct
import time
from functools import lru_cache
from pathlib import Path

import msgspec

READ, ENTER = 4, 1
_NAMED_USER, _OWNING_GROUP, _NAMED_GROUP = 2, 4, 8  # tags of an ACL's entries
_GROUPS_KEPT_SECONDS = 60


class Permission(msgspec.Struct, frozen=True, array_like=True):
    """As in acl(5): the entry for the user decides, else those for the user's groups, else `others`."""

    users: tuple[tuple[int, bool], ...]
    groups: tuple[tuple[int, bool], ...]
    others: bool

    def allows(self, uid: int | None) -> bool:
        """A user who is unknown, or whose groups are, must be allowed whoever they might be."""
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
    """Kept for a while, since the user database may be an LDAP server."""
    try:
        account = pwd.getpwuid(uid)
    except KeyError:
        return None
    return frozenset(os.getgrouplist(account.pw_name, account.pw_gid))
