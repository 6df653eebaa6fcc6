"""Sending rows to partitions, so that equal rows meet and near rows mostly do.

A fork divides rows among its children: by the top of an mvp-tree that was built on a sample, or
by hash where distance does not help. A block of rows is routed into one run file, which has a
record for each child. A child's pile is its records from all the runs, in row order.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from ..metrics import Metric
from ..metrics.items import Items
from ..neighbors.index import TILE, Index, build_tree, measures, threads_for
from ..runtime.arrays import Array
from ..runtime.context import Context
from ..runtime.store import Store
from ..runtime.threads import Workers, ranges
from .budget import Budget

FILL = 0.8  # of a partition's capacity, which leaves room for the sample's error
MOST_CHILDREN = 1024
NO_HOME = -1
GOLDEN = 0x9E3779B97F4A7C15  # an odd multiplier that spreads a hash's bits
SAMPLE_HEIGHT = 2  # a child is 256 items of the sample, where memory allows


@dataclass
class Batch:
    """Records that are read together, each named by its file and start."""

    store: Store
    records: list[tuple[str, int]]

    def load_rows(self) -> tuple[Array, Items]:
        rows, items = zip(*(self.store.load(*record) for record in self.records), strict=True)
        return np.concatenate(rows), Items.join(items)


class Bucket(NamedTuple):
    """One child's rows. `table` has a row for each run: the record's start and its length."""

    store: Store
    fork_name: str
    child: int
    table: Array

    @property
    def name(self) -> str:
        return f"{self.fork_name}-{self.child}"

    @property
    def n_rows(self) -> int:
        return int(self.table[:, 1].sum())

    def batches(self, size: int) -> list[Batch]:
        batches: list[Batch] = []
        held = size
        for run, (start, length) in enumerate(self.table.tolist()):
            if not length:
                continue
            if held + length > size:
                batches.append(Batch(self.store, []))
                held = 0
            batches[-1].records.append((f"run.{self.fork_name}.{run}", start))
            held += length
        return batches


@dataclass
class Fork:
    """A child is another fork, a partition's number, or None where no row went."""

    name: str
    n_children: int
    top: Index | None = None
    height: int = 0
    children: list[Any] = field(default_factory=list)

    def divide(self, metric: Metric, items: Items, rows: Array, workers: Workers) -> list[Array]:
        """The items that go to each child, in their order."""
        if self.top is None:
            salt = np.uint64(GOLDEN * (2 * len(self.name) + 1) % 2**64)
            mixed = (metric.scatter(items, rows, workers) * salt) >> np.uint64(32)
            children = (mixed * np.uint64(self.n_children) >> np.uint64(32)).astype(np.uint16)
            order = np.argsort(children, kind="stable")
            sizes = np.bincount(children, minlength=self.n_children)
            return np.split(order, np.cumsum(sizes[:-1]))
        top = with_space(self.top, metric)
        groups: list[list[Array]] = [[] for _ in range(self.n_children)]
        firsts = np.arange(self.n_children + 1) * (_core.LEAF_SIZE << 2 * self.height)
        size = max(1 << 17, 512 * self.n_children)  # stays in cache on the way down

        def send(block: tuple[int, int]) -> tuple[Array, list[int]]:
            alone = workers.child()
            order, homes = top.homes(
                top.space.prepare(items.run(*block), alone), alone, self.height, size
            )
            return order + block[0], np.searchsorted(homes, firsts.astype(np.int32)).tolist()

        for order, bounds in threads_for(top.space, workers).map(send, ranges(len(items), size)):
            for child, group in enumerate(groups):
                group.append(order[bounds[child] : bounds[child + 1]])
        return [np.concatenate(group) for group in groups]

    def homes(self, metric: Metric, items: Items, workers: Workers) -> Iterator[tuple[int, Array]]:
        """Each partition to which some items would be routed, with those items.

        It is `NO_HOME` where routing says nothing of what is near.
        """
        everything = np.arange(len(items))
        if self.top is None:
            yield NO_HOME, everything
            return
        groups = self.divide(metric, items, everything, workers)
        for child, chosen in zip(self.children, groups, strict=True):
            if not len(chosen):
                continue
            if isinstance(child, Fork):
                for home, some in child.homes(metric, items.take(chosen), workers):
                    yield home, chosen[some]
            else:
                yield (NO_HOME if child is None else child), chosen

    def reached(
        self, metric: Metric, items: Items, reaches: Array, skipped: int, workers: Workers
    ) -> Iterator[tuple[int, Array]]:
        """Each partition, but one, that some items can reach, with those items."""
        for child, chosen in self._children_reached(metric, items, reaches, skipped, workers):
            if isinstance(child, Fork):
                inner = child.reached(metric, items.take(chosen), reaches[chosen], skipped, workers)
                yield from ((number, chosen[some]) for number, some in inner)
            else:
                yield child, chosen

    def _children_reached(
        self, metric: Metric, items: Items, reaches: Array, skipped: int, workers: Workers
    ) -> Iterator[tuple[Any, Array]]:
        wanted = [child is not None and child != skipped for child in self.children]
        if self.top is None:
            everything = np.arange(len(items), dtype=np.int32)
            yield from ((self.children[i], everything) for i in np.flatnonzero(wanted))
            return
        top = with_space(self.top, metric)
        measure = measures(top.space, top.space.prepare(items, workers), top.points, workers)()
        n_tiles = max(1, (1 << 16) // self.n_children)
        room, found = np.empty((n_tiles * self.n_children + 1, 3), np.int64), []
        for block in ranges(len(items), n_tiles * TILE):
            count = _core.find_reached(measure, top.nodes(), self.height, reaches, *block, room)
            found.append(room[:count][np.take(wanted, room[:count, 0])])
        tiles = np.concatenate(found)
        tiles = tiles[np.argsort(tiles[:, 0], kind="stable")]
        children, starts, counts = np.unique(tiles[:, 0], return_index=True, return_counts=True)
        for i in np.argsort(-counts, kind="stable"):  # the nearest first, as a rule
            _, firsts, masks = tiles[starts[i] : starts[i] + counts[i]].T
            bits = np.unpackbits(masks.astype("<u4").view(np.uint8), bitorder="little")
            tile, lane = np.divmod(np.flatnonzero(bits), TILE)
            yield self.children[children[i]], (firsts[tile] + lane).astype(np.int32)


def storable(index: Index) -> Index:
    """A user's function stays out of scratch files: it may have state, or not pickle at all.

    Being a copy, this also leaves the cached positions behind.
    """
    return replace(index, space=None if index.space.properties.expensive else index.space)  # type: ignore[arg-type]


def with_space(index: Index, metric: Metric) -> Index:
    return index if index.space else replace(index, space=metric.space(index.points.items))


def _draw(batch: Any, workers: Workers, share: float) -> Items:
    rows, items = batch.load_rows()
    rng = np.random.default_rng(rows[0])
    count = min(int(share * len(items)) + 1, len(items))
    return items.take(np.sort(rng.choice(len(items), count, replace=False, shuffle=False)))


def vantage_tree(metric: Metric, sample: Items, workers: Workers) -> Index:
    """A tree that keeps nothing of its sample but the vantage points."""
    space = metric.space(sample, alike_everywhere=True)
    tree = build_tree(space, space.prepare(sample, workers), workers)
    assert tree.vantages is not None
    used, vantages = np.unique(tree.vantages, return_inverse=True)
    vantages = vantages.reshape(-1, 2).astype(np.int32)
    return storable(replace(tree, points=tree.points.take(used), vantages=vantages))


def _route(job: Any, workers: Workers, metric: Metric, store: Store, name: str) -> Array:
    fork = store.load(f"fork.{name}", mapped=True)
    rows, items = job.batch.load_rows()
    groups = fork.divide(metric, items, rows, workers)
    sizes = np.array([len(group) for group in groups])
    records = ((rows[group], items.take(group)) for group in groups if len(group))
    table = np.column_stack([sizes, sizes])
    table[sizes > 0, 0] = store.save_each(f"run.{name}.{job.number}", records)
    return table


@dataclass
class _Numbered:
    number: int
    batch: Any

    def remote_rows(self, client: Any) -> Any:
        return self.batch.remote_rows(client) if hasattr(self.batch, "remote_rows") else None

    def given(self, rows: Any) -> "_Numbered":
        return _Numbered(self.number, self.batch.given(rows))


class Splitter(NamedTuple):
    metric: Metric
    budget: Budget
    store: Store
    context: Context

    def split(
        self, name: str, batches: Callable[[], Iterable[Any]], n_rows: int, by_distance: bool
    ) -> tuple[Fork, list[Bucket]]:
        """Route the rows of `batches`, each of which has `load_rows`, into buckets."""
        metric, _, store, context = self
        fork = Fork(name, self._count_children(n_rows))
        if by_distance:
            self._grow_top(fork, batches(), n_rows)
        store.save(f"fork.{name}", fork)
        given = batches()
        jobs: Iterable[_Numbered] = (_Numbered(*job) for job in enumerate(given))
        if isinstance(given, list):
            jobs = list(jobs)
        if fork.top is None and not metric.scatters_alike:
            context = Context(context.workers, context.budget)
        tables = np.stack(context.map(_route, jobs, metric, store, name, phase="partitioning"))
        fork.children = [None] * fork.n_children
        buckets = (Bucket(store, name, i, tables[:, i].copy()) for i in range(fork.n_children))
        return fork, [bucket for bucket in buckets if bucket.n_rows]

    def _count_children(self, n_rows: int) -> int:
        wanted = max(2, math.ceil(n_rows / (FILL * self.budget.partition_rows)))
        # Too many children would cut a block into records too small to read quickly.
        most = min(max(self.budget.block_rows // 256, 16), MOST_CHILDREN)
        return wanted if wanted <= most else min(math.ceil(wanted**0.5), most)

    def _grow_top(self, fork: Fork, batches: Iterable[Any], n_rows: int) -> None:
        """On a sample that fills exactly one subtree for each child."""
        sizes = [fork.n_children * _core.LEAF_SIZE << 2 * h for h in range(SAMPLE_HEIGHT + 1)]
        fork.height = max(sum(size <= self.budget.block_rows for size in sizes) - 1, 0)
        size = sizes[fork.height]
        sample = Items.join(self.context.map(_draw, batches, size / n_rows, phase="sampling"))
        chosen = np.random.default_rng(0).permutation(np.resize(np.arange(len(sample)), size))
        fork.top = vantage_tree(self.metric, sample.take(chosen), self.context.workers)
