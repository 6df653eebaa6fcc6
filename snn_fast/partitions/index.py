"""An index on disk: partitions that each have their own index, under a tree of forks.

Files of partition p:

    p.index     its distinct points, laid out for searching
    p.<name>    an array with a value for each point: weights, ranks, first_rows and so on
    p.rows.<b>  for a batch of its rows: their numbers, and their points before the layout

Across partitions, point i of partition p is called `firsts[p] + i`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..data.reader import Reader
from ..metrics import Metric
from ..metrics.items import Items
from ..neighbors.index import Index, threads_for
from ..neighbors.lists import ENTRY_BYTES, Lists, ListSpec, collect
from ..neighbors.planner import own_job, plan_search, query_job, seems_metric
from ..neighbors.repeats import check_count, merge_repeats
from ..runtime.arrays import Array, offsets_of
from ..runtime.context import Context, return_free_memory
from ..runtime.scratch import writing_to
from ..runtime.store import Store
from ..runtime.threads import Workers, ranges
from .budget import Plan
from .routing import Bucket, Fork, split, storable, with_space

STILL_CROWDED = 0.7  # a child that keeps this share of its parent's rows is next split by hash


class Leaf(NamedTuple):
    """What is known of a partition without opening it."""

    name: str
    n_points: int
    route: str
    has_repeats: bool
    row_ranges: list[tuple[int, int]]  # the first and last row of each batch


def _index_bucket(
    bucket: Bucket, workers: Workers, metric: Metric, spec: ListSpec, algorithm: str, plan: Plan
) -> Leaf | None:
    """Merge repeats batch by batch, and lay out the points. None if there are too many."""
    store, name = bucket.store, f"{bucket.name}-{bucket.child}"
    kept: list[Items] = []
    first_rows, weights, row_ranges = np.empty(0, np.int64), np.empty(0, np.int64), []
    for number, batch in enumerate(bucket.batches(plan.partition_rows)):
        rows, items = batch.load_rows()
        n_old, first_rows = len(first_rows), np.concatenate([first_rows, rows])
        points = merge_repeats(metric, Items.join([*kept, items]), spec, workers, first_rows)
        if len(points.items) > plan.partition_rows:
            return None
        kept, members, surplus = [points.items], None, None
        weights = np.concatenate([weights, np.ones(len(rows), np.int64)])
        if points.kept is not None and points.point_of_row is not None:
            first_rows, members = first_rows[points.kept], points.point_of_row[n_old:]
            if spec.keep_ties:
                weights = np.bincount(points.point_of_row, weights).astype(np.int64)
            else:
                weights, surplus = weights[: len(first_rows)], first_rows[members] != rows
        store.save(f"{name}.rows.{number}", (rows, n_old if members is None else members, surplus))
        row_ranges.append((int(rows[0]), int(rows[-1])))
    del items, rows
    space = metric.space(points.items)
    job, route = plan_search(space, points.items, spec, points.ranks, algorithm, workers)
    has_repeats = bool(weights.max() > 1)
    store.save(f"{name}.index", storable(job.index))
    store.save(f"{name}.ranks", job.ranks)
    if has_repeats:
        store.save(f"{name}.weights", weights[job.index.order])
    return Leaf(name, len(weights), route, has_repeats, row_ranges)


@dataclass
class PartitionedIndex:
    store: Store
    metric: Metric
    plan: Plan
    leaves: list[Leaf]
    firsts: Array
    has_repeats: bool

    @staticmethod
    def grow(
        reader: Reader, spec: ListSpec, algorithm: str, plan: Plan, store: Store, context: Context
    ) -> "PartitionedIndex":
        metric, n_rows, head = reader.metric, reader.count_rows(), reader.head
        assert head is not None
        space = metric.space(head)
        prepared = space.prepare(head, context.workers)
        if space.properties.expensive and algorithm != "scan" and not seems_metric(space, prepared):
            algorithm = "scan"
        # Strings and sets have too few distinct distances to be split evenly by them.
        by_distance = space.sizes(prepared) is None and not (
            space.properties.expensive and algorithm == "scan"
        )
        tools = (metric, plan, store, context)
        root, buckets = split(
            "p", lambda: reader.blocks(plan.block_rows), n_rows, by_distance, *tools
        )
        leaves: list[Leaf] = []
        waiting = [(root, n_rows, bucket) for bucket in buckets]
        while waiting:
            jobs, crowded = [bucket for *_, bucket in waiting], []
            found = context.map(
                _index_bucket, jobs, metric, spec, algorithm, plan, phase="indexing"
            )
            for (fork, n_above, bucket), leaf in zip(waiting, found, strict=True):
                if leaf is not None:
                    fork.children[bucket.child] = len(leaves)
                    leaves.append(leaf)
                    continue
                helps = fork.top is not None and bucket.n_rows < STILL_CROWDED * n_above
                name, batches = f"{bucket.name}-{bucket.child}", bucket.batches(plan.block_rows)
                inner, buckets = split(name, batches.copy, bucket.n_rows, helps, *tools)
                fork.children[bucket.child] = inner
                crowded += [(inner, bucket.n_rows, child) for child in buckets]
            for name in {bucket.name for bucket in jobs}:
                store.delete(f"run.{name}.*")
            waiting = crowded
            return_free_memory()
        firsts = offsets_of(np.array([leaf.n_points for leaf in leaves]))
        check_count(int(firsts[-1]))
        store.save("forks", root)
        with writing_to(store.folder.parent), open(store.folder / "ranks", "wb") as file:
            for leaf in leaves:
                file.write(store.load(f"{leaf.name}.ranks", mapped=True))
        return PartitionedIndex(
            store, metric, plan, leaves, firsts, any(leaf.has_repeats for leaf in leaves)
        )

    def index(self, number: int) -> Index:
        index = self.store.load(f"{self.leaves[number].name}.index", mapped=True)
        return with_space(index, self.metric)

    def all_ranks(self) -> Array:
        """Mapped. Only ties make a search look here."""
        return np.memmap(self.store.folder / "ranks", np.uint64, "r")

    def by_partition(self, names: Array) -> Iterator[tuple[int, Array]]:
        """Each partition that has some of these points, and their places among them."""
        numbers = np.searchsorted(self.firsts, names, "right") - 1
        order = np.argsort(numbers.astype(np.min_scalar_type(len(self.firsts))), kind="stable")
        bounds = offsets_of(np.bincount(numbers, minlength=len(self.leaves)))
        for number in np.flatnonzero(np.diff(bounds)).tolist():
            yield number, order[bounds[number] : bounds[number + 1]]

    def search_into(
        self,
        selection: Any,
        number: int,
        items: Items,
        slots: Array,
        spec: ListSpec,
        workers: Workers,
    ) -> None:
        """Offer one partition's points to the open lists of these items."""
        index = self.index(number)
        workers = threads_for(index.space, workers)
        job, order = query_job(index, items, spec, self.firsts, workers)
        searches = job.searches(workers, selection, slots[order], self.firsts[number])
        fill = job.filler(self.leaves[number].route, searches)
        workers.map(lambda block: fill(*block, None), job.blocks(workers))

    def extend(
        self,
        home: int,
        items: Items,
        begun: Lists | None,
        spec: ListSpec,
        own_ranks: Array | None,
        workers: Workers,
    ) -> Lists:
        """Complete lists that were begun in the partition `home`, or else begin them there."""
        n = len(items)
        selection = spec.selection(n, self.all_ranks(), own_ranks)
        if begun is None:
            selection.open_all()
            if home >= 0:
                self.search_into(
                    selection, home, items, np.arange(n, dtype=np.int32), spec, workers
                )
        else:
            selection.choose(
                begun.starts, begun.counts, begun.points, begun.distances, None, 0, n, None
            )
        root = self.store.load("forks", mapped=True)
        for number, chosen in root.reached(self.metric, items, selection.reaches(), home, workers):
            some = items if len(chosen) == n else items.take(chosen)
            self.search_into(selection, number, some, chosen, spec, workers)
        return collect(selection.close_all, [(0, n)], spec, workers, most=selection.counts())

    def batch_size(self, spec: ListSpec, items: Items) -> int:
        """How many lists may be open at once."""
        each = (spec.cap + 2 * spec.k) * ENTRY_BYTES + 4 * self.metric.bytes_of(items) / len(items)
        return max(int(self.plan.spare_bytes / each), 64)

    def complete_lists(self, number: int, spec: ListSpec, workers: Workers) -> tuple[Lists, Array]:
        """The partition's lists, and the points whose balls reach into other partitions."""
        index, first = self.index(number), int(self.firsts[number])
        ranks = self.store.load(f"{self.leaves[number].name}.ranks", mapped=True)
        job = own_job(index, spec, ranks)
        lists = job.run(
            self.leaves[number].route, workers, lambda need: need <= self.plan.spare_bytes
        )
        lists.points += first
        items, near_edge = index.points.items, np.zeros(len(index), bool)
        root = self.store.load("forks", mapped=True)
        for _, chosen in root.reached(self.metric, items, lists.reaches(spec), number, workers):
            near_edge[chosen] = True
        edge, spec = np.flatnonzero(near_edge), spec.among(int(self.firsts[-1]))
        pieces = []
        for block in ranges(len(edge), self.batch_size(spec, items)):
            some = edge[slice(*block)]
            own = None if job.own_ranks is None else job.own_ranks[some]
            pieces.append(self.extend(number, items.take(some), lists.of(some), spec, own, workers))
        lists = lists.replacing(edge, pieces)
        # A full list may have been cut before it was complete.
        lists.capped = (lists.counts == spec.cap) & spec.keep_ties
        return lists, edge

    def search(self, items: Items, spec: ListSpec, workers: Workers) -> Lists:
        """The lists of items from outside, under ties="first" with the stored ranks."""
        spec, pieces, order = spec.among(int(self.firsts[-1])), [], []
        for home, chosen in self._homes(self.store.load("forks", mapped=True), items, workers):
            for block in ranges(len(chosen), self.batch_size(spec, items)):
                order.append(chosen[slice(*block)])
                pieces.append(self.extend(home, items.take(order[-1]), None, spec, None, workers))
        return Lists.join(pieces).of(np.argsort(np.concatenate(order)))

    def _homes(self, fork: Fork, items: Items, workers: Workers) -> Iterator[tuple[int, Array]]:
        """The partition to which each item would be routed, or -1 where that says nothing."""
        rows = np.arange(len(items))
        if fork.top is None:
            yield -1, rows
            return
        for child, chosen in zip(
            fork.children, fork.divide(self.metric, items, rows, workers), strict=True
        ):
            if len(chosen) and isinstance(child, Fork):
                yield from (
                    (home, chosen[some])
                    for home, some in self._homes(child, items.take(chosen), workers)
                )
            elif len(chosen):
                yield (-1 if child is None else child), chosen

    def fetch(self, names: Array) -> tuple[Items, Array]:
        """These points' items and first rows. The names ascend."""
        items, first_rows = [], []
        for number, places in self.by_partition(names):
            index, leaf = self.index(number), self.leaves[number]
            points = names[places] - self.firsts[number]
            items.append(index.points.items.take(points))
            firsts = np.full(leaf.n_points, np.iinfo(np.int64).max)
            for batch in range(len(leaf.row_ranges)):
                rows, members, _ = self.rows(number, batch)
                np.minimum.at(firsts, members, rows)
            first_rows.append(firsts[index.order[points]])
        return Items.join(items), np.concatenate(first_rows)

    def rows(
        self, number: int, batch: int, within: slice | None = None
    ) -> tuple[Array, Array, Array | None]:
        """A batch's rows, their points before the layout, and which are surplus copies."""
        name = f"{self.leaves[number].name}.rows.{batch}"
        rows, members, surplus = self.store.load(name, mapped=True)
        start, stop = (
            np.searchsorted(rows, [within.start, within.stop]) if within else (0, len(rows))
        )
        members = (
            np.arange(members + start, members + stop)
            if isinstance(members, int)
            else members[start:stop]
        )
        return rows[start:stop], members, None if surplus is None else surplus[start:stop]
