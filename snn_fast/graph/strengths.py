"""The links of a part, each with a strength that falls with its length."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._core.graph import densities as kernels
from ..neighbors.lists import Lists
from ..runtime.arrays import Array
from ..runtime.threads import Workers
from .links import LinkBlocks, Linker, Links
from .parts import WEIGHTS, Field, Part

Result = TypeVar("Result")

NEAREST = Field("nearest")  # the length to a point's nearest neighbour
SCALES = Field("scales")  # how far beyond that the next few lie
INNER_STRENGTHS = Field("inner_strengths")  # for each block of links, and then those between
OUTER_STRENGTHS = Field("outer_strengths")


class Geometry(NamedTuple):
    """How a metric's distances are to be read."""

    squared: bool = False  # they are half of squared lengths
    ceiling: float = np.inf  # the distance between items that have nothing in common

    @staticmethod
    def of(metric_name: object) -> "Geometry":
        """By name, which is all that a neighbour table knows of its metric."""
        is_share = metric_name in ("jaccard", "tanimoto", "hamming", "gower")
        return Geometry(metric_name == "cosine", 1 - 1e-9 if is_share else np.inf)

    def lengths(self, distances: Any) -> Any:
        return (2 * distances) ** 0.5 if self.squared else distances

    def distances(self, lengths: Any) -> Any:
        return lengths**2 / 2 if self.squared else lengths


def _weigh(links: Links, nearest: Array, scales: Array, geometry: Geometry) -> Array:
    strengths = np.empty(len(links.pairs), np.uint16)
    if len(strengths):
        assert links.lengths is not None
        kernels.weigh_links(links.pairs, links.lengths, nearest, scales, *geometry, strengths)
    return strengths


def keep_inner(
    part: Part, lists: Lists, linker: Linker, geometry: Geometry, workers: Workers
) -> None:
    """Store the links among the own points, with strengths in place of their lengths."""
    reading = (part.get(NEAREST), part.get(SCALES), geometry)
    by_start: dict[int, Array] = {}

    def weigh_block(links: Links, start: int, stop: int) -> Links:
        by_start[start] = _weigh(links, *reading)
        return Links(links.pairs)

    found = linker.link(lists, workers, part.first, part.n_ids, weigh_block)
    strengths = [by_start[start] for start in sorted(by_start)]
    part.put(INNER_STRENGTHS, [*strengths, _weigh(found.between, *reading)])
    part.keep(LinkBlocks(found.blocks, Links(found.between.pairs)))


def weigh_outer(part: Part, geometry: Geometry) -> None:
    strengths = _weigh(part.outer(), part.around(NEAREST), part.around(SCALES), geometry)
    part.put(OUTER_STRENGTHS, strengths)


class StrongLinks:
    """All the links of a part's points. With `owned`, each is seen by one part alone."""

    def __init__(self, part: Part, workers: Workers, owned: bool = False) -> None:
        inner = part.inner()
        *strengths, between = part.get(INNER_STRENGTHS, mapped=True)
        outer = part.outer().pairs, part.get(OUTER_STRENGTHS)
        if owned:
            is_owned = outer[0][:, 0] < part.n_points
            outer = outer[0][is_owned], outer[1][is_owned]
        self._apart = list(zip([links.pairs for links in inner.blocks], strengths, strict=True))
        self._rest = [(inner.between.pairs, between), outer]
        self._workers = workers
        self.weights = part.around(WEIGHTS) if part.has_weights else None

    def apply(self, work: Callable[..., Result], *args: object) -> list[Result]:
        """Call `work(pairs, strengths, *args)`, which may write to both ends of a link."""
        results = self._workers.map(lambda block: work(*block, *args), self._apart)
        return results + [work(*block, *args) for block in self._rest]

    def totals(self, n_points: int, labels: Array | None = None) -> Array:
        """The strength of each point's links or, given labels, of those to another label.

        `n_points` counts the ghosts too, whose totals are incomplete.
        """
        totals = np.zeros(n_points, np.int64)
        self.apply(kernels.add_strengths, self.weights, labels, totals)
        return totals
