"""Sets and fingerprints, under the Jaccard (Tanimoto) distance.

Dense rows become packed bits, in 64-bit words with the lowest bit first. Sparse rows, sets and
very wide rows become sorted runs of 64-bit elements.
"""

from collections.abc import Set
from itertools import chain
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from .. import _core
from ..runtime.arrays import Array, offsets_of
from ..runtime.checks import one_of
from ..runtime.threads import Workers
from .base import Metric, Prepared, Space
from .items import Items
from .packed_bits import REVERSED_BYTE, LowBitFirst, look_like_counts
from .validation import as_list, check_size, numeric_rows, refuse_rows
from .value_codes import codes_of, element_code, numbered

TABLE_ROWS = 1 << 16  # the most that the kernel's table can tell apart
# Set bits to a word, above which counting words beats adding up a table row for each bit.
DENSE_BITS = {"avx512": 3, "avx2": 24, "baseline": 64}
NOT_BINARY = "has a value other than 0 and 1"
FEWEST_CHECKED = 8  # new rows that are worth checking for counts
DENSITY_ROWS = 256  # the sample that tells dense bits from sparse ones

# The forms in which rows arrive. All but the last say which bit is which.
UNPACKED, ORDERED, UNORDERED = "unpacked", "packed in a known order", "packed"


