"""The drawn tree."""

from collections.abc import Sequence
from pathlib import Path

from loadvane.pages import render_page
from loadvane.programs.tree import RootedTree


def tree_page(
    tree: RootedTree,
    names: Sequence[str],
    labels: Sequence[str],
    groups: Sequence[Sequence[int]],
    support: Sequence[float | None],
    method: str,
) -> str:
    group_of = {leaf: number for number, group in enumerate(groups, 1) for leaf in group}
    position = {node: index for index, node in enumerate([*tree.leaves, *tree.children])}
    leaves = [
        {"depth": tree.depth[leaf], "name": names[leaf], "label": labels[leaf], "group": group_of[leaf]}
        for leaf in tree.leaves
    ]
    inner = [
        {"depth": tree.depth[node], "children": [position[child] for child in children]}
        for node, children in tree.children.items()
    ]
    data = {
        "method": method,
        "nodes": [*leaves, *inner],
        "groups": [{"group": number, "support": value} for number, value in enumerate(support, 1)],
    }
    return render_page(f"{len(names)} programs by compression distance", Path(__file__).with_name("tree.js"), data)
