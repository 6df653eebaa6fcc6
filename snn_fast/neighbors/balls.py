"""Balls: every other point within a radius of a point, however many there are.

They are stored where they are few. Otherwise each is searched for when a rule asks for it, a batch
at a time, so that memory does not grow with the radius.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from .. import _core
from .._core.graph.balls import Batch
from ..metrics import Metric
from ..metrics.items import Items
from ..runtime.arrays import Array, inverse, offsets_of
from ..runtime.spill import SpillArrays
from ..runtime.threads import Workers, per_thread, ranges
from .collecting import choose
from .index import TILE, Index, threads_for
from .jobs import OutsideProblem, OwnProblem
from .lists import WITHIN, Lists, ListSpec
from .neighborhood import Layout
from .planner import Plan, announce, announce_if_long, make_plan, with_fallback
from .repeats import merge_repeats
from .routes.base import PHASE, Route

PAIR_BYTES = 64  # as found, with room to grow, and on both of its lists
# Pairs for each point. A tree can search again quickly, and for the nearest few most of all.
MOST_STORED, MOST_FROM_A_TREE, MOST_FOR_NEAREST = 256, 64, 8
MOST_IN_A_BATCH = 1 << 21  # pairs
FEWEST_PAIRS = 1 << 16  # for which there is always room
SAMPLED_BALLS = 128
PAIR_SECONDS = 2e-8  # to find a pair, and to do so again when a rule has put the points in order
TOO_WIDE = "max_distance takes in very many points; lower it, or use method='hierarchy'"
# Where balls are larger than this, and repeated items lie in this share of them, few are needed.
LAZY_SIZE, LAZY_SHARE = 8, 0.8

# The balls that a rule asks for: all, few that a repeated item covers, or mostly just the nearest.
Asks = Literal["all", "uncovered", "nearest"]
Wanted = Callable[[Array], Array]  # of some points, those whose balls are still needed


class Pairs(NamedTuple):
    queries: Array
    points: Array
    distances: Array

    @staticmethod
    def of(lists: Lists) -> "Pairs":
        lists = lists.packed()
        queries = np.repeat(np.arange(len(lists), dtype=np.int32), lists.counts)
        return Pairs(queries, lists.points, lists.distances)

    def at(self, chosen: Array) -> "Pairs":
        return Pairs(self.queries[chosen], self.points[chosen], self.distances[chosen])

    def reversed(self) -> "Pairs":
        return Pairs(self.points, self.queries, self.distances)


def as_lists(pieces: list[Pairs], n_queries: int, selves: Array | None = None) -> Lists:
    """Each query's points, in no order, but for the one in `selves` that it is."""
    counts = np.zeros(n_queries, np.int32)
    for piece in pieces:
        _core.count_pairs(piece.queries, piece.points, selves, counts)
    offsets = offsets_of(counts)
    points, distances, ends = np.empty(offsets[-1], np.int32), np.empty(offsets[-1]), offsets.copy()
    for piece in pieces:
        _core.place_pairs(*piece, selves, ends, points, distances)
    return Lists(offsets[:-1], counts, points, distances, np.zeros(n_queries, bool))


def within(lists: Lists, radius: float, symmetric: bool) -> "StoredBalls":
    """From lists that hold all points within the radius. Point -1 is none."""
    pairs = Pairs.of(lists)
    pairs = pairs.at((pairs.points >= 0) & (pairs.distances <= radius * WITHIN))
    return StoredBalls(as_lists([pairs], len(lists)), symmetric)


def find_pairs(plan: Plan, most: float, workers: Workers, phase: str | None = None) -> list[Pairs]:
    """Raises `_core.TooManyPairs` at about `most`."""
    route, job, _ = plan
    workers = threads_for(job.index.space, workers)
    searches, found = job.searches(workers), []
    each = int(min(most / workers.n_threads, 2**62))

    def keeping_pairs() -> _core.Search:
        found.append(pairs := _core.FoundPairs(each))
        searches().keep_pairs(pairs, job.only_lower)
        return searches()

    fill = route.filler(job, per_thread(keeping_pairs))
    workers.map(lambda block: fill(*block, None), route.blocks(job, workers), phase)
    return [Pairs(*pairs.found()) for pairs in found]


