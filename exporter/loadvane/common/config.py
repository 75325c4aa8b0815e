"""Strict YAML settings: unknown or repeated keys are errors, and every error names its line."""

import difflib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import msgspec.inspect
import yaml

from loadvane.common.errors import InputError
from loadvane.common.units import parse_duration, parse_size

MAX_BYTES = 1 << 20
MAX_NESTING = 32
_FALSE_SPACES = {rb"^ *\t": "a tab", rb"(^ *|:|-)\xc2\xa0": "a no-break space"}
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


class Size(float):
    """Bytes, written like `512M` or `4GiB`."""


def load_config(path: Path, schema: type[T]) -> T:
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"{path}: a settings file may hold at most 1 MiB")
    try:
        loader = _StrictLoader(content)
        root = loader.get_single_node()
        document = loader.construct_document(root) if root else None
        if isinstance(document, dict):  # a section whose lines are all commented out is a section left out
            document = {key: value for key, value in document.items() if value is not None}
        return msgspec.convert({} if document is None else document, schema, strict=False, dec_hook=_from_text)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}:{_false_space(content, line) or f'{line}: {error.problem}'}") from None
    except yaml.YAMLError:
        raise InputError(f"{path}: this is not text: save it as UTF-8") from None
    except msgspec.ValidationError as error:
        raise InputError(_explain(path, root, str(error), schema)) from None


def _false_space(content: bytes, line: int) -> str:
    """A blank that YAML does not take for one. It may stumble only on the next line, and the eye sees nothing."""
    for number, text in list(enumerate(content.splitlines(), 1))[max(line - 2, 0) : line]:
        for pattern, name in _FALSE_SPACES.items():
            if re.search(pattern, text):
                return f"{number}: this line has {name} where YAML needs plain spaces"
    return ""


class _StrictLoader(yaml.SafeLoader):
    _depth = 0

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise yaml.MarkedYAMLError(None, None, f"nested deeper than {MAX_NESTING} levels", self.get_mark())
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Keys stay text, be they `no` or `2024`."""
        mapping: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise yaml.MarkedYAMLError(None, None, "a key must be plain text", key.start_mark)
            if key.value in mapping:
                raise yaml.MarkedYAMLError(None, None, f"`{key.value}` is set twice", key.start_mark)
            mapping[key.value] = self.construct_object(value)
        return mapping

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep=True)
        except (ValueError, LookupError, TypeError, AttributeError):  # such as a date that does not exist
            kind = node.tag.rpartition(":")[2]
            raise yaml.MarkedYAMLError(None, None, f"this is no valid {kind}", node.start_mark) from None


def _from_text(kind: type, value: object) -> object:
    """Any class in a schema that msgspec does not know is made from the text of a single value."""
    if isinstance(value, list | dict):
        raise TypeError("expected a single value")
    parsers: dict[type, Callable[[str], object]] = {Duration: parse_duration, Size: parse_size}
    return kind(parsers.get(kind, str)(str(value)))


def _explain(path: Path, node: yaml.Node | None, message: str, schema: type) -> str:
    """Turn msgspec's "cause - at `$.a[0]`" into "file:line: a[0]: cause"."""
    cause, _, place = message.partition(" - at `$")
    place = place.strip(".`")
    steps = re.findall(r"\.\.\.|\w+", place)
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", cause, re.DOTALL):
        steps.append(unknown[1])
        close = difflib.get_close_matches(unknown[1].lower(), _keys(msgspec.inspect.type_info(schema)) - {unknown[1]})
        cause = f"unknown or unsupported key `{unknown[1]}`" + (f": did you mean `{close[0]}`?" if close else "")
    elif cause.startswith("Invalid enum value") and (choices := _choices(msgspec.inspect.type_info(schema), steps)):
        cause = f"unknown value{cause.removeprefix('Invalid enum value')}: choose from {', '.join(choices)}"
    elif cause.startswith("Expected `"):
        cause = "e" + re.sub(r"`(\w+)( \| null)?`", lambda kind: _KINDS.get(kind[1], kind[0]), cause[1:])
    elif about := re.match(r"`(\w+)`", cause):  # a section's own check names the key first
        steps.append(about[1])
    line = node.start_mark.line if node else 0
    for step in steps:
        if isinstance(node, yaml.SequenceNode) and step.isdigit():
            node = node.value[int(step)]
            line = node.start_mark.line if node else line
        elif isinstance(node, yaml.MappingNode):
            # msgspec writes `...` for a key of the user's choosing, so we can follow it only where there is just one.
            found = [pair for pair in node.value if step in (pair[0].value, "...")]
            if len(found) != 1:
                break
            key, node = found[0]
            line = key.start_mark.line
            place = place.replace("[...]", f".{key.value}", step == "...")
    return f"{path}:{line + 1}: {place + ': ' if place else ''}{cause}"


def _choices(kind: msgspec.inspect.Type | None, steps: list[str]) -> list[str]:
    """The values that are allowed at a place, if they can be listed."""
    if kind is None:
        return []
    inner = [field.type for field in getattr(kind, "fields", ()) if field.encode_name in steps]
    inner += [*getattr(kind, "types", ()), getattr(kind, "item_type", None), getattr(kind, "key_type", None)]
    return [str(value) for value in getattr(kind, "values", ()) if value] + [
        value for each in inner for value in _choices(each, steps)
    ]


def _keys(kind: msgspec.inspect.Type) -> set[str]:
    """Of a section and of the sections in it."""
    fields = getattr(kind, "fields", ())
    inner = [field.type for field in fields] + list(getattr(kind, "types", ()))
    return {field.encode_name for field in fields}.union(*map(_keys, inner))
