"""What the lists' distances say: each point's density, and the dimension of the data."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from .._core.graph import densities as kernels
from .._core.graph.basins import HEIGHT_UNIT
from ..graph.parts import WEIGHTS, Field, Graph, Part
from ..graph.strengths import NEAREST, SCALES, Geometry
from ..neighbors.lists import Lists, ListSpec
from ..runtime.arrays import Array
from ..runtime.threads import Workers

LEAST_K, MOST_K = 12, 30
MAX_EXPONENT = 2.3  # of length in the density; beyond it, heights are mostly noise
NOISE_DROP = 1.05  # in log length: noise is about three times as spread out as its cluster
FULL_DIMENSION = 3  # up to which density counts in full
FEW_DIMENSIONS = 3.5
LEAST_ROUGHNESS = 0.65  # even on a lattice, links lie below their ends
BINS = 4  # of a histogram of lengths, in an octave

SPREADS = Field("spreads")  # the mean length on a point's list
MASSES = Field("masses")  # the mean rows of a point and those that it lists


class Summary(NamedTuple):
    """Of the lists. No field depends on how the points are shared out among parts."""

    n_points: int
    total_evenness: int  # in fixed point
    total_squared_evenness: int
    least_spread: float  # above 0
    least_weight: int
    most_weight: int
    nearest: Counter[int]  # a histogram of the lengths to the nearest neighbour,
    near: Counter[int]  # of those to about the fourth,
    spreads: Counter[int]  # and of the mean lengths

    @staticmethod
    def of(graph: Graph) -> "Summary":
        return reduce(Summary.plus, graph.reports)

    def plus(self, other: "Summary") -> "Summary":
        ways: Any = (add, add, add, min, min, max, add, add, add)
        return Summary(*(way(a, b) for way, a, b in zip(ways, self, other, strict=True)))


def histogram(lengths: Array) -> Counter[int]:
    bins = np.floor(BINS * np.log2(lengths[lengths > 0])).astype(np.int64)
    low = int(bins.min(initial=0))
    counts = np.bincount(bins - low)
    return Counter({low + int(i): int(counts[i]) for i in np.flatnonzero(counts)})


def quantile(counts: Counter[int], share: float) -> float:
    """The upper end of the bin that has this quantile, or NaN if there is none."""
    left = share * counts.total()
    for number in sorted(counts):
        left -= counts[number]
        if left <= 0:
            return 2 ** ((number + 1) / BINS)
    return math.nan


def describe(
    part: Part, lists: Lists, spec: ListSpec, geometry: Geometry, workers: Workers
) -> Summary:
    weights = part.get(WEIGHTS)
    spreads, masses, evenness, nearest, scales = out = [np.empty(len(lists)) for _ in range(5)]
    listed_weights = part.values_of(WEIGHTS, lists.points) if part.has_weights else None
    arrays = (lists.starts, lists.counts, lists.distances, weights, listed_weights)
    settings = (min(spec.k, 2**31), spec.max_distance, geometry.squared)
    workers.cover(len(lists), 4096, 1 << 16, kernels.describe_lists, *arrays, *settings, *out)
    part.put(SPREADS, spreads)
    part.put(NEAREST, nearest)
    part.put(SCALES, scales)
    if part.has_weights:
        part.put(MASSES, masses)
    return Summary(
        part.n_points,
        int((evenness * HEIGHT_UNIT).round().sum()),
        int((evenness**2 * HEIGHT_UNIT).round().sum()),
        float(spreads.min(where=spreads > 0, initial=np.inf)),
        int(weights.min()),
        int(weights.max()),
        *map(histogram, (nearest, nearest + scales, spreads)),
    )


def usual_k(n_points: int) -> int:
    return min(max(round(0.75 * n_points**0.5), min(n_points // 4, LEAST_K), 2), MOST_K)


def dimension_of(evenness: float) -> float:
    """In D dimensions, the mean length within a ball is D / (D + 1) of its radius."""
    return max(evenness / max(1 - evenness, 1e-3), 1)


def trust_in_density(dimension: float) -> float:
    """From 1 in few dimensions towards 0 in many."""
    return min(FULL_DIMENSION / dimension, 1) ** 2


@dataclass(frozen=True)
class Terrain:
    """How lengths become heights, which are log densities."""

    geometry: Geometry
    n_points: int
    k: int
    dimension: float
    roughness: float  # of the lists, where that of random points is 1
    unit: float  # of length

    @staticmethod
    def of(summary: Summary, geometry: Geometry, k: int) -> "Terrain":
        mean = summary.total_evenness / summary.n_points / HEIGHT_UNIT
        variance = summary.total_squared_evenness / summary.n_points / HEIGHT_UNIT - mean**2
        dimension = dimension_of(mean)
        by_chance = dimension / (dimension + 2) / (dimension + 1) ** 2 / k
        roughness = math.sqrt(min(max(variance / by_chance, LEAST_ROUGHNESS**2), 1))
        unit = summary.least_spread if summary.least_spread < np.inf else 1.0
        return Terrain(geometry, summary.n_points, k, dimension, roughness, unit)

    @property
    def exponent(self) -> float:
        return min(self.dimension, MAX_EXPONENT)

    @property
    def noise_drop(self) -> float:
        """How far below its cluster's mean height a point is noise."""
        return NOISE_DROP * max(self.exponent, 2)

    def heights(self, spreads: Array, masses: Array | None) -> Array:
        logs = -self.exponent * (np.log(np.maximum(spreads, self.unit)) - math.log(self.unit))
        if masses is not None:
            logs += np.log(masses)
        return (logs * HEIGHT_UNIT).round().astype(np.int32)
