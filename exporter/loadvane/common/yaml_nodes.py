"""A YAML file as a tree of nodes that know their lines, within limits."""

import re
from pathlib import Path
from typing import Any

import yaml

from loadvane.common.errors import InputError

MAX_BYTES = 1 << 20
MAX_NESTING = 32
MAX_VALUES = 50_000  # PyYAML takes about two seconds for these
_NULL, _TEXT = "tag:yaml.org,2002:null", "tag:yaml.org,2002:str"
_SLIPS = {
    rb"^ *\t": "this line has a tab where YAML needs plain spaces",
    rb"(^ *|:|-)\xc2\xa0": "this line has a no-break space where YAML needs plain spaces",
    rb"^```": "this line is Markdown, not YAML: delete it",
}


class NodeError(Exception):
    def __init__(self, node: yaml.Node, place: str, cause: str) -> None:
        super().__init__(": ".join(filter(None, (str(node.start_mark.line + 1), place, cause))))


def read_yaml(path: Path) -> yaml.Node | None:
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"{path}: a settings file may hold at most 1 MiB")
    try:
        return (loader := _BoundedLoader(content)).get_single_node()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}:{_slip(content, line) or f'{line}: {error.problem}'}") from None
    except yaml.YAMLError:
        raise InputError(f"{path}: this is not text: save it as UTF-8") from None
    except (ValueError, OverflowError):
        raise InputError(f"{path}:{loader.line + 1}: an escape here stands for no character") from None


def is_empty(node: yaml.Node) -> bool:
    return node.tag == _NULL


def pairs(mapping: yaml.Node) -> list[tuple[yaml.Node, yaml.Node]]:
    found = {}
    for key, value in mapping.value:
        if not isinstance(key, yaml.ScalarNode):
            raise NodeError(key, "", "a key must be plain text")
        if key.value in found:
            raise NodeError(key, "", f"`{key.value}` is set twice")
        found[key.value] = yaml.ScalarNode(_TEXT, key.value, key.start_mark), value  # even `null` is a name
    return list(found.values())


def _slip(content: bytes, line: int) -> str:
    """What comes of pasting. YAML may stumble only on the next line, and the eye may see nothing."""
    for number, text in list(enumerate(content.splitlines(), 1))[max(line - 2, 0) : line]:
        for pattern, cause in _SLIPS.items():
            if re.search(pattern, text):
                return f"{number}: {cause}"
    return ""


class _BoundedLoader(yaml.SafeLoader):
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
