"""Tables of categories (Hamming) and of mixed columns (Gower).

Both are a weighted mean over columns of min(1, scale * |difference|), on cells that are
float64 codes. A categorical column has the largest scale there is.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from datetime import time
from numbers import Number
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse

from ..runtime.arrays import Array
from ..runtime.threads import ranges
from .base import Metric, Prepared, Space
from .columns import in_order_of, is_table, positions_of, vector_length, vectors_in
from .items import Items
from .packed_bits import LowBitFirst, look_like_bits
from .ranges import Extremes
from .validation import check_two_dimensions, refuse_rows, suggestion
from .value_codes import (
    MISSING,
    as_microseconds,
    category_code,
    codes_of,
    is_missing,
    microseconds,
    numbered,
    since_midnight,
)
from .vectors import LARGEST_VALUE, VectorSpace

FARTHEST_NUMBER = -(2.0**700)  # the codes of text and of missing cells lie below this
BLOCK_CELLS = 1 << 17
CATEGORY_SCALE = 2.0**1023  # under which any difference is a whole mismatch
SKETCH_SLACK = 2.0**-21
MISSING_SKETCH = 4  # more than 1 away from any number's sketch, which is clipped to -1..2


def columns_of(chunk: Any, metric: str, first_row: int) -> list[Any]:
    if vector_length(chunk) is not None:
        chunk = vectors_in(chunk, first_row)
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
    """A column's codes. Times count as numbers: microseconds."""
    if getattr(column.dtype, "tz", None) is not None:
        column = column.dt.tz_convert(None)
    if hasattr(column, "factorize") and (
        column.dtype == object or not isinstance(column.dtype, np.dtype)
    ):
        places, distinct = column.array.factorize()
        return np.append(cells_of(np.asarray(distinct)), MISSING)[places]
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
    return codes_of(array.tolist(), category_code, np.float64)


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
        values = array.tolist()
        distinct = dict.fromkeys(values, np.nan)
        for value in distinct:
            if isinstance(value, time):
                distinct[value] = since_midnight(value)
            elif (moment := as_microseconds(value)) is not None:
                distinct[value] = moment
            elif isinstance(value, Number) and not isinstance(value, bool | complex):
                distinct[value] = float(value)  # type: ignore[arg-type]
            elif not is_missing(value):
                return None
        array = np.fromiter(map(distinct.__getitem__, values), np.float64, len(values))
    numbers = array.astype(np.float64)
    return np.where(np.isnan(numbers), MISSING, numbers)


