"""The graph beyond memory: the partitions on disk are its parts.

Each partition completes its own lists, by searching the others for the points near its edge, and
takes the rule's first step while those lists are in memory. Only the lists near the edge are
stored. The links that cross partitions are then found from them.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._core.graph.linking import Side
from ..metrics import Metric
from ..neighbors.index import Index
from ..neighbors.lists import Lists, ListSpec
from ..partitions.index import PartitionedIndex
from ..partitions.join import Join
from ..partitions.lists import joined_lists, own_lists
from ..runtime.arrays import Array
from ..runtime.context import Context, return_free_memory
from ..runtime.threads import Workers, ranges
from .links import LinkBlocks, Linker, Links
from .parts import WEIGHTS, Field, FirstStep, Part, take_in_lists

EDGE = Field("edge")  # the points that reach into other partitions, and their lists
REMOTE = Field("remote")  # a record of the links that the partition owns to each other one
GHOSTS = Field("ghosts")  # for each linked partition: its number, and the points that are linked
INNER, OUTER = Field("inner"), Field("outer")


@dataclass
class Partition:
    whole: PartitionedIndex
    number: int

    def __post_init__(self) -> None:
        self.leaf = self.whole.leaves[self.number]
        self.first = int(self.whole.firsts[self.number])
        self.n_points = self.leaf.n_points
        self.n_ids = self.whole.n_points
        self.has_weights = self.whole.has_weights

    def file(self, field: Field) -> str:
        return f"{self.leaf.name}.{field}"

    def get(self, field: Field, mapped: bool = False) -> Any:
        if field != WEIGHTS or self.leaf.has_weights:
            return self.whole.load(self.number, field, mapped)
        ones = np.broadcast_to(np.int64(1), self.n_points)
        return ones if mapped else ones.copy()

    def put(self, field: Field, values: Any) -> None:
        self.whole.store.save(self.file(field), values)

    def discard(self, field: Field) -> None:
        (self.whole.store.folder / self.file(field)).unlink()

    @cached_property
    def _ghosts(self) -> list[tuple[int, Array]]:
        return self.get(GHOSTS)

    def around(self, field: Field, offsets: Array | None = None) -> Array:
        pieces = []
        for number, points in [(self.number, slice(None)), *self._ghosts]:
            values = Partition(self.whole, number).get(field, mapped=True)[points]
            pieces.append(values if offsets is None else values + int(offsets[number]))
        return np.concatenate(pieces)

    def values_of(self, field: Field, ids: Array) -> Array:
        values = self.get(field).take(ids - self.first, mode="clip")
        remote = np.flatnonzero((ids < self.first) | (ids >= self.first + self.n_points))
        remote = remote[(ids[remote] >= 0) & (ids[remote] < self.n_ids)]  # not the lists' gaps
        for number, places in self.whole.by_partition(ids[remote]):
            other, entries = Partition(self.whole, number), remote[places]
            values[entries] = other.get(field, mapped=True)[ids[entries] - other.first]
        return values

    def first_rows(self) -> Array:
        return self.whole.first_rows(self.number)

    def index(self) -> Index:
        return self.whole.index(self.number)

    def open_points(self) -> Array:
        return self.get(EDGE, mapped=True)[0]

    def keep(self, links: LinkBlocks) -> None:
        self.put(INNER, links)

    def inner(self) -> LinkBlocks:
        return self.get(INNER, mapped=True)

    def outer(self) -> Links:
        return self.get(OUTER)

    def edge_side(self, linker: Linker) -> tuple[Side, Lists]:
        points, lists = self.get(EDGE, mapped=True)
        ids = (points + self.first).astype(np.int32)
        return linker.side(lists, self.first, self.first + self.n_points, ids), lists


def _search(
    part: Partition,
    workers: Workers,
    rule: FirstStep,
    spec: ListSpec,
    linker: Linker | None,
    join: Join | None,
) -> tuple[Any, int]:
    if join is None:
        lists, edge = own_lists(part.whole, part.number, spec, workers)
    else:
        lists, edge = joined_lists(join, part.number, spec, workers)
    if linker is not None:
        part.put(EDGE, (edge, lists.of(edge).packed()))
    return take_in_lists(part, lists, spec, linker, rule, workers), int(lists.counts.max())


def _link_remote(part: Partition, workers: Workers, linker: Linker) -> dict[int, int]:
    """Store the links that this partition owns to each other one, and return where."""
    own, lists = part.edge_side(linker)
    is_listed = np.zeros(len(part.whole.leaves) + 1, bool)
    for start, stop in ranges(len(lists.points), 1 << 18):
        is_listed[np.searchsorted(part.whole.firsts, lists.points[start:stop], "right") - 1] = True
    is_listed[part.number] = False
    others = np.flatnonzero(is_listed).tolist()
    find = linker.finder(len(lists.points), part.n_ids)

    def links_to(number: int) -> Links:
        workers.checkpoint()
        other, _ = Partition(part.whole, number).edge_side(linker)
        return find(own, other, 0, len(lists))[1]

    starts = part.whole.store.save_each(part.file(REMOTE), map(links_to, others))
    return dict(zip(others, starts, strict=True))


@dataclass
class _Crossings:
    """Where a partition's links to others are stored: by the other's number, the record's start."""

    part: Partition
    owned: dict[int, int]
    theirs: dict[int, int]