def outside_pairs(
    index: Index, route: Route, items: Items, radius: float, most: float, workers: Workers
) -> list[Pairs]:
    """Each item, by its place among them, with each of the index's points within the radius."""
    problem = OutsideProblem(index, items, ListSpec(1, radius), np.empty(0, np.uint64), workers)
    found = find_pairs(Plan(route, problem.job), most, workers)
    return [pairs._replace(queries=problem.order.take(pairs.queries)) for pairs in found]


def as_batch(owners: Array, lists: Lists) -> Batch:
    return Batch(owners, lists.starts, lists.counts, lists.points, lists.distances)


class Balls:
    def of(self, points: Array, wanted: Wanted | None = None) -> Iterator[Batch]:
        """The balls of these int32 points, in their order. `wanted` is asked before each batch."""
        for owners, lists in self.lists_of(points, wanted):
            yield as_batch(owners, lists)

    def lists_of(self, points: Array, wanted: Wanted | None) -> Iterator[tuple[Array, Lists]]:
        raise NotImplementedError

    def nearest(self, points: Array, k: int) -> Iterator[tuple[Array, Lists]]:
        """Some points at a time, and the k nearest in their balls, with ties in any order."""
        raise NotImplementedError

    def occupied(self, n_points: int) -> Array:
        """The points that may have a ball that is not empty, or lie in one."""
        return np.arange(n_points, dtype=np.int32)


