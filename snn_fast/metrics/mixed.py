"""Tables of categories (Hamming) and of mixed columns (Gower).

Both are a weighted mean over columns of min(1, scale * |difference|), on cells that are
float64 keys. A categorical column has the largest scale there is.
"""

from collections.abc import Callable, Iterable, Mapping
from numbers import Number
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse

from ..runtime.arrays import Array
from ..runtime.threads import ranges
from .base import Metric, Prepared, Space
from .items import Items
from .validation import check_two_dimensions, is_table, refuse_rows, suggestion
from .value_codes import (
    MISSING,
    as_microseconds,
    category_key,
    is_missing,
    keys_of,
    microseconds,
    numbered,
)
from .vectors import LARGEST_VALUE, VectorSpace

FARTHEST_NUMBER = -(2.0**700)  # the keys of text and of missing cells lie below this
BLOCK_CELLS = 1 << 17


def columns_of(chunk: Any, metric: str) -> list[Any]:
    if hasattr(chunk, "iloc") and is_table(chunk):
        check_two_dimensions(chunk.shape)
        return [column for _, column in chunk.items()]
    if is_table(chunk):
        return [chunk[name] for name in chunk.columns]
    if np.ma.isMaskedArray(chunk):
        chunk = np.where(np.ma.getmaskarray(chunk), np.array(None), chunk.data.astype(object))
    array = np.asarray(chunk, object if isinstance(chunk, list) else None)
    if array.dtype.names:
        return [array[name] for name in array.dtype.names]
    if issparse(chunk) or (array.ndim != 2 and array.dtype.kind not in "biuf"):
        raise ValueError(f"metric={metric!r} needs a table of equal rows; {suggestion(chunk)}")
    check_two_dimensions(array.shape)
    return list(array.T)


def is_declared_categorical(column: Any) -> bool:
    return str(column.dtype).lower().startswith(("categor", "bool", "enum"))


def cells_of(column: Any) -> Array:
    """A column's keys. Times count as numbers: microseconds."""
    if getattr(column.dtype, "tz", None) is not None:
        column = column.dt.tz_convert(None)
    if hasattr(column, "factorize") and (
        column.dtype == object or not isinstance(column.dtype, np.dtype)
    ):
        codes, distinct = column.array.factorize()
        return np.append(cells_of(np.asarray(distinct)), MISSING)[codes]
    array = np.asarray(column)
    if array.dtype.kind == "f" and str(column.dtype).startswith(("Int", "UInt")):
        array = np.array(column.to_list(), object)  # Polars made floats of them, for a null's sake
    if array.dtype.kind in "mM":
        array = microseconds(array)
    if array.dtype.kind in "biuf":
        cells = array.astype(np.float64)
        exact = 2.0**53 if array.dtype.kind in "iu" else -FARTHEST_NUMBER
        if not (np.abs(cells) >= exact).any():
            return np.where(np.isnan(cells), MISSING, cells)
    return keys_of(array.tolist(), category_key, np.float64)


def measurements_of(column: Any) -> Array | None:
    """A column's numbers, or None if it holds anything else."""
    kind = getattr(column.dtype, "kind", None) or np.asarray(column).dtype.kind
    if kind in "mM":
        return cells_of(column)
    if kind not in "iufO":
        return None
    array = np.asarray(column)
    if array.dtype.kind == "O":
        if isinstance(array[0], str):
            return None
        distinct = dict.fromkeys(values := array.tolist(), np.nan)
        for value in distinct:
            if (time := as_microseconds(value)) is not None:
                distinct[value] = time
            elif isinstance(value, Number) and not isinstance(value, bool | complex):
                distinct[value] = float(value)  # type: ignore[arg-type]
            elif not is_missing(value):
                return None
        array = np.fromiter(map(distinct.__getitem__, values), np.float64, len(values))
    numbers = array.astype(np.float64)
    return np.where(np.isnan(numbers), MISSING, numbers)


