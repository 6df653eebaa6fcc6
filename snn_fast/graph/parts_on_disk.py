"""The exact route beyond memory: partitions on disk as the parts that the rules work on.

Each partition completes its own lists, by searching the others for the points near its edge, and
takes the rule's first step while those lists are in memory. Only the lists near the edge are
stored. The links that cross partitions are then found from them.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..neighbors.lists import ListSpec
from ..partitions.index import PartitionedIndex
from ..runtime.arrays import Array
from ..runtime.context import Context, return_free_memory
from ..runtime.spill import SpillArrays
from ..runtime.threads import Workers, ranges
from .links import Graph, Linker, Links
from .parts import Part, Rule


@dataclass
class Partition:
    forest: PartitionedIndex
    number: int

    def __post_init__(self) -> None:
        self.first = int(self.forest.firsts[self.number])
        self.n_points = self.forest.leaves[self.number].n_points
        self.n_names, self.has_repeats = int(self.forest.firsts[-1]), self.forest.has_repeats

    def _file(self, name: str) -> str:
        return f"{self.forest.leaves[self.number].name}.{name}"

    def get(self, name: str, mapped: bool = False) -> Any:
        if name == "weights" and not self.forest.leaves[self.number].has_repeats:
            return (
                np.broadcast_to(np.int64(1), self.n_points)
                if mapped
                else np.ones(self.n_points, np.int64)
            )
        return self.forest.store.load(self._file(name), mapped=mapped)

    def put(self, name: str, values: Any) -> None:
        self.forest.store.save(self._file(name), values)

    @cached_property
    def _ghosts(self) -> list[tuple[int, Array]]:
        return self.get("ghosts")

    def around(self, name: str, offsets: Array | None = None) -> Array:
        pieces = []
        for number, points in [(self.number, slice(None)), *self._ghosts]:
            values = Partition(self.forest, number).get(name, mapped=True)[points]
            pieces.append(values if offsets is None else values + int(offsets[number]))
        return np.concatenate(pieces)

    def weights_of(self, names: Array) -> Array:
        weights = self.get("weights").take(names - self.first, mode="clip")
        remote = np.flatnonzero((names < self.first) | (names >= self.first + self.n_points))
        remote = remote[(names[remote] >= 0) & (names[remote] < self.forest.firsts[-1])]  # not gaps
        for number, places in self.forest.by_partition(names[remote]):
            other = Partition(self.forest, number)
            weights[remote[places]] = other.get("weights", mapped=True)[
                names[remote[places]] - other.first
            ]
        return weights

    def open_points(self) -> Array:
        return self.get("edge", mapped=True)[0]

    def keep(self, graph: Graph) -> None:
        self.put("inner", graph)

    def inner(self) -> Graph:
        return self.get("inner", mapped=True)

    def outer(self) -> Links:
        return self.get("outer")

    def edge_side(self, linker: Linker) -> tuple[Any, Any]:
        points, lists = self.get("edge", mapped=True)
        names = (points + self.first).astype(np.int32)
        return linker.side(lists, self.first, self.first + self.n_points, names), lists


def _search(part: Partition, workers: Workers, rule: Rule, spec: ListSpec) -> tuple[Any, int]:
    lists, edge = part.forest.complete_lists(part.number, spec, workers)
    part.put("counts", lists.counts)
    linker = rule.linker(spec, True)
    if linker is not None:
        part.put("edge", (edge, lists.of(edge).packed()))
    return rule.begin(part, lists, spec, linker, workers), int(lists.counts.max())


def _link_remote(part: Partition, workers: Workers, linker: Linker) -> dict[int, int]:
    """Store the links that this partition owns to each other one, and return where."""
    own, lists = part.edge_side(linker)
    numbers = np.zeros(len(part.forest.leaves) + 1, bool)
    for block in ranges(len(lists.points), 1 << 18):
        listed = lists.points[slice(*block)]
        numbers[np.searchsorted(part.forest.firsts, listed, "right") - 1] = True
    numbers[part.number] = False
    others, find = np.flatnonzero(numbers).tolist(), linker.finder(len(lists.points), part.n_names)

    def links_to(number: int) -> Links:
        workers.checkpoint()
        other, _ = Partition(part.forest, number).edge_side(linker)
        return find(own, other, 0, len(lists))[1]

    starts = part.forest.store.save_each(part._file("remote"), map(links_to, others))
    return dict(zip(others, starts, strict=True))


@dataclass
class _Mail:
    part: Partition
    sent: dict[int, int]
    received: dict[int, int]


def _gather_ghosts(mail: _Mail, workers: Workers) -> None:
    part, store = mail.part, mail.part.forest.store
    ghosts, pieces, n_named = [], [], part.n_points
    for number in sorted(mail.sent.keys() | mail.received.keys()):
        other = Partition(part.forest, number)
        sides = [
            (store.load(owner._file("remote"), starts[number]), column)
            for owner, starts, column in ((part, mail.sent, 1), (other, mail.received, 0))
            if number in starts
        ]
        linked = np.zeros(other.n_points, bool)
        for links, column in sides:
            linked[links.pairs[:, column]] = True
        points = np.flatnonzero(linked)
        names = np.empty(other.n_points, np.int32)
        names[points] = np.arange(n_named, n_named + len(points))
        for links, column in sides:
            links.pairs[:, column] = names[links.pairs[:, column]]
            pieces.append(links)
        ghosts.append((number, points.astype(np.int32)))
        n_named += len(points)
    part.put("ghosts", ghosts)
    part.put("outer", Links.join(pieces))


def _in_row_order(part: Partition, workers: Workers, name: str, offsets: Array | None) -> None:
    values = part.get(name)
    if offsets is not None:
        values += (values >= 0) * np.int32(offsets[part.number])
    ordered = np.empty_like(values)
    ordered[part.forest.index(part.number).order] = values
    part.put("ordered", ordered)


class Partitions:
    def __init__(
        self, forest: PartitionedIndex, n_rows: int, spec: ListSpec, rule: Rule, context: Context
    ) -> None:
        self.forest, self.n_rows, self.spec, self.context = forest, n_rows, spec, context
        self.spill = SpillArrays(forest.store.folder.parent, context.budget / 2)
        found = self.map(_search, rule, spec, phase="finding neighbours")
        self.summaries = [summary for summary, _ in found]
        self.longest_list = max(longest for _, longest in found)
        if (linker := rule.linker(spec, True)) is not None:
            sent = self.map(_link_remote, linker, phase="linking partitions")
            mails = [_Mail(part, sent[part.number], {}) for part in self._partitions()]
            for sender, starts in enumerate(sent):
                for number, start in starts.items():
                    mails[number].received[sender] = start
            context.map(_gather_ghosts, mails)

    def _partitions(self) -> list[Partition]:
        return [Partition(self.forest, number) for number in range(len(self.forest.leaves))]

    @property
    def members(self) -> Sequence[Part]:
        return self._partitions()

    def map(self, step: Callable[..., Any], *args: Any, phase: str | None = None) -> list[Any]:
        self.spill.release()
        return_free_memory()
        return self.context.map(
            _run_step, range(len(self.forest.leaves)), self.forest, step, args, phase=phase
        )

    def by_row(
        self, name: str, surplus: float, offsets: Array | None = None
    ) -> Iterator[tuple[slice, Array]]:
        self.map(_in_row_order, name, offsets)
        partitions, workers = self._partitions(), self.context.workers
        dtype = partitions[0].get("ordered", mapped=True).dtype
        blocks = ranges(self.n_rows, int(min(max(self.context.budget / 64, 4096), 1 << 23)))

        def fill(part: Partition, rows: slice, values: Array) -> None:
            for batch, (low, high) in enumerate(self.forest.leaves[part.number].row_ranges):
                if low < rows.stop and rows.start <= high:
                    own_rows, points, is_surplus = self.forest.rows(part.number, batch, rows)
                    own = part.get("ordered", mapped=True)[points]
                    values[own_rows - rows.start] = (
                        own if is_surplus is None else np.where(is_surplus, surplus, own)
                    )

        with workers.bar("labelling", len(blocks)) as report:
            for done, (start, stop) in enumerate(blocks):
                rows, values = slice(start, stop), np.empty(stop - start, dtype)
                workers.child().map(partial(fill, rows=rows, values=values), partitions)
                yield rows, values
                report(done + 1)


def _run_step(
    number: int,
    workers: Workers,
    forest: PartitionedIndex,
    step: Callable[..., Any],
    args: tuple[Any, ...],
) -> Any:
    return step(Partition(forest, number), workers, *args)
