"""The two exact routes, a walk of the tree and a blocked scan, and the choice between them."""

import threading
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from ..metrics import Prepared, Space
from ..metrics.items import Items
from ..runtime import memory
from ..runtime.arrays import Array, take
from ..runtime.threads import Workers, per_thread
from .index import TILE, Index, build_tree, measures, sort_for_scan, threads_for
from .lists import ENTRY_BYTES, Lists, ListSpec, collect
from .pairwise import distances_between

ALGORITHMS = ("auto", "tree", "scan")

UNPROBED = 2000  # points, below which a probe would cost more than a wrong choice
CLEARLY_PRUNED = 0.03  # a tree that visits no more of the points than this needs no rival
# A scan that serves both ends of each pair, against one that serves the query alone: half the time,
# plus these seconds for each neighbour, since its lists are filled one offer at a time.
TWO_WAY_SHARE, OFFER_SECONDS = 0.5, 1.2e-7
LONELY = 150  # points for each query, beyond which a tile's lanes share nothing, and walk apart
# A block's least work, in bytes compared. Each pair adds its own, however short its items are.
LEAST_WORK, PAIR_BYTES = 1 << 26, 256
SPOT_CHECKED = 16  # items whose distances a function must first get right


def walk_singly(index: Index, n_queries: int) -> bool:
    space = index.space
    return space.properties.expensive or (space.route == "tree" and LONELY * n_queries < len(index))


