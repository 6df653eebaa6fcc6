"""The label map M, and the last scan, which turns partial labels into final ones."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from .._core.graph import merging
from ..graph.parts import ALONE, Part, Parts
from ..neighbors.repeats import check_count
from ..runtime.arrays import Array, offsets_of
from ..runtime.spill import SpillArrays
from ..runtime.threads import Workers

NOISE, UNNUMBERED = -1, -2


@dataclass
class Labels:
    """Each row's label, and what a glance at the result would show."""

    of_row: Array
    n_clusters: int
    n_clustered: int  # rows
    largest: int


class LabelMap:
    """Merges partial labels, on circular lists, into the clusters that `roots` names."""

    def __init__(self, n_labels: int, spill: SpillArrays) -> None:
        check_count(n_labels)
        self.spill, self._rings = spill, spill.zeros((3, n_labels), np.int32)
        for step in spill.steps(n_labels):
            merging.start_rings(self._rings, step.start, step.stop)
        self.roots = self._rings[0]

    def merge(self, pairs: Array) -> None:
        for step in self.spill.steps(len(pairs)):
            merging.merge(self._rings, pairs[step])

    def compact(self) -> tuple[Array, int]:
        """Each label's cluster, numbered from 0, and the number of clusters."""
        numbers, names = (self.spill.zeros(len(self.roots), np.int32) for _ in range(2))
        for step in self.spill.steps(len(numbers)):
            numbers[step] = UNNUMBERED
        count = 0
        for step in self.spill.steps(len(numbers)):
            count = merging.relabel(self.roots[step], None, numbers, count, False, names[step])
        return names, count


def final_labels(
    roots: Array,
    sizes: Iterable[Array],
    min_size: int,
    partial: Iterable[tuple[slice, Array]],
    n_rows: int,
    spill: SpillArrays,
    keep_singles: bool = False,
) -> Labels:
    """Number the clusters of at least `min_size` rows in the order of their first rows.

    `sizes` gives the rows of each partial label, and `partial` each row's label, both in pieces.
    """
    totals, numbers = spill.zeros(len(roots), np.int64), spill.zeros(len(roots), np.int32)
    start = 0
    for piece in sizes:
        merging.tally(roots[start : start + len(piece)], piece, totals)
        start += len(piece)
        spill.release()
    largest = 0
    for step in spill.steps(len(roots)):
        numbers[step] = np.where(totals[step] >= min_size, UNNUMBERED, NOISE)
        largest = max(largest, int(totals[step].max()))
    del totals
    labels, n_clusters, n_clustered = spill.zeros(n_rows, np.int32), 0, 0
    for rows, values in partial:
        n_clusters = merging.relabel(values, roots, numbers, n_clusters, keep_singles, labels[rows])
        n_clustered += int(np.count_nonzero(labels[rows] >= 0))
        spill.release()
    return Labels(labels, n_clusters, n_clustered, largest)


def label_parts(
    parts: Parts, roots: Array, offsets: Array, min_size: int, singles: bool, name: str = "labels"
) -> Labels:
    """The last scan, over the parts' partial labels and their "sizes"."""
    sizes = (part.get("sizes") for part in parts.members)
    partial = parts.by_row(name, ALONE, offsets)
    return final_labels(roots, sizes, min_size, partial, parts.n_rows, parts.spill, singles)


def put_components(part: Part, roots: Array, weights: Array | None, min_size: int) -> int:
    """Give partial labels to the components that are large enough or may yet grow.

    Leaves "labels" and "sizes", and returns the number of labels.
    """
    totals = np.zeros(len(roots), np.int64)
    merging.tally(roots, weights, totals)
    is_kept = totals >= min_size
    is_kept[roots[part.open_points()]] = True
    kept = np.flatnonzero(is_kept)
    numbers, labels = np.full(len(roots), NOISE, np.int32), np.empty(len(roots), np.int32)
    numbers[kept] = np.arange(len(kept))
    merging.relabel(roots, None, numbers, 0, False, labels)
    part.put("labels", labels)
    part.put("sizes", totals[kept])
    return len(kept)


def _name_joins(part: Part, workers: Workers, offsets: Array) -> None:
    labels = part.around("labels", offsets)
    part.put("label_joins", labels[part.get("joins")[:, :2]])


def join_parts(parts: Parts, n_labels: list[int]) -> tuple[LabelMap, Array]:
    """Merge partial labels along each part's "joins", which link own points to ghosts.

    Also returns where each part's labels start in the map.
    """
    offsets = offsets_of(np.array(n_labels))
    label_map = LabelMap(int(offsets[-1]), parts.spill)
    parts.map(_name_joins, offsets)
    for part in parts.members:
        label_map.merge(np.ascontiguousarray(part.get("label_joins")))
    return label_map, offsets