@dataclass
class StoredBalls(Balls):
    lists: Lists
    symmetric: bool
    spill: SpillArrays = field(default_factory=SpillArrays)

    def lists_of(self, points: Array, wanted: Wanted | None) -> Iterator[tuple[Array, Lists]]:
        for step in self.spill.steps(len(points)):
            owners = points[step] if wanted is None else wanted(points[step])
            yield owners, self.lists.of(owners)

    def nearest(self, points: Array, k: int) -> Iterator[tuple[Array, Lists]]:
        any_ranks = np.zeros(len(self.lists), np.uint64)
        for start, stop in ranges(len(points), max(FEWEST_PAIRS * 4 // k, 1)):
            owners = points[start:stop]
            yield owners, choose(self.lists.of(owners), ListSpec(k), any_ranks, None, Workers())
            self.spill.release()

    def occupied(self, n_points: int) -> Array:
        if not self.symmetric:
            return super().occupied(n_points)
        return np.flatnonzero(self.lists.counts).astype(np.int32)


@dataclass
class SearchedBalls(Balls):
    """`search` gives the pairs of some points, by their places, or raises beyond so many.

    `search_nearest` gives lists of some length within the radius, which hold the points themselves.
    """

    search: Callable[[Array, float], list[Pairs]]
    search_nearest: Callable[[Array, int], Lists]
    most: float  # pairs in a batch
    spill: SpillArrays
    usual_size: float = 0  # of a ball, once a sample has shown it

    def lists_of(self, points: Array, wanted: Wanted | None) -> Iterator[tuple[Array, Lists]]:
        if wanted is None:
            announce(len(points) * self.usual_size * PAIR_SECONDS, TOO_WIDE)
        size = TILE
        while len(points):
            owners = points[:size] if wanted is None else wanted(points[:size])
            if not len(owners):
                points, size = points[size:], 2 * size
                continue
            try:
                found = self.search(owners, self.most if len(owners) > 1 else np.inf)
            except _core.TooManyPairs:
                size = max(size // 4, 1)
                continue
            lists = as_lists(found, len(owners), owners)
            del found
            yield owners, lists
            self.spill.release()
            points = points[size:]
            if 4 * (len(lists.points) + len(owners)) < self.most:
                size *= 2

    def nearest(self, points: Array, k: int) -> Iterator[tuple[Array, Lists]]:
        for start, stop in ranges(len(points), max(int(self.most // (k + 1)), 1)):
            owners = points[start:stop]
            pairs = Pairs.of(self.search_nearest(owners, k + 1))
            lists = as_lists([pairs], len(owners), owners)  # which keeps their order
            yield owners, replace(lists, counts=np.minimum(lists.counts, np.int32(k)))
            self.spill.release()


@dataclass
class BallsAround(Layout):
    balls: Balls = field(kw_only=True)


def is_worth_storing(
    searched: SearchedBalls, n_points: int, most: float, weights: Array | None, asks: Asks
) -> bool:
    """By a sample of the balls."""
    size = min(n_points // 64, SAMPLED_BALLS)
    if size < TILE:
        return True
    sample = np.random.default_rng(0).choice(n_points, size, replace=False).astype(np.int32)
    n_found = n_seen = n_covered = 0
    for owners, lists in searched.lists_of(sample, None):
        n_found += len(lists.points)
        n_seen += len(owners)
        searched.usual_size = n_found / n_seen
        if n_found / size * n_points / 2 > most:
            return False
        if weights is not None:
            repeated = offsets_of(weights[lists.points] > 1)
            is_covered = repeated[lists.starts + lists.counts] > repeated[lists.starts]
            n_covered += int(np.count_nonzero(is_covered | (weights[owners] > 1)))
    return asks != "uncovered" or n_found <= LAZY_SIZE * size or n_covered <= LAZY_SHARE * size


def find_balls(
    metric: Metric,
    items: Items,
    counts: Array | None,
    spec: ListSpec,
    asks: Asks,
    room: float,
    algorithm: str,
    workers: Workers,
) -> BallsAround:
    """Within the specification's `max_distance`. `room` is the bytes that the balls may take."""
    points = merge_repeats(metric, items, spec, workers, counts=counts)

    def search() -> BallsAround:
        space = metric.space(points.items)
        problem = OwnProblem(space, points.items, spec, points.ranks, workers, points.weights)
        plan = make_plan(problem, algorithm, workers)
        del problem  # with the layouts that lost
        announce_if_long(plan.seconds, threads_for(space, workers).n_threads, metric, spec)
        balls = _own_balls(plan, asks, room, workers)
        return BallsAround(**vars(Layout.of(points, spec, plan)), balls=balls)

    return with_fallback(metric, search)


def _own_balls(plan: Plan, asks: Asks, room: float, workers: Workers) -> Balls:
    route, job, _ = plan
    index, radius = job.index, job.spec.max_distance

    def search(points: Array, most: float) -> list[Pairs]:
        return outside_pairs(index, route, index.points.items.take(points), radius, most, workers)

    def search_nearest(points: Array, k: int) -> Lists:
        items, spec = index.points.items.take(points), ListSpec(k, radius)
        problem = OutsideProblem(index, items, spec, job.ranks, workers)
        return Plan(route, problem.job).run(workers).of(inverse(problem.order))

    affordable = max(room / PAIR_BYTES, FEWEST_PAIRS)
    searched = SearchedBalls(
        search, search_nearest, min(affordable, MOST_IN_A_BATCH), SpillArrays()
    )
    each = MOST_FOR_NEAREST if asks == "nearest" else MOST_FROM_A_TREE
    each = each if index.space.route == "tree" else MOST_STORED
    most = min(affordable, max(each * len(index), MOST_IN_A_BATCH))
    if not is_worth_storing(searched, len(index), most, job.weights, asks):
        return searched
    once = index.space.properties.symmetric
    try:
        found = find_pairs(Plan(route, replace(job, only_lower=once)), most, workers, PHASE)
    except _core.TooManyPairs:
        return searched
    if once:
        found += [pairs.reversed() for pairs in found]
    return StoredBalls(as_lists(found, len(index)), once)
