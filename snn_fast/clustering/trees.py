"""Trees of merges over the leaves, which are the finest clusters."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.sparse import csr_array
from scipy.spatial.distance import squareform

from .._core.graph import trees as kernels
from ..graph.basins import BasinGraph
from ..runtime.arrays import Array

# Between clusters, every border counts as if it had this share of all volume too. Without that,
# small clusters with faint borders would be the last to merge, and use up `n_clusters`.
PRIOR_SHARE = 2e-4
CRUMB_SHARE = 0.1  # of the usual cluster's volume
FAINTEST = 1e-3  # of the least score across a border: what a merge across none is given


@dataclass
class Tree:
    """Row i of `children` has the nodes that form node `n_leaves + i`. It may be a forest."""

    n_leaves: int
    children: Array
    joints: Array  # the strength of the border between each two
    scores: Array

    @staticmethod
    def grow(
        pairs: Array,
        strengths: Array,
        volumes: Array,
        prior: float = 0,
        favours_small: bool = False,
    ) -> "Tree":
        """Merge the best pair, until no two share a border."""
        n = len(volumes)
        children = np.empty((n, 2), np.int32)
        joints, scores = np.empty(n, np.int64), np.empty(n)
        borders = np.ascontiguousarray(pairs, np.int32), np.ascontiguousarray(strengths)
        count = kernels.agglomerate(
            *borders, volumes, prior, favours_small, children, joints, scores
        )
        return Tree(n, children[:count], joints[:count], scores[:count])

    @staticmethod
    def within_groups(leaves: BasinGraph) -> "Tree":
        """A tree for each group."""
        groups, pairs = leaves.basins["group"], leaves.pairs
        is_inside = groups[pairs[:, 0]] == groups[pairs[:, 1]]
        order = np.argsort(groups, kind="stable")
        # Borders of no strength hold together a group that has come apart.
        chain = _chain(order)[groups[order[1:]] == groups[order[:-1]]]
        strengths = np.append(leaves.borders["strength"][is_inside], np.zeros(len(chain), np.int64))
        return Tree.grow(np.vstack([pairs[is_inside], chain]), strengths, leaves.basins["volume"])

    @property
    def n_nodes(self) -> int:
        return self.n_leaves + len(self.children)

    def totals(self, of_leaves: Array, of_merges: Array | int = 0) -> Array:
        """For each node, the sum over all that is at or below it."""
        totals = np.empty(self.n_nodes, np.int64)
        totals[: self.n_leaves] = of_leaves
        totals[self.n_leaves :] = of_merges
        kernels.add_up(self.children, totals)
        return totals

    def handed_down(self, marks: Array) -> Array:
        """Each node's highest mark, among its own and its ancestors'. -1 is none."""
        kernels.hand_down(self.children, marks)
        return marks

    def roots(self) -> Array:
        return self.handed_down(np.arange(self.n_nodes, dtype=np.int32))

    def best(self, values: Array) -> Array:
        """Each leaf's node, among the disjoint nodes whose values have the greatest sum."""
        marks = np.arange(self.n_nodes, dtype=np.int32)
        kernels.mark_best(self.children, values.copy(), marks)
        return self.handed_down(marks)[: self.n_leaves]

    def completed(self, leaves: BasinGraph, measure: Callable[[Array], Array | None]) -> "Tree":
        """This forest, with its roots merged until one is left.

        Where no border is left to go by, `measure` may give the distances among some ranks' points.
        """
        roots, firsts, root_of_leaf = np.unique(
            self.roots()[: self.n_leaves], return_index=True, return_inverse=True
        )
        volumes = self.totals(leaves.basins["volume"])[roots]
        pairs = root_of_leaf[leaves.pairs]
        is_between = pairs[:, 0] != pairs[:, 1]
        crumbs = _crumb_borders(pairs[is_between], volumes)
        strengths = leaves.borders["strength"][is_between]
        upper = Tree.grow(
            np.vstack([pairs[is_between], crumbs]),
            np.append(strengths, np.zeros(len(crumbs), np.int64)),
            volumes,
            prior=PRIOR_SHARE * volumes.sum() + 1,
            favours_small=True,
        )
        is_whole = len(upper.children) == len(roots) - 1
        distances = None if is_whole else measure(leaves.basins["rank"][firsts])
        if distances is None:
            last = _smallest_first(upper, upper.totals(volumes))
            scores = np.zeros(len(last))
        else:
            last, nearness = _nearest_first(upper, distances)
            scores = nearness * FAINTEST * upper.scores.min(initial=1)
        nodes = np.append(roots, self.n_nodes + np.arange(len(roots))).astype(np.int32)
        return Tree(
            self.n_leaves,
            np.vstack([self.children, nodes[upper.children], nodes[last]]),
            np.concatenate([self.joints, upper.joints, np.zeros(len(last), np.int64)]),
            np.concatenate([self.scores, upper.scores, scores]),
        )


def _chain(nodes: Array) -> Array:
    return np.column_stack([nodes[:-1], nodes[1:]])


def _crumb_borders(pairs: Array, volumes: Array) -> Array:
    """Borders that let small clusters with none merge early: together, then into the next size."""
    order = np.argsort(volumes, kind="stable")
    running = np.cumsum(volumes[order])
    usual = volumes[order[np.searchsorted(running, running[-1] / 2)]]
    is_crumb = volumes < CRUMB_SHARE * usual
    is_crumb[pairs.ravel()] = False
    return _chain(np.append(order[is_crumb[order]], order[~is_crumb[order]][:1]))


def _nearest_first(tree: Tree, distances: Array) -> tuple[Array, Array]:
    """Merges for the roots by their leaves' mean distances, and each one's nearness, from 1."""
    roots, owners = np.unique(tree.roots()[: tree.n_leaves], return_inverse=True)
    members = csr_array((1 / np.bincount(owners)[owners], (owners, np.arange(len(owners)))))
    means = members @ distances @ members.T / max(distances.max(), 1e-300)
    merges = linkage(squareform(means, checks=False), "average")
    nodes = np.append(roots, tree.n_nodes + np.arange(len(merges)))
    heights = np.maximum(merges[:, 2], 1e-12)
    return nodes[merges[:, :2].astype(int)], (heights[0] / heights) ** 2


def _smallest_first(tree: Tree, volumes: Array) -> Array:
    """Merges for the roots, of whose distances nothing is known."""
    queue = [(int(volumes[root]), int(root)) for root in np.unique(tree.roots())]
    heapq.heapify(queue)
    children = np.empty((len(queue) - 1, 2), np.int32)
    for number in range(len(children)):
        first, second = heapq.heappop(queue), heapq.heappop(queue)
        children[number] = first[1], second[1]
        heapq.heappush(queue, (first[0] + second[0], tree.n_nodes + number))
    return children
