"""The automatic rule: clusters are the peaks of density that stand out. See docs/automatic.rst.

Each point climbs to a peak, which gives basins. Then, in rounds, every basin that does not stand
out merges across its strongest border. The rounds work on the small graph of basins alone.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from .._core.graph import basins as kernels
from .._core.graph import merging
from ..graph.links import Linker, Links, new_rings
from ..graph.parts import COUNTS, RANKS, WEIGHTS, Field, Graph, Part
from ..neighbors.lists import WITHIN, Lists, ListSpec
from ..runtime.arrays import Array
from ..runtime.spill import SpillArrays
from ..runtime.threads import Workers
from .label_map import NOISE, Clustering, LabelMap, PartialLabels
from .thresholds import Thresholds, choose_parents, follow_parents

BASIN = np.dtype(
    [
        *[(name, np.int64) for name in ("rows", "total_height", "volume")],
        *[("rank", np.uint64), ("best_score", np.float64), ("best", np.int64)],
        *[("size", np.int32), ("peak", np.int32)],
    ]
)
BORDER = np.dtype(
    [(name, np.int64) for name in ("weight", "total_level")]
    + [(name, np.int32) for name in ("first", "second", "top_level", "following")]
)

# Fitted to the public sets in bench/quality.py and to generated ones; see docs/automatic.rst.
MOST_K = 30
MAX_EXPONENT = 2.3  # of distance in the density; beyond it, heights are mostly noise
OVERLAP_PENALTY = 0.7
MIN_LISTS = 1.5  # the rows that a basin needs, in lists, for 1,000 rows
MIN_DEPTH, SIZE_COST, K_CREDIT = 3.0, 0.2, 0.8
MIN_SEAL, SEAL_CREDIT = 3.15, 1.1
FOOTHILL_DIP = 0.7
NOISE_DROP = 1.05  # in log distance: noise is about three times as spread out as its cluster

NEAR_DUPLICATE_OVERLAP = 0.5
CHAINED = 0.9  # of the clustered rows, in one cluster
# Among so few points, lists span everything. Where repeats abound, each is then a cluster.
FEW_POINTS, FEW_IF_ALL_REPEAT = 10, 50


CLIMBED, TRIMMED = PartialLabels("climbed"), PartialLabels("trimmed")
SPREADS, MASSES, HEIGHTS = Field("spreads"), Field("masses"), Field("heights")  # of points
BASINS, BORDERS, FLOORS = Field("basins"), Field("borders"), Field("floors")


class Summary(NamedTuple):
    n_points: int
    n_short: int  # lists of under k / 2
    n_at_limit: int  # lists that would be, without the points at exactly δ
    total_evenness: int  # in fixed point
    least_spread: float  # above 0
    least_weight: int
    most_weight: int

    def plus(self, other: "Summary") -> "Summary":
        ways: Any = (add, add, add, add, min, min, max)
        return Summary(*(way(a, b) for way, a, b in zip(ways, self, other, strict=True)))


def count_at_limit(lists: Lists, spec: ListSpec) -> int:
    if spec.max_distance == np.inf:
        return 0
    half = -(-spec.k // 2)
    middles = lists.distances[lists.starts[lists.counts >= half] + half - 1]
    return len(lists) - int(np.count_nonzero(middles * WITHIN < spec.max_distance))


@dataclass(frozen=True)
class Peaks:
    min_size: int | None
    needs_distances = keeps_links = True

    def automatic_k(self, n_points: int) -> int:
        return min(max(round(0.75 * n_points**0.5), min(n_points // 4, 8), 2), MOST_K)

    def linker(self, spec: ListSpec, symmetric: bool) -> Linker:
        return Linker(spec, one_way=True, with_lengths=True, symmetric=symmetric)

    def begin(
        self, part: Part, lists: Lists, spec: ListSpec, linker: Linker, workers: Workers
    ) -> Summary:
        weights = part.get(WEIGHTS)
        spreads, masses, evenness = described = np.empty((3, part.n_points))
        listed_weights = part.weights_of(lists.points) if part.has_weights else None
        arrays = (lists.starts, lists.counts, lists.distances, weights, listed_weights)
        limits = (spec.k, spec.max_distance)
        workers.cover(
            len(lists), 4096, 1 << 16, kernels.describe_lists, *arrays, *limits, described
        )
        del arrays, listed_weights
        part.put(SPREADS, spreads)
        if part.has_weights:
            part.put(MASSES, masses)
        part.keep(linker.link(lists, workers, part.first, part.n_ids))
        return Summary(
            part.n_points,
            int(np.count_nonzero(2 * lists.counts < spec.k)),
            count_at_limit(lists, spec),
            int((evenness * kernels.HEIGHT_UNIT).round().sum()),
            float(spreads.min(where=spreads > 0, initial=np.inf)),
            int(weights.min()),
            int(weights.max()),
        )

    def cluster(self, graph: Graph) -> Clustering:
        whole: Summary = reduce(Summary.plus, graph.reports)
        n_points, k = whole.n_points, graph.spec.k
        min_size = self.min_size or max(2, k // 2)
        near_duplicates = Thresholds(0, NEAR_DUPLICATE_OVERLAP, 0, self.min_size or 2)
        if graph.spec.max_distance < np.inf and 2 * whole.n_short > n_points:
            return self._by_overlap(graph, near_duplicates)
        if (n_points <= FEW_POINTS and whole.most_weight > max(k, min_size)) or (
            n_points <= FEW_IF_ALL_REPEAT and whole.least_weight > max(k, min_size)
        ):
            return self._by_overlap(graph, Thresholds(0, 2.0, 0, min_size))  # which links nothing
        clustering = self._by_peaks(graph, whole, min_size)
        labels = clustering.labels
        # Lists that only ties at δ fill say nothing of density, and chain short strings into one.
        if 2 * whole.n_at_limit > n_points and labels.largest >= CHAINED * labels.n_clustered:
            return self._by_overlap(graph, near_duplicates)
        return clustering

    def _by_peaks(self, graph: Graph, whole: Summary, min_size: int) -> Clustering:
        # In D dimensions, the mean distance within a ball is D / (D + 1) of its radius.
        k, mean = graph.spec.k, whole.total_evenness / whole.n_points / kernels.HEIGHT_UNIT
        dimension = max(mean / max(1 - mean, 1e-6), 1)
        exponent, highness = min(dimension, MAX_EXPONENT), max(1 - 2 / dimension, 0)
        drop = NOISE_DROP * max(exponent, 2)
        settings = {
            "k": k,
            "min_rows": self.min_size or MIN_LISTS * k * max(graph.n_rows / 1000, 1) ** (1 / 3),
            "min_seal": MIN_SEAL - highness,
            "seal_credit": SEAL_CREDIT * highness,
            "min_depth": MIN_DEPTH - K_CREDIT * math.log(k / 20),
            "size_cost": SIZE_COST,
            "noise_drop": drop,
            "foothill_dip": FOOTHILL_DIP,
        }

        unit = whole.least_spread if whole.least_spread < np.inf else 1.0
        label_map, offsets = CLIMBED.join(
            graph, graph.map(_climb, exponent, unit, phase="climbing")
        )
        graph.map(_survey, offsets, phase="finding borders")
        roots, basins = _merge_basins(graph, label_map, settings)
        for part in graph.parts:
            own = basins[roots[offsets[part.number] : offsets[part.number + 1]]]
            part.put(FLOORS, own["total_height"] / own["rows"] - drop * kernels.HEIGHT_UNIT)
            graph.spill.release()
        graph.map(_trim)
        return TRIMMED.finish(graph, roots, offsets, min_size, min_size == 1)

    def _by_overlap(self, graph: Graph, thresholds: Thresholds) -> Clustering:
        return thresholds.label(graph, graph.map(thresholds.merge_kept, phase="merging"))


def _climb(part: Part, workers: Workers, exponent: float, unit: float) -> int:
    spreads, masses = part.around(SPREADS), part.around(MASSES) if part.has_weights else None
    heights = np.empty(len(spreads), np.int32)

    def measure(block: tuple[int, int]) -> None:
        some = slice(*block)
        logs = -exponent * (np.log(np.maximum(spreads[some], unit)) - math.log(unit))
        if masses is not None:
            logs += np.log(masses[some])
        heights[some] = (logs * kernels.HEIGHT_UNIT).round()

    workers.map(measure, workers.blocks(len(heights), 1 << 15, 1 << 15))
    links, ranks = part.inner().plus(part.outer()), part.around(RANKS)
    parents = choose_parents(links, heights, ranks, part.around(COUNTS), workers)
    weights = part.around(WEIGHTS) if part.has_weights else None
    volumes = np.zeros(len(heights), np.int64)
    links.apply(lambda block: kernels.add_volumes(block.pairs, weights, volumes), workers)
    rings = new_rings(part.n_points)
    part.put(CLIMBED.joins, follow_parents(part, rings, parents))
    n_labels = CLIMBED.put_components(part, rings[0], None, 1)
    basins = np.zeros(n_labels, BASIN)
    kernels.gather_points(
        part.get(CLIMBED.labels), heights, part.get(WEIGHTS), volumes, ranks, basins
    )
    part.put(HEIGHTS, heights[: part.n_points])
    part.put(BASINS, basins)
    return n_labels


def _hash_table(n_entries: int, spill: SpillArrays) -> Array:
    return spill.zeros(1 << max(n_entries, 1024).bit_length(), np.int32)


def _survey(part: Part, workers: Workers, offsets: Array) -> None:
    labels, heights = part.around(CLIMBED.labels, offsets), part.around(HEIGHTS)
    counts, outer = part.around(COUNTS), part.outer()
    weights = part.around(WEIGHTS) if part.has_weights else None
    terms = np.arange(2 * counts.max() + 3).clip(1)
    penalties = (OVERLAP_PENALTY * kernels.HEIGHT_UNIT * np.log(terms)).astype(np.int32)

    def find(links: Links) -> Array:
        borders = np.empty(len(links.pairs) + 1, BORDER)
        heads = _hash_table(len(borders) // 8, SpillArrays())
        count = kernels.find_borders(
            links.pairs, labels, heights, counts, weights, penalties, heads, borders
        )
        return borders[:count].copy()

    links = part.inner().plus(outer.at(outer.pairs[:, 0] < part.n_points))
    part.put(BORDERS, np.concatenate(links.apply(find, workers)))


def _merge_basins(
    graph: Graph, label_map: LabelMap, settings: dict[str, float]
) -> tuple[Array, Array]:
    """Each partial label's final basin, and those basins."""
    spill = graph.spill

    def stored(field: Field) -> Callable[[], Iterable[Array]]:
        return lambda: (part.get(field) for part in graph.parts)

    def in_steps(array: Array) -> Callable[[], Iterable[Array]]:
        return lambda: (array[step] for step in spill.steps(len(array)))

    old_basins, old_borders = stored(BASINS), stored(BORDERS)
    n_borders = sum(map(len, old_borders()))
    final = None
    while True:
        roots, n_basins = label_map.compact()
        if final is None:
            final = roots
        else:
            for step in spill.steps(len(final)):
                final[step] = roots[final[step]]
        basins, done = spill.zeros(n_basins, BASIN), 0
        for piece in old_basins():
            kernels.gather_basins(roots[done : done + len(piece)], piece, basins)
            done += len(piece)
            spill.release()
        borders, heads = spill.zeros(n_borders + 1, BORDER), _hash_table(n_borders, spill)
        n_borders = 0
        for piece in old_borders():
            n_borders = kernels.gather_borders(piece, roots, heads, borders, n_borders)
            spill.release()
        old_basins, old_borders = in_steps(basins), in_steps(borders[:n_borders])
        for step in spill.steps(n_borders):
            kernels.rank_borders(borders, basins, settings, step.start, step.stop)
        label_map, n_merges = LabelMap(n_basins, spill), 0
        for step in spill.steps(n_basins):
            pairs = np.empty((step.stop - step.start, 2), np.int32)
            count = kernels.find_merges(basins, borders, settings, step.start, step.stop, pairs)
            label_map.merge(pairs[:count])
            n_merges += count
        if not n_merges:
            return final, basins


def _trim(part: Part, workers: Workers) -> None:
    """Points far below their cluster's mean height are noise."""
    labels, floors = part.get(CLIMBED.labels), part.get(FLOORS)
    labels = np.where(part.get(HEIGHTS) < floors[labels], np.int32(NOISE), labels)
    sizes = np.zeros(len(floors), np.int64)
    merging.tally(labels, part.get(WEIGHTS) if part.has_weights else None, sizes)
    part.put(TRIMMED.labels, labels)
    part.put(TRIMMED.sizes, sizes)
