"""Strings under the Levenshtein distance. Items are runs of code points."""

from typing import Any

import numpy as np
from scipy.sparse import issparse

from .. import _core
from ..runtime.arrays import Array, offsets_of
from ..runtime.threads import Workers
from .base import Metric, Prepared, Space
from .items import Items
from .validation import as_list, refuse_rows, suggestion

LONGEST_STRING = 1_000_000  # one distance between two of these takes about a minute


class Levenshtein(Metric):
    name = "levenshtein"
    takes_strings = True
    kind: type | None = None  # str or bytes, fixed by the first row

    def encode(self, chunk: Any, first_row: int) -> Items:
        strings: list[Any] = [None] if issparse(chunk) else as_list(chunk)
        if self.kind is None:
            if not isinstance(strings[0], str | bytes) and not any(
                isinstance(item, str | bytes) for item in strings
            ):
                raise ValueError(f"metric='levenshtein' needs strings; {suggestion(chunk)}")
            self.kind = bytes if isinstance(strings[0], bytes) else str
        if not all(issubclass(kind, self.kind) for kind in set(map(type, strings))):
            row = next(i for i, item in enumerate(strings) if not isinstance(item, self.kind))
            raise ValueError(
                f"row {first_row + row} is {strings[row]!r:.40}, and metric='levenshtein' needs"
                f" every row to be {self.kind.__name__}; drop or fill missing values"
            )
        lengths = np.fromiter(map(len, strings), np.int64, len(strings))
        problem = f"is longer than the limit of {LONGEST_STRING:,} characters"
        refuse_rows(lengths > LONGEST_STRING, first_row, problem)
        if self.kind is bytes:
            text = np.frombuffer(b"".join(strings), np.uint8).astype(np.uint32)
        else:
            text = np.frombuffer("".join(strings).encode("utf-32-le", "surrogatepass"), "<u4")
        return Items(text, offsets_of(lengths))

    def space(self, items: Items, alike_everywhere: bool = False) -> Space:
        return StringSpace()


class StringSpace(Space):
    """The bound terms are the kernel's bags of characters."""

    unprobed_route = "scan"

    def prepare(self, items: Items, workers: Workers) -> Prepared:
        assert items.offsets is not None
        bags = np.empty(len(items), np.uint32)
        _core.fill_bags(items.values, items.offsets, bags)
        return Prepared(items, bound_terms=Items(bags))

    def sizes(self, prepared: Prepared) -> Array:
        return prepared.items.sizes

    def query_arrays(self, queries: Prepared) -> tuple[Array, Array, Array, int]:
        items, _, bags = queries
        assert items.offsets is not None
        assert bags is not None
        return items.values, items.offsets, bags.values, items.largest

    def measure_to(self, points: Prepared) -> _core.Measure:
        return _core.Strings(*self.query_arrays(points))
