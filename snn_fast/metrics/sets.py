"""Sets and fingerprints, under the Jaccard (Tanimoto) distance.

Dense rows become packed bits, in 64-bit words with the lowest bit first. Sparse rows, very wide
rows, sets, counts and pieces of text become sorted runs of 64-bit elements.
"""

from collections.abc import Mapping, Set
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from .. import _core
from ..runtime.arrays import Array
from ..runtime.checks import one_of, whole_number
from ..runtime.threads import Workers, ranges
from . import elements
from .base import Prepared, Space
from .items import Items
from .packed_bits import REVERSED_BYTE, LowBitFirst, look_like_counts
from .prefixes import PrefixJoining, bit_positions, count_bits
from .signing import Joining
from .text import TEXT_OPTIONS, TextMetric
from .validation import as_list, check_size, numeric_rows, refuse_rows
from .value_codes import numbered

TABLE_ROWS = 1 << 16  # the most that the kernel's table can tell apart
# Set bits to a word, above which counting words beats adding up a table row for each bit.
DENSE_BITS = {"avx512": 3, "avx2": 24, "baseline": 64}
NOT_BINARY = "has a value other than 0 and 1"
FOR_COUNTS = "counts need metric='tanimoto' with metric_params={'counts': True}, or X > 0"
FEWEST_CHECKED = 8  # new rows that are worth checking for counts
VOCABULARY_STEP = 1 << 18  # elements that are sorted at a time
MOST_JOINED_RADIUS, MOST_JOINED_DENSITY = 0.75, 0.1  # beyond which prefixes rule out little
DENSITY_ROWS = 256  # the sample that tells dense bits from sparse ones

# The forms in which rows arrive. All but the last say which bit is which.
UNPACKED, ORDERED, UNORDERED = "unpacked", "packed in a known order", "packed"


