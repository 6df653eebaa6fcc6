"""Queries from outside, against an index that stays in memory."""

import threading

import numpy as np

from .. import _core
from ..metrics import Prepared
from ..metrics.items import Items
from ..runtime.arrays import Array, inverse
from ..runtime.threads import Workers
from .index import TILE, Index
from .lists import Lists, ListSpec
from .planner import CLEARLY_PRUNED, UNPROBED, query_job

MOST_KEPT_K = 1024  # a lookup for more neighbours would hold much memory, and save little time


class Lookup:
    """A search of one tile, kept between calls: setting it up takes longer than running it."""

    def __init__(self, index: Index, spec: ListSpec, ranks: Array, queries: Prepared) -> None:
        self.spec, self.nodes = spec, index.nodes()
        self.measure = index.space.measure(queries, index.points)
        self.measure.checkpoint = Workers().checkpoint
        selection = spec.among(len(index)).selection(TILE, ranks, None)
        self.search = _core.Search(self.measure, selection, np.empty(TILE, np.int32), None, 0)
        self.lists = Lists.empty(TILE, TILE * spec.k)
        self.output, self.found = self.lists.output(), self.lists

    def find(self, queries: Prepared, count: int) -> Lists:
        if count != len(self.found):
            self.found = self.lists.of(slice(count))
        self.measure.ask(queries)
        self.search.look_up(self.nodes, count, self.output)
        return self.found


class Finder:
    """`ranks` and the lists go by position in the index. `route` may be "auto"."""

    def __init__(self, index: Index, ranks: Array, route: str) -> None:
        self.index, self.ranks, self.route = index, ranks, route
        self._looks_up = index.vantages is not None and not index.space.properties.expensive
        self._kept = threading.local()

    def is_few(self, n_items: int, spec: ListSpec) -> bool:
        """Whether `search` would need no threads and next to no memory."""
        return n_items <= TILE and spec.k <= MOST_KEPT_K and self._looks_up

    def search(self, items: Items, spec: ListSpec, workers: Workers) -> Lists:
        """Each item's list. They may last only until this thread's next search."""
        index, route, n = self.index, self.route, len(items)
        if self.is_few(n, spec):
            queries, kept = index.space.prepare(items, workers), self._kept
            lookup = getattr(kept, "lookup", None)
            if lookup is None or (lookup.spec is not spec and lookup.spec != spec):
                lookup = kept.lookup = Lookup(index, spec, self.ranks, queries)
            return lookup.find(queries, n)
        job, order = query_job(index, items, spec, self.ranks, workers)
        if route == "auto":
            route = index.space.route or "tree"
            if index.space.route is None and n >= UNPROBED:
                seconds, visited = job.probe("tree", workers)
                if visited > CLEARLY_PRUNED and job.probe("scan", workers)[0] < seconds:
                    route = "scan"
        return job.run(route, workers).of(inverse(order))
