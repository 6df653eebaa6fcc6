"""Clusters by fixed thresholds: Jarvis and Patrick's rule, and the density rule on top of it."""

from dataclasses import dataclass

import numpy as np

from .._core.graph import merging
from ..graph.links import Graph, Linker, Links, new_rings
from ..graph.parts import Part, Parts
from ..neighbors.lists import Lists, ListSpec
from ..runtime.arrays import Array
from ..runtime.threads import Workers
from .label_map import Labels, join_parts, label_parts, put_components


def choose_parents(
    graph: Graph, heights: Array, ranks: Array, counts: Array | None, workers: Workers
) -> Array:
    """Each point's best higher neighbour, or itself if it has none."""
    parents = np.arange(len(heights), dtype=np.int32)
    best = np.zeros((len(heights), 2), np.int64)

    def choose(links: Links) -> None:
        assert links.lengths is not None
        merging.choose_parents(links.pairs, links.lengths, heights, ranks, counts, parents, best)

    graph.apply(choose, workers)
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

    def linker(self, spec: ListSpec, symmetric: bool) -> Linker:
        return Linker(spec, with_lengths=self.needs_distances, symmetric=symmetric)

    def linked(self, links: Links, counts: Array) -> Links:
        return links.linked(counts, min(self.min_shared, 2**31 - 1), self.min_overlap)

    def begin(
        self, part: Part, lists: Lists, spec: ListSpec, linker: Linker, workers: Workers
    ) -> int:
        if self.min_links:
            graph = linker.graph(
                lists,
                workers,
                part.first,
                part.n_names,
                lambda links, *_: self.linked(links, lists.counts),
            )
            part.keep(Graph(graph.blocks, self.linked(graph.between, lists.counts)))
            return 0
        roots = self.components(lists, linker, workers, part.first, part.n_names)
        weights = part.get("weights") if part.has_repeats else None
        return put_components(part, roots, weights, self.min_size)

    def components(
        self,
        lists: Lists,
        linker: Linker,
        workers: Workers,
        first: int = 0,
        n_names: int | None = None,
    ) -> Array:
        """Each point's component, named by one of its points. No link outlives its block."""
        rings = np.empty((3, len(lists)), np.int32)

        def merge_block(links: Links, start: int, stop: int) -> None:
            merging.start_rings(rings, start, stop)
            merging.merge(rings, self.linked(links, lists.counts).pairs)

        between = linker.graph(lists, workers, first, n_names, merge_block).between
        merging.merge(rings, self.linked(between, lists.counts).pairs)
        return rings[0]

    def check_reachable(self, k: int, longest_list: int) -> None:
        """Each of two mutual points takes up a place on the other's list."""
        if self.min_shared >= max(k, longest_list):
            raise ValueError(
                f"min_shared={self.min_shared} can never be reached: lists of n_neighbors={k} share"
                f" at most {k - 1}, ties aside; lower min_shared or raise n_neighbors"
            )

    def finish(self, parts: Parts) -> Labels:
        self.check_reachable(parts.spec.k, parts.longest_list)
        if self.min_links:
            parts.map(self._find_core, phase="finding core points")
            return self.label(parts, parts.map(self._merge_core, phase="merging"))
        return self.label(parts, parts.summaries)

    def label(self, parts: Parts, n_labels: list[int]) -> Labels:
        if not self.min_links:
            parts.map(self._put_joins)
        label_map, offsets = join_parts(parts, n_labels)
        singles = self.min_size == 1 and not self.min_links
        return label_parts(parts, label_map.roots, offsets, self.min_size, singles)

    def merge_kept(self, part: Part, workers: Workers) -> int:
        """What `begin` does, from the links that another method kept."""
        rings, counts = new_rings(part.n_points), part.get("counts")
        part.inner().apply(
            lambda links: merging.merge(rings, self.linked(links, counts).pairs), workers
        )
        return put_components(part, rings[0], part.get("weights"), self.min_size)

    def _outer(self, part: Part) -> Links:
        return self.linked(part.outer(), part.around("counts"))

    def _put_joins(self, part: Part, workers: Workers) -> None:
        pairs = self._outer(part).pairs
        part.put("joins", pairs[pairs[:, 0] < part.n_points])

    def _find_core(self, part: Part, workers: Workers) -> None:
        weights = part.around("weights")
        totals = weights - 1
        part.inner().plus(self._outer(part)).apply(
            lambda links: merging.add_linked_rows(links.pairs, weights, totals), workers
        )
        part.put("core", (totals[: part.n_points] >= self.min_links).astype(np.int32))

    def _merge_core(self, part: Part, workers: Workers) -> int:
        core, inner, outer = part.around("core"), part.inner(), self._outer(part)
        rings = new_rings(part.n_points)

        def between_core(links: Links) -> Array:
            return links.pairs[(core[links.pairs[:, 0]] & core[links.pairs[:, 1]]) == 1]

        inner.apply(lambda links: merging.merge(rings, between_core(links)), workers)
        parents = choose_parents(inner.plus(outer), core, part.around("ranks"), None, workers)
        joins = follow_parents(part, rings, parents)
        part.put("joins", np.concatenate([joins, between_core(outer)[:, :2]]))
        # A point that is not core and joins none counts for nothing, which makes it noise.
        counted = (core == 1) | (parents != np.arange(len(parents)))
        return put_components(
            part, rings[0], part.get("weights") * counted[: part.n_points], self.min_size
        )
