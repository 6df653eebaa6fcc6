"""Regions: what density alone can tell apart. See docs/automatic.rst.

Each point climbs to a peak, which gives basins. Then, in rounds, every basin that does not stand
out merges across its best border. The rounds work on the small graph of basins alone.
"""

import math
from collections.abc import Callable

import numpy as np

from .._core.graph import basins as kernels
from .._core.graph import densities
from ..graph.basins import HEIGHTS, VOLUMES, BasinGraph
from ..graph.links import new_rings
from ..graph.parts import COUNTS, RANKS, Field, Graph, Part
from ..graph.strengths import StrongLinks, weigh_outer
from ..runtime.arrays import Array
from ..runtime.threads import Workers
from .densities import MASSES, SPREADS, Terrain, trust_in_density
from .label_map import LabelMap, PartialLabels
from .thresholds import follow_parents

# Fitted to two thirds of the public shapes in bench/quality.py, and to generated ones.
MIN_DEPTH = 1.9  # for lists of 20
K_CREDIT = 0.8  # longer lists give steadier heights
LINE_COST = 2.0  # one chance gap is enough to cut a line
LINE_DIMENSIONS = 1.2, 1.8  # up to the first the data are a line, and from the second they are not
# A basin's seal is the strength of its links over that of its best border. A large or a thin
# basin has a high one, and has also had more chances of a high peak and a low border.
MIN_SEAL, SEAL_COST = 18, 0.3
COUNT_COST, MANY_CHANCES = 0.15, 50_000  # so has a larger set, beyond this many points
NARROWEST = 4  # full links; a weaker border is a gap, and costs no more
FOOTHILL_DIP = 0.7
SEALED_LEAK = 0.01  # of its links' strength, that leaves a group with a gap all round


def measure_heights(part: Part, workers: Workers, terrain: Terrain) -> None:
    """The first step that sees ghosts."""
    weigh_outer(part, terrain.geometry)
    masses = part.get(MASSES) if part.has_weights else None
    part.put(HEIGHTS, terrain.heights(part.get(SPREADS), masses))
    n_around = len(part.around(COUNTS))
    part.put(VOLUMES, StrongLinks(part, workers).totals(n_around)[: part.n_points])


def climb(graph: Graph, labels: Field, groups: Field | None = None) -> int:
    """Label the basins or, given groups, the far smaller seeds in them. Returns how many."""
    partial = PartialLabels(f"{labels}.partial")
    label_map, offsets = partial.join(graph, graph.map(_climb, partial, groups, phase="climbing"))
    roots, n_labels = label_map.compact()
    for part in graph.parts:
        part.put(labels, roots[offsets[part.number] :].take(part.get(partial.labels)))
        part.discard(partial.labels)
        graph.spill.release()
    return n_labels


def _climb(part: Part, workers: Workers, partial: PartialLabels, groups: Field | None) -> int:
    heights, links = part.around(HEIGHTS), StrongLinks(part, workers)
    parents = np.arange(len(heights), dtype=np.int32)
    holds = np.zeros(len(heights), np.int32)
    around = None if groups is None else part.around(groups)
    links.apply(densities.climb, heights, part.around(RANKS), around, parents, holds)
    rings = new_rings(part.n_points)
    part.put(partial.joins, follow_parents(part, rings, parents))
    return partial.put_components(part, rings[0], None, 1)


def single_out(graph: Graph, labels: Field) -> int:
    """Label each point as a basin of its own."""
    for part in graph.parts:
        part.put(labels, np.arange(part.first, part.first + part.n_points, dtype=np.int32))
    return graph.parts[0].n_ids


def find_regions(
    basins: BasinGraph, terrain: Terrain, min_rows: float, min_sealed_rows: int
) -> Array:
    """Each basin's region."""
    thinness = np.interp(terrain.dimension, LINE_DIMENSIONS, (1, 0))
    depth = MIN_DEPTH - K_CREDIT * math.log(terrain.k / 20) + LINE_COST * thinness
    depth += COUNT_COST * math.log(max(terrain.n_points / MANY_CHANCES, 1))
    trust = trust_in_density(terrain.dimension)
    standards = {
        "k": terrain.k,
        "min_rows": min_rows,
        "min_depth": max(depth, 1) * terrain.roughness / trust,
        "seal_cost": SEAL_COST * terrain.roughness / trust,
        "narrowest": NARROWEST * densities.FULL_STRENGTH,
        "min_seal": MIN_SEAL,
        "noise_drop": terrain.noise_drop,
        "foothill_dip": FOOTHILL_DIP,
        "least_strength": SEALED_LEAK * densities.FULL_STRENGTH,
        "min_sealed_rows": min_sealed_rows,
        "min_sealed_size": densities.NEAR_NEIGHBORS,
        "sealed_leak": SEALED_LEAK / 10**thinness,
    }
    return _merge_in_rounds(basins, kernels.rank_by_density, kernels.merge_by_density, standards)[0]


def absorb_small(basins: BasinGraph, min_rows: int, min_size: float) -> tuple[Array, BasinGraph]:
    """Merge basins of too few rows or points within their groups. Gives each one's new label."""
    sizes = {"min_rows": min_rows, "min_size": min_size}
    return _merge_in_rounds(basins, kernels.rank_by_strength, kernels.merge_by_size, sizes)


def _merge_in_rounds(
    basins: BasinGraph,
    rank: Callable[..., None],
    pair: Callable[..., int],
    settings: dict[str, float],
) -> tuple[Array, BasinGraph]:
    spill = basins.spill
    final = LabelMap(len(basins), spill).roots
    basins.set("best", 0)
    basins.set("cut", 0)
    while True:
        for step in spill.steps(len(basins.borders)):
            rank(basins.borders, basins.basins, settings, step.start, step.stop)
        label_map = LabelMap(len(basins), spill)
        n_merges = 0
        for step in spill.steps(len(basins)):
            pairs = np.empty((step.stop - step.start, 2), np.int32)
            count = pair(basins.basins, basins.borders, settings, step.start, step.stop, pairs)
            label_map.merge(pairs[:count])
            n_merges += count
        if not n_merges:
            return final, basins
        labels, n_labels = label_map.compact()
        basins = basins.merged(labels, n_labels)
        for step in spill.steps(len(final)):
            final[step] = labels[final[step]]
