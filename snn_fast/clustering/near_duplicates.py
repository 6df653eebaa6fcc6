"""The automatic rule beside a `max_distance` that leaves lists too short to show any density."""

from dataclasses import dataclass

from ..graph.parts import Graph
from .densities import Summary
from .hierarchy import Hierarchy
from .label_map import Clustering
from .thresholds import Thresholds

OVERLAP = 0.5
CHAINED = 0.9  # of the clustered rows, in one cluster


@dataclass(frozen=True)
class HierarchyOrDuplicates(Hierarchy):
    def cluster(self, graph: Graph) -> Clustering:
        summary = Summary.of(graph)
        if 2 * summary.n_short > summary.n_points:
            return self._by_overlap(graph)
        clustering = super().cluster(graph)
        labels = clustering.labels
        # Lists that only ties at δ fill say nothing of density, and chain short strings into one.
        if (
            2 * summary.n_at_limit > summary.n_points
            and labels.largest >= CHAINED * labels.n_clustered
        ):
            return self._by_overlap(graph)
        return clustering

    def _by_overlap(self, graph: Graph) -> Clustering:
        thresholds = Thresholds(0, OVERLAP, 0, self.min_size or 2)
        return thresholds.label(graph, graph.map(thresholds.merge_kept, phase="merging"))
