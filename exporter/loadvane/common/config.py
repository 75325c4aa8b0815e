"""Strict YAML settings: unknown or repeated keys are errors, and every error names its line.

A value's type comes from the schema, not from YAML's own rules, under which `no` is false and `010` is 8.
"""

import difflib
import re
from contextlib import suppress
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, cast, get_args, get_origin

import msgspec
import yaml

from loadvane.common.errors import InputError
from loadvane.common.units import parse_duration, parse_share

MAX_BYTES = 1 << 20
MAX_NESTING = 32
MAX_VALUES = 50_000  # PyYAML takes about two seconds for these
_NULL, _TEXT = "tag:yaml.org,2002:null", "tag:yaml.org,2002:str"
_KINDS = {
    "array": "a list, like [a, b]",
    "object": "keys with values",
    "str": "text",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "null": "nothing",
}

T = TypeVar("T")


class Section(msgspec.Struct, forbid_unknown_fields=True, frozen=True):
    """The base of all settings. A ValueError from `__post_init__` is reported like any other fault in the file."""


class Duration(float):
    """Seconds, written like `15s` or `1h30m`."""


class _YamlNodeError(Exception):
    def __init__(self, node: yaml.Node, place: str, cause: str) -> None:
        super().__init__(": ".join(filter(None, (str(node.start_mark.line + 1), place, cause))))


def load_config(path: Path, schema: type[T]) -> T:
    root = _read_yaml(path)
    try:
        return schema() if root is None or _is_empty(root) else cast(T, _read(root, schema, ""))
    except _YamlNodeError as error:
        raise InputError(f"{path}:{error}") from None


def _read(node: yaml.Node, annotation: Any, place: str) -> object:
    kind = annotation
    while get_origin(kind) in (Annotated, Union, UnionType):  # the only unions are with None
        kind = get_args(kind)[0]
    origin, inner = get_origin(kind), get_args(kind)
    value: object
    try:
        if isinstance(node, yaml.ScalarNode):
            value = None if _is_empty(node) else _from_text(node.value, kind)
        elif isinstance(node, yaml.SequenceNode):
            items = node.value if origin in (tuple, frozenset) else []
            value = [_read(item, inner[0], f"{place}[{index}]") for index, item in enumerate(items)]
        elif _is_section(kind):
            return _section(node, kind, place)
        else:
            entries = _pairs(node) if origin is dict else []
            value = {
                _read(key, inner[0], place): _read(item, inner[1], f"{place}.{key.value}") for key, item in entries
            }
        return msgspec.convert(value, annotation, dec_hook=_check_type)
    except (ValueError, msgspec.ValidationError) as error:
        raise _YamlNodeError(node, place, _in_plain_words(str(error))) from None


def _is_section(kind: Any) -> bool:
    return hasattr(kind, "__struct_fields__")


def _section(node: yaml.Node, schema: Any, place: str) -> object:
    kinds = {field.encode_name: field.type for field in msgspec.structs.fields(schema)}
    values, keys = {}, {}
    for key, value in _pairs(node):
        if (name := key.value) not in kinds:
            close = difflib.get_close_matches(name.lower(), _keys(schema))
            hint = f": did you mean `{close[0]}`?" if close else ""
            raise _YamlNodeError(key, place, f"unknown or unsupported key `{name}`{hint}")
        if not _is_empty(value):  # such as a section whose lines are all commented out
            values[name], keys[name] = _read(value, kinds[name], f"{place}.{name}".lstrip(".")), key
    try:
        return schema(**values)
    except ValueError as error:
        about = str(error).partition("`")[2].partition("`")[0]  # a section's own check names the key
        raise _YamlNodeError(keys.get(about, node), place, str(error)) from None


def _keys(schema: Any) -> list[str]:
    """Its keys and those of its sections, since a misplaced key may only lack its indent."""
    keys = []
    for field in msgspec.structs.fields(schema):
        sections = filter(_is_section, (field.type, *get_args(field.type)))
        keys += [field.encode_name, *(f"{field.encode_name}.{key}" for inner in sections for key in _keys(inner))]
    return keys