def to_words(packed: Array) -> Array:
    words = np.zeros((len(packed), -(-packed.shape[1] // 8)), "<u8")
    words.view(np.uint8)[:, : packed.shape[1]] = packed
    return words


def count_bits(words: Array) -> Array:
    return np.bitwise_count(words).sum(axis=1, dtype=np.int64)


def bit_positions(words: Array, dtype: type) -> Items:
    offsets = offsets_of(count_bits(words))
    positions = np.empty(offsets[-1], np.uint32)
    _core.list_bits(words, offsets, positions)
    return Items(positions.astype(dtype), offsets)


class Jaccard(Metric):
    """Under the name "tanimoto", rows of uint8 are packed bits."""

    parameters = ("bitorder",)
    bitorder: str | None = None  # of the user's packed rows, as in `np.packbits`
    form: str | None = None  # that of the first rows

    takes_sparse = True

    @property
    def takes_packed_bits(self) -> bool:  # type: ignore[override]
        return self.name == "tanimoto"

    def __init__(self, name: str, bitorder: str | None = None) -> None:
        self.name = name
        if bitorder is not None:
            self.bitorder = one_of("bitorder", bitorder, ("big", "little"))
        self.packed: bool | None = None  # whether items are words; fixed by the first rows

    def check_form(self, form: str) -> None:
        if self.packed is None:
            self.form = form
        if self.form not in (None, form) and UNORDERED in (self.form, form):
            which = "the fitted rows" if self.form == UNORDERED else "these rows"
            raise ValueError(
                f"{which} are uint8, so they are taken for packed bits, and their bit order is"
                " ambiguous beside rows in another form. Give all rows in one form, or fit with"
                " metric_params={'bitorder': 'big'} for np.packbits' default, or 'little' for the"
                " order of FPS files. Pass bits that are not packed as bool"
            )

    def check_bits(self, chunk: Any, form: str, n_bits: int, first_row: int) -> None:
        self.check_form(form)
        is_other_form = self.form not in (None, form)
        if is_other_form and self.n_columns and -(-n_bits // 8) == -(-self.n_columns // 8):
            n_bits = self.n_columns  # packing pads a row to whole bytes
        self.check_columns(chunk, n_bits, first_row)

    def encode(self, chunk: Any, first_row: int) -> Items:
        if issparse(chunk):
            self.check_bits(chunk, UNPACKED, chunk.shape[1], first_row)
            if not self.packed:
                self.packed = False
                return self.encode_sparse(chunk, first_row)
            chunk = chunk.toarray().astype(np.float32)
        if isinstance(as_list(chunk[:1])[0], Set):
            if self.packed:
                raise ValueError("the fitted data were rows of bits, and these are sets")
            self.check_form(UNPACKED)
            self.packed = False
            return self.encode_sets(as_list(chunk), first_row)
        words = self.encode_dense(chunk, first_row)
        if self.packed is None:
            self.packed = 64 * words.shape[1] <= TABLE_ROWS
        return Items(words) if self.packed else bit_positions(words, np.uint64)

    def encode_dense(self, chunk: Any, first_row: int) -> Array:
        has_order = isinstance(chunk, LowBitFirst)
        rows = numeric_rows(np.asarray(chunk) if has_order else chunk, self.name, first_row)
        if self.name == "tanimoto" and rows.dtype == np.uint8:
            is_bit_a_column = self.form == UNPACKED and rows.shape[1] == self.n_columns
            if has_order or not is_bit_a_column:
                return self.encode_packed(
                    chunk, rows, "little" if has_order else self.bitorder, first_row
                )
        self.check_bits(chunk, UNPACKED, rows.shape[1], first_row)
        if rows.dtype != bool:
            advice = (
                "packed bits need dtype uint8 and metric='tanimoto', lists of elements must be"
                " sets, and counts can be compared as X > 0"
            )
            refuse_rows((rows != 0) & (rows != 1), first_row, f"{NOT_BINARY}; {advice}")
        return to_words(np.packbits(rows.astype(bool, copy=False), axis=1, bitorder="little"))

    def encode_packed(self, chunk: Any, rows: Array, bitorder: str | None, first_row: int) -> Array:
        self.check_bits(chunk, ORDERED if bitorder else UNORDERED, 8 * rows.shape[1], first_row)
        is_worth_checking = self.packed is None or len(rows) >= FEWEST_CHECKED
        if bitorder is None and is_worth_checking and look_like_counts(rows):
            raise ValueError(
                "metric='tanimoto' takes uint8 rows for packed bits, and these look like counts."
                " For counts, pass X > 0; if they are packed bits, say so with"
                " metric_params={'bitorder': 'big'} or 'little'"
            )
        return to_words(REVERSED_BYTE[rows] if bitorder == "big" else rows)

    def encode_sparse(self, chunk: Any, first_row: int) -> Items:
        rows = csr_array(chunk, copy=True)
        rows.check_format()
        rows.sum_duplicates()
        rows.eliminate_zeros()
        if (odd := rows.data != 1).any():
            row = first_row + np.searchsorted(rows.indptr, odd.argmax(), "right") - 1
            raise ValueError(f"row {row} {NOT_BINARY}; counts can be compared as X > 0")
        check_size(np.diff(rows.indptr).max())
        return Items(rows.indices.astype(np.uint64), rows.indptr.astype(np.int64))

    def encode_sets(self, sets: list[Any], first_row: int) -> Items:
        if others := [kind for kind in set(map(type, sets)) if not issubclass(kind, Set)]:
            row = first_row + list(map(type, sets)).index(others[0])
            raise ValueError(f"row {row} is a {others[0].__name__}, and the first rows are sets")
        offsets = offsets_of(np.fromiter(map(len, sets), np.int64, len(sets)))
        check_size(np.diff(offsets).max())
        elements = codes_of(list(chain.from_iterable(sets)), element_code, np.uint64)
        owners = np.repeat(np.arange(len(sets)), np.diff(offsets))
        return Items(elements[np.lexsort((elements, owners))], offsets)

    def hash_block(self, items: Items, hashes: Array, start: int, stop: int) -> None:
        if self.packed:
            _core.hash_bits(items.values, hashes, start, stop)
        else:
            super().hash_block(items, hashes, start, stop)

    def space(self, items: Items, alike_everywhere: bool = False) -> Space:
        return BitSpace(items.values) if self.packed else SetSpace(items.values)


def set_arrays(prepared: Prepared) -> tuple[Array, Array | None, Array]:
    """The elements, their rows of the table, and offsets. Dense fingerprints have no rows."""
    items, sketches, counts = prepared
    if sketches is None:
        assert counts is not None
        return items.values, None, counts.running_totals
    assert sketches.offsets is not None
    return items.values, sketches.values, sketches.offsets


class BitSpace(Space):
    """Sparse fingerprints are sketched by their bits' positions. Dense ones keep their counts."""

    def __init__(self, words: Array) -> None:
        sample = words[:: -(-len(words) // DENSITY_ROWS)]
        self.dense = np.bitwise_count(sample).mean() > DENSE_BITS[_core.variant]

    def prepare(self, items: Items, workers: Workers) -> Prepared:
        if self.dense:
            return Prepared(items, bound_terms=Items(count_bits(items.values)))
        return Prepared(items, bit_positions(items.values, np.uint16))

    def sizes(self, prepared: Prepared) -> Array:
        if prepared.sketches is not None:
            return prepared.sketches.sizes
        assert prepared.bound_terms is not None
        return prepared.bound_terms.values

    def query_arrays(self, queries: Prepared) -> tuple[Array, Array | None, Array]:
        return set_arrays(queries)

    def measure_to(self, points: Prepared) -> _core.Measure:
        words, rows, offsets = set_arrays(points)
        if self.dense:
            return _core.Bits(words, offsets)
        return _core.Sets(words, rows, offsets, n_rows=64 * words.shape[1], tight=True)


class SetSpace(Space):
    """Sketches number the points' elements from 1, and fold them if there are too many.

    Row 0 is for a query's elements that no point has.
    """

    def __init__(self, elements: Array) -> None:
        self.vocabulary = np.unique(np.append(elements, np.uint64(0)))

    def prepare(self, items: Items, workers: Workers) -> Prepared:
        rows = numbered(self.vocabulary, items.values)
        if len(self.vocabulary) >= TABLE_ROWS:
            rows = np.where(rows, rows % (TABLE_ROWS - 1) + 1, 0)
        return Prepared(items, Items(rows.astype(np.uint16), items.offsets))

    def sizes(self, prepared: Prepared) -> Array:
        return prepared.items.sizes

    def query_arrays(self, queries: Prepared) -> tuple[Array, Array | None, Array]:
        return set_arrays(queries)

    def measure_to(self, points: Prepared) -> _core.Measure:
        n_rows = len(self.vocabulary) + 1
        return _core.Sets(
            *set_arrays(points), n_rows=min(n_rows, TABLE_ROWS), tight=n_rows <= TABLE_ROWS
        )
