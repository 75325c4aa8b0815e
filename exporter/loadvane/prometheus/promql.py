"""Writing PromQL, so that names stay names."""

import json
import re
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


def narrowed(query: str, metrics: str, typed: str) -> str:
    """One of our own queries, with a user's matchers on each metric whose name fits the pattern `metrics`."""
    if not (match := unbraced(typed).rstrip(", ")):
        return query
    selector = rf"\b(?P<name>{metrics})(?P<brace>\{{)?"
    return re.sub(selector, lambda found: f"{found['name']}{{{match}{',' if found['brace'] else '}'}", query)
