"""Finding a log's rotated copies."""

import contextlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

from loadvane.jobs.sources.cursor import FileCursor

# What logrotate and similar tools add to a name: `.1`, `.2.gz`, `-20240131`, `.old`.
_ROTATION = re.compile(r"(\.\d{1,3}|[.-]\d{4}-?\d\d-?\d\d[\d_-]*|\.old)?(\.gz)?$")


def copies_of(log: Path, cursors: Iterable[FileCursor] = ()) -> list[Path]:
    """The files beside it that are named as its copies, or that `cursors` show it to have been renamed to."""
    renamed = {cursor.inode: cursor for cursor in cursors if not has_inode(log, cursor.inode)}
    with os.scandir(log.parent) as neighbours:
        found = [entry for entry in neighbours if _is_copy(entry.name, log.name) or _is_renamed(entry, renamed)]
    return [Path(entry.path) for entry in found if entry.is_file()]


def by_log(files: Iterable[Path]) -> list[tuple[Path, list[Path]]]:
    """Each log with those of the files that are it or its copies, the oldest log first."""
    logs = defaultdict(list)
    for path in files:
        logs[path.with_name(_ROTATION.sub("", path.name, count=1) or path.name)].append(path)
    return sorted(logs.items(), key=lambda pair: _modified(pair[1][0]))


def in_order(log: Path, files: Iterable[Path]) -> list[Path]:
    return sorted(files, key=lambda path: (path == log, _modified(path)))


def reopenable(file: BinaryIO) -> Path:
    """A path to this open file that works even if the file is renamed or deleted."""
    return Path(f"/dev/fd/{file.fileno()}")


def has_inode(path: Path, inode: int) -> bool:
    with contextlib.suppress(FileNotFoundError):
        return path.stat().st_ino == inode
    return False


def _is_copy(name: str, log_name: str) -> bool:
    return name != log_name and name.startswith(log_name) and bool(_ROTATION.fullmatch(name, len(log_name)))


def _is_renamed(entry: os.DirEntry[str], cursors: dict[int, FileCursor]) -> bool:
    with contextlib.suppress(OSError):
        return entry.inode() in cursors and entry.is_file() and cursors[entry.inode()].matches_start(Path(entry.path))
    return False


def _modified(path: Path) -> int:
    with contextlib.suppress(OSError):
        return path.stat().st_mtime_ns
    return 0
