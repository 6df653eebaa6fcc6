"""The label map M, and the last scan, which turns partial labels into final ones."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .._core.graph import merging
from ..graph.basins import look_up
from ..graph.parts import REACHES, Field, FirstStep, Graph, Part
from ..neighbors.repeats import check_count
from ..runtime.arrays import Array, offsets_of
from ..runtime.spill import SpillArrays
from ..runtime.threads import Workers
from .levels import Levels

NOISE = -1
UNNUMBERED = -2  # a cluster that is yet to appear
ALONE = -2  # the partial label of a surplus row, which is on nobody's list
# A new item joins its nearest point's cluster within this many times that point's reach.
REACH_ALLOWANCE = 2.0


@dataclass
class Labels:
    """Each row's label, and what a glance at the result would show."""

    of_row: Array
    n_clusters: int
    n_clustered: int  # rows
    largest: int

    @staticmethod
    def of(of_row: Array, sizes: Array) -> "Labels":
        return Labels(of_row, len(sizes), int(sizes.sum()), int(sizes.max(initial=0)))


@dataclass
class Clustering:
    """What a rule gives: the rows' labels, and the way from a part's partial labels to those."""

    labels: Labels
    partial: Field
    offsets: Array | None  # where each part's partial labels start among the roots, if not at 0
    roots: Array
    numbers: Array  # each root's label
    method: str = "threshold"
    reaches: Field = REACHES  # for new items
    homes: Field | None = None  # partial labels in which noise has the label that it lies by
    inside: Field | None = None  # the share of each point's links that stays in its cluster
    levels: Levels | None = None
    exemplars: Array | None = None  # the rank of one point in each of the hierarchy's best clusters

    def numbers_in(self, part: Part) -> Array:
        """The label for each of the part's partial labels. At -1, it has noise."""
        roots = self.roots
        if self.offsets is not None:
            roots = roots[self.offsets[part.number] : self.offsets[part.number + 1]]
        return np.append(np.maximum(self.numbers[roots], NOISE), np.int32(NOISE))

    def of_points(self, part: Part, partial: Field | None = None) -> Array:
        own = part.get(partial or self.partial, mapped=True)
        if self.offsets is None:  # the roots may be far more than the part's points
            return look_up(self.numbers, look_up(self.roots, own))
        return self.numbers_in(part).take(own)


class Rule(FirstStep, Protocol):
    """A way from the graph to clusters."""

    def automatic_k(self, n_points: int) -> int: ...

    def cluster(self, graph: Graph) -> Clustering: ...


class LabelMap:
    """Merges partial labels, on circular lists, into the clusters that `roots` names."""

    def __init__(self, n_labels: int, spill: SpillArrays) -> None:
        check_count(n_labels)
        self.spill = spill
        self.rings = spill.zeros((3, n_labels), np.int32)
        for step in spill.steps(n_labels):
            merging.start_rings(self.rings, step.start, step.stop)
        self.roots = self.rings[0]

    def merge(self, pairs: Array) -> None:
        for step in self.spill.steps(len(pairs)):
            merging.merge(self.rings, pairs[step])

    def compact(self) -> tuple[Array, int]:
        """Each label's cluster, numbered from 0, and the number of clusters."""
        numbers = self.spill.zeros(len(self.roots), np.int32)
        clusters = self.spill.zeros(len(self.roots), np.int32)
        for step in self.spill.steps(len(numbers)):
            numbers[step] = UNNUMBERED
        count = 0
        for step in self.spill.steps(len(numbers)):
            count = merging.relabel(self.roots[step], None, numbers, count, False, clusters[step])
        return clusters, count


