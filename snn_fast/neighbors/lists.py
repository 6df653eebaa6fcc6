"""Finished neighbour lists, and the rule that they follow."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import _core
from .._core import copying
from ..runtime import checks, memory
from ..runtime.arrays import Array, offsets_of
from ..runtime.threads import Workers

ENTRY_BYTES = 12  # a point's number and its distance
WITHIN = _core.WITHIN_FACTOR
Block = tuple[int, int]


@dataclass(frozen=True)
class ListSpec:
    """Which points make a list: the paper's k and δ, and what happens to ties."""

    k: int
    max_distance: float = math.inf
    keep_ties: bool = False
    # No list can be longer than this, whatever the cap allows.
    n_points: int = 2**31 - 1
    # Without distances, lists take a third of the room. They are then left as an empty array.
    with_distances: bool = True

    @staticmethod
    def checked(n_neighbors: Any, max_distance: Any, ties: Any) -> "ListSpec":
        return ListSpec(
            checks.whole_number("n_neighbors", n_neighbors, 1),
            math.inf if max_distance is None else checks.number("max_distance", max_distance),
            checks.one_of("ties", ties, ("keep", "first")) == "keep",
        )

    @property
    def cap(self) -> int:
        return min(max(8 * self.k, 64) if self.keep_ties else self.k, self.n_points)

    def selection(self, n_slots: int, ranks: Array, own_ranks: Array | None) -> Any:
        return _core.Selection(
            self.k, self.cap, self.keep_ties, self.max_distance, n_slots, ranks, own_ranks
        )

    def among(self, n_points: int) -> "ListSpec":
        """The same rule for this many candidates, with no room wasted."""
        n_points = max(n_points, 1)
        return replace(self, k=min(self.k, n_points), n_points=n_points)


@dataclass
class Lists:
    """List p is `points[starts[p]:starts[p] + counts[p]]`, nearest first. There may be gaps."""

    starts: Array
    counts: Array
    points: Array
    distances: Array
    capped: Array

    def __len__(self) -> int:
        return len(self.counts)

    @staticmethod
    def empty(n_lists: int, n_entries: int, with_distances: bool = True) -> "Lists":
        """Room for a kernel to fill."""
        starts, counts = np.empty(n_lists, np.int64), np.empty(n_lists, np.int32)
        points, distances = np.empty(n_entries, np.int32), np.empty(n_entries * with_distances)
        return Lists(starts, counts, points, distances, np.empty(n_lists, bool))

    def output(self, share: slice = slice(None), with_distances: bool = True) -> Any:
        """Where a kernel writes lists, within this share of the entries."""
        distances = self.distances[share] if with_distances else None
        return _core.Output(self.starts, self.counts, self.capped, self.points[share], distances)

    def of(self, chosen: Array | slice) -> "Lists":
        starts, counts, capped = self.starts[chosen], self.counts[chosen], self.capped[chosen]
        return Lists(starts, counts, self.points, self.distances, capped)

    def reaches(self, spec: ListSpec) -> Array:
        """Each list's k-th distance, or δ where that is less or the list is shorter."""
        reaches = np.full(len(self), spec.max_distance)
        full = np.flatnonzero(self.counts >= spec.k)
        reaches[full] = np.minimum(self.distances[self.starts[full] + spec.k - 1], reaches[full])
        return reaches

    def packed(self, names: Array | None = None, workers: Workers | None = None) -> "Lists":
        """The same lists end to end, with each point q called `names[q]` if those are given."""
        indptr, workers = offsets_of(self.counts), workers or Workers()
        points, distances = np.empty(indptr[-1], np.int32), np.empty(indptr[-1])
        arrays = (self.starts, self.points, self.distances, names, indptr, points, distances)
        workers.cover(len(self), 2048, 1 << 15, copying.pack, *arrays)
        return Lists(indptr[:-1], self.counts, points, distances, self.capped)

    @staticmethod
    def join(parts: Sequence["Lists"]) -> "Lists":
        shifts = offsets_of(np.array([len(part.points) for part in parts]))
        moved = [replace(part, starts=part.starts + shifts[i]) for i, part in enumerate(parts)]
        return Lists(
            *map(np.concatenate, zip(*(vars(part).values() for part in moved), strict=True))
        )

    def replacing(self, chosen: Array, parts: Sequence["Lists"]) -> "Lists":
        """These lists, with the chosen ones taken in turn from `parts`."""
        if not len(chosen):
            return self
        if len(chosen) == len(self):
            return Lists.join(parts)
        which = np.arange(len(self))
        which[chosen] = len(self) + np.arange(len(chosen))
        return Lists.join([self, *parts]).of(which)


def collect(
    fill: Callable[[int, int, Any], None],
    blocks: list[Block],
    spec: ListSpec,
    workers: Workers,
    phase: str | None = None,
    most: Array | None = None,
) -> Lists:
    """Gather what `fill(start, stop, output)` writes for each block of queries.

    Each block writes straight into its share of the result. Only if ties overrun some share
    are the blocks copied together afterwards. `most` bounds each list's length, if that is known.
    """
    n = blocks[-1][1] if blocks else 0
    expected = spec.k if spec.max_distance == math.inf else min(spec.k, 32)
    what, advice = f"lists of {spec.k:,} neighbours for {n:,} points", "ask for fewer neighbours"
    memory.require(n * expected * ENTRY_BYTES, what, advice)
    shares = offsets_of(np.array([(b - a) * expected + spec.keep_ties * 64 for a, b in blocks]))
    if most is not None:
        shares = offsets_of(most)[[0, *(stop for _, stop in blocks)]]
    lists = Lists.empty(n, shares[-1], spec.with_distances)
    overrun: list[int] = []

    def work(number: int) -> Any:
        share = slice(shares[number], shares[number + 1])
        output = lists.output(share, spec.with_distances)
        fill(*blocks[number], output)
        if output.room > share.stop - share.start:
            overrun.append(output.used)
            memory.require(sum(overrun) * ENTRY_BYTES, what, advice)
        return output

    outputs = workers.map(work, range(len(blocks)), phase)
    if overrun:
        shares = offsets_of(np.array([output.used for output in outputs]))
        lists.points = np.concatenate([output.points[: output.used] for output in outputs])
        if spec.with_distances:
            lists.distances = np.concatenate([out.distances[: out.used] for out in outputs])
    for (start, stop), share in zip(blocks, shares[:-1], strict=True):
        lists.starts[start:stop] += share
    return lists


def choose(
    candidates: Lists,
    spec: ListSpec,
    ranks: Array,
    own_ranks: Array | None,
    workers: Workers,
    copies: Array | None = None,
) -> Lists:
    """Apply the rule to candidates in any order. `ranks` settles ties, as in the search.

    With `copies`, candidate p stands for the points from `copies[p]` up to `copies[p + 1]`.
    """
    longest = int(candidates.counts.max(initial=0)) + 1
    spec = spec.among(longest if copies is None else len(ranks))
    arrays = (candidates.starts, candidates.counts, candidates.points, candidates.distances)

    def fill(start: int, stop: int, output: Any) -> None:
        spec.selection(1, ranks, own_ranks).choose(*arrays, copies, start, stop, output)

    least = max(1, (1 << 16) // longest)
    return collect(fill, workers.blocks(len(candidates), least, 16 * least), spec, workers)
