"""The #SBATCH lines of a batch script: reading them as sbatch does, and changing their values and nothing else."""

import difflib
import os
import re
import stat
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from loadvane.common.errors import InputError
from loadvane.common.state import replacing
from loadvane.common.units import DAY
from loadvane.jobs.record import MemoryFlag

T = TypeVar("T")

MAX_BYTES = 4 * 2**20  # Slurm's own default limit
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_DIRECTIVE = re.compile(r"#(SBATCH|SLURM)\b")
_WORD = re.compile(r"""(?:\\.|"[^"]*"|'[^']*'|[^\s"'#\\])+|#.*|["']""")
_QUOTING = re.compile(r"""\\(.)|"([^"]*)"|'([^']*)'""")
_SHORT = {
    "J": "job-name",
    "p": "partition",
    "t": "time",
    "c": "cpus-per-task",
    "n": "ntasks",
    "N": "nodes",
    "G": "gpus",
}
_WITH_VALUE = {
    *_SHORT.values(),
    *("mem", "mem-per-cpu", "mem-per-gpu", "ntasks-per-node", "tasks-per-node", "time-min", "signal", "acctg-freq"),
    *("gres", "gpus-per-node", "gpus-per-task", "gpus-per-socket", "cpus-per-gpu", "mincpus"),
}
_KNOWN = {*_WITH_VALUE, "exclusive"}


@dataclass(frozen=True)
class Option:
    name: str  # the long one, in full
    value: str
    line: int  # from 0
    span: tuple[int, int]  # of the value in its line, quotes included


class Script:
    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"{path}: a batch script may hold 4 MiB")
        if not content.startswith(b"#!"):
            raise InputError(f"{path}:1: not a batch script, since it does not start with #!: name the script first")
        if b"\r" in content and b"\n" not in content:
            raise InputError(f"{path}:1: its lines end in carriage returns, which sbatch does not take")
        self.path, self.text = path, content.decode(errors="surrogateescape")
        self._lines = _LINE.findall(self.text)
        # sbatch reads no further than the first command.
        commands = (number for number, line in enumerate(self._lines) if line.strip()[:1] not in ("", "#"))
        head = self._lines[: next(commands, len(self._lines))]
        self.commands = "".join(line for line in self._lines[len(head) :] if not line.lstrip().startswith("#"))
        self.ignored_lines = [n + 1 for n, line in enumerate(self._lines) if n >= len(head) and _DIRECTIVE.match(line)]
        directives = [number for number, line in enumerate(head) if _DIRECTIVE.match(line)]
        self._last_directive = max(directives, default=0)
        self.options = {option.name: option for number in directives for option in self._options_in(number)}
        self.memory_flag: MemoryFlag | None = (
            "cpu" if "mem-per-cpu" in self.options else "node" if "mem" in self.options else None
        )

    def value(self, name: str, parse: Callable[[str], T]) -> T | None:
        """That of the last line which sets the option. `parse` raises ValueError with the cause."""
        if (option := self.options.get(name)) is None:
            return None
        try:
            return parse(option.value)
        except ValueError as error:
            raise InputError(f"{self.path}:{option.line + 1}: --{name}: {error}") from None

    def diff(self, values: Mapping[str, str]) -> bytes:
        """What `write` would change, in the script's own bytes, so that `patch` takes it."""
        lines = difflib.unified_diff(self._lines, _LINE.findall(self._changed(values)), str(self.path), str(self.path))
        ended = (line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)
        return "".join(ended).encode(errors="surrogateescape")

    def write(self, values: Mapping[str, str]) -> None:
        """A link stays a link, and the file keeps its mode and owner."""
        status = self.path.stat()
        if not stat.S_ISREG(status.st_mode) or not os.access(self.path, os.W_OK):
            raise InputError(f"{self.path} cannot be written: use --diff or --format sbatch")
        with replacing(self.path.resolve(), stat.S_IMODE(status.st_mode)) as file:
            file.write(self._changed(values).encode(errors="surrogateescape"))
            with suppress(PermissionError):  # only root may give a file away
                os.fchown(file.fileno(), -1, status.st_gid)
                os.fchown(file.fileno(), status.st_uid, -1)

    def _changed(self, values: Mapping[str, str]) -> str:
        """The text with these options' values. One that the script lacks gets a line of its own."""
        lines = self._lines.copy()
        present = (self.options[name] for name in values if name in self.options)
        for option in sorted(present, key=lambda option: option.span, reverse=True):
            line, (start, end) = lines[option.line], option.span
            lines[option.line] = line[:start] + values[option.name] + line[end:]
        if added := [f"#SBATCH --{name}={value}\n" for name, value in values.items() if name not in self.options]:
            lines[self._last_directive] = lines[self._last_directive].removesuffix("\n") + "\n" + "".join(added)
        return "".join(lines)

    def _options_in(self, number: int) -> Iterator[Option]:
        words = self._words(number)
        for word in words:
            text = _unquoted(word[0])
            if text.lower() in ("hetjob", "packjob"):
                raise InputError(
                    f"{self.path}:{number + 1}: each part of a heterogeneous job needs a script of its own"
                )
            if not (flag := re.match(r"--([\w-]+)(=?)|-(\w)", word[0])):
                continue
            if not (name := _in_full(flag[1]) if flag[1] else _SHORT.get(flag[3])):
                continue
            span = word.start() + flag.end(), word.end()
            if name in _WITH_VALUE and not flag[2] and span[0] == span[1]:
                if (following := next(words, None)) is None:
                    raise InputError(f"{self.path}:{number + 1}: --{name} needs a value")
                span = following.span()
            yield Option(name, _unquoted(self._lines[number][slice(*span)]), number, span)

    def _words(self, number: int) -> Iterator[re.Match[str]]:
        line = self._lines[number]
        for word in _WORD.finditer(line, len("#SBATCH" if line.startswith("#SB") else "#SLURM")):
            if word[0] in ("'", '"'):
                raise InputError(f"{self.path}:{number + 1}: a quote is not closed")
            if word[0][0] == "#":
                return
            yield word


