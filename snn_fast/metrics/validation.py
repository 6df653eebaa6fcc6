"""The forms in which rows arrive, and what to say when they do not suit the metric."""

from collections.abc import Set
from contextlib import suppress
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_array

from ..runtime.arrays import Array
from .columns import check_vectors, vector_length, vectors_in
from .columns import is_table as is_table

LARGEST_ITEM = 10_000_000  # columns or elements; a tile of such rows takes gigabytes


def as_list(chunk: Any) -> list[Any]:
    """One Python object for each row. A table of one column counts as that column."""
    if isinstance(chunk, list):
        return chunk
    array = np.asarray(chunk)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    return list(array) if array.ndim > 1 else array.tolist()


def suggestion(chunk: Any) -> str:
    """Names the metric that would suit these rows."""
    if issparse(chunk):
        return "for sparse rows use metric='jaccard', or make them dense with .toarray()"
    first = as_list(chunk[:1])[0]
    if isinstance(first, str | bytes):
        return "for strings use metric='levenshtein'"
    if isinstance(first, Set):
        return "for sets use metric='jaccard'"
    row = np.asarray(first)
    if row.dtype.kind in "biuf":
        return "for numeric rows use metric='euclidean', and for packed bits 'tanimoto'"
    if row.ndim:
        return "for categories use metric='hamming', and for a mixed table 'gower'"
    return "for other objects pass a function as the metric"


def numeric_rows(chunk: Any, metric: str, first_row: int = 0) -> Array:
    """A two-dimensional array of real numbers, of whatever dtype they have."""
    if isinstance(chunk, list) and np.ma.MaskedArray in map(type, chunk):
        with suppress(ValueError):
            chunk = np.ma.stack(chunk)
    array = chunk
    if isinstance(chunk, list) or (hasattr(chunk, "iloc") and chunk.size):
        with suppress(ValueError):  # far quicker than check_array, which will explain any trouble
            array = np.asarray(chunk if isinstance(chunk, list) else chunk.to_numpy())
    if type(array) is not np.ndarray or array.dtype.kind not in "biuf":
        if vector_length(chunk) is not None:
            return numeric_rows(vectors_in(chunk, first_row), metric, first_row)
        if isinstance(chunk, list) and (
            isinstance(chunk[0], list) or getattr(chunk[0], "ndim", 0) == 1
        ):
            check_vectors(chunk, first_row)
        array = chunk
        if issparse(chunk):
            raise ValueError(f"metric={metric!r} needs dense rows; {suggestion(chunk)}")
        if np.ma.isMaskedArray(chunk):
            array = np.ma.filled(chunk.astype(np.float64), np.nan)
        try:
            array = check_array(array, ensure_all_finite=False, ensure_2d=False, allow_nd=True)
            if array.dtype.kind not in "biuf":
                raise ValueError(f"found {array.dtype}")
        except (TypeError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            hint = "" if "inhomogeneous" in cause else f"; {suggestion(chunk)}"
            message = f"metric={metric!r} needs rows of numbers, all of one length{hint}. {cause}"
            raise (TypeError if "'dict'" in cause else ValueError)(message) from None
    check_two_dimensions(array.shape)
    return array


def check_two_dimensions(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"expected a 2D array of rows, got shape {shape}. Reshape your data: X.reshape(-1, 1)"
            " if it has a single column, X.reshape(1, -1) if it is a single row, or"
            " X.reshape(len(X), -1) to flatten each item"
        )
    if not shape[1]:
        raise ValueError(f"Found 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
    check_size(shape[1])


def check_size(size: int) -> None:
    if size > LARGEST_ITEM:
        raise ValueError(
            f"an item has {size:,} columns or elements, and the limit is {LARGEST_ITEM:,};"
            " each row must be one item"
        )


def refuse_rows(bad: Array, first_row: int, problem: str) -> None:
    """Raise for the first row in which anything is marked."""
    if bad.any():
        row = bad.reshape(len(bad), -1).any(axis=1).argmax()
        raise ValueError(f"row {first_row + row} {problem}")
