"""The automatic rule: one hierarchy, and the best clusters in it. See docs/automatic.rst.

Density parts the points into regions, as far as the dimension lets it. Each region is cut into
small leaves, which merge into a tree, and cohesion picks the clusters among the tree's nodes.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._core.graph import merging
from .._core.graph.basins import HEIGHT_UNIT
from ..graph.basins import HEIGHTS, VOLUMES, BasinGraph, look_up, relabel, survey
from ..graph.exemplars import distances_among
from ..graph.links import Linker
from ..graph.parts import WEIGHTS, Field, Graph, Part, count_rows
from ..graph.strengths import Geometry, StrongLinks, keep_inner
from ..neighbors.lists import Lists, ListSpec
from ..runtime.arrays import Array
from ..runtime.threads import Workers
from . import local_moves
from .cohesion import choose_clusters, cohesion
from .densities import FEW_DIMENSIONS, Summary, Terrain, describe, usual_k
from .label_map import NOISE, Clustering, Labels, number_rows
from .levels import Levels, check_cut, heights_of, linkage_of, notable_levels
from .membership import inside_shares, limit_reaches
from .regions import absorb_small, climb, find_regions, measure_heights, single_out
from .trees import Tree

# Beyond so many points, lists are shorter: clusters are then far larger than any list.
MANY_POINTS, K_OF_MANY = 250_000, 20
MIN_SIZE = 5  # rows in a cluster, unless the user says
MOST_LEAVES = 8192  # beside one for each region
# Among so few points, lists span everything. Where repeats abound, each is then a region.
FEW_POINTS, FEW_IF_ALL_REPEAT = 10, 50
# With more points than this in few dimensions, the basins are small enough to be the leaves.
BASIN_POINTS = 5000
GROWING_RESOLUTION, GROWING_ROUNDS, TIDYING_ROUNDS = 10, 12, 8

BASINS, REGIONS, SEEDS = Field("basins"), Field("regions"), Field("seeds")
LEAVES, TIDY_LEAVES = Field("leaves"), Field("tidy_leaves")
KEPT = Field("kept")  # a point's tidy leaf, or -1 if it is noise
INSIDE = Field("inside")


@dataclass(frozen=True)
class Hierarchy:
    geometry: Geometry
    min_size: int | None = None
    n_clusters: int | None = None
    assign_noise: bool = False
    needs_distances = keeps_links = True

    def automatic_k(self, n_points: int) -> int:
        return usual_k(n_points) if n_points <= MANY_POINTS else K_OF_MANY

    def linker(self, spec: ListSpec, symmetric: bool) -> Linker:
        return Linker(spec, one_way=True, with_lengths=True, symmetric=symmetric)

    def begin(
        self, part: Part, lists: Lists, spec: ListSpec, linker: Linker, workers: Workers
    ) -> Summary:
        summary = describe(part, lists, spec, self.geometry, workers)
        keep_inner(part, lists, linker, self.geometry, workers)
        return summary

    def cluster(self, graph: Graph) -> Clustering:
        summary = Summary.of(graph)
        terrain = Terrain.of(summary, self.geometry, graph.spec.k)
        min_size = self.min_size or min(max(graph.spec.k // 2, 2), MIN_SIZE)
        graph.map(measure_heights, terrain, phase="weighing links")
        leaves, is_grown = self._find_leaves(graph, summary, terrain, min_size)
        field = LEAVES
        if len(leaves):
            clusters = choose_clusters(leaves, terrain)
            is_split = clusters.max() + 1 > len(np.unique(leaves.basins["group"]))
            if is_grown and is_split:
                field = local_moves.move(graph, LEAVES, len(leaves), clusters, 1, TIDYING_ROUNDS)
                leaves = survey(graph, field, len(leaves))
            leaves.set("group", clusters)
        leaves = self._set_noise_apart(graph, field, leaves, terrain, min_size)
        return self._label(graph, leaves, terrain)

    def _find_leaves(
        self, graph: Graph, summary: Summary, terrain: Terrain, min_size: int
    ) -> tuple[BasinGraph, bool]:
        """Their groups are the regions. Also says whether local moves grew them."""
        k, n_points = graph.spec.k, summary.n_points
        are_few = (n_points <= FEW_POINTS and summary.most_weight > max(k, min_size)) or (
            n_points <= FEW_IF_ALL_REPEAT and summary.least_weight > max(k, min_size)
        )
        field = BASINS
        pieces = survey(graph, BASINS, (single_out if are_few else climb)(graph, BASINS))
        if are_few:
            regions = np.arange(n_points, dtype=np.int32)
        else:
            min_rows = self.min_size or k * max(count_rows(graph) / 1000, 1) ** (1 / 3)
            regions = find_regions(pieces, terrain, min_rows, min_size)
        is_grown = n_points <= BASIN_POINTS or terrain.dimension > FEW_DIMENSIONS
        if is_grown:
            del pieces
            field, regions = _grow(graph, relabel(graph, BASINS, REGIONS, regions))
            pieces = survey(graph, field, len(regions))
        pieces.set("group", regions)
        labels, pieces = absorb_small(pieces, min_size, n_points / MOST_LEAVES)
        labels, leaves = _in_order_of_rank(labels, pieces, 1 if self.assign_noise else min_size)
        relabel(graph, field, LEAVES, labels)
        return leaves, is_grown

    def _set_noise_apart(
        self, graph: Graph, field: Field, leaves: BasinGraph, terrain: Terrain, min_size: int
    ) -> BasinGraph:
        """Leaves that have enough rows without their noise. Their groups are the clusters."""
        clusters = leaves.basins["group"].copy()
        totals = leaves.merged(clusters, len(leaves)).basins
        means = totals["total_height"] / np.maximum(totals["rows"], 1)
        floors = np.append(means[clusters] - terrain.noise_drop * HEIGHT_UNIT, np.inf)

        def without_noise(part: Part) -> Array:
            own = part.get(field)
            return np.where(part.get(HEIGHTS) < floors.take(own), np.int32(NOISE), own)

        rows = np.zeros(len(leaves), np.int64)
        for part in graph.parts:
            merging.tally(
                without_noise(part), part.get(WEIGHTS) if part.has_weights else None, rows
            )
        leaves.set("rows", rows)
        labels, leaves = _absorb_remnants(leaves, min_size)
        places, leaves = _in_order_of_rank(labels, leaves, 1 if self.assign_noise else min_size)
        relabel(graph, field, TIDY_LEAVES, places)
        for part in graph.parts:
            part.put(KEPT, look_up(places, without_noise(part)))
        return leaves

    def _label(self, graph: Graph, leaves: BasinGraph, terrain: Terrain) -> Clustering:
        check_cut(self.n_clusters or 0, len(leaves), graph.n_rows)
        field = TIDY_LEAVES if self.assign_noise else KEPT
        finest, numbers, rows = number_rows(graph, field, len(leaves))
        if not len(leaves):
            levels = Levels(finest, np.empty((0, 4)), np.empty(0, np.int64))
            labels = Labels.of(finest, rows)
            return Clustering(labels, field, None, numbers, numbers, "hierarchy", levels=levels)

        forest = Tree.within_groups(leaves)
        n_best = len(leaves) - len(forest.children)
        tree = forest.completed(leaves, partial(distances_among, graph))
        heights = heights_of(tree, n_best)
        notable = notable_levels(heights, _split_cohesion(forest, leaves, terrain), n_best)
        levels = Levels(finest, linkage_of(tree, heights, numbers), notable)

        n_clusters = self.n_clusters or n_best
        clusters = levels.clusters_of_leaves(n_clusters)
        graph.map(_measure_inside, clusters[numbers], phase="scoring")
        labels = Labels.of(levels.cut(n_clusters, graph.spill), np.bincount(clusters, rows))
        firsts = np.unique(leaves.basins["group"], return_index=True)[1]
        clustering = Clustering(labels, field, None, numbers, clusters, "hierarchy")
        return replace(
            clustering,
            reaches=limit_reaches(graph, clustering, self.geometry),
            homes=TIDY_LEAVES,
            inside=INSIDE,
            levels=levels,
            exemplars=leaves.basins["rank"][firsts],
        )


def _grow(graph: Graph, regions: Field) -> tuple[Field, Array]:
    """Small communities within the regions: their field, and the region of each."""
    n_seeds = climb(graph, SEEDS, regions)
    region_of_seed = graph.spill.zeros(n_seeds, np.int32)
    for part in graph.parts:
        region_of_seed[part.get(SEEDS)] = part.get(regions)
        graph.spill.release()
    graph.map(local_moves.keep_edges, regions)
    field = local_moves.move(graph, SEEDS, n_seeds, None, GROWING_RESOLUTION, GROWING_ROUNDS)
    return field, region_of_seed


def _in_order_of_rank(labels: Array, pieces: BasinGraph, min_rows: int) -> tuple[Array, BasinGraph]:
    """The pieces of enough rows, in memory, in an order that the rows' order does not change.

    `labels` name pieces, and are given back as places in that order, or -1.
    """
    spill = pieces.spill
    kept = np.concatenate(
        [np.empty(0, np.int64)]
        + [
            step.start + np.flatnonzero(pieces.basins["rows"][step] >= min_rows)
            for step in spill.steps(len(pieces))
        ]
    )
    places = spill.zeros(len(pieces), np.int32)
    for step in spill.steps(len(places)):
        places[step] = NOISE
    places[kept[np.argsort(pieces.basins["rank"][kept], kind="stable")]] = np.arange(len(kept))
    for step in spill.steps(len(labels)):
        labels[step] = places[labels[step]]
    return labels, pieces.merged(places, len(kept))


def _absorb_remnants(leaves: BasinGraph, min_rows: int) -> tuple[Array, BasinGraph]:
    """Merge small leaves within their clusters, and then what is left into any neighbour."""
    labels, leaves = absorb_small(leaves, min_rows, 0)
    large = np.flatnonzero(leaves.basins["rows"] >= min_rows)
    clusters = leaves.basins["group"][large]
    leaves.set("group", 0)
    second, leaves = absorb_small(leaves, min_rows, 0)
    groups = np.arange(len(leaves), dtype=np.int32) + len(labels)  # of remnants that only joined up
    groups[second[large]] = clusters
    leaves.set("group", groups)
    return second[labels], leaves


def _split_cohesion(forest: Tree, leaves: BasinGraph, terrain: Terrain) -> Array:
    """For each merge, the cohesion of its sides, by their volumes."""
    volumes = np.maximum(forest.totals(leaves.basins["volume"]), 1)[forest.children]
    sides = cohesion(forest, leaves, terrain)[forest.children]
    return (volumes * sides).sum(axis=1) / volumes.sum(axis=1)


def _measure_inside(part: Part, workers: Workers, clusters: Array) -> None:
    homes = look_up(clusters, part.around(TIDY_LEAVES))
    crossing = StrongLinks(part, workers).totals(len(homes), homes)[: part.n_points]
    part.put(INSIDE, inside_shares(crossing, part.get(VOLUMES)) * (part.get(KEPT) >= 0))
