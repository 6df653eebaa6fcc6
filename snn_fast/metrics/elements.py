"""Sets, counts and pieces of text as sorted runs of 64-bit elements."""

from collections.abc import Mapping, Set
from functools import cache
from itertools import chain
from typing import Any

import numpy as np

from .. import _core
from ..runtime.arrays import Array, offsets_of
from .items import Items
from .validation import check_size
from .value_codes import codes_of, element_code

COPY_STEP = np.uint64(0x9E3779B97F4A7C15)  # between the codes of one element's copies


def sorted_runs(codes: Array, offsets: Array) -> Items:
    """Both arrays are overwritten."""
    _core.sort_sets(codes, offsets)
    return Items(codes[: offsets[-1]], offsets)


def _offsets(collections: list[Any], kind: type, what: str, first_row: int) -> Array:
    if others := [other for other in set(map(type, collections)) if not issubclass(other, kind)]:
        row = first_row + list(map(type, collections)).index(others[0])
        raise ValueError(f"row {row} is a {others[0].__name__}, and the first rows are {what}")
    sizes = np.fromiter(map(len, collections), np.int64, len(collections))
    check_size(sizes.max())
    return offsets_of(sizes)


def _codes(collections: list[Any], n_elements: int) -> Array:
    seen: dict[int, Any] = {}

    @cache
    def other_code(element: Any) -> int:
        code = element_code(element)
        first = seen.setdefault(code, element)
        if first is not element and first != element and element == element:
            raise ValueError(
                "some unequal values have the same repr; convert them to strings first"
            )
        return code

    codes = np.empty(n_elements, np.uint64)
    _core.code_sets(collections, other_code, codes)
    return codes


def of_sets(sets: list[Any], first_row: int, digests_text: bool) -> Items:
    offsets = _offsets(sets, Set, "sets", first_row)
    if digests_text:
        return sorted_runs(
            codes_of(list(chain.from_iterable(sets)), element_code, np.uint64), offsets
        )
    return sorted_runs(_codes(sets, offsets[-1]), offsets)


def of_mappings(mappings: list[Any], first_row: int) -> Items:
    """From elements to their counts. RDKit's count fingerprints give theirs."""
    mappings = [getattr(found, "GetNonzeroElements", lambda own=found: own)() for found in mappings]
    offsets = _offsets(mappings, Mapping, "counts", first_row)
    counts = np.array(list(chain.from_iterable(mapping.values() for mapping in mappings)))
    return of_counts(_codes(mappings, offsets[-1]), counts, offsets, first_row)


def of_counts(codes: Array, counts: Array, offsets: Array, first_row: int) -> Items:
    """An element that is counted n times is n elements, which makes Jaccard's ratio Tanimoto's."""
    is_count = np.full(len(counts), counts.dtype.kind in "biuf")
    if is_count.all():
        is_count = (counts >= 0) & (counts < np.inf) & (np.floor(counts) == counts)
    if not is_count.all():
        row = first_row + np.searchsorted(offsets, is_count.argmin(), "right") - 1
        raise ValueError(f"row {row} has a count that is not a whole number from 0 up")
    check_size(int(counts.max(initial=0)))
    counts = counts.astype(np.int64)
    starts = offsets_of(counts)
    check_size(np.diff(starts[offsets]).max())
    copies = np.arange(starts[-1]) - np.repeat(starts[:-1], counts)
    return sorted_runs(
        np.repeat(codes, counts) + copies.view(np.uint64) * COPY_STEP, starts[offsets]
    )


def of_text(text: Items, size: int, by_words: bool) -> Items:
    """Every `size` characters in a row, or words."""
    tokens, offsets = text.values, text.offsets
    assert offsets is not None
    if by_words:
        words, ends = (
            np.empty((len(tokens) + len(text)) // 2 + 1, np.uint64),
            np.empty_like(offsets),
        )
        _core.split_words(tokens, offsets, words, ends)
        tokens, offsets = words[: ends[-1]], ends
    codes, ends = np.empty(len(tokens), np.uint64), np.empty_like(offsets)
    _core.code_windows(tokens, offsets, size, codes, ends)
    return sorted_runs(codes, ends)