def to_words(packed: Array) -> Array:
    words = np.zeros((len(packed), -(-packed.shape[1] // 8)), "<u8")
    words.view(np.uint8)[:, : packed.shape[1]] = packed
    return words


class Jaccard(TextMetric):
    """Under the name "tanimoto", rows of uint8 are packed bits, and other rows may be counts."""

    parameters = ("bitorder", "counts", "ngrams", "shingles", *TEXT_OPTIONS)
    bitorder: str | None = None  # of the user's packed rows, as in `np.packbits`
    form: str | None = None  # that of the first rows
    counts = False  # given, or found in the first rows
    ngrams = shingles = 0  # the characters or the words in an element, where items are strings
    digests_text = False  # codes text as version 0.1.0 did, to match the items that it pickled

    takes_sparse = True

    @property
    def takes_packed_bits(self) -> bool:  # type: ignore[override]
        return self.name == "tanimoto"

    @property
    def takes_strings(self) -> bool:  # type: ignore[override]
        return bool(self.ngrams or self.shingles)

    def __init__(
        self,
        name: str,
        bitorder: str | None = None,
        ngrams: int | None = None,
        shingles: int | None = None,
        **flags: bool,
    ) -> None:
        self.name = name
        if bitorder is not None:
            self.bitorder = one_of("bitorder", bitorder, ("big", "little"))
        if ngrams is not None and shingles is not None:
            raise ValueError("give ngrams, for characters, or shingles, for words, and not both")
        if ngrams is not None:
            self.ngrams = whole_number("ngrams", ngrams, 1)
        if shingles is not None:
            self.shingles = whole_number("shingles", shingles, 1)
        self.set_flags(**flags)
        if self.has_text_options and not self.takes_strings:
            raise ValueError("the options that ignore differences in text need ngrams or shingles")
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
        if self.takes_strings:
            self.packed = False
            text = self.code_points(chunk, first_row)
            return elements.of_text(text, self.ngrams or self.shingles, bool(self.shingles))
        first = None if issparse(chunk) else as_list(chunk[:1])[0]
        if isinstance(first, Set | Mapping) or hasattr(first, "GetNonzeroElements"):
            return self.encode_collections(as_list(chunk), first_row)
        if isinstance(first, str | bytes):
            raise ValueError(
                f"metric={self.name!r} compares strings by their pieces, so it needs"
                " metric_params={'ngrams': 3} or {'shingles': 2}; for edits use 'levenshtein'"
            )
        if self.packed is None and self.name == "tanimoto" and not self.counts:
            self.counts = has_counts(chunk)
        if self.counts or (issparse(chunk) and not self.packed):
            rows = chunk if issparse(chunk) else numeric_rows(chunk, self.name, first_row)
            self.check_bits(chunk, UNPACKED, rows.shape[1], first_row)
            self.packed = False
            return self.encode_sparse(rows, first_row)
        if issparse(chunk):
            self.check_bits(chunk, UNPACKED, chunk.shape[1], first_row)
            chunk = chunk.toarray().astype(np.float32)
        words = self.encode_dense(chunk, first_row)
        if self.packed is None:
            self.packed = 64 * words.shape[1] <= TABLE_ROWS
        return Items(words) if self.packed else bit_positions(words, np.uint64)

    def encode_collections(self, collections: list[Any], first_row: int) -> Items:
        if self.packed:
            raise ValueError("the fitted data were rows of bits, and these are sets")
        self.check_form(UNPACKED)
        self.packed = False
        if isinstance(collections[0], Set):
            return elements.of_sets(collections, first_row, self.digests_text)
        return elements.of_mappings(collections, first_row)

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
                f" sets, and {FOR_COUNTS}"
            )
            refuse_rows((rows != 0) & (rows != 1), first_row, f"{NOT_BINARY}; {advice}")
        return to_words(np.packbits(rows.astype(bool, copy=False), axis=1, bitorder="little"))

    def encode_packed(self, chunk: Any, rows: Array, bitorder: str | None, first_row: int) -> Array:
        self.check_bits(chunk, ORDERED if bitorder else UNORDERED, 8 * rows.shape[1], first_row)
        is_worth_checking = self.packed is None or len(rows) >= FEWEST_CHECKED
        if bitorder is None and is_worth_checking and look_like_counts(rows):
            raise ValueError(
                "metric='tanimoto' takes uint8 rows for packed bits, and these look like counts."
                f" If they are, {FOR_COUNTS}; if they are packed bits, say so with"
                " metric_params={'bitorder': 'big'} or 'little'"
            )
        return to_words(REVERSED_BYTE[rows] if bitorder == "big" else rows)

    def encode_sparse(self, chunk: Any, first_row: int) -> Items:
        rows = csr_array(chunk, dtype=np.result_type(chunk.dtype, np.float32), copy=True)
        rows.check_format()
        rows.sum_duplicates()
        rows.eliminate_zeros()
        codes, offsets = rows.indices.astype(np.uint64), rows.indptr.astype(np.int64)
        if self.counts:
            return elements.of_counts(codes, rows.data, offsets, first_row)
        if (odd := rows.data != 1).any():
            row = first_row + np.searchsorted(offsets, odd.argmax(), "right") - 1
            raise ValueError(f"row {row} {NOT_BINARY}; {FOR_COUNTS}")
        check_size(np.diff(offsets).max())
        return Items(codes, offsets)

    def hash_block(self, items: Items, hashes: Array, start: int, stop: int) -> None:
        if self.packed:
            _core.hash_bits(items.values, hashes, start, stop)
        else:
            super().hash_block(items, hashes, start, stop)

    def space(self, items: Items, alike_everywhere: bool = False) -> Space:
        return BitSpace(items.values) if self.packed else SetSpace(items)


def has_counts(chunk: Any) -> bool:
    """Rows of uint8 are not judged, since any of their values may be packed bits."""
    if issparse(chunk):
        return bool((chunk.data > 1).any())
    rows = numeric_rows(np.asarray(chunk) if isinstance(chunk, LowBitFirst) else chunk, "tanimoto")
    return rows.dtype not in (np.uint8, bool) and bool((rows > 1).any())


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
        self.bits_in_a_word = float(np.bitwise_count(sample).mean())
        self.usual_size = self.bits_in_a_word * words.shape[1]
        self.dense = self.bits_in_a_word > DENSE_BITS[_core.variant]

    def joining(self, radius: float) -> Joining | None:
        if radius > MOST_JOINED_RADIUS or self.bits_in_a_word > 64 * MOST_JOINED_DENSITY:
            return None
        return PrefixJoining(radius, self.usual_size)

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
    """Sketches number the points' elements from 1 or, if there are too many, fold their codes.

    Among numbers, 0 is for a query's elements that no point has.
    """

    def __init__(self, sets: Items) -> None:
        self.usual_size = len(sets.values) / len(sets)
        self.vocabulary = few_distinct(sets.values)

    def prepare(self, items: Items, workers: Workers) -> Prepared:
        if self.vocabulary is None:
            rows = np.empty(len(items.values), np.uint16)
            workers.cover(len(rows), 1 << 18, 1 << 22, _core.fold_codes, items.values, rows)
        else:
            rows = numbered(self.vocabulary, items.values).astype(np.uint16)
        return Prepared(items, Items(rows, items.offsets))

    def joining(self, radius: float) -> Joining | None:
        return PrefixJoining(radius, self.usual_size) if radius <= MOST_JOINED_RADIUS else None

    def sizes(self, prepared: Prepared) -> Array:
        return prepared.items.sizes

    def query_arrays(self, queries: Prepared) -> tuple[Array, Array | None, Array]:
        return set_arrays(queries)

    def measure_to(self, points: Prepared) -> _core.Measure:
        if self.vocabulary is None:
            return _core.Sets(*set_arrays(points), n_rows=TABLE_ROWS, tight=False)
        return _core.Sets(*set_arrays(points), n_rows=len(self.vocabulary) + 1, tight=True)


def few_distinct(codes: Array) -> Array | None:
    """The distinct codes, and 0, in order. None if the kernel's table has too few rows for them."""
    vocabulary = np.zeros(1, np.uint64)
    for start, stop in ranges(len(codes), VOCABULARY_STEP):
        both = np.sort(np.concatenate([vocabulary, codes[start:stop]]))
        vocabulary = both[np.append(True, both[1:] != both[:-1])]
        if len(vocabulary) >= TABLE_ROWS:
            return None
    return vocabulary