def _from_text(text: str, kind: Any) -> object:
    """Any class in a schema that msgspec does not know is made from the text. What does not fit stays text."""
    if kind is str or _is_section(kind) or get_origin(kind) not in (None, Literal):
        return text
    word = text.strip()
    if choices := get_args(kind):
        if matches := [choice for choice in choices if choice.lower() == word.lower()]:
            return matches[0]
        raise ValueError(f"unknown value {text[:40]!r}: choose from {', '.join(sorted(filter(None, choices)))}")
    if kind is bool:
        return yaml.SafeLoader.bool_values.get(word.lower(), text)
    if kind in (int, float):
        with suppress(ValueError):
            return int(number) if (number := parse_share(word)).is_integer() and number < 2**53 else number
        return text
    return kind(parse_duration(word) if kind is Duration else word)


def _check_type(kind: type, value: object) -> object:
    if not isinstance(value, kind):
        raise TypeError("expected a single value")
    return value


def _in_plain_words(cause: str) -> str:
    if not cause.startswith("Expected `"):
        return cause
    return "e" + re.sub(r"`(\w+)( \| null)?`", lambda kind: _KINDS.get(kind[1], kind[0]), cause[1:])


def _read_yaml(path: Path) -> yaml.Node | None:
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"{path}: a settings file may hold at most 1 MiB")
    try:
        return (loader := _BoundedLoader(content)).get_single_node()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        before, found, _ = content.partition("\N{NO-BREAK SPACE}".encode())  # invisible in an editor
        hint = f" (line {len((before + found).splitlines())} has a no-break space)" if found else ""
        raise InputError(f"{path}:{line}: {error.problem}{hint}") from None
    except yaml.YAMLError:
        raise InputError(f"{path}: this is not text: save it as UTF-8") from None
    except (ValueError, OverflowError):
        raise InputError(f"{path}:{loader.line + 1}: an escape here stands for no character") from None


def _is_empty(node: yaml.Node) -> bool:
    return node.tag == _NULL


def _pairs(mapping: yaml.Node) -> list[tuple[yaml.Node, yaml.Node]]:
    found = {}
    for key, value in mapping.value:
        if not isinstance(key, yaml.ScalarNode):
            raise _YamlNodeError(key, "", "a key must be plain text")
        if key.value in found:
            raise _YamlNodeError(key, "", f"`{key.value}` is set twice")
        found[key.value] = yaml.ScalarNode(_TEXT, key.value, key.start_mark), value  # even `null` is a name
    return list(found.values())


class _BoundedLoader(yaml.SafeLoader):
    """Enforces the limits while it parses, before a large file has taken time or memory."""

    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        self._depth = self._count = self._size = 0  # the size counts what each alias stands for
        self._sizes: dict[yaml.Node, int] = {}

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        event, before = self.peek_event(), self._size  # type: ignore[no-untyped-call]
        self._depth, self._count = self._depth + 1, self._count + 1
        _refuse(getattr(event, "tag", None) not in (None, _TEXT), event, "tags are not supported: write the value")
        _refuse(self._depth > MAX_NESTING, event, f"nested deeper than {MAX_NESTING} levels")
        _refuse(self._count > MAX_VALUES, event, f"a settings file may hold at most {MAX_VALUES:,} keys and values")
        node = super().compose_node(parent, index)
        self._depth -= 1
        self._size += self._sizes.get(node, 0) or len(getattr(event, "value", "").encode()) or 1
        self._sizes[node] = self._size - before
        _refuse(self._size > MAX_BYTES, event, "aliases expand the file to more than 1 MiB")
        return node


def _refuse(wrong: bool, event: Any, cause: str) -> None:
    if wrong:
        raise yaml.MarkedYAMLError(None, None, cause, event.start_mark)
