"""A table's columns: finding them by name, and reading one that holds a vector in each cell."""

import re
from collections import Counter
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from ..runtime.arrays import Array

LATITUDE = re.compile(r"(decimal)?lat(itude)?s?")
LONGITUDE = re.compile(r"(decimal)?(lon|lng|long|longitude)s?")
WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")  # of snake_case, camelCase or plain text
MOST_QUOTED = 10  # columns in a message


def is_table(chunk: Any) -> bool:
    return hasattr(chunk, "columns")


def column_names(chunk: Any) -> list[Any] | None:
    """Those of a table or a structured array. Other rows have none."""
    if isinstance(chunk, np.ndarray):
        fields = chunk.dtype.names
        return list(fields) if fields else None
    return list(chunk.columns) if is_table(chunk) else None


def are_numbered(columns: list[Any]) -> bool:
    """Whether these are only the numbers that pandas gives to columns without names."""
    return columns == list(range(len(columns)))


def quoted(columns: Sequence[Any]) -> str:
    shown = ", ".join(map(repr, columns[:MOST_QUOTED]))
    n_more = len(columns) - MOST_QUOTED
    return f"{shown} and {n_more:,} more" if n_more > 0 else shown


def select(chunk: Any, columns: list[Any], wanted: list[Any]) -> Any:
    """The `wanted` columns, in that order, of a chunk that has these `columns`."""
    if columns == wanted:
        return chunk
    counts = Counter(columns)
    if missing := [column for column in wanted if not counts[column]]:
        raise ValueError(
            f"these rows lack columns that were fitted: {quoted(missing)}. They have"
            f" {quoted(columns)}"
        )
    fitted_counts = Counter(wanted)
    if repeated := [
        column for column in fitted_counts if counts[column] * fitted_counts[column] > 1
    ]:
        raise ValueError(f"several columns are named {quoted(repeated)}; give each its own name")
    return chunk.loc[:, wanted] if hasattr(chunk, "loc") else chunk[wanted]


def positions_of(given: Sequence[Any], columns: list[Any], parameter: str) -> list[int]:
    """Where some columns are. A whole number that is no column's name is a position."""
    positions, unknown = [], []
    for wanted in given:
        if wanted in columns:
            positions += [place for place, column in enumerate(columns) if column == wanted]
        elif isinstance(wanted, Integral) and -len(columns) <= int(wanted) < len(columns):
            positions.append(int(wanted) % len(columns))
        else:
            unknown.append(wanted)
    if unknown:
        raise ValueError(f"{parameter} names columns that the data lack: {unknown}")
    return positions


def in_order_of(columns: list[Any], values: Any) -> Any:
    """A value for each column. A pandas Series whose index has their names is read by it."""
    if hasattr(values, "iloc") and values.index.is_unique and set(values.index) == set(columns):
        return values.loc[columns]
    return values


def _named_as(pattern: re.Pattern[str], columns: list[Any]) -> list[Any]:
    """The columns with just this name or, failing that, with it as a word in their names."""
    exact = [column for column in columns if pattern.fullmatch(str(column).strip().lower())]
    return exact or [
        column
        for column in columns
        if any(pattern.fullmatch(word.lower()) for word in WORD.findall(str(column)))
    ]


def latitude_and_longitude(columns: list[Any]) -> list[Any] | None:
    """Those two columns, if the names tell. Of only two columns, one name is enough."""
    latitudes, longitudes = _named_as(LATITUDE, columns), _named_as(LONGITUDE, columns)
    if len(columns) == 2:
        latitudes = latitudes or [column for column in columns if column not in longitudes]
        longitudes = longitudes or [column for column in columns if column not in latitudes]
    if len(latitudes) == len(longitudes) == 1 and latitudes != longitudes:
        return latitudes + longitudes
    return None


def vector_length(chunk: Any) -> int | None:
    """That of the first cell, if the chunk is a lone column with a vector in each cell."""
    shape = getattr(chunk, "shape", None)
    if shape is None or shape[1:] not in ((), (1,)) or not shape[0] or hasattr(chunk, "nnz"):
        return None
    if getattr(getattr(chunk, "dtype", None), "kind", "O") != "O":
        return None
    head = np.asarray(chunk.iloc[:1] if hasattr(chunk, "iloc") else chunk[:1])
    if head.size > 1:  # Polars has made a matrix of it already
        return head.size
    first = head.flat[0]
    # In a table, a tuple is one value of a category.
    kinds = (list, tuple) if len(shape) == 1 else (list,)
    is_vector = isinstance(first, kinds) or (isinstance(first, np.ndarray) and first.ndim == 1)
    return len(first) if is_vector else None


def vectors_in(column: Any, first_row: int) -> Array | list[Any]:
    """The rows that a column of vectors stands for."""
    cells = np.asarray(column)
    if cells.size > len(cells) or cells.dtype != object:
        return cells.reshape(len(cells), -1)
    vectors = cells.ravel().tolist()
    check_vectors(vectors, first_row)
    return vectors


def check_vectors(vectors: list[Any], first_row: int) -> None:
    for row, vector in enumerate(vectors, first_row):
        if not isinstance(vector, list | tuple) and not np.ndim(vector):
            raise ValueError(f"row {row} is {vector!r:.40}, not a vector; drop or fill such rows")
        if len(vector) != len(vectors[0]):
            raise ValueError(
                f"row {row} has {len(vector)} values, and row {first_row} has {len(vectors[0])};"
                " the vectors must all be of one length"
            )
