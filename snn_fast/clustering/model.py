"""Labels for new items, from the fitted point that is nearest to each."""

import os
import weakref
from contextlib import ExitStack

import numpy as np

from ..data.reader import Reader
from ..metrics import Metric
from ..metrics.items import Items
from ..neighbors.lists import WITHIN, ListSpec
from ..neighbors.planner import plan_search
from ..neighbors.queries import Finder
from ..neighbors.repeats import merge_repeats
from ..partitions.budget import Costs
from ..partitions.index import PartitionedIndex
from ..runtime.arrays import Array
from ..runtime.context import Context
from ..runtime.spill import release
from ..runtime.threads import Workers, ranges
from .pipeline import build_on_disk, load_if_it_fits

# A new item joins its nearest point's cluster within this many times that point's reach.
REACH_ALLOWANCE = 2.0
USUAL_NEED = 4  # times the mean
BATCH_BYTES = 4_000_000
LEAST_EFFORT = 64  # a search for fewer points than this takes about as long
FEW_POINTS = 4096  # comparing all pairs of these is still quick


class FittedPoints(Finder):
    """In memory, with the two methods that a `PartitionedIndex` has on disk."""

    def __init__(
        self, metric: Metric, items: Items, spec: ListSpec, algorithm: str, workers: Workers
    ) -> None:
        points = merge_repeats(metric, items, spec, workers)
        space = metric.space(points.items)
        job, route = plan_search(space, points.items, spec, points.ranks, algorithm, workers)
        super().__init__(job.index, job.ranks, route)
        self.first_rows = job.index.order if points.kept is None else points.kept[job.index.order]

    def fetch(self, names: Array) -> tuple[Items, Array]:
        """These points' items and first rows."""
        return self.index.points.items.take(names), self.first_rows[names]


class Predictor:
    """An index of the fitted points, in memory or in a scratch folder that lasts as long as it."""

    def __init__(
        self,
        reader: Reader,
        spec: ListSpec,
        algorithm: str,
        context: Context,
    ) -> None:
        self.spec, self.metric = spec, reader.metric
        self._effort = 0  # points whose reach has been searched for
        self._all_reaches: Array | None = None
        self.working_bytes = 200 + 24 * spec.k  # for each item that is being labelled
        self._batch = int(BATCH_BYTES / (self.working_bytes + 4 * reader.row_bytes)) + 1
        distinct = ListSpec(1, keep_ties=True, with_distances=False)
        costs = Costs.of(reader, distinct, keeps_links=False)
        items = load_if_it_fits(reader, costs, context)
        self.finder: FittedPoints | PartitionedIndex
        if items is not None:
            self.finder = FittedPoints(self.metric, items, distinct, algorithm, context.workers)
            self.n_points = len(self.finder.index)
        else:
            stack = ExitStack()
            self.finder = stack.enter_context(build_on_disk(reader, costs, algorithm, context))
            self.n_points = int(self.finder.firsts[-1])
            weakref.finalize(self, close_if_owner, stack, os.getpid())

    def label(self, labels: Array, items: Items, workers: Workers) -> Array:
        found = np.full(len(items), -1, np.int32)
        nearest = self.finder.search(items, ListSpec(1, self.spec.max_distance), workers)
        asked = np.flatnonzero(nearest.counts)
        if not len(asked):
            return found
        entries = nearest.starts[asked]
        distances, names = nearest.distances[entries], nearest.points[entries]
        if isinstance(self.finder, FittedPoints) and self._every_reach_pays(self.finder):
            if self._all_reaches is None:
                self._all_reaches = self._every_reach(self.finder, workers)
            theirs = labels_at(labels, self.finder.first_rows[names])
            reaches = self._all_reaches[names]
        else:
            names, which = np.unique(names, return_inverse=True)
            points, rows = self.finder.fetch(names)
            theirs = labels_at(labels, rows)
            # A point's reach matters only up to what its farthest item needs of it.
            needed = np.zeros(len(names))
            np.maximum.at(needed, which, distances / (REACH_ALLOWANCE * WITHIN))
            reaches = self._reaches(points, needed * (theirs >= 0), workers)[which]
            theirs = theirs[which]
            self._effort += max(len(names), LEAST_EFFORT)
        found[asked] = np.where(distances <= REACH_ALLOWANCE * WITHIN * reaches, theirs, -1)
        return found

    def _every_reach_pays(self, finder: FittedPoints) -> bool:
        """Whether they are quick to find, and as much has been spent on a few at a time."""
        is_quick = finder.route == "tree" or self.n_points <= FEW_POINTS
        return (
            is_quick
            and not finder.index.space.properties.expensive
            and self._effort >= self.n_points / 2
        )

    def _every_reach(self, finder: FittedPoints, workers: Workers) -> Array:
        points, reaches = finder.index.points.items, np.empty(self.n_points)
        radius = self.spec.max_distance  # no item that is labelled needs more than half of it
        for start, stop in ranges(self.n_points, self._batch):
            reaches[start:stop] = self._reach_within(points.run(start, stop), radius, workers)
        return reaches

    def _reaches(self, points: Items, needed: Array, workers: Workers) -> Array:
        """Each point's distance to its k-th neighbour, or infinity if that is beyond its need.

        A search within a small radius is far quicker, so the few that need much go apart.
        """
        reaches = np.full(len(points), np.inf)
        is_usual = needed <= USUAL_NEED * needed.mean()
        for some in map(np.flatnonzero, (is_usual & (needed > 0), ~is_usual)):
            if len(some):
                reaches[some] = self._reach_within(points.take(some), needed[some].max(), workers)
        return reaches

    def _reach_within(self, points: Items, radius: float, workers: Workers) -> Array:
        k = min(self.spec.k + 1, self.n_points)  # each point finds itself
        return self.finder.search(points, ListSpec(k, radius), workers).reaches(ListSpec(k))


def labels_at(labels: Array, rows: Array) -> Array:
    """Mapped labels are read in order, and let go on the way."""
    if not isinstance(labels, np.memmap):
        return labels[rows]
    found, by_row = np.empty(len(rows), np.int32), np.argsort(rows)
    for start, stop in ranges(len(rows), 256):
        found[by_row[start:stop]] = labels[rows[by_row[start:stop]]]
        release(labels)
    return found


def close_if_owner(stack: ExitStack, pid: int) -> None:
    """A forked child must leave its parent's folder alone."""
    if os.getpid() == pid:
        stack.close()
