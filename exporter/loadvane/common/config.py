"""Strict YAML settings: unknown or repeated keys are errors, and every error names its line.

The schema says what a value is, not YAML's guesses, under which `no` is false and `010` is 8.
"""

import difflib
import re
import unicodedata
from contextlib import suppress
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, cast, get_args, get_origin

import msgspec
import yaml

from loadvane.common.errors import InputError
from loadvane.common.units import parse_duration, parse_share
from loadvane.common.yaml_nodes import NodeError, is_empty, pairs, read_yaml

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


def load_config(path: Path, schema: type[T]) -> T:
    root = read_yaml(path)
    try:
        return schema() if root is None or is_empty(root) else cast(T, _read(root, schema, ""))
    except NodeError as error:
        raise InputError(f"{path}:{error}") from None


def _read(node: yaml.Node, annotation: Any, place: str) -> object:
    kind = annotation
    while get_origin(kind) in (Annotated, Union, UnionType):  # the only unions are with None
        kind = get_args(kind)[0]
    origin, inner = get_origin(kind), get_args(kind)
    value: object
    try:
        if isinstance(node, yaml.ScalarNode):
            value = None if is_empty(node) else _from_text(node.value, kind)
        elif isinstance(node, yaml.SequenceNode):
            items = node.value if origin in (tuple, frozenset) else []
            value = [_read(item, inner[0], f"{place}[{index}]") for index, item in enumerate(items)]
        elif _is_section(kind):
            return _section(node, kind, place)
        else:
            entries = pairs(node) if origin is dict else []
            value = {
                _read(key, inner[0], place): _read(item, inner[1], f"{place}.{key.value}") for key, item in entries
            }
        return msgspec.convert(value, annotation, dec_hook=_as_it_is)
    except (ValueError, msgspec.ValidationError) as error:
        raise NodeError(node, place, _in_plain_words(str(error))) from None


def _is_section(kind: Any) -> bool:
    return hasattr(kind, "__struct_fields__")


def _section(node: yaml.Node, schema: Any, place: str) -> object:
    kinds = {field.encode_name: field.type for field in msgspec.structs.fields(schema)}
    values, keys = {}, {}
    for key, value in pairs(node):
        if (name := key.value) not in kinds:
            close = difflib.get_close_matches(name.lower(), _keys(schema))
            hint = f": did you mean `{close[0]}`?" if close else ""
            raise NodeError(key, place, f"unknown or unsupported key `{name}`{hint}")
        if not is_empty(value):  # such as a section whose lines are all commented out
            values[name], keys[name] = _read(value, kinds[name], f"{place}.{name}".lstrip(".")), key
    try:
        return schema(**values)
    except ValueError as error:
        about = str(error).partition("`")[2].partition("`")[0]  # a section's own check names the key
        raise NodeError(keys.get(about, node), place, str(error)) from None


def _keys(schema: Any) -> list[str]:
    """With those of the sections in it, since a key may only lack its indent."""
    keys = []
    for field in msgspec.structs.fields(schema):
        sections = filter(_is_section, (field.type, *get_args(field.type)))
        keys += [field.encode_name, *(f"{field.encode_name}.{key}" for inner in sections for key in _keys(inner))]
    return keys


def _from_text(text: str, kind: Any) -> object:
    """Any class in a schema that msgspec does not know is made from the text. What does not fit stays text."""
    if kind is str or _is_section(kind) or get_origin(kind) not in (None, Literal):
        return text
    word = unicodedata.normalize("NFKC", text).strip()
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


def _as_it_is(kind: type, value: object) -> object:
    if not isinstance(value, kind):
        raise TypeError("expected a single value")
    return value


def _in_plain_words(cause: str) -> str:
    if not cause.startswith("Expected `"):
        return cause
    return "e" + re.sub(r"`(\w+)( \| null)?`", lambda kind: _KINDS.get(kind[1], kind[0]), cause[1:])
