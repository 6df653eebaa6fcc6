"""The graph in parts. A rule is written once, as steps over parts, for memory and disk alike.

A step sees one part's own points, numbered from 0, and then its ghosts: the points of other
parts that are linked to them. Steps leave fields behind for later steps, and return only small
reports. In memory there is one part, and it has no ghosts.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NewType, Protocol

import numpy as np

from ..metrics import Metric
from ..neighbors.collecting import summarize
from ..neighbors.index import Index
from ..neighbors.lists import Lists, ListSpec
from ..neighbors.neighborhood import Layout, Neighborhood
from ..runtime.arrays import Array, take
from ..runtime.spill import SpillArrays
from ..runtime.threads import Workers
from .links import LinkBlocks, Linker, Links

# The name of something that one step writes, once, in each part. Declare it beside that step.
Field = NewType("Field", str)

# Every part has these, with a value for each point.
COUNTS = Field("counts")  # the length of its list
WEIGHTS = Field("weights")  # its number of rows
RANKS = Field("ranks")  # what orders ties
REACHES = Field("reaches")
LOOSENESS = Field("looseness")  # its mean distance to its own rows and those on its list


class Part(Protocol):
    number: int
    first: int  # the id of this part's point 0
    n_points: int
    n_ids: int  # the points of all parts
    has_weights: bool  # other than 1, and anywhere, not only in this part

    def get(self, field: Field, mapped: bool = False) -> Any:
        """A mapped field is read only as far as it is touched."""

    def put(self, field: Field, values: Any) -> None: ...

    def discard(self, field: Field) -> None:
        """Free a field's room, and its name. Not for a step, which may have to run again."""

    def around(self, field: Field, offsets: Array | None = None) -> Array:
        """The values of the own points and then the ghosts, each plus its part's offset."""

    def values_of(self, field: Field, ids: Array) -> Array:
        """The values of any points, as lists name them."""

    def first_rows(self) -> Array: ...

    def index(self) -> Index | None:
        """The own points' items, unless only distances were given."""

    def open_points(self) -> Array:
        """The own points that may be linked to a ghost."""

    def keep(self, links: LinkBlocks) -> None:
        """Store the links among the own points."""

    def inner(self) -> LinkBlocks:
        """What `keep` stored. A step that changes it leaves it undefined."""

    def outer(self) -> Links:
        """The links between own points and ghosts. Each one's owner comes first."""


class FirstStep(Protocol):
    """What a rule asks of the lists."""

    @property
    def needs_distances(self) -> bool: ...

    @property
    def keeps_links(self) -> bool: ...

    def linker(self, spec: ListSpec, symmetric: bool) -> Linker | None: ...

    def begin(self, part: Part, lists: Lists, spec: ListSpec, linker: Any, workers: Workers) -> Any:
        """The only step that sees the lists. There are no ghosts yet."""


class Graph(Protocol):
    reports: list[Any]  # what the first step returned for each part
    spec: ListSpec
    n_rows: int
    longest_list: int
    spill: SpillArrays
    workers: Workers
    metric: Metric | None  # None where only distances were given

    @property
    def parts(self) -> Sequence[Part]: ...

    def map(self, step: Callable[..., Any], *args: Any, phase: str | None = None) -> list[Any]:
        """Call `step(part, workers, *args)` for each part."""

    def by_row(
        self, field: Field, surplus: float | None, offsets: Array | None = None
    ) -> Iterator[tuple[slice, Array]]:
        """Each row's point's value, in blocks. Offsets are added to all but negative values.

        A surplus row gets `surplus` or, if that is None, the value of its last copy.
        """


def count_rows(graph: Graph) -> int:
    """With every copy that a count stands for."""
    if not graph.parts[0].has_weights:
        return graph.n_rows
    return sum(int(part.get(WEIGHTS, mapped=True).sum()) for part in graph.parts)


def take_in_lists(
    part: Part,
    lists: Lists,
    spec: ListSpec,
    linker: Linker | None,
    rule: FirstStep,
    workers: Workers,
) -> Any:
    """Leave the fields that come from the lists, and take the rule's first step."""
    weights = part.get(WEIGHTS) if part.has_weights else None
    is_whole = part.n_points == part.n_ids
    listed_weights = None if weights is None or is_whole else part.values_of(WEIGHTS, lists.points)
    among_all = replace(spec, n_points=part.n_ids)
    reaches, looseness = summarize(lists, among_all, weights, listed_weights, workers)
    del listed_weights
    part.put(COUNTS, lists.counts)
    part.put(REACHES, reaches)
    part.put(LOOSENESS, looseness)
    return rule.begin(part, lists, spec, linker, workers)


class PointsInMemory:
    """Both the graph and its one part, with no lists and no links."""

    number = first = longest_list = 0
    metric: Metric | None = None

    def __init__(self, found: Layout, workers: Workers) -> None:
        self.reports: list[Any] = []
        self.spec = found.spec
        self.workers = workers
        self.spill = SpillArrays()
        self.n_points = self.n_ids = len(found.ranks)
        self.n_rows = len(found.point_of_row)
        self.has_weights = found.weights is not None
        self.route = found.route
        self._index = found.index
        self._point_of_row = found.point_of_row
        self._first_rows = found.first_rows
        self._is_surplus = found.is_surplus
        self._fields = {RANKS: found.ranks}
        if found.weights is not None:
            self._fields[WEIGHTS] = found.weights

    @property
    def parts(self) -> Sequence[Part]:
        return [self]

    def get(self, field: Field, mapped: bool = False) -> Any:
        if field == WEIGHTS and field not in self._fields:
            self._fields[field] = np.ones(self.n_points, np.int64)
        return self._fields[field]

    def put(self, field: Field, values: Any) -> None:
        assert field not in self._fields, f"{field} was written before"
        self._fields[field] = values

    def discard(self, field: Field) -> None:
        del self._fields[field]

    def around(self, field: Field, offsets: Array | None = None) -> Array:
        return self.get(field)

    def values_of(self, field: Field, ids: Array) -> Array:
        return take(self.get(field), ids, self.workers)

    def first_rows(self) -> Array:
        return self._first_rows

    def index(self) -> Index | None:
        return self._index

    def open_points(self) -> Array:
        return np.empty(0, np.int32)

    def keep(self, links: LinkBlocks) -> None:
        self._inner = links

    def inner(self) -> LinkBlocks:
        return self._inner

    def outer(self) -> Links:
        return Links.join([])

    def map(self, step: Callable[..., Any], *args: Any, phase: str | None = None) -> list[Any]:
        return [step(self, self.workers, *args)]

    def by_row(
        self, field: Field, surplus: float | None, offsets: Array | None = None
    ) -> Iterator[tuple[slice, Array]]:
        values = take(self.get(field), self._point_of_row, self.workers)
        if self._is_surplus is not None and surplus is not None:
            values[self._is_surplus] = surplus
        return ((rows, values[rows]) for rows in self.spill.steps(self.n_rows))


class GraphInMemory(PointsInMemory):
    def __init__(
        self, found: Neighborhood, rule: FirstStep, workers: Workers, metric: Metric | None = None
    ) -> None:
        super().__init__(found, workers)
        self.metric = metric
        self.longest_list = int(found.lists.counts.max())
        linker = rule.linker(found.spec, found.symmetric)
        self.reports = [take_in_lists(self, found.lists, found.spec, linker, rule, workers)]
