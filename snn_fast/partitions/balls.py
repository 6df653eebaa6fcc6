"""Balls from the index on disk. Those that are stored lie in mapped arrays, by id."""

import numpy as np

from ..neighbors.balls import (
    FEWEST_PAIRS,
    MOST_FROM_A_TREE,
    MOST_IN_A_BATCH,
    PAIR_BYTES,
    Balls,
    Pairs,
    SearchedBalls,
    StoredBalls,
    is_worth_storing,
    outside_pairs,
)
from ..neighbors.lists import ENTRY_BYTES, Lists, ListSpec
from ..neighbors.planner import ROUTES
from ..runtime.arrays import Array
from ..runtime.context import Context
from ..runtime.scratch import require_room
from ..runtime.spill import SpillArrays
from ..runtime.threads import Workers
from .index import PartitionedIndex
from .join import Join
from .lists import outside_lists
from .routing import NO_HOME


def searched_balls(
    index: PartitionedIndex, radius: float, spill: SpillArrays, workers: Workers
) -> SearchedBalls:
    root = index.root()

    def search(points: Array, most: float) -> list[Pairs]:
        items, reaches = index.items_of(points), np.full(len(points), radius)
        found: list[Pairs] = []
        for number, chosen in root.reached(index.metric, items, reaches, NO_HOME, workers):
            route, first = ROUTES[index.leaves[number].route], np.int32(index.firsts[number])
            some = items if len(chosen) == len(items) else items.take(chosen)
            for pairs in outside_pairs(index.index(number), route, some, radius, most, workers):
                queries = chosen[pairs.queries].astype(np.int32)
                found.append(Pairs(queries, pairs.points + first, pairs.distances))
                most -= len(queries)
        return found

    def search_nearest(points: Array, k: int) -> Lists:
        items, spec = index.items_of(points), ListSpec(k, radius)
        return outside_lists(index, items, spec, index.all_ranks(), workers)

    most = min(max(2 * index.budget.spare_bytes / PAIR_BYTES, FEWEST_PAIRS), MOST_IN_A_BATCH)
    return SearchedBalls(search, search_nearest, most, spill)


def _store(
    number: int, workers: Workers, index: PartitionedIndex, radius: float, join: Join | None
) -> tuple[list[int], int]:
    """Returns where the record of each run of the partition's points starts, and their pairs."""
    if join is None:
        points = np.arange(*index.firsts[number : number + 2], dtype=np.int32)
        searched = searched_balls(index, radius, SpillArrays(), workers)
        runs = (lists for _, lists in searched.lists_of(points, None))
    else:
        runs = (lists for _, lists in join.balls(number, workers))
    sizes = []

    def counted(lists: Lists) -> Lists:
        sizes.append(len(lists.points))
        return lists

    name = f"{index.leaves[number].name}.balls"
    return index.store.save_each(name, map(counted, runs)), sum(sizes)


def balls_on_disk(
    index: PartitionedIndex, radius: float, join: Join | None, spill: SpillArrays, context: Context
) -> Balls:
    n = index.n_points
    if join is None:
        searched = searched_balls(index, radius, spill, context.workers)
        if not is_worth_storing(searched, n, MOST_FROM_A_TREE * n, None, "all"):
            return searched
    numbers = range(len(index.leaves))
    stored = context.map(_store, numbers, index, radius, join, phase="finding neighbours")
    index.store.delete("hits.*")
    n_pairs = sum(count for _, count in stored)
    require_room(index.store.folder.parent, ENTRY_BYTES * n_pairs)
    starts, counts = spill.zeros(n, np.int64), spill.zeros(n, np.int32)
    points, distances = spill.zeros(n_pairs, np.int32), spill.zeros(n_pairs, np.float64)
    done = used = 0
    for leaf, (records, _) in zip(index.leaves, stored, strict=True):
        for record in records:
            lists = index.store.load(f"{leaf.name}.balls", record)
            run, entries = slice(done, done + len(lists)), slice(used, used + len(lists.points))
            starts[run], counts[run] = lists.starts + used, lists.counts
            points[entries], distances[entries] = lists.points, lists.distances
            done, used = run.stop, entries.stop
            spill.release()
        index.store.delete(f"{leaf.name}.balls")
    lists = Lists(starts, counts, points, distances, np.broadcast_to(False, n))
    return StoredBalls(lists, index.metric.properties.symmetric, spill)
