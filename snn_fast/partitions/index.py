"""An index on disk: partitions that each have their own index, under a tree of forks.

Files of partition p:

    p.index        its points, laid out for searching
    p.ranks        a value for each point, as are p.weights and what a rule's steps leave
    p.rows.<b>     for a batch of its rows: their numbers, and their points before the layout
    p.first_rows   of the points before the layout, unless every row is a point

Across partitions, point i of partition p has the id `firsts[p] + i`.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..data.reader import Reader
from ..metrics import Metric
from ..metrics.items import Items
from ..neighbors.index import Index
from ..neighbors.jobs import OwnProblem
from ..neighbors.lists import ListSpec
from ..neighbors.planner import ROUTES, make_plan
from ..neighbors.repeats import check_count, merge_repeats
from ..runtime.arrays import Array, inverse, offsets_of
from ..runtime.context import Context, return_free_memory
from ..runtime.scratch import writing_to
from ..runtime.store import Store
from ..runtime.threads import Workers
from .budget import Budget, Costs
from .routing import Bucket, Fork, Splitter, storable, with_space

STILL_CROWDED = 0.7  # a child that keeps this share of its parent's rows is next split by hash


class Leaf(NamedTuple):
    """What is known of a partition without opening it."""

    name: str
    n_points: int
    n_rows: int
    route: str
    seconds: float  # that its own lists are expected to take, or 0
    has_weights: bool
    row_ranges: list[tuple[int, int]]  # the first and last row of each batch


@dataclass
class PartitionedIndex:
    store: Store
    metric: Metric
    budget: Budget
    leaves: list[Leaf]
    firsts: Array
    has_weights: bool

    @property
    def n_points(self) -> int:
        return int(self.firsts[-1])

    @property
    def seconds(self) -> float:
        """Roughly what one thread would take. Where a scan is best, each partition meets all."""
        meetings = {"tree": 1, "scan": len(self.leaves)}
        return sum(leaf.seconds * meetings.get(leaf.route, 1) for leaf in self.leaves)

    def load(self, number: int, name: str, mapped: bool = True) -> Any:
        return self.store.load(f"{self.leaves[number].name}.{name}", mapped=mapped)

    def index(self, number: int) -> Index:
        return with_space(self.load(number, "index"), self.metric)

    def root(self) -> Fork:
        return self.store.load("forks", mapped=True)

    def all_ranks(self) -> Array:
        """By id, and mapped. Only ties make a search look here."""
        return np.memmap(self.store.folder / "ranks", np.uint64, "r")

    def by_partition(self, ids: Array) -> Iterator[tuple[int, Array]]:
        """Each partition that has some of these points, and their places among them."""
        numbers = np.searchsorted(self.firsts, ids, "right") - 1
        order = np.argsort(numbers.astype(np.min_scalar_type(len(self.firsts))), kind="stable")
        bounds = offsets_of(np.bincount(numbers, minlength=len(self.leaves)))
        for number in np.flatnonzero(np.diff(bounds)).tolist():
            yield number, order[bounds[number] : bounds[number + 1]]

    def items_of(self, ids: Array) -> Items:
        found = [
            (places, self.index(number).points.items.take(ids[places] - self.firsts[number]))
            for number, places in self.by_partition(ids)
        ]
        order = np.concatenate([places for places, _ in found]).astype(np.int32)
        return Items.join([items for _, items in found]).take(inverse(order))

    def first_rows(self, number: int) -> Array:
        """Of a partition's points."""
        leaf = self.leaves[number]
        if leaf.n_rows > leaf.n_points:
            first_rows = self.load(number, "first_rows")
        else:
            batches = [self.load(number, f"rows.{b}")[0] for b in range(len(leaf.row_ranges))]
            first_rows = batches[0] if len(batches) == 1 else np.concatenate(batches)
        return first_rows.take(self.load(number, "index").order)

    def rows(self, number: int, batch: int, within: slice) -> tuple[Array, Array, Array | None]:
        """A batch's rows in a range, their points before the layout, and which are surplus."""
        rows, members, is_surplus = self.load(number, f"rows.{batch}")
        start, stop = np.searchsorted(rows, [within.start, within.stop])
        if isinstance(members, int):  # the first of a run
            members = np.arange(members + start, members + stop)
        else:
            members = members[start:stop]
        return rows[start:stop], members, None if is_surplus is None else is_surplus[start:stop]


@contextmanager
def index_on_disk(
    reader: Reader, costs: Costs, algorithm: str, context: Context
) -> Iterator[PartitionedIndex]:
    """The index lasts as long as the block."""
    n_rows = reader.count_rows()
    budget = Budget.of(costs, context, n_rows)
    with context.open_store(n_rows * costs.on_disk(budget.partition_rows)) as store:
        yield build_index(
            reader, costs.spec, algorithm, Splitter(reader.metric, budget, store, context)
        )


class _Waiting(NamedTuple):
    """A bucket that is yet to be indexed or split, and the fork that it came from."""

    bucket: Bucket
    fork: Fork
    n_above: int  # the fork's rows

    @property
    def is_unsplittable(self) -> bool:
        """Its items are unequal and yet share one hash. Being apart might part equal ones."""
        return self.fork.top is None and self.bucket.n_rows == self.n_above


