"""Queries from outside, against an index that stays in memory."""

import threading

import numpy as np

from .. import _core
from ..metrics import Metric, Prepared
from ..metrics.items import Items
from ..runtime.arrays import Array, inverse
from ..runtime.threads import Workers
from .index import TILE, Index
from .jobs import OutsideProblem
from .lists import Lists, ListSpec
from .planner import make_plan, with_fallback

MOST_KEPT_K = 1024  # a lookup for more neighbours would hold much memory, and save little time


class Lookup:
    """A search of one tile, kept between calls: setting it up takes longer than running it."""

    def __init__(self, index: Index, spec: ListSpec, ranks: Array, queries: Prepared) -> None:
        self.spec = spec
        self.nodes = index.nodes()
        self.space = index.space
        self.measure = index.space.measure(queries, index.points)
        self.measure.checkpoint = Workers().checkpoint
        selection = spec.among(len(index)).selection(TILE, ranks, None)
        self.search = _core.Search(self.measure, selection, np.empty(TILE, np.int32), None, 0)
        self.room = Lists.empty(TILE, TILE * spec.k)
        self.output = self.room.output()
        self.found = self.room

    def find(self, queries: Prepared, count: int) -> Lists:
        if count != len(self.found):
            self.found = self.room.of(slice(count))
        self.space.ask(self.measure, queries)
        self.search.look_up(self.nodes, count, self.output)
        return self.found


class Finder:
    """`ranks` and the lists go by position in the index. `algorithm` may be "auto"."""

    def __init__(self, metric: Metric, index: Index, ranks: Array, algorithm: str) -> None:
        self.metric = metric
        self.index = index
        self.ranks = ranks
        self.algorithm = algorithm
        self._looks_up = index.has_tree and not metric.properties.expensive
        self._kept = threading.local()

    def is_few(self, n_items: int, spec: ListSpec) -> bool:
        """Whether `search` would need no threads and next to no memory."""
        return n_items <= TILE and spec.k <= MOST_KEPT_K and self._looks_up

    def search(self, items: Items, spec: ListSpec, workers: Workers) -> Lists:
        """Each item's list. They may last only until this thread's next search."""
        n = len(items)
        if not self.is_few(n, spec):
            return with_fallback(self.metric, lambda: self._search_many(items, spec, workers))
        queries = self.index.space.prepare(items, workers)
        lookup = getattr(self._kept, "lookup", None)
        if lookup is None or (lookup.spec is not spec and lookup.spec != spec):
            lookup = self._kept.lookup = Lookup(self.index, spec, self.ranks, queries)
        return lookup.find(queries, n)

    def _search_many(self, items: Items, spec: ListSpec, workers: Workers) -> Lists:
        if self.index.has_tree and not self.metric.properties.triangle:
            self.index = self.index.without_tree(self.metric, workers)
        problem = OutsideProblem(self.index, items, spec, self.ranks, workers)
        # Postings are built anew for each batch, so only a probe can tell whether a join pays.
        algorithm = "auto" if self.algorithm == "join" else self.algorithm
        lists = make_plan(problem, algorithm, workers).run(workers)
        return lists.of(inverse(problem.order))
