"""Finished neighbour lists, and the specification that they follow."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from .. import _core
from .._core import copying
from ..runtime import checks
from ..runtime.arrays import Array, offsets_of
from ..runtime.threads import Workers

ENTRY_BYTES = 12  # a point's id and its distance
WITHIN = _core.WITHIN_FACTOR
CAP_FACTOR, LEAST_CAP = 8, 64  # ties may lengthen a list to this many times k, or to this length


@dataclass(frozen=True)
class ListSpec:
    """Which points make a list: the paper's k and δ, and what happens to ties."""

    k: int
    max_distance: float = math.inf
    keep_ties: bool = False
    # No list can be longer than this, whatever the cap allows.
    n_points: int = 2**31 - 1
    # What is kept beside the listed points. Without distances, lists take a third of the room.
    keeps: Literal["distances", "summaries", "nothing"] = "distances"

    @staticmethod
    def checked(n_neighbors: Any, max_distance: Any, ties: Any) -> "ListSpec":
        return ListSpec(
            checks.whole_number("n_neighbors", n_neighbors, 1),
            math.inf if max_distance is None else checks.number("max_distance", max_distance),
            checks.one_of("ties", ties, ("keep", "first")) == "keep",
        )

    @property
    def cap(self) -> int:
        longest = max(CAP_FACTOR * self.k, LEAST_CAP) if self.keep_ties else self.k
        return min(longest, self.n_points)

    @property
    def with_distances(self) -> bool:
        return self.keeps == "distances"

    def selection(self, n_slots: int, ranks: Array, own_ranks: Array | None) -> _core.Selection:
        return _core.Selection(
            self.k, self.cap, self.keep_ties, self.max_distance, n_slots, ranks, own_ranks
        )

    def among(self, n_points: int) -> "ListSpec":
        """The same lists among this many candidates, with no room wasted."""
        n_points = max(n_points, 1)
        return replace(self, k=min(self.k, n_points), n_points=n_points)


SpecFor = Callable[[int], ListSpec]  # an automatic k depends on the number of points


@dataclass
class Lists:
    """List p is `points[starts[p]:starts[p] + counts[p]]`, nearest first. There may be gaps."""

    starts: Array
    counts: Array
    points: Array
    distances: Array  # empty unless the specification keeps them
    capped: Array
    exact: bool = True  # no list misses a point that is nearer than its last
    summaries: Array | None = None  # where they were kept in place of the distances

    def __len__(self) -> int:
        return len(self.counts)

    @staticmethod
    def empty(n_lists: int, n_entries: int, with_distances: bool = True) -> "Lists":
        """Room for a kernel to fill."""
        return Lists(
            starts=np.empty(n_lists, np.int64),
            counts=np.empty(n_lists, np.int32),
            points=np.empty(n_entries, np.int32),
            distances=np.empty(n_entries if with_distances else 0),
            capped=np.empty(n_lists, bool),
        )

    def output(self, entries: slice = slice(None)) -> _core.Output:
        """Where a kernel writes lists, within this run of the entries."""
        return self.output_beside(entries, self.distances[entries])

    def output_beside(self, entries: slice, distances: Array | None) -> _core.Output:
        """The same, with the distances going elsewhere, or nowhere."""
        return _core.Output(self.starts, self.counts, self.capped, self.points[entries], distances)

    def of(self, chosen: Array | slice) -> "Lists":
        starts, counts, capped = self.starts[chosen], self.counts[chosen], self.capped[chosen]
        return Lists(starts, counts, self.points, self.distances, capped, self.exact)

    def reaches(self, spec: ListSpec) -> Array:
        """Each list's k-th distance, or δ where that is less or the list is shorter."""
        reaches = np.full(len(self), spec.max_distance)
        full = np.flatnonzero(self.counts >= spec.k)
        reaches[full] = np.minimum(self.distances[self.starts[full] + spec.k - 1], reaches[full])
        return reaches

    def packed(self, ids: Array | None = None, workers: Workers | None = None) -> "Lists":
        """The same lists end to end, with each point q called `ids[q]` if those are given."""
        indptr = offsets_of(self.counts)
        points, distances = np.empty(indptr[-1], np.int32), np.empty(indptr[-1])
        arrays = (self.starts, self.points, self.distances, ids, indptr, points, distances)
        (workers or Workers()).cover(len(self), 2048, 1 << 15, copying.pack, *arrays)
        return Lists(indptr[:-1], self.counts, points, distances, self.capped, self.exact)

    @staticmethod
    def join(parts: Sequence["Lists"]) -> "Lists":
        shifts = offsets_of(np.array([len(part.points) for part in parts]))
        return Lists(
            starts=np.concatenate([part.starts + shifts[i] for i, part in enumerate(parts)]),
            counts=np.concatenate([part.counts for part in parts]),
            points=np.concatenate([part.points for part in parts]),
            distances=np.concatenate([part.distances for part in parts]),
            capped=np.concatenate([part.capped for part in parts]),
            exact=all(part.exact for part in parts),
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
