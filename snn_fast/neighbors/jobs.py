"""What a route is given: a problem, and the job that it makes of it on one layout of the points."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from .. import _core
from ..metrics import Prepared, Space
from ..metrics.items import Items
from ..runtime.arrays import Array, take
from ..runtime.threads import Workers, per_thread
from .collecting import Block, Fill
from .index import TILE, Index, build_tree, measures, sort_for_scan
from .lists import Lists, ListSpec

Searches = Callable[[], _core.Search]  # gives each thread its own

LONELY = 150  # points for each query, beyond which a tile's lanes share nothing, and walk apart
# A block's least work, in bytes compared. Each pair adds its own, however short its items are.
LEAST_WORK, PAIR_BYTES = 1 << 26, 256
QUERIES_PER_PROBED_TILE, MOST_PROBED_TILES = 3000, 24
HOPELESS = 10  # times the best so far, at which one tile is probe enough


def walks_singly(index: Index, n_queries: int) -> bool:
    space = index.space
    return space.properties.expensive or (space.route == "tree" and LONELY * n_queries < len(index))


@dataclass
class Job:
    """Queries against an index, in the order in which they are searched."""

    index: Index
    spec: ListSpec
    ranks: Array  # by position in the index
    queries: Prepared
    homes: Array | None = None  # None where the queries are the index's own points
    weights: Array | None = None  # the own points' rows, for summaries
    only_lower: bool = False  # a query wants only the points before it

    def __len__(self) -> int:
        return len(self.queries.items)

    @property
    def is_own(self) -> bool:
        return self.homes is None

    @property
    def own_ranks(self) -> Array | None:
        return self.ranks if self.is_own and self.spec.keep_ties else None

    def selection(self, n_slots: int) -> _core.Selection:
        return self.spec.selection(n_slots, self.ranks, self.own_ranks)

    def searches(
        self,
        workers: Workers,
        selection: _core.Selection | None = None,
        slots: Array | None = None,
        first_id: int = 0,
    ) -> Searches:
        """With a `selection`, each query adds to the open list in its slot there."""
        measure = measures(self.index.space, self.queries, self.index.points, workers)
        return per_thread(
            lambda: _core.Search(
                measure(), selection or self.selection(TILE), self.homes, slots, first_id
            )
        )

    def blocks(self, workers: Workers) -> list[Block]:
        space = self.index.space
        if space.properties.expensive:
            return workers.blocks(len(self), TILE, 512, TILE)
        if space.route != "tree":
            work = self.index.points.items.nbytes + PAIR_BYTES * len(self.index)
            return workers.blocks(len(self), max(TILE, LEAST_WORK // work), 512, TILE)
        is_scattered = 8 * len(self) < len(self.index)  # then a tile's lanes share little work
        return workers.blocks(len(self), (4 if is_scattered else 16) * TILE, 8192, TILE)

    def probe(
        self, fill: Fill, searches: Searches, workers: Workers, to_beat: float
    ) -> tuple[float, float]:
        """From a few tiles: the time that a query takes, and the share of the points it visits."""
        n = len(self)
        n_tiles = min(max(n // QUERIES_PER_PROBED_TILE, 2), MOST_PROBED_TILES)
        starts = [(2 * i + 1) * n // (2 * n_tiles) // TILE * TILE for i in range(n_tiles)]
        room = TILE * self.spec.cap
        lists = Lists.empty(n, n_tiles * room)

        def trial(number: int) -> tuple[float, int]:
            output = lists.output(slice(number * room, (number + 1) * room))
            visited = searches().n_visited
            began = time.thread_time()
            fill(starts[number], min(starts[number] + TILE, n), output)
            return time.thread_time() - began, searches().n_visited - visited

        middle = n_tiles // 2
        trials = [trial(middle)] if to_beat < math.inf else []
        if not trials or trials[0][0] * n / TILE < HOPELESS * to_beat:
            trials += workers.map(trial, [i for i in range(n_tiles) if not trials or i != middle])
        seconds, visited = np.mean(trials, axis=0)
        return seconds / TILE, visited / len(self.index)


class Problem(Protocol):
    """Queries that want their lists. A layout of the points is made when a route asks for it."""

    space: Space
    spec: ListSpec
    n_queries: int
    unprobed_route: str  # for too few queries to probe

    @property
    def may_have_tree(self) -> bool: ...

    @property
    def on_tree(self) -> Job: ...

    @property
    def in_scan_order(self) -> Job: ...

    @property
    def in_any_order(self) -> Job: ...


class OwnProblem:
    """Each item wants its neighbours among the others."""

    def __init__(
        self,
        space: Space,
        items: Items,
        spec: ListSpec,
        ranks: Array,
        workers: Workers,
        weights: Array | None = None,
    ) -> None:
        self.space = space
        self.spec = spec
        self.n_queries = len(items)
        self.unprobed_route = space.unprobed_route
        self.may_have_tree = space.properties.triangle
        self._prepared = space.prepare(items, workers)
        self._ranks = ranks
        self._weights = weights
        self._workers = workers

    @cached_property
    def on_tree(self) -> Job:
        return self._job(build_tree(self.space, self._prepared, self._workers))

    @cached_property
    def in_scan_order(self) -> Job:
        index = sort_for_scan(self.space, self._prepared, self._workers)
        return self.on_tree if index is None else self._job(index)

    @property
    def in_any_order(self) -> Job:
        order = np.arange(self.n_queries, dtype=np.int32)
        return self._job(Index(self.space, self._prepared, order))

    def _job(self, index: Index) -> Job:
        job = own_job(index, self.spec, take(self._ranks, index.order, self._workers))
        if self._weights is not None:
            job.weights = take(self._weights, index.order, self._workers)
        return job


class OutsideProblem:
    """Items from outside want their neighbours in an index, whose layout is settled."""

    def __init__(
        self, index: Index, items: Items, spec: ListSpec, ranks: Array, workers: Workers
    ) -> None:
        self.space = index.space
        self.spec = spec
        self.n_queries = len(items)
        self.may_have_tree = index.has_tree
        self.unprobed_route = "tree" if index.has_tree else "scan"
        queries = index.space.prepare(items, workers)
        # `order` has the item that each of the job's queries is.
        self.order, homes = _order_and_homes(index, queries, workers)
        queries = queries.take(self.order, workers)
        self.job = Job(index, spec.among(len(index)), ranks, queries, homes)
        self.on_tree = self.in_scan_order = self.in_any_order = self.job


def own_job(index: Index, spec: ListSpec, ranks: Array) -> Job:
    """The index's points against one another. `ranks` goes by position in it."""
    return Job(index, spec.among(len(index)), ranks, index.points)


def _order_and_homes(index: Index, queries: Prepared, workers: Workers) -> tuple[Array, Array]:
    """An order that puts like queries in one tile, and where in the index each should begin."""
    n = len(queries.items)
    if index.has_tree and not walks_singly(index, n):
        return index.homes(queries, workers)
    sizes, ascending = index.space.sizes(queries), index.space.sizes(index.points)
    if sizes is None or ascending is None:
        return np.arange(n, dtype=np.int32), np.zeros(n, np.int32)
    order = np.argsort(sizes, kind="stable").astype(np.int32)
    return order, np.searchsorted(ascending, sizes[order]).astype(np.int32)