@dataclass
class Job:
    """Queries against an index, in the order in which they are searched."""

    index: Index
    spec: ListSpec
    ranks: Array  # by position in the index
    queries: Prepared
    own_ranks: Array | None
    homes: Array | None  # None where the queries are the index's own points

    def __len__(self) -> int:
        return len(self.queries.items)

    def searches(
        self, workers: Workers, selection: Any = None, slots: Array | None = None, first: int = 0
    ) -> Callable[[], Any]:
        measure = measures(self.index.space, self.queries, self.index.points, workers)
        return per_thread(
            lambda: _core.Search(
                measure(), selection or self.selection(TILE), self.homes, slots, first
            )
        )

    def selection(self, n_slots: int) -> Any:
        return self.spec.selection(n_slots, self.ranks, self.own_ranks)

    def filler(self, route: str, searches: Callable[[], Any]) -> Callable[[int, int, Any], None]:
        if route == "tree":
            nodes = self.index.nodes()
            singly = walk_singly(self.index, len(self))
            return lambda *block: searches().walk(nodes, *block, singly)
        return lambda *block: searches().scan(len(self.index), *block)

    def blocks(self, workers: Workers) -> list[tuple[int, int]]:
        if self.index.space.properties.expensive:
            return workers.blocks(len(self), TILE, 512, TILE)
        if self.index.space.route != "tree":
            work = self.index.points.items.nbytes + PAIR_BYTES * len(self.index)
            return workers.blocks(len(self), max(TILE, LEAST_WORK // work), 512, TILE)
        is_scattered = 8 * len(self) < len(self.index)  # then a tile's lanes share little work
        return workers.blocks(len(self), (4 if is_scattered else 16) * TILE, 8192, TILE)

    def run(
        self, route: str, workers: Workers, has_room: Callable[[float], bool] = memory.fits
    ) -> Lists:
        workers = threads_for(self.index.space, workers)
        n = len(self)
        open_lists = n * (self.spec.cap + self.spec.k) * ENTRY_BYTES
        if route == "scan" and self.homes is None and has_room(open_lists):
            return self.scan_both_ways(workers)
        fill = self.filler(route, self.searches(workers))
        return collect(fill, self.blocks(workers), self.spec, workers, "finding neighbours")

    def scan_both_ways(self, workers: Workers) -> Lists:
        """Meet each pair of blocks once, those that are near in order first."""
        n = len(self.index)
        selection = self.selection(n)
        selection.open_all()
        searches = self.searches(workers, selection, np.arange(n, dtype=np.int32))
        size = min(max(n // (12 * workers.n_threads), 256), max(2048, n // 256))
        blocks = workers.blocks(n, size, size, TILE)
        locks = [threading.Lock() for _ in blocks]
        # In this order, neighbouring jobs seldom want the same block.
        pairs = [
            (first, first + step)
            for step in range(len(blocks))
            for first in sorted(range(len(blocks) - step), key=lambda b: b // max(step, 1) % 2)
        ]

        def meet(pair: tuple[int, int]) -> None:
            first, second = pair
            with locks[first], locks[second] if second != first else threading.Lock():
                searches().scan_blocks(*blocks[first], *blocks[second])

        workers.map(meet, pairs, "finding neighbours")
        return collect(selection.close_all, blocks, self.spec, workers, most=selection.counts())

    def probe(self, route: str, workers: Workers) -> tuple[float, float]:
        """From a few tiles: the time that a query takes, and the share of the points it visits."""
        n = len(self)
        n_tiles = min(max(n // 3000, 2), 24)
        starts = [(2 * i + 1) * n // (2 * n_tiles) // TILE * TILE for i in range(n_tiles)]
        searches = self.searches(workers)
        fill = self.filler(route, searches)
        room = TILE * self.spec.cap
        lists = Lists.empty(n, n_tiles * room)

        def trial(number: int) -> tuple[float, int]:
            start, output = starts[number], lists.output(slice(number * room, (number + 1) * room))
            visited, began = searches().n_visited, time.thread_time()
            fill(start, min(start + TILE, n), output)
            return time.thread_time() - began, searches().n_visited - visited

        seconds, visited = np.sum(workers.map(trial, range(n_tiles)), axis=0)
        return seconds / (n_tiles * TILE), visited / (n_tiles * len(self.index))


def own_job(index: Index, spec: ListSpec, ranks: Array) -> Job:
    """The index's points against one another. `ranks` goes by position in it."""
    own_ranks = ranks if spec.keep_ties else None
    return Job(index, spec.among(len(index)), ranks, index.points, own_ranks, None)


def plan_search(
    space: Space, items: Items, spec: ListSpec, ranks: Array, algorithm: str, workers: Workers
) -> tuple[Job, str]:
    """The job of finding each item's neighbours among the others, and the better route for it."""

    def job_on(index: Index) -> Job:
        return own_job(index, spec, take(ranks, index.order, workers))

    prepared = space.prepare(items, workers)
    route = space.route if algorithm == "auto" else algorithm
    if route is None and len(items) < UNPROBED:
        route = space.unprobed_route
    if route == "tree" and space.properties.expensive and not seems_metric(space, prepared):
        route = "scan"
    tree = None
    if route != "scan":
        tree = job_on(build_tree(space, prepared, workers))
        if route == "tree":
            return tree, "tree"
        tree_seconds, visited = tree.probe("tree", workers)
        if visited <= CLEARLY_PRUNED:
            return tree, "tree"
    index = sort_for_scan(space, prepared, workers)
    if index is None and tree is not None:
        scan = tree
    else:
        scan = job_on(index or build_tree(space, prepared, workers))
    if tree is not None:
        scan_seconds = TWO_WAY_SHARE * scan.probe("scan", workers)[0] + OFFER_SECONDS * spec.k
        if tree_seconds < scan_seconds:
            return tree, "tree"
    return scan, "scan"


def query_job(
    index: Index, items: Items, spec: ListSpec, ranks: Array, workers: Workers
) -> tuple[Job, Array]:
    """A job for items from outside the index, and the order into which it puts them."""
    queries = index.space.prepare(items, workers)
    if index.vantages is not None and not walk_singly(index, len(items)):
        order, homes = index.homes(queries, workers)
    elif (sizes := index.space.sizes(queries)) is not None:
        order = np.argsort(sizes, kind="stable").astype(np.int32)
        ascending: Any = index.space.sizes(index.points)
        homes = np.searchsorted(ascending, sizes[order]).astype(np.int32)
    else:
        order, homes = np.arange(len(items), dtype=np.int32), np.zeros(len(items), np.int32)
    job = Job(index, spec.among(len(index)), ranks, queries.take(order, workers), None, homes)
    return job, order


def seems_metric(space: Space, items: Prepared) -> bool:
    """Whether a few items obey symmetry and the triangle inequality. Warns if they do not."""
    n = len(items.items)
    sample = items.take(np.arange(0, n, -(-n // SPOT_CHECKED)))
    distances = distances_between(space, sample, sample, Workers())
    detours = (distances[:, :, None] + distances[None, :, :]).min(axis=1)
    if (np.maximum(distances, distances.T) > detours * (1 + 1e-6)).any():
        warn_not_a_metric()
        return False
    return True


def warn_not_a_metric() -> None:
    warnings.warn(
        "the metric breaks symmetry or the triangle inequality, so every pair is compared;"
        " pass algorithm='scan' to do that from the start",
        stacklevel=2,
    )
