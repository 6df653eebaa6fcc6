"""A fitted hierarchy, and the clusterings that can be cut from it with no search."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._core.graph import trees as kernels
from ..graph.basins import look_up
from ..runtime.arrays import Array
from ..runtime.spill import SpillArrays, release
from .trees import FAINTEST, Tree

MOST_LEVELS = 8
COARSEST, FINEST = 8, 4  # levels are spread out to these factors from the best number of clusters
LEAST_COHESION = 0.1  # of the two sides, for a split of a cluster to be worth a look


class Levels(NamedTuple):
    finest: Array  # each row's leaf, or -1; leaves are numbered in the order of their first rows
    linkage: Array  # as SciPy has it, over the leaves
    notable: Array  # numbers of clusters

    @property
    def n_leaves(self) -> int:
        return len(self.linkage) + 1 if len(self.notable) else 0

    def clusters_of_leaves(self, n_clusters: int) -> Array:
        """The clusters too are numbered in the order of their first rows."""
        n = self.n_leaves
        check_cut(n_clusters, n, len(self.finest))
        marks = np.arange(2 * n - n_clusters, dtype=np.int32)
        children = self.linkage[: n - n_clusters, :2].astype(np.int32, order="C")
        kernels.hand_down(children, marks)
        _, firsts, clusters = np.unique(marks[:n], return_index=True, return_inverse=True)
        return np.argsort(np.argsort(firsts)).astype(np.int32)[clusters]

    def cut(self, n_clusters: int, spill: SpillArrays) -> Array:
        clusters = self.clusters_of_leaves(n_clusters)
        labels = spill.zeros(len(self.finest), np.int32)
        for step in spill.steps(len(labels)):
            labels[step] = look_up(clusters, self.finest[step])
            release(self.finest)
        return labels


def check_cut(n_clusters: int, n_leaves: int, n_rows: int) -> None:
    if n_clusters > n_leaves:
        raise ValueError(
            f"n_clusters={n_clusters} is more than there can be: the finest level has {n_leaves:,}"
            f" cluster{'s' * (n_leaves != 1)}, with n_samples={n_rows}; ask for no more than that"
        )


def heights_of(tree: Tree, n_best: int) -> Array:
    """A rising height for each merge, which grows by the fall in the log of its score."""
    rises = []
    for scores in np.split(tree.scores, [tree.n_leaves - n_best]):  # within clusters, and between
        least = scores.min(where=scores > 0, initial=1)
        depths = np.maximum.accumulate(-np.log(np.maximum(scores, FAINTEST * least)))
        rises.append(np.diff(depths, prepend=depths[:1] - 1))
    return np.cumsum(np.concatenate(rises) + 1e-6)


def linkage_of(tree: Tree, heights: Array, numbers: Array) -> Array:
    """`numbers` has what each leaf is to be called."""
    nodes = np.append(numbers, np.arange(tree.n_leaves, tree.n_nodes))
    counts = tree.totals(np.ones(tree.n_leaves, np.int64))[tree.n_leaves :]
    return np.column_stack([np.sort(nodes[tree.children], axis=1), heights, counts])


def notable_levels(heights: Array, split_cohesion: Array, n_best: int) -> Array:
    """The best number of clusters and, in each of some even ranges, the one that lasts longest.

    `split_cohesion` has, for each merge within a cluster, how distinct its two sides were.
    """
    n_leaves = len(heights) + 1
    counts = np.arange(n_leaves, 1, -1)  # before each merge
    lifetimes = np.diff(heights, prepend=0)
    is_worthy = np.append(split_cohesion >= LEAST_COHESION, np.ones(n_best - 1, bool))
    high = min(counts[is_worthy].max(initial=n_best), max(FINEST * n_best, 2 * MOST_LEVELS))
    low = max(n_best / COARSEST, 2)
    bounds = np.geomspace(low, max(high, low) + 1, MOST_LEVELS + 1)
    bounds[0] = 0
    levels = {n_best}
    for start, stop in pairwise(bounds):
        is_inside = is_worthy & (start <= counts) & (counts < stop)
        if is_inside.any() and not start <= n_best < stop:
            levels.add(int(counts[is_inside][lifetimes[is_inside].argmax()]))
    return np.array(sorted(levels))
