"""Writing PromQL, so that names stay names."""

import json
from collections.abc import Mapping

Labels = dict[str, str]


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def label_name(name: str) -> str:
    return name if name.isascii() and name.isidentifier() else quoted(name)


def matchers(labels: Mapping[str, str]) -> str:
    """What goes between a selector's braces."""
    return ",".join(f"{label_name(name)}={quoted(value)}" for name, value in labels.items())


def unbraced(typed: str) -> str:
    """A user's own matchers, which may come with their braces."""
    return typed.strip().removeprefix("{").removesuffix("}")
