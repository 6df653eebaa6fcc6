"""Neighbour lists from the index on disk: begun in one partition, and completed from the rest."""

from dataclasses import dataclass

import numpy as np

from .. import _core
from ..metrics.items import Items
from ..neighbors.collecting import choose, collect
from ..neighbors.index import threads_for
from ..neighbors.jobs import OutsideProblem, own_job
from ..neighbors.lists import ENTRY_BYTES, Lists, ListSpec
from ..neighbors.planner import ROUTES, Plan
from ..runtime.arrays import Array, offsets_of
from ..runtime.threads import Workers, ranges
from .index import PartitionedIndex
from .join import Join
from .routing import NO_HOME

FEWEST_OPEN = 64  # lists at once, however low the limit


@dataclass
class _OpenLists:
    """Some items' lists, to which partition after partition is offered."""

    index: PartitionedIndex
    items: Items
    spec: ListSpec
    selection: _core.Selection
    workers: Workers

    def offer(self, number: int, chosen: Array) -> None:
        """Offer one partition's points to the chosen items."""
        partition = self.index.index(number)
        workers = threads_for(partition.space, self.workers)
        items = self.items if len(chosen) == len(self.items) else self.items.take(chosen)
        no_ranks = np.empty(0, np.uint64)  # the selection has them all
        problem = OutsideProblem(partition, items, self.spec, no_ranks, workers)
        first_id = int(self.index.firsts[number])
        searches = problem.job.searches(workers, self.selection, chosen[problem.order], first_id)
        fill = ROUTES[self.index.leaves[number].route].filler(problem.job, searches)
        workers.map(lambda block: fill(*block, None), problem.job.blocks(workers))

    def complete(self, home: int) -> Lists:
        """Offer every partition within reach but `home`, and close the lists."""
        reaches, root = self.selection.reaches(), self.index.root()
        for reached in root.reached(self.index.metric, self.items, reaches, home, self.workers):
            self.offer(*reached)
        whole, most = [(0, len(self.items))], self.selection.counts()
        return collect(self.selection.close_all, whole, self.spec, self.workers, most=most)


def _batches(index: PartitionedIndex, chosen: Array, items: Items, spec: ListSpec) -> list[Array]:
    """As many of the chosen items at a time as may have open lists."""
    each = (spec.cap + 2 * spec.k) * ENTRY_BYTES + 4 * index.metric.bytes_of(items) / len(items)
    size = max(int(index.budget.spare_bytes / each), FEWEST_OPEN)
    return [chosen[start:stop] for start, stop in ranges(len(chosen), size)]


def own_lists(
    index: PartitionedIndex, number: int, spec: ListSpec, workers: Workers
) -> tuple[Lists, Array]:
    """A partition's lists, and its edge: the points whose balls reach into other partitions."""
    job = own_job(index.index(number), spec, index.load(number, "ranks"))
    plan = Plan(ROUTES[index.leaves[number].route], job)
    lists = plan.run(workers, lambda n_bytes: n_bytes <= index.budget.spare_bytes)
    lists.points += int(index.firsts[number])

    items = job.index.points.items
    is_near_edge = np.zeros(len(items), bool)
    for _, chosen in index.root().reached(
        index.metric, items, lists.reaches(spec), number, workers
    ):
        is_near_edge[chosen] = True
    edge = np.flatnonzero(is_near_edge)

    spec = spec.among(index.n_points)
    completed = []
    for some in _batches(index, edge, items, spec):
        own_ranks = None if job.own_ranks is None else job.own_ranks[some]
        selection = spec.selection(len(some), index.all_ranks(), own_ranks)
        begun = lists.of(some)
        arrays = (begun.starts, begun.counts, begun.points, begun.distances)
        selection.choose(*arrays, None, 0, len(some), None)
        completed.append(
            _OpenLists(index, items.take(some), spec, selection, workers).complete(number)
        )
    lists = lists.replacing(edge, completed)
    # A full list may have been cut before it was complete.
    lists.capped = (lists.counts == spec.cap) & spec.keep_ties
    return lists, edge


def joined_lists(join: Join, number: int, spec: ListSpec, workers: Workers) -> tuple[Lists, Array]:
    """As `own_lists`, from the balls that a join has found."""
    index = join.index
    first, stop = index.firsts[number : number + 2]
    ranks, chosen, edges = index.load(number, "ranks"), [], []
    for run, balls in join.balls(number, workers):
        own_ranks = ranks[run] if spec.keep_ties else None
        chosen.append(choose(balls, spec, index.all_ranks(), own_ranks, workers).packed())
        n_remote = offsets_of((balls.points < first) | (balls.points >= stop))
        is_near_edge = n_remote[balls.starts + balls.counts] > n_remote[balls.starts]
        edges.append(run.start + np.flatnonzero(is_near_edge))
    return Lists.join(chosen), np.concatenate(edges)


def outside_lists(
    index: PartitionedIndex, items: Items, spec: ListSpec, ranks: Array, workers: Workers
) -> Lists:
    """The lists of items from outside. The lower of `ranks`, which go by id, wins a tie."""
    spec = spec.among(index.n_points)
    order, completed = [], []
    for home, chosen in index.root().homes(index.metric, items, workers):
        for some in _batches(index, chosen, items, spec):
            selection = spec.selection(len(some), ranks, None)
            selection.open_all()
            lists = _OpenLists(index, items.take(some), spec, selection, workers)
            if home != NO_HOME:
                lists.offer(home, np.arange(len(some), dtype=np.int32))
            order.append(some)
            completed.append(lists.complete(home))
    return Lists.join(completed).of(np.argsort(np.concatenate(order)))
