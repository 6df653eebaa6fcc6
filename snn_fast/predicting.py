"""Labels for new items, from the fitted point that is nearest to each."""

import os
import weakref
from contextlib import ExitStack

import numpy as np

from .arena import release
from .items import Array, Items
from .metrics import Metric
from .neighborhoods import grow_forest, load_if_it_fits
from .neighbors.finder import Finder
from .neighbors.lists import WITHIN, Rule
from .neighbors.points import merge_repeats
from .neighbors.search import plan_search
from .partitions.forest import Forest
from .partitions.plan import Costs
from .reading import Reader
from .runners import Runner
from .scratch import PathLike
from .threads import Workers, ranges

# A new item joins its nearest point's cluster within this many times that point's reach.
REACH_ALLOWANCE = 2.0
USUAL_NEED = 4  # times the mean


class FittedPoints(Finder):
    """In memory, with the two methods that a `Forest` has on disk."""

    def __init__(
        self, metric: Metric, items: Items, rule: Rule, algorithm: str, workers: Workers
    ) -> None:
        points = merge_repeats(metric, items, rule, workers)
        space = metric.space(points.items)
        job, route = plan_search(space, points.items, rule, points.ranks, algorithm, workers)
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
        rule: Rule,
        algorithm: str,
        runner: Runner,
        scratch_dir: PathLike | None,
    ) -> None:
        self.rule, self.metric = rule, reader.metric
        distinct = Rule(1, keep_ties=True, with_distances=False)
        costs = Costs.of(reader, distinct, keeps_links=False)
        items = load_if_it_fits(reader, costs, runner)
        self.finder: FittedPoints | Forest
        if items is not None:
            self.finder = FittedPoints(self.metric, items, distinct, algorithm, runner.workers)
            self.n_points = len(self.finder.index)
        else:
            stack = ExitStack()
            self.finder = stack.enter_context(
                grow_forest(reader, costs, algorithm, runner, scratch_dir)
            )
            self.n_points = int(self.finder.firsts[-1])
            weakref.finalize(self, close_if_owner, stack, os.getpid())

    def label(self, labels: Array, items: Items, workers: Workers) -> Array:
        found = np.full(len(items), -1, np.int32)
        nearest = self.finder.search(items, Rule(1, self.rule.max_distance), workers)
        asked = np.flatnonzero(nearest.counts)
        if not len(asked):
            return found
        distances = nearest.distances[nearest.starts[asked]]
        names, which = np.unique(nearest.points[nearest.starts[asked]], return_inverse=True)
        points, rows = self.finder.fetch(names)
        theirs = np.empty(len(rows), np.int32)
        by_row = np.argsort(rows) if isinstance(labels, np.memmap) else None
        for block in ranges(len(rows), len(rows) if by_row is None else 256):
            some = slice(None) if by_row is None else by_row[slice(*block)]
            theirs[some] = labels[rows[some]]
            release(labels)
        # A point's reach matters only up to what its farthest item needs of it.
        needed = np.zeros(len(names))
        np.maximum.at(needed, which, distances / (REACH_ALLOWANCE * WITHIN))
        reaches = self._reaches(points, needed * (theirs >= 0), workers)
        within = distances <= REACH_ALLOWANCE * WITHIN * reaches[which]
        found[asked] = np.where(within, theirs[which], -1)
        return found

    def _reaches(self, points: Items, needed: Array, workers: Workers) -> Array:
        """Each point's distance to its k-th neighbour, or infinity if that is beyond its need.

        A search within a small radius is far quicker, so the few that need much go apart.
        """
        reaches, k = np.full(len(points), np.inf), min(self.rule.k + 1, self.n_points)
        is_usual = needed <= USUAL_NEED * needed.mean()
        for some in map(np.flatnonzero, (is_usual & (needed > 0), ~is_usual)):
            if len(some):
                lists = self.finder.search(points.take(some), Rule(k, needed[some].max()), workers)
                reaches[some] = lists.reaches(Rule(k))
        return reaches


def close_if_owner(stack: ExitStack, pid: int) -> None:
    """A forked child must leave its parent's folder alone."""
    if os.getpid() == pid:
        stack.close()
