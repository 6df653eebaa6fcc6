"""What is read from one count of the links: a sweep of thresholds, and graphs."""

import numpy as np
from scipy.sparse import csr_matrix

from .._core.graph import merging
from ..neighbors.neighborhood import Neighborhood
from ..runtime import memory
from ..runtime.arrays import Array, offsets_of
from ..runtime.threads import Workers
from .adjacency import sharers
from .links import Linker, new_rings

EDGE_BYTES = 24  # an entry of the graph, with what is held while it is weighed


def sweep(
    found: Neighborhood, overlaps: Array | None, min_size: int, workers: Workers
) -> np.recarray:
    """Clusters only merge as a threshold falls, so each link is used once."""
    lists, n_rows = found.lists, len(found.point_of_row)
    pairs = Linker(found.spec, symmetric=found.symmetric).link(lists, workers).whole().pairs
    if overlaps is None:
        levels = pairs[:, 2]
        thresholds = np.arange(max(min(found.spec.k, len(lists)), levels.max(initial=0) + 1))
        wanted = thresholds
    else:
        thresholds, wanted = np.unique(overlaps, return_inverse=True)
        of_pairs = np.empty(len(pairs))
        merging.overlaps(pairs, lists.counts, of_pairs)
        levels = np.searchsorted(thresholds, of_pairs, "right") - 1
    levels = (levels + 1).astype(np.min_scalar_type(len(thresholds)))
    pairs = pairs.take(np.argsort(levels, kind="stable"), axis=0)
    bounds = offsets_of(np.bincount(levels, minlength=len(thresholds) + 1))[1:]
    rings, results = new_rings(len(lists)), np.empty((3, len(thresholds)))
    for level in reversed(range(len(thresholds))):
        merging.merge(rings, pairs[bounds[level] : bounds[level + 1]])
        sizes = np.zeros(len(lists), np.int64)
        merging.tally(rings[0], found.weights, sizes)
        sizes = sizes[sizes >= min_size]
        results[:, level] = len(sizes), 1 - sizes.sum() / n_rows, sizes.max(initial=0) / n_rows
    n_clusters, noise, largest = results[:, wanted]
    name = "min_shared" if overlaps is None else "min_overlap"
    fields = [
        (name, thresholds.dtype),
        ("n_clusters", "i8"),
        ("noise_share", "f8"),
        ("largest_share", "f8"),
    ]
    return np.rec.fromarrays(
        [thresholds[wanted], n_clusters, noise, largest], dtype=np.dtype(fields)
    )


def weigh(common: Array, sizes: Array, other_sizes: Array, as_jaccard: bool) -> Array:
    """The sizes are those of the lists without their own points."""
    if not as_jaccard:
        return common.astype(np.float64)
    weights = np.empty(len(common))
    merging.jaccards(common, sizes, other_sizes, weights)
    return weights


def listed_pairs_graph(
    found: Neighborhood, as_jaccard: bool, prune: float, workers: Workers
) -> csr_matrix:
    lists, n = found.lists, len(found.lists)
    linker = Linker(found.spec, one_way=True, symmetric=found.symmetric, heed_cap=False)
    first, second, shared = linker.link(lists, workers).whole().pairs.T
    common = np.where(shared >= 0, shared + 2, ~shared + 1)
    weights = weigh(common, lists.counts[first], lists.counts[second], as_jaccard)
    kept = weights >= prune if prune else slice(None)
    half = csr_matrix((weights[kept], (first[kept], second[kept])), shape=(n, n))
    return half + half.T


def all_pairs_graph(
    found: Neighborhood, as_jaccard: bool, prune: float, workers: Workers
) -> csr_matrix:
    def require(n_edges: float) -> None:
        what = "a graph of all pairs that share a neighbour"
        memory.require(n_edges * EDGE_BYTES, what, "use pairs='listed'")

    counts, n = found.lists.counts, len(found.lists)
    starts, targets, common = sharers(found.lists.packed(), prune * as_jaccard, require, workers)
    weights = weigh(common, counts.repeat(np.diff(starts)), counts[targets], as_jaccard)
    weights[weights < prune] = 0
    graph = csr_matrix((weights, targets, starts), shape=(n, n))
    graph.eliminate_zeros()
    graph.sort_indices()
    return graph
