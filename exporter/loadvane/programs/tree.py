"""DAMICORE's tree, by neighbour joining (Saitou and Nei, 1987), its groups, by fast Newman, and its page.

Leaves are numbered as the matrix's rows, inner nodes from there on, and edges carry a `length`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import networkx as nx
import numpy as np

from loadvane.pages import render_page
from loadvane.programs.distance import Matrix

JACKKNIFE_ROUNDS = 20


def neighbour_joining(distances: Matrix) -> nx.Graph[int]:
    """The unrooted tree. A branch that comes out negative is given no length."""
    count = len(distances)
    matrix, nodes = distances.copy(), list(range(count))
    totals = matrix.sum(axis=1)
    tree: nx.Graph[int] = nx.empty_graph(count)
    for size in range(count, 2, -1):
        active = matrix[:size, :size]
        spread = totals[:size] / (size - 2)
        criterion = active - spread
        np.fill_diagonal(criterion, np.inf)
        closest = int(np.argmin(criterion.min(axis=1) - spread))
        a, b = sorted((closest, int(criterion[closest].argmin())))

        parent, to_a = len(tree), float(active[a, b] + spread[a] - spread[b]) / 2
        tree.add_edge(parent, nodes[a], length=max(to_a, 0.0))
        tree.add_edge(parent, nodes[b], length=max(float(active[a, b]) - to_a, 0.0))

        # The parent takes a's row, and the last row moves into b's.
        to_parent = (active[a] + active[b] - active[a, b]) / 2
        totals[:size] += to_parent - active[a] - active[b]
        active[a] = active[:, a] = to_parent
        totals[a], nodes[a] = to_parent.sum(), parent
        active[b] = active[-1]
        active[:, b] = active[:, -1]
        totals[b], nodes[b] = totals[size - 1], nodes[size - 1]
    tree.add_edge(nodes[0], nodes[1], length=max(float(matrix[0, 1]), 0.0))
    return tree


class RootedTree(NamedTuple):
    children: dict[int, list[int]]  # of each inner node, children before their parents
    depth: dict[int, float]  # each node's distance from the root
    leaves: list[int]  # in drawing order
    root: int

    def newick(self, names: Sequence[str]) -> str:
        text = {leaf: "'" + names[leaf].replace("'", "''") + "'" for leaf in self.leaves}
        for parent, children in self.children.items():
            branches = (f"{text.pop(child)}:{self.depth[child] - self.depth[parent]:.6f}" for child in children)
            text[parent] = f"({','.join(branches)})"
        return text[self.root] + ";"


def rooted_at_midpoint(unrooted: nx.Graph[int]) -> RootedTree:
    tree, root = unrooted.copy(), len(unrooted)

    def depths(origin: int) -> dict[int, float]:
        return nx.single_source_dijkstra_path_length(tree, origin, weight="length")

    def farthest(origin: int) -> int:
        reach = depths(origin)
        return max((node for node in reach if node != origin), key=reach.__getitem__)

    start = farthest(0)
    end, along = farthest(start), depths(start)
    half = along[end] / 2
    near, far = next((u, v) for u, v in pairwise(nx.shortest_path(tree, start, end)) if along[v] >= half)
    tree.remove_edge(near, far)
    tree.add_edge(root, near, length=half - along[near])
    tree.add_edge(root, far, length=along[far] - half)

    successors, order = nx.dfs_successors(tree, root), list(nx.dfs_postorder_nodes(tree, root))
    children = {node: successors[node] for node in order if node in successors}
    return RootedTree(children, depths(root), [node for node in order if node not in successors], root)


def find_groups(tree: nx.Graph[int], distances: Matrix) -> list[list[int]]:
    """The leaves of each community, largest first.

    Modularity ignores branch lengths, so it could separate identical files. They get the group of the first one.
    """
    communities = nx.community.greedy_modularity_communities(tree)
    community_of = {node: number for number, community in enumerate(communities) for node in community}
    groups = defaultdict(list)
    for leaf, first_copy in enumerate(distances.argmin(axis=1).tolist()):
        groups[community_of[first_copy]].append(leaf)
    return sorted(groups.values(), key=lambda group: (-len(group), group))


def jackknife(distances: Matrix, groups: Sequence[Sequence[int]], advance: Callable[[int], None]) -> list[float]:
    """Each group's support: its mean Jaccard index with its best match, as each part of the programs is left out."""
    rounds = min(JACKKNIFE_ROUNDS, len(distances))
    part_of = np.random.default_rng(0).permutation(len(distances)) % rounds
    matches: list[list[float]] = [[] for _ in groups]
    for part in range(rounds):
        kept = np.flatnonzero(part_of != part)
        among_kept = distances[np.ix_(kept, kept)]
        regrouped = [set(kept[group]) for group in find_groups(neighbour_joining(among_kept), among_kept)]
        for group, scores in zip(groups, matches, strict=True):
            if remaining := {leaf for leaf in group if part_of[leaf] != part}:
                scores.append(max(len(remaining & other) / len(remaining | other) for other in regrouped))
        advance(1)
    return [float(np.mean(scores)) for scores in matches]


def tree_page(
    tree: RootedTree,
    names: Sequence[str],
    labels: Sequence[str],
    groups: Sequence[Sequence[int]],
    support: Sequence[float | None],
    method: str,
    left_out: Sequence[tuple[str, str]],
) -> str:
    """`left_out` has each file that could not be used, and why."""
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
        "leftOut": left_out,
        "nodes": [*leaves, *inner],
        "groups": [{"group": number, "support": value} for number, value in enumerate(support, 1)],
    }
    return render_page(f"{len(names)} programs by compression distance", Path(__file__).with_name("tree.js"), data)
