"""Graphs as rows of edges, which is how local moves read them."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, eye_array

from .._core.graph import moves, sharing
from ..neighbors.lists import Lists
from ..runtime.arrays import Array, offsets_of
from ..runtime.threads import Workers, per_thread
from .strengths import StrongLinks

BLOCK_MEETINGS = 1 << 20  # of a point with one that shares a neighbour


class Adjacency(NamedTuple):
    """Node p's edges are `starts[p]:starts[p + 1]`, in no order. Weights are whole numbers."""

    starts: Array
    targets: Array
    weights: Array

    @property
    def n_nodes(self) -> int:
        return len(self.starts) - 1

    def totals(self, workers: Workers, labels: Array | None = None) -> Array:
        """The weight of each node's edges or, given labels, of those to another label."""
        totals = np.empty(self.n_nodes, np.int64)
        workers.cover(self.n_nodes, 4096, 1 << 16, moves.sum_edges, *self, labels, totals)
        return totals


def within_groups(links: StrongLinks, groups: Array, n_points: int) -> Adjacency:
    """The links that stay in a group, as edges of the first `n_points`."""
    counts = np.zeros(n_points, np.int64)
    links.apply(moves.count_ends, groups, counts)
    starts = offsets_of(counts)
    targets, weights = np.empty((2, starts[-1]), np.int32)
    links.apply(moves.fill_edges, groups, links.weights, starts[:-1].copy(), targets, weights)
    return Adjacency(starts, targets, weights)


def _rows_of(matrix: csr_array) -> tuple[Array, Array]:
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)


def sharers(
    lists: Lists, least_share: float, require: Callable[[float], None], workers: Workers
) -> Adjacency:
    """Edges between all points whose lists, with their own points, have enough in common.

    The lists are packed. The weights are the numbers in common, and `least_share` is the least
    Jaccard index. `require` is told how many edges there are sure to be, and may refuse.
    """
    n = len(lists)
    ones = np.ones(len(lists.points), np.int8)
    members = csr_array((ones, lists.points, offsets_of(lists.counts)), shape=(n, n))
    members = members + eye_array(n, dtype=np.int8, format="csr")
    del ones
    holders = members.tocsc()
    sides = (*_rows_of(members), *_rows_of(holders))
    n_holders = np.diff(sides[2])
    if not least_share:  # every two that hold the same point are joined, so one hub is enough
        squares = n_holders.astype(np.float64) ** 2
        require(max(squares.max(), squares.sum() / (lists.counts.max() + 1)))
    meetings = offsets_of(np.minimum(members @ n_holders, n))
    bounds = np.searchsorted(meetings, np.arange(0, meetings[-1], BLOCK_MEETINGS))
    bounds = np.unique(np.append(bounds, n))
    most = int(np.diff(meetings[bounds]).max()) + 1
    room = per_thread(lambda: (np.zeros(n, np.int32), np.empty((2, most), np.int32)))
    counts = np.empty(n, np.int64)
    n_edges: list[int] = []

    def join(block: tuple[int, int]) -> Array:
        tally, edges = room()
        targets, common = edges
        count = sharing.join_sharers(
            *sides, lists.counts, least_share, *block, tally, counts, targets, common
        )
        n_edges.append(count)
        require(sum(n_edges))
        return edges[:, :count].copy()

    pieces = workers.map(join, list(pairwise(bounds.tolist())), "joining pairs")
    return Adjacency(offsets_of(counts), *np.concatenate(pieces, axis=1))