class Hamming(Metric):
    name = "hamming"
    parameters = ("weights",)

    def __init__(self, weights: Any = None) -> None:
        self.given_weights = weights

    def columns(self, chunk: Any, first_row: int) -> list[Any]:
        columns = columns_of(chunk, self.name)
        is_first = self.n_columns is None
        self.check_columns(chunk, len(columns), first_row)
        if is_first:
            self.weights = self.weights_for(self.names or list(range(len(columns))))
            self.lows, self.highs = np.full((2, len(columns)), [[np.inf], [-np.inf]])
            self.numeric = np.zeros(len(columns), bool)
        return columns

    def weights_for(self, names: list[Any]) -> Array:
        given = self.given_weights
        if isinstance(given, Mapping):
            if unknown := [name for name in given if name not in names]:
                raise ValueError(f"weights names columns that the data do not have: {unknown}")
            given = [given.get(name, 1.0) for name in names]
        weights = np.ones(len(names)) if given is None else np.array(given, np.float64)
        if weights.shape != (len(names),) or not (weights.min() >= 0 < weights.sum() < np.inf):
            raise ValueError(
                f"weights must be {len(names)} numbers, one for each column, none negative and"
                f" not all zero; got {given!r}"
            )
        return weights

    def title(self, number: int) -> str:
        return f"column {self.names[number] if self.names else number!r}"

    def read(self, convert: Callable[[Any], Array | None], columns: list[Any], number: int) -> Any:
        try:
            return convert(columns[number])
        except (TypeError, ValueError, NotImplementedError) as error:
            problem = f"cannot compare the values of {self.title(number)}; leave it out"
            raise ValueError(f"{problem} ({error})") from None

    def encode(self, chunk: Any, first_row: int) -> Items:
        columns = self.columns(chunk, first_row)
        # A column with no weight is left out, so that it does not tell equal rows apart.
        kept = np.flatnonzero(self.weights).tolist()
        cells = np.empty((len(kept), len(columns[0])))
        for out, number in zip(cells, kept, strict=True):
            found = self.read(
                measurements_of if self.numeric[number] else cells_of, columns, number
            )
            if found is None:
                raise ValueError(f"{self.title(number)} was numeric when fitted, and now is not")
            if self.numeric[number]:
                too_large = (np.abs(found) > LARGEST_VALUE) & (found != MISSING)
                refuse_rows(
                    too_large, first_row, f"has a value beyond {LARGEST_VALUE:g} or infinite"
                )
            out[:] = found
        return Items(np.ascontiguousarray(cells.T))

    def space(self, items: Items, alike_everywhere: bool = False) -> Space:
        kept = self.weights > 0
        spans = np.where(self.numeric & (self.highs > self.lows), self.highs - self.lows, 0)
        return TableSpace(items.values, self.lows[kept], spans[kept], self.weights[kept])


class Gower(Hamming):
    name = "gower"
    learns = True
    parameters = ("weights", "categorical")  # type: ignore[assignment]

    def __init__(self, weights: Any = None, categorical: Iterable[Any] = ()) -> None:
        super().__init__(weights)
        self.categorical = [categorical] if isinstance(categorical, str) else list(categorical)

    def learn(self, chunks: Callable[[], Iterable[Any]]) -> None:
        """A column is numeric if every cell in it is a number, a time or missing."""
        first_row = 0
        for chunk in chunks():
            columns = self.columns(chunk, first_row)
            if not first_row:
                names = self.names or list(range(len(columns)))
                if unknown := [name for name in self.categorical if name not in names]:
                    raise ValueError(f"categorical names columns that the data lack: {unknown}")
                self.numeric[:] = [name not in self.categorical for name in names]
            for number in np.flatnonzero(self.numeric).tolist():
                is_coded = is_declared_categorical(columns[number])
                found = None if is_coded else self.read(measurements_of, columns, number)
                self.numeric[number] = found is not None
                if found is not None:
                    present = found[(found != MISSING) & np.isfinite(found)]
                    self.lows[number] = present.min(initial=self.lows[number])
                    self.highs[number] = present.max(initial=self.highs[number])
            first_row += len(columns[0])


class TableSpace(VectorSpace):
    """A sketch has numbers as shares of their range, and categories numbered."""

    def __init__(self, cells: Array, lows: Array, spans: Array, weights: Array) -> None:
        self.kind, self.zoom, self.single, self.axes = "mixed", 1.0, True, None
        self.weights, self.unit = weights, float(weights.sum())
        self.numeric = spans > 1e-300
        self.lows = lows[self.numeric]
        self.scales = np.divide(1, spans, out=np.full(len(spans), 2.0**1023), where=self.numeric)
        size = BLOCK_CELLS // cells.shape[1] + 1
        blocks = (cells[a:b, ~self.numeric] for a, b in ranges(len(cells), size))
        self.vocabulary = np.unique(np.concatenate([[MISSING], *map(np.unique, blocks)]))

    def finer(self, prepared: Prepared, vantages: Array, rims: Array) -> Self | None:
        return None

    def _sketch(self, values: Array, sketches: Array, slack: Array, start: int, stop: int) -> None:
        assert self.scales is not None
        cells, sketches, slack[start:stop] = values[start:stop], sketches[start:stop], 2.0**-21
        sketches[:, ~self.numeric] = numbered(self.vocabulary, cells[:, ~self.numeric])
        if len(self.lows):
            numbers = cells[:, self.numeric]
            with np.errstate(over="ignore"):
                shares = ((numbers - self.lows) * self.scales[self.numeric]).clip(-1, 2)
            sketches[:, self.numeric] = np.where(numbers == MISSING, 4, shares)

    def is_tight(self, points: Prepared) -> bool:
        return len(self.vocabulary) < 2**24  # beyond which float32 gives two the same number
