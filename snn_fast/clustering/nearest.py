"""The fitted point that is nearest to a new item, from an index in memory or on disk."""

import os
import weakref
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..data.reader import Reader
from ..data.sources import Source
from ..metrics import Metric
from ..metrics.items import Items
from ..neighbors.jobs import OwnProblem
from ..neighbors.lists import Lists, ListSpec
from ..neighbors.planner import make_plan, with_fallback
from ..neighbors.queries import Finder
from ..partitions.budget import Costs
from ..partitions.index import index_on_disk
from ..partitions.lists import outside_lists
from ..runtime.arrays import Array
from ..runtime.context import Context
from ..runtime.spill import release
from ..runtime.spool import Spool
from ..runtime.threads import Workers, ranges

CHUNK_BYTES = 1 << 19
MAPPED_READS = 256  # scattered values that are read before their pages are let go


class Segment(NamedTuple):
    """Some of the fitted points. Of several that are equally near, the lowest rank counts."""

    items: Items
    ranks: Array
    reaches: Array
    labels: Array

    def bytes_under(self, metric: Metric) -> int:
        return metric.bytes_of(self.items) + sum(values.nbytes for values in self[1:])


class SpooledSegments(Spool):
    def __iter__(self) -> Iterator[Segment]:
        return (self.load(number, mapped=True) for number in range(len(self)))


Segments = list[Segment] | SpooledSegments


class Nearest:
    """`reaches` and `labels` go by the ids in the lists that `search` gives."""

    reaches: Array
    labels: Array

    def search(self, items: Items, spec: ListSpec, workers: Workers) -> Lists:
        raise NotImplementedError

    def find(
        self, items: Items, radius: float, workers: Workers
    ) -> tuple[Array, Array, Array, Array]:
        """The items that have a point within the radius, and its distance, reach and label."""
        lists = self.search(items, ListSpec(1, radius), workers)
        found = np.flatnonzero(lists.counts)
        entries = lists.starts[found]
        ids = lists.points[entries]
        return found, lists.distances[entries], _at(self.reaches, ids), _at(self.labels, ids)


class NearestInMemory(Nearest):
    def __init__(self, finder: Finder, reaches: Array, labels: Array) -> None:
        self.finder = finder
        self.reaches = reaches
        self.labels = labels

    def search(self, items: Items, spec: ListSpec, workers: Workers) -> Lists:
        return self.finder.search(items, spec, workers)


class NearestOnDisk(Nearest):
    """Its scratch folder lasts as long as it does."""

    def __init__(
        self,
        source: "_SegmentItems",
        metric: Metric,
        costs: Costs,
        algorithm: str,
        context: Context,
    ) -> None:
        self._source = source
        self._metric = metric
        self._costs = costs
        self._algorithm = algorithm
        self._resources = context.budget, context.scratch_dir
        self._scratch = ExitStack()
        self._built_for: object = None  # the metric's properties at that time
        weakref.finalize(self, _close_if_owner, self._scratch, os.getpid())
        with_fallback(metric, lambda: self._build(context))

    def _build(self, context: Context) -> None:
        self._scratch.close()
        reader = Reader(self._source, self._metric, fitting=False)
        building = index_on_disk(reader, self._costs, self._algorithm, context)
        self._index = self._scratch.enter_context(building)
        self._ranks, self.reaches, self.labels = (
            self._by_id(field, context) for field in ("ranks", "reaches", "labels")
        )
        self._built_for = self._metric.properties

    def _by_id(self, field: str, context: Context) -> Array:
        """To the index, a point's place among the segments is its row."""
        spill, index, segments = (
            context.spill_arrays(context.budget),
            self._index,
            self._source.segments,
        )
        dtype = getattr(next(iter(segments)), field).dtype
        by_row, by_id = spill.zeros(index.n_points, dtype), spill.zeros(index.n_points, dtype)
        start = 0
        for segment in segments:
            by_row[start : start + len(segment.items)] = getattr(segment, field)
            start += len(segment.items)
            spill.release()
        for number in range(len(index.leaves)):
            by_id[index.firsts[number] : index.firsts[number + 1]] = by_row[
                index.first_rows(number)
            ]
            spill.release()
        return by_id

    def search(self, items: Items, spec: ListSpec, workers: Workers) -> Lists:
        def attempt() -> Lists:
            if self._built_for != self._metric.properties:
                self._build(Context(workers, *self._resources))
            lists = outside_lists(self._index, items, spec, self._ranks, workers)
            release(self._ranks)
            return lists

        return with_fallback(self._metric, attempt)


class _SegmentItems(Source):
    n_rows: int

    def __init__(self, segments: Segments) -> None:
        self.segments = segments
        self.n_rows = sum(len(segment.items) for segment in segments)

    def chunks(self) -> Iterator[Items]:
        """Small copies, so that a reader holds on to no segment."""
        for segment in self.segments:
            items = segment.items
            for start, stop in ranges(len(items), len(items) * CHUNK_BYTES // items.nbytes + 1):
                yield items.take(np.arange(start, stop))


def index_segments(
    segments: Segments,
    metric: Metric,
    spec: ListSpec,
    algorithm: str,
    context: Context,
) -> Nearest:
    """`spec` is the fit's."""
    source, workers = _SegmentItems(segments), context.workers
    nearest = ListSpec(1, spec.max_distance)
    costs = Costs.of(Reader(source, metric, fitting=False), nearest, False, workers)
    algorithm = algorithm if metric.properties.triangle else "scan"
    if not context.fits(source.n_rows * costs.in_memory):
        # The fit kept at most k + 1 copies of an item, and so these lists merge none of them.
        costs = replace(costs, spec=ListSpec(1 if spec.keep_ties else spec.k, spec.max_distance))
        return NearestOnDisk(source, metric, costs, algorithm, context)
    items, *fields = zip(*segments, strict=True)
    joined = Items.join(items)
    ranks, reaches, labels = map(np.concatenate, fields)

    def in_memory() -> Nearest:
        problem = OwnProblem(metric.space(joined), joined, nearest, ranks, workers)
        route, job, _ = make_plan(problem, algorithm, workers)
        finder = Finder(metric, job.index, job.ranks, route.name)
        return NearestInMemory(finder, reaches[job.index.order], labels[job.index.order])

    return with_fallback(metric, in_memory)


def _at(values: Array, ids: Array) -> Array:
    """Mapped values are read in order, and let go on the way."""
    if not isinstance(values, np.memmap):
        return values[ids]
    found, order = np.empty(len(ids), values.dtype), np.argsort(ids)
    for start, stop in ranges(len(ids), MAPPED_READS):
        found[order[start:stop]] = values[ids[order[start:stop]]]
        release(values)
    return found


def _close_if_owner(scratch: ExitStack, pid: int) -> None:
    """A forked child must leave its parent's folder alone."""
    if os.getpid() == pid:
        scratch.close()