class Hamming(Metric):
    name = "hamming"
    takes_missing = True
    parameters: tuple[str, ...] = ("weights",)

    def __init__(self, weights: Any = None) -> None:
        self.given_weights = weights

    def columns(self, chunk: Any, first_row: int) -> list[Any]:
        columns = columns_of(chunk, self.name, first_row)
        is_first = self.n_columns is None
        self.check_columns(chunk, len(columns), first_row)
        if is_first:
            self.check_form(chunk)
            self.weights = self.weights_for(self.labels())
            self.given_weights = self.weights  # plain data, whatever was given
            self.lows = np.full(len(columns), np.inf)
            self.highs = np.full(len(columns), -np.inf)
            self.numeric = np.zeros(len(columns), bool)
        return columns

    def check_form(self, chunk: Any) -> None:
        """Packed bits would be compared a byte at a time, as if each byte were a category."""
        rows = chunk if vector_length(chunk) is None else vectors_in(chunk, 0)
        first = rows[0] if isinstance(rows, list | np.ndarray) else None
        if getattr(first, "dtype", None) != np.uint8:
            return
        if isinstance(chunk, LowBitFirst) or look_like_bits(np.asarray(rows)):
            raise ValueError(
                "these uint8 rows look like packed bits, and metric='hamming' would take each byte"
                " for a category. For bits, pass np.unpackbits(X, axis=1) or use"
                " metric='tanimoto'; for categories, pass X.astype('int16')"
            )

    def labels(self) -> list[Any]:
        """Each column's name, or else its position. A column of vectors names none of them."""
        if self.names and len(self.names) == self.n_columns:
            return self.names
        return list(range(self.n_columns or 0))

    def weights_for(self, columns: list[Any]) -> Array:
        given = self.given_weights
        weights = np.ones(len(columns))
        if isinstance(given, Mapping):
            for column, weight in given.items():
                weights[positions_of([column], columns, "weights")] = weight
        elif given is not None:
            weights = np.array(in_order_of(columns, given), np.float64)
        if weights.shape != (len(columns),) or not (weights.min() >= 0 < weights.sum() < np.inf):
            raise ValueError(
                f"weights must be {len(columns)} numbers, one for each column, none negative and"
                f" not all zero; got {given!r}"
            )
        return weights

    def title(self, number: int) -> str:
        return f"column {self.labels()[number]!r}"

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
            convert = measurements_of if self.numeric[number] else cells_of
            found = self.read(convert, columns, number)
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
    parameters = ("weights", "categorical")

    def __init__(self, weights: Any = None, categorical: Any = ()) -> None:
        super().__init__(weights)
        self.categorical = categorical

    def check_form(self, chunk: Any) -> None:
        """Bytes are numbers here."""

    def categorical_mask(self) -> Array:
        """`categorical` is a column, some columns by name or position, or a mask over them all."""
        columns = self.labels()
        given = () if self.categorical is None else self.categorical
        if isinstance(given, str) or not isinstance(given, Iterable):
            given = [given]
        listed = list(given)
        if listed and all(isinstance(entry, bool | np.bool_) for entry in listed):
            if len(listed) != len(columns):
                raise ValueError(
                    f"categorical is a mask of {len(listed)} values, for {len(columns)} columns"
                )
            return np.array(in_order_of(columns, given if hasattr(given, "iloc") else listed), bool)
        mask = np.zeros(len(columns), bool)
        mask[positions_of(listed, columns, "categorical")] = True
        return mask

    def learn(self, chunks: Callable[[], Iterable[Any]]) -> None:
        """A column is numeric if every cell in it is a number, a time or missing.

        Its range leaves out wild cells, which would otherwise flatten the column.
        """
        first_row = 0
        extremes: defaultdict[int, Extremes] = defaultdict(Extremes)
        for chunk in chunks():
            columns = self.columns(chunk, first_row)
            if not first_row:
                self.categorical = self.categorical_mask()  # plain data, whatever was given
                self.numeric[:] = ~self.categorical
            for number in np.flatnonzero(self.numeric).tolist():
                is_coded = is_declared_categorical(columns[number])
                found = None if is_coded else self.read(measurements_of, columns, number)
                self.numeric[number] = found is not None
                if found is not None:
                    extremes[number].add(found[(found != MISSING) & np.isfinite(found)])
            first_row += len(columns[0])
        for number, seen in extremes.items():
            self.lows[number], self.highs[number] = seen.tame()


class TableSpace(VectorSpace):
    """A sketch has numbers as fractions of their range, and categories numbered."""

    def __init__(self, cells: Array, lows: Array, spans: Array, weights: Array) -> None:
        self.kind = "mixed"
        self.zoom = 1.0
        self.single = True
        self.axes = None
        self.weights = weights
        self.unit = float(weights.sum())
        self.numeric = spans > 1e-300
        self.lows = lows[self.numeric]
        self.scales = np.divide(
            1, spans, out=np.full(len(spans), CATEGORY_SCALE), where=self.numeric
        )
        size = BLOCK_CELLS // cells.shape[1] + 1
        blocks = (cells[a:b, ~self.numeric] for a, b in ranges(len(cells), size))
        self.vocabulary = np.unique(np.concatenate([[MISSING], *map(np.unique, blocks)]))

    def finer(self, prepared: Prepared, vantages: Array, rims: Array) -> Self | None:
        return None

    def _sketch(self, values: Array, sketches: Array, slack: Array, start: int, stop: int) -> None:
        assert self.scales is not None
        cells = values[start:stop]
        sketches = sketches[start:stop]
        slack[start:stop] = SKETCH_SLACK
        sketches[:, ~self.numeric] = numbered(self.vocabulary, cells[:, ~self.numeric])
        if len(self.lows):
            numbers = cells[:, self.numeric]
            with np.errstate(over="ignore"):
                fractions = ((numbers - self.lows) * self.scales[self.numeric]).clip(-1, 2)
            sketches[:, self.numeric] = np.where(numbers == MISSING, MISSING_SKETCH, fractions)

    def is_tight(self, points: Prepared) -> bool:
        return len(self.vocabulary) < 2**24  # beyond which float32 gives two the same number
