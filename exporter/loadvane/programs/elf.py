"""The parts of an executable that tell what it does. Files are only ever read."""

import stat
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

MAX_SECTION_BYTES = 8 * 2**20
MAX_FILE_BYTES = 64 * 2**20
_MAX_SECTIONS = 1000
_MAX_NAME_BYTES = 256
_SYMBOL_NAME_AND_SECTION = {32: "I10xH", 64: "I2xH16x"}  # Elf32_Sym and Elf64_Sym


class Unreadable(Exception):  # noqa: N818
    """The file gives nothing to go on. The message is the reason, to follow the file's name."""


class StringSections(NamedTuple):
    """The first MAX_SECTION_BYTES of each string section, and the symbols that come from shared libraries."""

    dynstr: bytes
    rodata: bytes
    imports: frozenset[bytes]


def files_in(paths: Iterable[Path]) -> list[Path]:
    """The paths, with each folder replaced by the files in it, at any depth."""
    found = (sorted(path.rglob("*")) if path.is_dir() else [path] for path in paths)
    return [path for entries in found for path in entries if not path.is_dir()]


def read_whole(path: Path) -> bytes:
    with _opened(path) as file:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise Unreadable(f"larger than {MAX_FILE_BYTES >> 20} MiB, the limit for comparing whole files")
        return file.read()


def read_strings(path: Path) -> StringSections:
    with _opened(path) as file:
        head = file.read(1024)
        if head.startswith(b"#!"):
            raise Unreadable("a script: its work is done by other programs")
        if not head.startswith(b"\x7fELF"):
            raise Unreadable("not an ELF executable")
        if b"UPX!" in head:
            raise Unreadable("packed with UPX: unpack a copy with `upx -d`")
        try:
            return _parse(file, path.stat().st_size)
        except (Unreadable, OSError):
            raise
        except Exception as error:  # pyelftools raises whatever its parsers run into
            raise Unreadable("a truncated or damaged ELF file") from error


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):  # opening a pipe would wait for ever
            raise Unreadable("not a regular file")
        if not status.st_size:
            raise Unreadable("an empty file")
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise Unreadable(f"can't be read: {error.strerror}") from error


def _parse(file: BinaryIO, file_size: int) -> StringSections:
    elf = ELFFile(file)
    if elf["e_type"] not in ("ET_EXEC", "ET_DYN"):
        raise Unreadable("an object or core file, not a program")
    if not elf["e_shoff"]:
        raise Unreadable("packed, or stripped of its section table")
    if elf.num_sections() > _MAX_SECTIONS or elf["e_shoff"] + elf["e_shnum"] * elf["e_shentsize"] > file_size:
        raise ELFError("the section table doesn't fit")
    sections = {section.name: section for section in elf.iter_sections() if section["sh_type"] != "SHT_NOBITS"}

    def read(name: str) -> bytes:
        if (section := sections.get(name)) is None:
            return b""
        if section["sh_offset"] + section["sh_size"] > file_size:
            raise ELFError(f"{name} doesn't fit")
        file.seek(section["sh_offset"])
        return file.read(min(section["sh_size"], MAX_SECTION_BYTES))

    dynstr, rodata = read(".dynstr"), read(".rodata")
    if not dynstr and not rodata:
        raise Unreadable("has no string sections")
    # pyelftools would take seconds over a large program's symbols.
    layout = struct.Struct(("<" if elf.little_endian else ">") + _SYMBOL_NAME_AND_SECTION[elf.elfclass])
    table = read(".dynsym")
    symbols = layout.iter_unpack(table[: len(table) - len(table) % layout.size])
    names = (dynstr[at : at + _MAX_NAME_BYTES].partition(b"\0")[0] for at, section in symbols if not section)
    return StringSections(dynstr, rodata, frozenset(filter(None, names)))
