"""Modularity communities of Seurat's Jaccard graph, by the Leiden algorithm."""

from dataclasses import dataclass, replace

import numpy as np

from .._core.graph import leiden as kernels
from .._core.graph import merging, sharing
from ..graph.adjacency import Adjacency, sharers
from ..graph.basins import look_up
from ..graph.parts import RANKS, WEIGHTS, Field, Graph, Part
from ..graph.strengths import NEAREST, Geometry
from ..neighbors.lists import Lists, ListSpec
from ..runtime.arrays import Array, inverse, offsets_of
from ..runtime.context import Context
from ..runtime.memory import TooLargeError, format_size
from ..runtime.threads import Workers
from .label_map import NOISE, Clustering, Labels, number_rows
from .membership import inside_shares, limit_reaches

USUAL_K = 20
PRUNE = 1 / 15  # the least Jaccard index of an edge, as in Seurat
N_PASSES = 2  # each begins with the communities that the one before found
EDGE_BYTES = 18  # an edge is copied once as its blocks are joined, and some pass to the next level
USUAL_EDGES = 3  # for each neighbour on a list

COMMUNITIES, INSIDE = Field("communities"), Field("inside")


@dataclass(frozen=True)
class Communities:
    """The graph is one part, in memory."""

    geometry: Geometry
    resolution: float
    min_size: int
    context: Context
    needs_distances = True
    keeps_links = False

    def automatic_k(self, n_points: int) -> int:
        return min(max(n_points // 4, 2), USUAL_K)

    def linker(self, spec: ListSpec, symmetric: bool) -> None:
        return None

    def require_rows(self, n_rows: int, k: int, row_bytes: float) -> None:
        """Before any long work."""
        self.require(n_rows * min(USUAL_EDGES * k, n_rows), n_rows * row_bytes)

    def require(self, n_edges: float, beside: float = 0) -> None:
        if not self.context.fits(need := n_edges * EDGE_BYTES + beside):
            raise TooLargeError(
                f"Leiden holds its graph in memory, which takes about {format_size(need)} here,"
                f" and the memory limit leaves {format_size(self.context.budget)}; raise"
                " memory_limit, or leave resolution unset for the hierarchy, which can work"
                " from disk"
            )

    def begin(
        self, part: Part, lists: Lists, spec: ListSpec, linker: None, workers: Workers
    ) -> int:
        """Returns the number of communities."""
        # Points take their turns in the order of rank, and edges that lie so are read far faster.
        order = np.argsort(part.get(RANKS), kind="stable").astype(np.int32)
        places = inverse(order)
        ranked = lists.of(order).packed(places, workers)
        edges = sharers(ranked, PRUNE, self.require, workers)
        arrays = (edges.starts, edges.targets, ranked.counts, edges.weights)
        workers.cover(len(lists), 4096, 1 << 16, sharing.weigh_sharers, *arrays)
        degrees = edges.totals(workers)
        labels = leiden(edges, degrees, self.resolution, workers)
        part.put(INSIDE, inside_shares(edges.totals(workers, labels), degrees)[places])
        labels = labels[places]
        is_small = np.bincount(labels, part.get(WEIGHTS)) < self.min_size
        part.put(COMMUNITIES, np.where(is_small[labels], np.int32(NOISE), labels))
        nearest = np.zeros(len(lists))
        nearest[lists.counts > 0] = lists.distances[lists.starts[lists.counts > 0]]
        part.put(NEAREST, self.geometry.lengths(nearest))
        return len(is_small)

    def cluster(self, graph: Graph) -> Clustering:
        (n_communities,) = graph.reports
        of_row, numbers, rows = number_rows(graph, COMMUNITIES, n_communities)
        same = np.arange(n_communities, dtype=np.int32)
        clustering = Clustering(Labels.of(of_row, rows), COMMUNITIES, None, same, numbers, "leiden")
        reaches = limit_reaches(graph, clustering, self.geometry)
        return replace(clustering, reaches=reaches, inside=INSIDE)


def leiden(edges: Adjacency, degrees: Array, resolution: float, workers: Workers) -> Array:
    """Each node's community, which is connected."""
    rate = resolution / max(int(degrees.sum()), 1)
    communities = np.arange(edges.n_nodes, dtype=np.int32)
    with workers.bar("finding communities", N_PASSES) as report:
        for done in range(N_PASSES):
            communities = _one_pass(edges, degrees, rate, communities, workers)
            report(done + 1)
    return communities


def _one_pass(
    edges: Adjacency,
    degrees: Array,
    rate: float,
    communities: Array,
    workers: Workers,
) -> Array:
    """Move, refine and contract, until no piece grows. The pieces are then the communities."""
    node_of_point = np.arange(edges.n_nodes, dtype=np.int32)
    while True:
        _move_until_still(edges, degrees, rate, communities, workers)
        pieces = np.arange(edges.n_nodes, dtype=np.int32)
        kernels.refine(*edges, degrees, rate, communities, pieces)
        pieces, n_pieces = _without_gaps(pieces)
        node_of_point = look_up(pieces, node_of_point)
        if n_pieces == edges.n_nodes:
            return node_of_point
        inherited = np.empty(n_pieces, np.int32)
        inherited[pieces] = _without_gaps(communities)[0]
        communities = inherited
        degrees = _volumes(pieces, degrees, n_pieces)
        edges = _contract(edges, pieces, n_pieces, workers)


def _volumes(labels: Array, degrees: Array, n_labels: int) -> Array:
    volumes = np.zeros(n_labels, np.int64)
    merging.tally(labels, degrees, volumes)
    return volumes


def _without_gaps(labels: Array) -> tuple[Array, int]:
    places = np.cumsum(np.bincount(labels) > 0, dtype=np.int32) - 1
    return places[labels], int(places[-1]) + 1


def _move_until_still(
    edges: Adjacency,
    degrees: Array,
    rate: float,
    communities: Array,
    workers: Workers,
) -> None:
    volumes = _volumes(communities, degrees, edges.n_nodes)
    leads = np.zeros(edges.n_nodes, np.float32)
    nodes = np.arange(edges.n_nodes, dtype=np.int32)
    while len(nodes):
        workers.checkpoint()
        kernels.move_nodes(*edges, degrees, nodes, rate, communities, volumes, leads)
        nodes = np.flatnonzero(leads < 0).astype(np.int32)


def _contract(edges: Adjacency, pieces: Array, n_pieces: int, workers: Workers) -> Adjacency:
    members = np.argsort(pieces).astype(np.int32)
    bounds = offsets_of(np.bincount(pieces))
    n_before = offsets_of(np.diff(edges.starts)[members])[bounds]  # each piece's old edges
    counts = np.empty(n_pieces, np.int64)

    def contract(block: tuple[int, int]) -> tuple[Array, Array]:
        start, stop = block
        most = min(n_before[stop] - n_before[start], (stop - start) * n_pieces)
        targets, weights = np.empty(most, np.int32), np.empty(most, np.int64)
        count = kernels.contract(*edges, pieces, members, bounds, *block, counts, targets, weights)
        return targets[:count], weights[:count]

    targets, weights = zip(
        *workers.map(contract, workers.blocks(n_pieces, 256, 1 << 16)), strict=True
    )
    return Adjacency(offsets_of(counts), np.concatenate(targets), np.concatenate(weights))
