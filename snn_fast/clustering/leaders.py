"""The rules that go by a radius alone. Each gives every point a leader, which stands for its group.

They see whole balls, so no list's length can change a result.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from .._core.graph import merging
from ..neighbors.balls import Asks, Balls, StoredBalls, as_batch
from ..neighbors.lists import ListSpec
from ..runtime.arrays import Array
from ..runtime.spill import SpillArrays
from .label_map import LabelMap

NOBODY = -1
CONNECTING_K = 12


class Crowd(NamedTuple):
    """The points, by id."""

    balls: Balls
    radius: float
    symmetric: bool
    weights: Array
    ranks: Array
    spill: SpillArrays

    def zeros(self, dtype: type) -> Array:
        return self.spill.zeros(len(self.ranks), dtype)

    def nobody(self) -> Array:
        points = self.zeros(np.int32)
        for step in self.spill.steps(len(points)):
            points[step] = NOBODY
        return points

    def occupied(self) -> Array:
        return self.balls.occupied(len(self.ranks))

    def nearest(self, points: Array, is_eligible: Array | None) -> Array:
        """For each of these points, the nearest eligible one in its ball, or NOBODY."""
        out = self.zeros(np.int32)
        mask = None if is_eligible is None else is_eligible.view(np.uint8)
        for batch in self.balls.of(points):
            batch.find_nearest(mask, self.ranks, out)
        return out[points]

    def in_order(self, points: Array, *keys: Array) -> Array:
        """By descending keys, the first of which counts most, and then by ascending rank."""
        points = points[np.argsort(self.ranks[points])]
        for key in reversed(keys):
            values = key[points]
            gaps = values.max(initial=0) - values
            narrow = gaps.astype(np.min_scalar_type(gaps.max(initial=0)))  # sorts by radix
            points = points[np.argsort(narrow, kind="stable")]
        return points

    def components(self, points: Array, is_member: Array) -> Array:
        """Each point's root, where the members in the balls of these points are linked to them."""
        components = LabelMap(len(self.ranks), self.spill)
        for batch in self.balls.of(points):
            batch.merge(is_member.view(np.uint8), components.rings)
        return components.roots

    def firsts(self, ordered: Array, roots: Array) -> Array:
        """For each of these points, the first of them that has the same root."""
        by_root, own = self.zeros(np.int32), roots[ordered]
        by_root[own[::-1]] = ordered[::-1]
        return by_root[own]

    def lead_themselves(self, leaders: Array, may: Array | None = None) -> None:
        """Those that have no leader yet."""
        for step in self.spill.steps(len(leaders)):
            is_free = leaders[step] == NOBODY
            free = step.start + np.flatnonzero(is_free if may is None else is_free & may[step])
            leaders[free] = free

    def group_rows(self, leaders: Array) -> Array:
        """By leader."""
        totals = self.zeros(np.int64)
        for step in self.spill.steps(len(leaders)):
            merging.tally(leaders[step], self.weights[step], totals)
        return totals


@dataclass(frozen=True)
class RadiusRule:
    min_size: int

    method: ClassVar[str]
    asks: ClassVar[Asks] = "all"

    def leaders(self, crowd: Crowd) -> Array:
        """Each point's leader, which leads itself, or NOBODY for noise."""
        raise NotImplementedError


class Butina(RadiusRule):
    """Butina (1999): in order of the rows in their balls, free points take the free ones there."""

    method = "butina"

    def leaders(self, crowd: Crowd) -> Array:
        leaders, around, points = crowd.nobody(), crowd.zeros(np.int64), crowd.occupied()
        for batch in crowd.balls.of(points):
            batch.add_up(crowd.weights, around)
        around[points] += crowd.weights[points]
        ordered = crowd.in_order(points, around)
        for batch in crowd.balls.of(ordered, lambda some: some[leaders[some] == NOBODY]):
            batch.claim(leaders)
        crowd.lead_themselves(leaders)
        return leaders