def _in_full(name: str) -> str | None:
    """sbatch takes any start of an option's name that no other shares."""
    longer = [known for known in _KNOWN if known.startswith(name)]
    full = name if name in _KNOWN else longer[0] if len(longer) == 1 else None
    return "ntasks-per-node" if full == "tasks-per-node" else full


def _unquoted(word: str) -> str:
    return _QUOTING.sub(lambda match: match[match.lastindex or 0], word)


def parse_time(text: str) -> float:
    """Seconds in sbatch's `M`, `M:S`, `H:M:S`, `D-H`, `D-H:M` or `D-H:M:S`. No limit is infinite."""
    if text.lower() in ("unlimited", "infinite", "-1"):
        return float("inf")
    if not (match := re.fullmatch(r"(?:([0-9]{1,9})-)?([0-9]{1,9}(?::[0-9]{1,9}){0,2})", text)):
        raise ValueError(f"{text[:40]!r} is not a time, such as 90, 1:30:00 or 2-12")
    parts = list(map(int, match[2].split(":")))
    units = (3600, 60, 1) if match[1] or len(parts) == 3 else (60, 1)
    seconds = int(match[1] or 0) * DAY + sum(part * unit for part, unit in zip(parts, units, strict=False))
    return seconds or float("inf")


def write_time(minutes: int, like: str | None = None) -> str:
    """In bare minutes if `like` is, and with days only if it has them."""
    if like and like.isdecimal():
        return str(minutes)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24) if like and "-" in like else (None, hours)
    return f"{'' if days is None else f'{days}-'}{hours:02}:{minutes:02}:00"


def parse_mebibytes(text: str) -> float:
    if not (match := re.fullmatch(r"([0-9]{1,15})(?:([KMGT])(?:i?B)?)?", text, re.IGNORECASE)):
        raise ValueError(f"{text[:40]!r} is not a size, such as 4000M or 4G")
    return float(int(match[1]) * 1024.0 ** ("KMGT".index((match[2] or "M").upper()) - 1))


def write_mebibytes(mebibytes: int) -> str:
    return f"{mebibytes}M" if mebibytes % 1024 else f"{mebibytes // 1024}G"


def parse_count(text: str) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,5}", text):
        raise ValueError(f"{text[:40]!r} is not a count, such as 8")
    return int(text)
