"""Neighbour joining (Saitou and Nei, 1987), and the tree rooted at its midpoint.

Leaves are numbered as the matrix's rows, inner nodes from there on, and edges carry a `length`.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import networkx as nx
import numpy as np

from loadvane.programs.distance import Matrix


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
