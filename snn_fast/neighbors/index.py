"""Points laid out for searching: in the order of an mvp-tree, or sorted for a scan."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .. import _core
from ..metrics import Metric, Prepared, Space
from ..metrics.items import Items
from ..runtime.arrays import Array, inverse
from ..runtime.threads import Workers, per_thread

TILE = _core.TILE  # queries that the kernels take at once
# Subtrees of this height (65,536 points) stay in cache, and are built by one thread.
SUBTREE_HEIGHT = 5


@dataclass
class Index:
    """`order[p]` is the item at position p. A scan's index may have no tree."""

    space: Space
    points: Prepared
    order: Array
    vantages: Array | None = None
    shells: Array | None = None

    def __len__(self) -> int:
        return len(self.order)

    @property
    def has_tree(self) -> bool:
        return self.vantages is not None

    def detached(self, metric: Metric) -> "Index":
        """With items that the caller can no longer change."""
        items = metric.detach(self.points.items)
        return (
            self
            if items is self.points.items
            else replace(self, points=self.points._replace(items=items))
        )

    def without_tree(self, metric: Metric, workers: Workers) -> "Index":
        """The same points in the same order, for a metric that is no longer trusted."""
        space = metric.space(self.points.items)
        return Index(space, space.prepare(self.points.items, workers), self.order)

    def nodes(self) -> _core.TreeNodes:
        return _core.TreeNodes(len(self), self.vantages, self.shells)

    @cached_property
    def positions(self) -> Array:
        return inverse(self.order)

    def homes(
        self, queries: Prepared, workers: Workers, height: int = 0, least: int = 4096
    ) -> tuple[Array, Array]:
        """An order that puts near queries together, and the subtree at which each arrives.

        A subtree is named by its first position, and is a child of a node at this height.
        """
        n = len(queries.items)
        order, homes = np.arange(n, dtype=np.int32), np.empty(n, np.int32)
        workers = threads_for(self.space, workers)
        measure, nodes = measures(self.space, queries, self.points, workers), self.nodes()
        blocks = workers.blocks(n, least, max(least, 1 << 16))

        def send_down(block: tuple[int, int]) -> None:
            some = slice(*block)
            _core.find_homes(measure(), nodes, height, order[some], homes[some])

        workers.map(send_down, blocks)
        if len(blocks) > 1:
            merged = np.argsort(homes, kind="stable")
            order, homes = order[merged], homes[merged]
        return order, homes


def threads_for(space: Space, workers: Workers) -> Workers:
    return workers.child(with_progress=True) if space.properties.needs_gil else workers


def measures(
    space: Space, queries: Prepared, points: Prepared, workers: Workers
) -> Callable[[], _core.Measure]:
    """Gives each thread a measure of its own, which the workers can cancel."""

    def make() -> _core.Measure:
        measure = space.measure(queries, points)
        measure.checkpoint = workers.checkpoint
        return measure

    return per_thread(make)


def build_tree(space: Space, items: Prepared, workers: Workers) -> Index:
    space.spot_check(items)
    n = len(items.items)
    levels = _core.level_starts(n)
    top = len(levels) - 2
    vantages = np.zeros((levels[-1], 2), np.int32)
    shells = np.full((levels[-1], 4, 2, 2), np.inf)  # a missing child is infinitely far
    runs = np.empty((6, n), np.int32)
    runs[0] = np.arange(n, dtype=np.int32)
    paths = np.empty((n, 2 * (top + 1))) if space.properties.expensive else None
    nodes = _core.TreeNodes(n, vantages, shells)
    workers = threads_for(space, workers)
    measure = measures(space, items, items, workers)

    def build(height: int, lowest: int) -> None:
        workers.map(
            lambda start: _core.TreeBuilder(measure(), nodes, runs, paths).build(
                height, start, lowest
            ),
            range(0, n, _core.LEAF_SIZE << 2 * (height + 1)),
            "building the tree",
        )

    # Split level by level until there are subtrees enough to share out.
    subtree = min(SUBTREE_HEIGHT, top)
    while subtree > 2 and levels[subtree + 1] - levels[subtree] < 2 * workers.n_threads:
        subtree -= 1
    for height in range(top, subtree, -1):
        build(height, height)
    build(subtree, 0)

    lowest = slice(levels[1])
    finer = space.finer(items, vantages[lowest, 0], shells[lowest, :, 0, 1]) if n > 256 else None
    if finer is not None:
        return build_tree(finer, finer.prepare(items.items, workers), workers)
    order = runs[0].copy()
    if paths is not None:
        items = items._replace(bound_terms=Items(paths))
    index = Index(space, items.take(order, workers), order, shells=shells)
    index.vantages = index.positions[vantages]
    return index


def sort_for_scan(space: Space, items: Prepared, workers: Workers) -> Index | None:
    """None where the tree's order serves a scan as well as any."""
    sizes = space.sizes(items)
    if sizes is None and space.properties.triangle and not space.properties.expensive:
        return None
    order = np.arange(len(items.items)) if sizes is None else np.argsort(sizes, kind="stable")
    return Index(space, items.take(order, workers), order.astype(np.int32))
