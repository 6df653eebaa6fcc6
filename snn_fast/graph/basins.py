"""The small graph whose nodes are groups of points, and whose edges are their borders.

The groups are first the basins around peaks of density, and keep that name as they merge.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from .._core.graph import basins as kernels
from ..runtime.arrays import Array
from ..runtime.spill import SpillArrays
from ..runtime.threads import Workers
from .parts import COUNTS, RANKS, WEIGHTS, Field, Graph, Part
from .strengths import StrongLinks

BASIN = np.dtype(
    [
        *[(name, np.int64) for name in ("rows", "total_height", "volume", "cut")],
        *[("rank", np.uint64), ("best_score", np.float64)],
        *[(name, np.int32) for name in ("best", "size", "peak", "group")],
    ]
)
BORDER = np.dtype(
    [(name, np.int64) for name in ("strength", "width", "total_level")]
    + [(name, np.int32) for name in ("first", "second", "top_level", "following")]
)
OVERLAP_PENALTY = 0.7  # a link lies this many times the log of its overlap below its lower end

HEIGHTS = Field("heights")  # each point's log density, in fixed point
VOLUMES = Field("volumes")  # the strength of each point's links
SURVEYED = Field("surveyed")  # a part's share of the basins, with their labels, and of the borders


@dataclass
class BasinGraph:
    basins: Array
    borders: Array
    spill: SpillArrays

    def __len__(self) -> int:
        return len(self.basins)

    @property
    def pairs(self) -> Array:
        return np.column_stack([self.borders["first"], self.borders["second"]])

    def merged(self, labels: Array, n_labels: int) -> "BasinGraph":
        """The graph in which each basin has joined its label. Those with -1 are left out."""
        spill = self.spill
        basins = spill.zeros(n_labels, BASIN)
        for step in spill.steps(len(self)):
            kernels.gather_basins(labels[step], self.basins[step], basins)
        pieces = (self.borders[step] for step in spill.steps(len(self.borders)))
        borders = _gather_borders(pieces, len(self.borders), labels, n_labels, spill)
        return BasinGraph(basins, borders, spill)

    def set(self, name: str, values: Array | int) -> None:
        for step in self.spill.steps(len(self)):
            self.basins[name][step] = values if isinstance(values, int) else values[step]


def _hash_table(n_entries: int, spill: SpillArrays) -> Array:
    return spill.zeros(1 << max(n_entries, 1024).bit_length(), np.int32)


def _gather_borders(
    pieces: Iterable[Array], most: int, labels: Array, n_labels: int, spill: SpillArrays
) -> Array:
    borders = spill.zeros(most + 1, BORDER)
    heads = _hash_table(most, spill)
    count = 0
    for piece in pieces:
        count = kernels.gather_borders(piece, labels, n_labels, heads, borders, count)
        spill.release()
    return borders[:count]


def survey(graph: Graph, labels: Field, n_labels: int) -> BasinGraph:
    """The graph of the points' labels, which mean the same in every part. -1 is no label."""
    spill = graph.spill
    n_borders = sum(graph.map(_survey, labels, n_labels, phase="finding borders"))
    basins = spill.zeros(n_labels, BASIN)
    for part in graph.parts:
        present, pieces, _ = part.get(SURVEYED, mapped=True)
        kernels.gather_basins(present, pieces, basins)
        del present, pieces, _
        spill.release()
    same = spill.zeros(n_labels, np.int32)
    for step in spill.steps(n_labels):
        same[step] = np.arange(step.start, step.stop)
    pieces = (part.get(SURVEYED, mapped=True)[2] for part in graph.parts)
    borders = _gather_borders(pieces, n_borders, same, n_labels, spill)
    for part in graph.parts:
        part.discard(SURVEYED)
    return BasinGraph(basins, borders, spill)


def _survey(part: Part, workers: Workers, field: Field, n_labels: int) -> int:
    labels, heights, counts = part.around(field), part.around(HEIGHTS), part.around(COUNTS)
    present, own = compact(labels[: part.n_points], n_labels)
    basins = np.zeros(len(present), BASIN)
    volumes, ranks = part.get(VOLUMES, mapped=True), part.get(RANKS, mapped=True)
    kernels.gather_points(own, heights, part.get(WEIGHTS), volumes, ranks, basins)

    links = StrongLinks(part, workers, owned=True)
    terms = np.arange(2 * counts.max() + 3).clip(1)
    penalties = (OVERLAP_PENALTY * kernels.HEIGHT_UNIT * np.log(terms)).astype(np.int32)
    around = (labels, heights, counts, links.weights, penalties, n_labels)

    def find(pairs: Array, strengths: Array) -> Array:
        borders = np.empty(len(pairs) + 1, BORDER)
        heads = _hash_table(len(borders) // 8, SpillArrays())
        count = kernels.find_borders(pairs, strengths, *around, heads, borders)
        return borders[:count].copy()

    borders = np.concatenate(links.apply(find))
    part.put(SURVEYED, (present, basins, borders))
    return len(borders)


def compact(labels: Array, n_labels: int) -> tuple[Array, Array]:
    """Ascending labels that include all of these, and each one's place among them."""
    if n_labels <= len(labels):
        return np.arange(n_labels, dtype=np.int32), labels
    present, places = np.unique(labels, return_inverse=True)
    return present, places.astype(np.int32)


def relabel(graph: Graph, old: Field, new: Field, table: Array) -> Field:
    """Look each point's label up in the table. -1 stays as it is."""
    for part in graph.parts:
        part.put(new, look_up(table, part.get(old)))
        graph.spill.release()
    return new


def look_up(table: Array, labels: Array) -> Array:
    if not len(table):
        return labels.copy()
    return np.where(labels < 0, labels, table.take(labels, mode="clip"))