class Directional(RadiusRule):
    """Smith and others (2017): a point of n rows takes those of up to (n + 1) / 2, and theirs.

    A point that several reach goes to the one with the most rows.
    """

    method = "directional"

    def leaders(self, crowd: Crowd) -> Array:
        weights = crowd.weights
        ordered = crowd.in_order(crowd.occupied(), weights)
        n_repeated = int(np.count_nonzero(weights[ordered] > 1))
        places = crowd.zeros(np.int32)  # in that order, of each point's leader
        places[ordered] = np.arange(len(ordered))
        for batch in crowd.balls.of(ordered[:n_repeated]):
            batch.hand_down(weights, places)
        # Single rows take one another, so a chain of them goes whole to the best that reaches it.
        singles = ordered[n_repeated:]
        roots = crowd.components(np.sort(singles), weights == 1)
        singles = singles[np.argsort(places[singles])]
        places[singles] = places[crowd.firsts(singles, roots)]
        leaders = crowd.nobody()
        leaders[ordered] = ordered[places[ordered]]
        crowd.lead_themselves(leaders)
        return leaders


@dataclass(frozen=True)
class Dbscan(RadiusRule):
    """Ester and others (1996). A point that is not core joins the nearest that is."""

    min_links: int

    method = "threshold"
    asks = "nearest"

    def leaders(self, crowd: Crowd) -> Array:
        leaders, points = crowd.nobody(), crowd.occupied()
        is_core, reaches = self._find_core(crowd, points)
        core, others = points[is_core[points]], points[~is_core[points]]
        ordered = crowd.in_order(core)
        ordered = ordered[np.lexsort((reaches[ordered], -crowd.weights[ordered]))]
        leaders[ordered] = crowd.firsts(ordered, self._connect(crowd, core, is_core))
        crowd.lead_themselves(leaders, is_core)
        parents = crowd.nearest(others, is_core)
        leaders[others[parents != NOBODY]] = leaders[parents[parents != NOBODY]]
        return leaders

    def _find_core(self, crowd: Crowd, points: Array) -> tuple[Array, Array]:
        """Also each point's distance to its `min_links`-th nearest, or the radius."""
        around, reaches, is_core = crowd.zeros(np.int64), crowd.zeros(np.float64), crowd.zeros(bool)
        spec = ListSpec(min(self.min_links, len(around)), crowd.radius)
        for owners, lists in crowd.balls.nearest(points, spec.k):
            as_batch(owners, lists).add_up(crowd.weights, around)
            reaches[owners] = lists.reaches(spec)
        for step in crowd.spill.steps(len(around)):
            is_core[step] = around[step] + crowd.weights[step] > self.min_links
        return is_core, reaches

    def _connect(self, crowd: Crowd, core: Array, is_core: Array) -> Array:
        """Each core point's root.

        Nearest neighbours connect most of a dense place. A link that they miss has an end outside
        the largest component, so no ball inside that one is needed.
        """
        if isinstance(crowd.balls, StoredBalls) or not crowd.symmetric or not len(core):
            return crowd.components(core, is_core)
        components = LabelMap(len(is_core), crowd.spill)
        for owners, lists in crowd.balls.nearest(core, CONNECTING_K):
            as_batch(owners, lists).merge(is_core.view(np.uint8), components.rings)
        roots = components.roots
        inside = np.bincount(roots[core]).argmax()
        for batch in crowd.balls.of(core, lambda some: some[roots[some] != roots[inside]]):
            batch.merge(is_core.view(np.uint8), components.rings)
        return roots


def drop_small_groups(crowd: Crowd, leaders: Array, min_size: int) -> None:
    rows = crowd.group_rows(leaders)
    for step in crowd.spill.steps(len(leaders)):
        leaders[step] = np.where(rows[leaders[step]] >= min_size, leaders[step], NOBODY)


def adopt_noise(crowd: Crowd, leaders: Array) -> None:
    """In rounds, noise joins the group of the nearest point that has one. The rest stay alone."""
    noise = crowd.occupied()
    while len(noise := noise[leaders[noise] == NOBODY]):
        parents = crowd.nearest(noise, leaders != NOBODY)
        if not (has_one := parents != NOBODY).any():
            break
        leaders[noise[has_one]] = leaders[parents[has_one]]
    crowd.lead_themselves(leaders)
