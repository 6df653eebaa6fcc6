"""What every metric provides.

A `Metric` turns the user's rows into `Items`. A `Space` is fitted to one collection of items:
it prepares them, and later their queries, for a kernel's `Measure`.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Self

import numpy as np

from .. import _core
from ..runtime.arrays import Array
from ..runtime.threads import Workers, ranges
from .columns import are_numbered, column_names, select
from .items import Items
from .signing import Joining

HASHED_AT_ONCE = 1 << 20  # bytes; fewer are not worth a thread
SUSPECTS_AT_ONCE = 1 << 20  # so that Ctrl-C gets its turn


class Prepared(NamedTuple):
    """Items with what makes them quick to compare. The space says what the extras mean."""

    items: Items
    sketches: Items | None = None
    bound_terms: Items | None = None  # what an item adds to its bounds, such as its slack

    def take(self, chosen: Array, workers: Workers | None = None) -> "Prepared":
        extras = (None if part is None else part.take(chosen, workers) for part in self[1:])
        return Prepared(self.items.take(chosen, workers), *extras)


class Properties(NamedTuple):
    """What a metric declares about itself. Routes and rules go by these, never by its name."""

    symmetric: bool = True  # a distance is the same both ways
    triangle: bool = True  # the triangle inequality holds, so a tree may prune
    needs_gil: bool = False  # distances are Python calls, so one thread makes them all
    expensive: bool = False  # each distance is worth some work to avoid


class Space:
    properties = Properties()  # its metric's
    # The route that is right for all data in this space, or None to let a probe choose.
    route: str | None = None
    # The route where there are too few points to probe.
    unprobed_route = "tree"

    def prepare(self, items: Items, workers: Workers) -> Prepared:
        return Prepared(items)

    def measure_to(self, points: Prepared) -> _core.Measure:
        """The kernel's measure, with no queries as yet."""
        raise NotImplementedError

    def query_arrays(self, queries: Prepared) -> tuple[Any, ...]:
        """What the measure's `ask` takes."""
        return (queries.items.values,)

    def ask(self, measure: _core.Measure, queries: Prepared) -> None:
        """Give the measure these queries, in place of any before."""
        measure.ask(*self.query_arrays(queries))

    def measure(self, queries: Prepared, points: Prepared) -> _core.Measure:
        measure = self.measure_to(points)
        self.ask(measure, queries)
        return measure

    def spot_check(self, prepared: Prepared) -> None:
        """Raise `_core.NotAMetric` if a few items break what only the user vouches for."""

    def joining(self, radius: float) -> Joining | None:
        """How signatures find the pairs within this radius, if they can."""
        return None

    def sizes(self, prepared: Prepared) -> Array | None:
        """A number for each item, if sorting by it lets a scan skip whole blocks."""
        return None

    def finer(self, prepared: Prepared, vantages: Array, rims: Array) -> Self | None:
        """A more precise space, if this one blurs too many of the smallest nodes.

        `rims` has each one's spans from its vantage point to the far side of each child.
        """
        return None


class Metric:
    name: str
    properties = Properties()
    # The keys that `metric_params` may have.
    parameters: tuple[str, ...] = ()
    # The number of columns, fixed by the first rows that are encoded.
    n_columns: int | None = None
    names: list[Any] | None = None  # and their names, if they had any
    recipe: dict[str, Any] | None = None  # how a table's columns were read and scaled
    # What it takes, beside dense rows with nothing missing.
    takes_strings = takes_sparse = takes_missing = takes_packed_bits = False
    learns = False  # whether `learn` reads the data
    # Whether `scatter` gives the same in every process.
    scatters_alike = True

    def trust(self) -> None:
        """Take the user's word that this is a true metric, where that cannot be known."""

    def distrust(self) -> None:
        """Take that back, after `_core.NotAMetric`."""
        self.properties = self.properties._replace(symmetric=False, triangle=False)

    def detach(self, items: Items) -> Items:
        """Items whose arrays are ours already, with nothing left that the caller can change."""
        return items

    def learn(self, chunks: Callable[[], Iterable[Any]]) -> None:
        """Read the data beforehand, if the distance depends on all of it."""

    def fitted_columns(self, chunk: Any) -> Any:
        """New rows with just the fitted columns, in their order, where both have names."""
        columns = column_names(chunk) if self.names else None
        if not columns or not self.names or (are_numbered(columns) and are_numbered(self.names)):
            return chunk
        return select(chunk, columns, self.names)

    def plane(self, chunk: Any) -> tuple[Array, list[str]] | None:
        """Points to draw and the titles of their two axes, if these rows need no projection."""
        return None

    def encode(self, chunk: Any, first_row: int) -> Items:
        """Check rows and convert them. Errors count rows from `first_row`."""
        raise NotImplementedError

    def space(self, items: Items, alike_everywhere: bool = False) -> Space:
        """With `alike_everywhere`, an item's sketch does not depend on the batch that it is in."""
        raise NotImplementedError

    def is_narrow(self, items: Items) -> bool:
        """Whether these are vectors of so few columns that a tree is sure to prune."""
        return False

    def has_ties(self, items: Items) -> bool:
        """Whether items like these may well lie at equal distances, which lengthens lists."""
        return True

    def bytes_of(self, items: Items) -> int:
        """The memory that these items take."""
        return items.nbytes

    def check_radius(self, name: str, radius: float) -> None:
        """Refuse a distance that is plainly in the wrong unit."""

    def hash_block(self, items: Items, hashes: Array, start: int, stop: int) -> None:
        _core.hash_items(*items.flat, hashes, start, stop)

    def scatter(self, items: Items, rows: Array | None, workers: Workers) -> Array:
        """A 63-bit number for each item, the same for equal items."""
        hashes = np.empty(len(items), np.uint64)
        least = max(1, len(items) * HASHED_AT_ONCE // (items.nbytes + 1))
        workers.cover(len(items), least, 32 * least, self.hash_block, items, hashes)
        return hashes

    def identify(
        self, items: Items, rows: Array | None, workers: Workers
    ) -> tuple[Array, Array | None]:
        """Each item's hash, and the first item that equals it (None if there are no repeats).

        `rows` has the items' row numbers, where those are not their positions.
        """
        n = len(items)
        hashes = self.scatter(items, rows, workers)
        cells = np.zeros(1 << (2 * n).bit_length(), np.uint8)
        suspects = np.empty(n, np.int32)
        count = _core.find_suspects(hashes, cells, suspects)
        table = np.zeros(1 << (2 * count).bit_length(), np.int32)
        lags = np.zeros(n, np.int32)  # from each item back to the first that equals it
        found = [
            _core.find_repeats(*items.flat, hashes, table, suspects[start:stop], lags)
            for start, stop in ranges(count, SUSPECTS_AT_ONCE)
        ]
        return hashes, np.arange(n, dtype=np.int32) - lags if any(found) else None

    def check_columns(self, chunk: Any, n_columns: int, first_row: int) -> None:
        columns = column_names(chunk)
        if self.n_columns is None:
            self.n_columns, self.names = n_columns, columns
        if n_columns != self.n_columns:
            raise ValueError(
                f"the rows from {first_row} on have {n_columns} columns, but the data had"
                f" {self.n_columns} when first read"
            )
        if columns and self.names and columns != self.names:
            raise ValueError(f"the columns are {columns}, but were {self.names} when first read")