def _gather_ghosts(crossings: _Crossings, workers: Workers) -> None:
    part, store = crossings.part, crossings.part.whole.store
    ghosts, pieces = [], []
    n_numbered = part.n_points
    for number in sorted(crossings.owned.keys() | crossings.theirs.keys()):
        other = Partition(part.whole, number)
        found = []  # links, and the column that has the other's points
        if number in crossings.owned:
            found.append((store.load(part.file(REMOTE), crossings.owned[number]), 1))
        if number in crossings.theirs:
            found.append((store.load(other.file(REMOTE), crossings.theirs[number]), 0))
        is_linked = np.zeros(other.n_points, bool)
        for links, column in found:
            is_linked[links.pairs[:, column]] = True
        points = np.flatnonzero(is_linked)
        ghost_numbers = np.empty(other.n_points, np.int32)
        ghost_numbers[points] = np.arange(n_numbered, n_numbered + len(points))
        for links, column in found:
            links.pairs[:, column] = ghost_numbers[links.pairs[:, column]]
            pieces.append(links)
        ghosts.append((number, points.astype(np.int32)))
        n_numbered += len(points)
    part.put(GHOSTS, ghosts)
    part.put(OUTER, Links.join(pieces))


def _before_layout(field: Field) -> Field:
    """The same values, for the points in the order of their first rows."""
    return Field(f"{field}.before_layout")


def _undo_layout(part: Partition, workers: Workers, field: Field, offsets: Array | None) -> None:
    values = part.get(field)
    if offsets is not None:
        values += (values >= 0) * np.int32(offsets[part.number])
    ordered = np.empty_like(values)
    ordered[part.index().order] = values
    part.put(_before_layout(field), ordered)


class PointsOnDisk:
    """The graph's parts, with no lists and no links."""

    longest_list = 0

    def __init__(
        self, index: PartitionedIndex, n_rows: int, spec: ListSpec, context: Context
    ) -> None:
        self.reports: list[Any] = []
        self.index = index
        self.n_rows = n_rows
        self.spec = spec
        self.context = context
        self.workers = context.workers
        self.workers = context.workers
        self.metric: Metric | None = index.metric
        self.spill = context.spill_arrays(context.budget / 2)

    def _partitions(self) -> list[Partition]:
        return [Partition(self.index, number) for number in range(len(self.index.leaves))]

    @property
    def parts(self) -> Sequence[Part]:
        return self._partitions()

    def map(self, step: Callable[..., Any], *args: Any, phase: str | None = None) -> list[Any]:
        self.spill.release()
        return_free_memory()
        numbers = range(len(self.index.leaves))
        return self.context.map(_run_step, numbers, self.index, step, args, phase=phase)

    def by_row(
        self, field: Field, surplus: float | None, offsets: Array | None = None
    ) -> Iterator[tuple[slice, Array]]:
        self.map(_undo_layout, field, offsets)
        field, partitions = _before_layout(field), self._partitions()
        dtype = partitions[0].get(field, mapped=True).dtype
        blocks = ranges(self.n_rows, int(min(max(self.context.budget / 64, 4096), 1 << 23)))
        with self.context.workers.bar("labelling", len(blocks)) as report:
            for done, (start, stop) in enumerate(blocks):
                rows, values = slice(start, stop), np.empty(stop - start, dtype)
                for part in partitions:
                    self.context.workers.checkpoint()
                    self._fill(part, field, surplus, rows, values)
                yield rows, values
                report(done + 1)

    def _fill(
        self, part: Partition, field: Field, surplus: float | None, rows: slice, out: Array
    ) -> None:
        for batch, (low, high) in enumerate(part.leaf.row_ranges):
            if low < rows.stop and rows.start <= high:
                own_rows, points, is_surplus = self.index.rows(part.number, batch, rows)
                values = part.get(field, mapped=True)[points]
                if is_surplus is not None and surplus is not None:
                    values[is_surplus] = surplus
                out[own_rows - rows.start] = values


class GraphOnDisk(PointsOnDisk):
    def __init__(
        self,
        index: PartitionedIndex,
        n_rows: int,
        spec: ListSpec,
        rule: FirstStep,
        join: Join | None,
        context: Context,
    ) -> None:
        super().__init__(index, n_rows, spec, context)
        linker = rule.linker(spec, index.metric.properties.symmetric)
        found = self.map(_search, rule, spec, linker, join, phase="finding neighbours")
        self.reports = [report for report, _ in found]
        self.longest_list = max(longest for _, longest in found)
        if linker is not None:
            self._link_partitions(linker)

    def _link_partitions(self, linker: Linker) -> None:
        owned = self.map(_link_remote, linker, phase="linking partitions")
        crossings = [_Crossings(part, owned[part.number], {}) for part in self._partitions()]
        for owner, starts in enumerate(owned):
            for number, start in starts.items():
                crossings[number].theirs[owner] = start
        self.context.map(_gather_ghosts, crossings)


def _run_step(
    number: int,
    workers: Workers,
    index: PartitionedIndex,
    step: Callable[..., Any],
    args: tuple[Any, ...],
) -> Any:
    return step(Partition(index, number), workers, *args)
