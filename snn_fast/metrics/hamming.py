"""The Hamming distance on strings of one length, as well as on tables, and the join for both."""

import math
from typing import Any

import numpy as np
from scipy.sparse import issparse

from .. import _core
from ..runtime.arrays import Array
from .base import Space
from .items import Items
from .mixed import Hamming, TableSpace
from .segments import Edits, SegmentJoining
from .signing import Joining
from .text import TEXT_OPTIONS, TextMetric
from .validation import as_list

MOST_JOINED_SHARE = 0.34  # of the columns, beyond which segments rule out little


class HammingOnAnything(TextMetric, Hamming):
    """A string's characters are its columns."""

    parameters = (*Hamming.parameters, *TEXT_OPTIONS)

    def __init__(self, weights: Any = None, **flags: bool) -> None:
        Hamming.__init__(self, weights)
        self.set_flags(**flags)

    def encode(self, chunk: Any, first_row: int) -> Items:
        is_first = self.n_columns is None
        if self.kind is None and not (is_first and _holds_strings(chunk)):
            return super().encode(chunk, first_row)
        text = self.code_points(chunk, first_row)
        sizes = text.sizes
        length = self.n_columns or int(sizes[0])
        if (is_other := sizes != length).any():
            row = is_other.argmax()
            raise ValueError(
                f"row {first_row + row} has {sizes[row]} characters and row 0 has {length}, but"
                " 'hamming' needs strings of equal length; use metric='levenshtein'"
            )
        return super().encode(text.values.reshape(len(sizes), length).astype(np.int32), first_row)

    def check_radius(self, name: str, radius: float) -> None:
        if self.kind is None and self.n_columns == 1 and 0 < radius < math.inf:
            raise ValueError(
                f"'hamming' reads this one column as categories, so {name}={radius:g} means"
                " nothing. To compare characters, give strings of equal length with none missing,"
                " or use metric='levenshtein'"
            )
        if self.kind is None or self.n_columns is None:
            return
        if 1 <= radius < math.inf or 0 < radius * _core.WITHIN_FACTOR < 1 / self.n_columns:
            count = max(int(radius), 1)
            raise ValueError(
                f"{name}={radius:g} takes in every string or none, since 'hamming' is the share of"
                f" the places that differ; {count} of {self.n_columns} is"
                f" {name}={count / self.n_columns:.10g}"
            )

    def space(self, items: Items, alike_everywhere: bool = False) -> Space:
        weights = self.weights[self.weights > 0]
        if np.ptp(weights):
            return super().space(items, alike_everywhere)
        no_ranges = np.zeros(len(weights))
        return EvenTableSpace(items.values, no_ranges, no_ranges, weights)


def _holds_strings(chunk: Any) -> bool:
    """A table's lone column does only if it has one length throughout, and is not of categories."""
    if issparse(chunk) or getattr(chunk, "shape", (0,))[1:] not in ((), (1,)):
        return False
    cells = as_list(chunk)
    if np.ndim(chunk[:1]) == 1:
        return isinstance(cells[0], str | bytes)
    if any(str(dtype).lower().startswith("categor") for dtype in getattr(chunk, "dtypes", ())):
        return False
    return all(isinstance(cell, str) for cell in cells) and len(set(map(len, cells))) == 1


class EvenTableSpace(TableSpace):
    """Of categories that all weigh the same."""

    def joining(self, radius: float) -> Joining | None:
        if radius > MOST_JOINED_SHARE:
            return None
        return SegmentJoining(Edits(radius, relative=True, shifts=False), _as_text)


def _as_text(items: Items) -> Items:
    halves: Array = (items.values + 0.0).view(np.uint32)  # -0.0 becomes 0.0
    cells = halves[:, ::2] ^ halves[:, 1::2]
    return Items(cells.ravel(), np.arange(len(cells) + 1) * cells.shape[1])