def build_index(
    reader: Reader, spec: ListSpec, algorithm: str, splitter: Splitter
) -> PartitionedIndex:
    """Split the rows into buckets, and split again those that have too many points."""
    metric, budget, store, context = splitter
    n_rows = reader.count_rows()
    store.save("counts", reader.counts)
    by_distance = _splits_by_distance(reader, context.workers)
    root, buckets = splitter.split(
        "p", lambda: reader.blocks(budget.block_rows), n_rows, by_distance
    )
    waiting = [_Waiting(bucket, root, n_rows) for bucket in buckets]
    leaves: list[Leaf] = []
    while waiting:
        jobs = [
            (job.bucket, math.inf if job.is_unsplittable else budget.partition_rows)
            for job in waiting
        ]
        found = context.map(_index_bucket, jobs, metric, spec, algorithm, budget, phase="indexing")
        crowded = []
        for (bucket, fork, n_above), leaf in zip(waiting, found, strict=True):
            if leaf is not None:
                fork.children[bucket.child] = len(leaves)
                leaves.append(leaf)
                continue
            by_distance = fork.top is not None and bucket.n_rows < STILL_CROWDED * n_above
            batches = bucket.batches(budget.block_rows)
            inner, buckets = splitter.split(bucket.name, batches.copy, bucket.n_rows, by_distance)
            fork.children[bucket.child] = inner
            crowded += [_Waiting(child, inner, bucket.n_rows) for child in buckets]
        for name in {job.fork.name for job in waiting}:
            store.delete(f"run.{name}.*")
        waiting = crowded
        return_free_memory()
    firsts = offsets_of(np.array([leaf.n_points for leaf in leaves]))
    check_count(int(firsts[-1]))
    store.save("forks", root)
    with writing_to(store.folder.parent), open(store.folder / "ranks", "wb") as file:
        for leaf in leaves:
            file.write(store.load(f"{leaf.name}.ranks", mapped=True))
    has_weights = any(leaf.has_weights for leaf in leaves)
    return PartitionedIndex(store, metric, budget, leaves, firsts, has_weights)


def _splits_by_distance(reader: Reader, workers: Workers) -> bool:
    assert reader.head is not None
    if not reader.metric.properties.triangle:
        return False
    space = reader.metric.space(reader.head)
    head = space.prepare(reader.head, workers)
    space.spot_check(head)
    # Strings and sets have too few distinct distances to be split evenly by them.
    return space.sizes(head) is None


def _index_bucket(
    job: tuple[Bucket, float],
    workers: Workers,
    metric: Metric,
    spec: ListSpec,
    algorithm: str,
    budget: Budget,
) -> Leaf | None:
    """Merge repeats batch by batch, and lay out the points. None if there are too many."""
    bucket, most_points = job
    store, name = bucket.store, bucket.name
    kept: list[Items] = []
    first_rows = np.empty(0, np.int64)
    weights = np.empty(0, np.int64)
    row_ranges = []
    for number, batch in enumerate(bucket.batches(budget.partition_rows)):
        rows, items = batch.load_rows()
        n_old = len(first_rows)
        first_rows = np.concatenate([first_rows, rows])
        counts = store.load("counts", mapped=True)
        weights = np.append(
            weights, np.ones(len(rows), np.int64) if counts is None else counts[rows]
        )
        points = merge_repeats(metric, Items.join([*kept, items]), spec, workers, first_rows)
        if len(points) > most_points:
            return None
        kept = [points.items]
        members: Array | int = n_old
        if points.first_rows is not None and points.point_of_row is not None:
            first_rows = first_rows[points.first_rows]
            members = points.point_of_row[n_old:]
            if spec.keep_ties:
                weights = np.bincount(points.point_of_row, weights).astype(np.int64)
            else:
                weights = weights[: len(points)]
        is_surplus = None if points.is_surplus is None else points.is_surplus[n_old:]
        store.save(f"{name}.rows.{number}", (rows, members, is_surplus))
        row_ranges.append((int(rows[0]), int(rows[-1])))
    del items, rows
    space = metric.space(points.items)
    problem = OwnProblem(space, points.items, spec, points.ranks, workers)
    # A join is made across all the partitions or not at all, and a scan is what it falls back to.
    if algorithm == "join" or (algorithm == "auto" and ROUTES["join"].applies(problem)):
        algorithm = "scan"
    plan = make_plan(problem, algorithm, workers)
    store.save(f"{name}.index", storable(plan.job.index))
    store.save(f"{name}.ranks", plan.job.ranks)
    if len(points) < bucket.n_rows:
        store.save(f"{name}.first_rows", first_rows)
    has_weights = bool(weights.max() > 1)
    if has_weights:
        store.save(f"{name}.weights", weights[plan.job.index.order])
    return Leaf(
        name, len(points), bucket.n_rows, plan.route.name, plan.seconds, has_weights, row_ranges
    )