def final_labels(
    roots: Array,
    sizes: Iterable[Array],
    min_size: int,
    partial: Iterable[tuple[slice, Array]],
    n_rows: int,
    spill: SpillArrays,
    keep_singles: bool = False,
) -> tuple[Labels, Array]:
    """Number the clusters of at least `min_size` rows in the order of their first rows.

    `sizes` gives the rows of each partial label, and `partial` each row's label, both in pieces.
    Also returns each root's number.
    """
    totals = spill.zeros(len(roots), np.int64)
    start = 0
    for piece in sizes:
        merging.tally(roots[start : start + len(piece)], piece, totals)
        start += len(piece)
        spill.release()
    numbers = spill.zeros(len(roots), np.int32)
    largest = 0
    for step in spill.steps(len(roots)):
        numbers[step] = np.where(totals[step] >= min_size, UNNUMBERED, NOISE)
        largest = max(largest, int(totals[step].max()))
    del totals
    labels = spill.zeros(n_rows, np.int32)
    n_clusters = n_clustered = 0
    for rows, values in partial:
        n_clusters = merging.relabel(values, roots, numbers, n_clusters, keep_singles, labels[rows])
        n_clustered += int(np.count_nonzero(labels[rows] >= 0))
        spill.release()
    return Labels(labels, n_clusters, n_clustered, largest), numbers


def number_rows(graph: Graph, labels: Field, n_labels: int) -> tuple[Array, Array, Array]:
    """The last scan, for labels that mean the same in every part.

    Returns each row's number, in the order of first rows; each label's; and each number's rows.
    """
    spill = graph.spill
    numbers, sizes = spill.zeros(n_labels, np.int32), spill.zeros(n_labels, np.int64)
    for step in spill.steps(n_labels):
        numbers[step] = UNNUMBERED
    of_row = spill.zeros(graph.n_rows, np.int32)
    count = 0
    for rows, values in graph.by_row(labels, None):
        count = merging.relabel(values, None, numbers, count, False, of_row[rows])
        merging.tally(of_row[rows], None, sizes)
        spill.release()
    return of_row, numbers, sizes[:count]


@dataclass(frozen=True)
class PartialLabels:
    """One labelling of the points, which each part makes by itself, and the fields that hold it."""

    name: str

    @property
    def labels(self) -> Field:
        """For each point, counted from 0 in each part."""
        return Field(f"{self.name}.labels")

    @property
    def sizes(self) -> Field:
        """The rows of each label."""
        return Field(f"{self.name}.sizes")

    @property
    def joins(self) -> Field:
        """Pairs of an own point and a ghost, whose labels are one cluster."""
        return Field(f"{self.name}.joins")

    @property
    def _joined_labels(self) -> Field:
        return Field(f"{self.name}.joined_labels")

    def put_components(self, part: Part, roots: Array, weights: Array | None, min_size: int) -> int:
        """Label the components that are large enough or may yet grow, and return their number."""
        totals = np.zeros(len(roots), np.int64)
        merging.tally(roots, weights, totals)
        is_kept = totals >= min_size
        is_kept[roots[part.open_points()]] = True
        kept = np.flatnonzero(is_kept)
        numbers = np.full(len(roots), NOISE, np.int32)
        numbers[kept] = np.arange(len(kept))
        labels = np.empty(len(roots), np.int32)
        merging.relabel(roots, None, numbers, 0, False, labels)
        part.put(self.labels, labels)
        part.put(self.sizes, totals[kept])
        return len(kept)

    def join(self, graph: Graph, n_labels: list[int]) -> tuple[LabelMap, Array]:
        """Merge the labels along the joins. Also returns where each part's start in the map."""
        offsets = offsets_of(np.array(n_labels))
        label_map = LabelMap(int(offsets[-1]), graph.spill)
        graph.map(self._look_up_joins, offsets)
        for part in graph.parts:
            label_map.merge(np.ascontiguousarray(part.get(self._joined_labels)))
        return label_map, offsets

    def _look_up_joins(self, part: Part, workers: Workers, offsets: Array) -> None:
        labels = part.around(self.labels, offsets)
        part.put(self._joined_labels, labels[part.get(self.joins)[:, :2]])

    def finish(
        self, graph: Graph, roots: Array, offsets: Array, min_size: int, keep_singles: bool
    ) -> Clustering:
        """The last scan. With `keep_singles`, each surplus row is a cluster."""
        sizes = (part.get(self.sizes) for part in graph.parts)
        partial = graph.by_row(self.labels, ALONE, offsets)
        labels, numbers = final_labels(
            roots, sizes, min_size, partial, graph.n_rows, graph.spill, keep_singles
        )
        return Clustering(labels, self.labels, offsets, roots, numbers)
