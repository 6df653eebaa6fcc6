"""The points in parts. A rule is written once, as steps over parts, for memory and disk alike.

A step sees one part's own points, numbered from 0, and then its ghosts: the points of other
parts that are linked to them. Steps leave named arrays behind for later steps, and return only
small summaries. In memory there is one part, and it has no ghosts.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from ..neighbors.lists import Lists, ListSpec
from ..neighbors.repeats import Neighborhood
from ..runtime.arrays import Array, take
from ..runtime.spill import SpillArrays
from ..runtime.threads import Workers
from .links import Graph, Linker, Links

ALONE = -2  # the partial label of a row that is on nobody's list, and not among the points


class Part(Protocol):
    """Every part has the arrays "counts" (of its lists), "weights" (rows) and "ranks"."""

    number: int
    first: int  # what lists call this part's point 0
    n_points: int
    n_names: int  # the points of all parts
    has_repeats: bool  # anywhere, not only in this part

    def get(self, name: str) -> Array: ...

    def put(self, name: str, values: Array) -> None: ...

    def around(self, name: str, offsets: Array | None = None) -> Array:
        """The values of the own points and then the ghosts, each plus its part's offset."""

    def weights_of(self, names: Array) -> Array:
        """The rows of any points, as lists call them."""

    def open_points(self) -> Array:
        """The own points that may be linked to a ghost."""

    def keep(self, graph: Graph) -> None:
        """Store the links among the own points."""

    def inner(self) -> Graph:
        """What `keep` stored. A step that changes it leaves it undefined."""

    def outer(self) -> Links:
        """The links between own points and ghosts. Each one's owner comes first."""


class Rule(Protocol):
    """What is done with the lists."""

    @property
    def needs_distances(self) -> bool: ...

    @property
    def keeps_links(self) -> bool: ...

    def linker(self, spec: ListSpec, symmetric: bool) -> Linker | None: ...

    def begin(self, part: Part, lists: Lists, spec: ListSpec, linker: Any, workers: Workers) -> Any:
        """The first step, and the only one that sees the lists. There are no ghosts yet."""


class Parts(Protocol):
    summaries: list[Any]  # what the method's first step returned
    spec: ListSpec
    n_rows: int
    longest_list: int
    spill: SpillArrays

    @property
    def members(self) -> Sequence[Part]: ...

    def map(self, step: Callable[..., Any], *args: Any, phase: str | None = None) -> list[Any]:
        """Call `step(part, workers, *args)` for each part."""

    def by_row(
        self, name: str, surplus: float, offsets: Array | None = None
    ) -> Iterator[tuple[slice, Array]]:
        """Each row's point's value, in blocks. Offsets are added to all but negative values."""


def summarize_lists(
    kernel: Callable[..., None],
    part: Part,
    lists: Lists,
    spec: ListSpec,
    out: Array,
    workers: Workers,
) -> None:
    """Run a kernel that reads each list's distances, and the rows that its points stand for."""
    listed_weights = part.weights_of(lists.points) if part.has_repeats else None
    arrays = (lists.starts, lists.counts, lists.distances, part.get("weights"), listed_weights)
    workers.cover(part.n_points, 4096, 1 << 16, kernel, *arrays, spec.k, spec.max_distance, out)


class WholeInMemory:
    """Both the one part and the parts."""

    number = first = 0

    def __init__(self, found: Neighborhood, rule: Rule, workers: Workers) -> None:
        self.spec, self.workers, self.spill = found.spec, workers, SpillArrays()
        self.n_points, self.n_rows = len(found.lists), len(found.point_of_row)
        self.n_names = self.n_points
        self.has_repeats = found.weights is not None
        self.longest_list = int(found.lists.counts.max())
        self._point_of_row, self._surplus = found.point_of_row, found.surplus
        self._arrays = {"counts": found.lists.counts, "ranks": found.ranks}
        if found.weights is not None:
            self._arrays["weights"] = found.weights
        linker = rule.linker(found.spec, found.symmetric)
        self.summaries = [rule.begin(self, found.lists, found.spec, linker, workers)]

    @property
    def members(self) -> Sequence[Part]:
        return [self]

    def get(self, name: str) -> Array:
        if name == "weights" and name not in self._arrays:
            self._arrays[name] = np.ones(self.n_points, np.int64)
        return self._arrays[name]

    def put(self, name: str, values: Array) -> None:
        self._arrays[name] = values

    def around(self, name: str, offsets: Array | None = None) -> Array:
        return self.get(name)

    def weights_of(self, names: Array) -> Array:
        return take(self.get("weights"), names, self.workers)

    def open_points(self) -> Array:
        return np.empty(0, np.int32)

    def keep(self, graph: Graph) -> None:
        self._graph = graph

    def inner(self) -> Graph:
        return self._graph

    def outer(self) -> Links:
        return Links.join([])

    def map(self, step: Callable[..., Any], *args: Any, phase: str | None = None) -> list[Any]:
        return [step(self, self.workers, *args)]

    def by_row(
        self, name: str, surplus: float, offsets: Array | None = None
    ) -> Iterator[tuple[slice, Array]]:
        values = take(self.get(name), self._point_of_row, self.workers)
        if self._surplus is not None:
            values[self._surplus] = surplus
        return ((rows, values[rows]) for rows in self.spill.steps(self.n_rows))
