"""DAMICORE's last step: fast Newman communities on the tree, and how well they stand resampling."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence

import networkx as nx
import numpy as np

from loadvane.programs.distance import Matrix
from loadvane.programs.tree import neighbour_joining

JACKKNIFE_ROUNDS = 20


def find_groups(tree: nx.Graph[int], distances: Matrix) -> list[list[int]]:
    """The leaves of each community, largest first.

    Modularity sees the tree's shape, not its branch lengths, so it can part copies. They follow the first of them.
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
