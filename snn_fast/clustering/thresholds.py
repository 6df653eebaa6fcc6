"""Clusters by fixed thresholds: Jarvis and Patrick's rule, and the density rule on top of it."""

from dataclasses import dataclass

import numpy as np

from .._core.graph import merging
from ..graph.links import LinkBlocks, Linker, Links, new_rings
from ..graph.parts import COUNTS, RANKS, WEIGHTS, Field, Graph, Part
from ..neighbors.lists import Lists, ListSpec
from ..runtime.arrays import Array
from ..runtime.threads import Workers
from .label_map import Clustering, PartialLabels

USUAL_K = 20  # the automatic k beside a fixed threshold
COMPONENTS = PartialLabels("components")
CORE = Field("core")  # 1 for a core point, and else 0


def choose_parents(links: LinkBlocks, core: Array, ranks: Array, workers: Workers) -> Array:
    """Each point's best core neighbour, or itself if it is core or has none."""
    parents = np.arange(len(core), dtype=np.int32)
    best = np.zeros((len(core), 2), np.int64)

    def choose(block: Links) -> None:
        assert block.lengths is not None
        merging.choose_parents(block.pairs, block.lengths, core, ranks, parents, best)

    links.apply(choose, workers)
    return parents


def follow_parents(part: Part, rings: Array, parents: Array) -> Array:
    """Merge the own points with their parents, and return the pairs whose parent is a ghost."""
    pairs = np.column_stack([np.arange(part.n_points, dtype=np.int32), parents[: part.n_points]])
    remote = np.flatnonzero(pairs[:, 1] >= part.n_points)
    joins = pairs[remote]
    pairs[remote, 1] = remote
    merging.merge(rings, pairs)
    return joins


@dataclass(frozen=True)
class Thresholds:
    min_shared: int
    min_overlap: float
    min_links: int
    min_size: int

    @property
    def needs_distances(self) -> bool:
        return self.min_links > 0

    @property
    def keeps_links(self) -> bool:
        return self.min_links > 0

    def automatic_k(self, n_points: int) -> int:
        return max(USUAL_K, 2 * self.min_shared, self.min_links)

    def linker(self, spec: ListSpec, symmetric: bool) -> Linker:
        return Linker(spec, with_lengths=self.needs_distances, symmetric=symmetric)

    def linked(self, links: Links, counts: Array) -> Links:
        return links.linked(counts, min(self.min_shared, 2**31 - 1), self.min_overlap)

    def begin(
        self, part: Part, lists: Lists, spec: ListSpec, linker: Linker, workers: Workers
    ) -> int:
        """Returns the number of partial labels, or 0 if they must wait for the core points."""
        if self.min_links:

            def keep_linked(links: Links, start: int, stop: int) -> Links:
                return self.linked(links, lists.counts)

            found = linker.link(lists, workers, part.first, part.n_ids, keep_linked)
            part.keep(LinkBlocks(found.blocks, self.linked(found.between, lists.counts)))
            return 0
        roots = self.components(lists, linker, workers, part.first, part.n_ids)
        weights = part.get(WEIGHTS) if part.has_weights else None
        return COMPONENTS.put_components(part, roots, weights, self.min_size)

    def components(
        self,
        lists: Lists,
        linker: Linker,
        workers: Workers,
        first: int = 0,
        n_ids: int | None = None,
    ) -> Array:
        """Each point's component, as one of its points. No link outlives its block."""
        rings = np.empty((3, len(lists)), np.int32)

        def merge_block(links: Links, start: int, stop: int) -> None:
            merging.start_rings(rings, start, stop)
            merging.merge(rings, self.linked(links, lists.counts).pairs)

        between = linker.link(lists, workers, first, n_ids, merge_block).between
        merging.merge(rings, self.linked(between, lists.counts).pairs)
        return rings[0]

    def check_reachable(self, k: int, longest_list: int) -> None:
        """Each of two mutual points takes up a place on the other's list."""
        if self.min_shared >= max(k, longest_list):
            raise ValueError(
                f"min_shared={self.min_shared} can never be reached: lists of n_neighbors={k} share"
                f" at most {k - 1}, ties aside; lower min_shared or raise n_neighbors"
            )

    def cluster(self, graph: Graph) -> Clustering:
        self.check_reachable(graph.spec.k, graph.longest_list)
        if not self.min_links:
            return self.label(graph, graph.reports)
        graph.map(self._find_core, phase="finding core points")
        return self.label(graph, graph.map(self._merge_core, phase="merging"))

    def label(self, graph: Graph, n_labels: list[int]) -> Clustering:
        if not self.min_links:
            graph.map(self._put_joins)
        label_map, offsets = COMPONENTS.join(graph, n_labels)
        keep_singles = self.min_size == 1 and not self.min_links
        return COMPONENTS.finish(graph, label_map.roots, offsets, self.min_size, keep_singles)

    def _outer(self, part: Part) -> Links:
        return self.linked(part.outer(), part.around(COUNTS))

    def _put_joins(self, part: Part, workers: Workers) -> None:
        pairs = self._outer(part).pairs
        part.put(COMPONENTS.joins, pairs[pairs[:, 0] < part.n_points])

    def _find_core(self, part: Part, workers: Workers) -> None:
        weights = part.around(WEIGHTS)
        totals = weights - 1
        links = part.inner().plus(self._outer(part))
        links.apply(lambda block: merging.add_linked_rows(block.pairs, weights, totals), workers)
        part.put(CORE, (totals[: part.n_points] >= self.min_links).astype(np.int32))

    def _merge_core(self, part: Part, workers: Workers) -> int:
        core, inner, outer = part.around(CORE), part.inner(), self._outer(part)
        rings = new_rings(part.n_points)

        def between_core(links: Links) -> Array:
            return links.pairs[(core[links.pairs[:, 0]] & core[links.pairs[:, 1]]) == 1]

        inner.apply(lambda links: merging.merge(rings, between_core(links)), workers)
        parents = choose_parents(inner.plus(outer), core, part.around(RANKS), workers)
        joins = follow_parents(part, rings, parents)
        part.put(COMPONENTS.joins, np.concatenate([joins, between_core(outer)[:, :2]]))
        # A point that is not core and joins none counts for nothing, which makes it noise.
        is_counted = (core == 1) | (parents != np.arange(len(parents)))
        weights = part.get(WEIGHTS) * is_counted[: part.n_points]
        return COMPONENTS.put_components(part, rings[0], weights, self.min_size)
