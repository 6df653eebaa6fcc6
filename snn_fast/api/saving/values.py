"""Values as JSON. One that JSON lacks is an object with its kind under "$" and its content.

Decoding builds only the kinds that are listed here, so a file cannot make it run other code.
"""

import math
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, csr_matrix, issparse

from ...metrics.compiled import Pointer, is_compiled
from ...runtime.arrays import Array

KIND, CONTENT = "$", "content"
BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
POLARS_TYPES = (
    *(f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)),
    *("Float32", "Float64", "Boolean", "String", "Categorical", "Date", "Time"),
)


class Kind(NamedTuple):
    """`content` gives simpler values, from which `build` makes the value again."""

    includes: Callable[[Any], bool]
    content: Callable[[Any], Any]
    build: Callable[[Any], Any]


def _instance_of(*classes: Any) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, classes)


def _pandas_class(*names: str) -> Callable[[Any], bool]:
    return lambda value: "pandas" in sys.modules and type(value).__name__ in names


def _pandas() -> Any:
    return import_module("pandas")


def _column_content(column: Any) -> dict[str, Any]:
    """For a Series or an Index."""
    if isinstance(column.dtype, np.dtype):
        return {"values": column.to_numpy()}
    if column.dtype == "category":
        values = column.array
        categories = _column_content(values.categories)
        return {"codes": values.codes, "categories": categories, "ordered": values.ordered}
    return {"values": column.tolist(), "dtype": str(column.dtype)}


def _build_column(content: dict[str, Any]) -> Any:
    pandas = _pandas()
    if "codes" in content:
        categories = _build_column(content["categories"])
        return pandas.Categorical.from_codes(content["codes"], categories, content["ordered"])
    values = content["values"]
    return pandas.Index(values, content.get("dtype") or values.dtype, tupleize_cols=False)


def _index_content(index: Any) -> list[Any]:
    levels = map(index.get_level_values, range(index.nlevels))
    return [list(index.names), list(map(_column_content, levels))]


def _build_index(content: list[Any]) -> Any:
    names, levels = content[0], list(map(_build_column, content[1]))
    if len(levels) == 1:
        return _pandas().Index(levels[0], name=names[0], dtype=levels[0].dtype)
    return _pandas().MultiIndex.from_arrays(levels, names=names)


def _series_content(series: Any) -> list[Any]:
    return [_column_content(series), _index_content(series.index), series.name]


def _build_series(content: list[Any]) -> Any:
    values = _build_column(content[0])
    return _pandas().Series(values, _build_index(content[1]), values.dtype, content[2])


def _frame_content(frame: Any) -> list[Any]:
    columns = [_column_content(column) for _, column in frame.items()]
    return [columns, _index_content(frame.index), _index_content(frame.columns)]


def _build_frame(content: list[Any]) -> Any:
    columns = (
        _pandas().Series(values, dtype=values.dtype) for values in map(_build_column, content[0])
    )
    frame = _pandas().DataFrame(dict(enumerate(columns)))
    return frame.set_axis(_build_index(content[1])).set_axis(_build_index(content[2]), axis=1)


def _is_polars_frame(value: Any) -> bool:
    return type(value).__module__.startswith("polars.") and hasattr(value, "get_columns")


def _polars_content(frame: Any) -> list[Any]:
    return [
        [column.name, column.to_list(), str(column.dtype.base_type())]
        for column in frame.get_columns()
    ]


def _build_polars(content: list[Any]) -> Any:
    """Types that take parameters, such as a time zone, follow from the values."""
    polars = import_module("polars")
    plain = {name: getattr(polars, name) for name in POLARS_TYPES}
    return polars.DataFrame(
        [polars.Series(name, values, plain.get(dtype)) for name, values, dtype in content]
    )


def _sparse_content(matrix: Any) -> list[Any]:
    rows = matrix.tocsr()
    return [rows.data, rows.indices, rows.indptr, rows.shape, isinstance(rows, csr_array)]


def _build_sparse(content: list[Any]) -> Any:
    *arrays, shape, is_array = content
    matrix = (csr_array if is_array else csr_matrix)(tuple(arrays), shape=shape)
    matrix.check_format()
    return matrix


def _build_bit_generator(state: dict[str, Any]) -> Any:
    generator = {name: getattr(np.random, name) for name in BIT_GENERATORS}[
        state["bit_generator"]
    ]()
    generator.state = state
    return generator


# The first that includes a value is its kind.
KINDS = {
    "float": Kind(_instance_of(float), repr, float),
    "bytes": Kind(_instance_of(bytes), bytes.hex, bytes.fromhex),
    "tuple": Kind(_instance_of(tuple), list, tuple),
    "set": Kind(_instance_of(set), list, set),
    "frozenset": Kind(_instance_of(frozenset), list, frozenset),
    "range": Kind(_instance_of(range), lambda r: [r.start, r.stop, r.step], lambda c: range(*c)),
    "mapping": Kind(_instance_of(Mapping), lambda m: list(map(list, m.items())), dict),
    "text type": Kind(
        lambda v: v is str or v is bytes, lambda t: t is str, lambda c: str if c else bytes
    ),
    "path": Kind(_instance_of(os.PathLike), os.fspath, str),
    "scalar": Kind(_instance_of(np.generic), np.asarray, lambda array: array[()]),
    "objects": Kind(
        _instance_of(np.ndarray),
        lambda array: [array.ravel().tolist(), array.shape],
        lambda c: np.fromiter(c[0], object, len(c[0])).reshape(c[1]),
    ),
    "sparse": Kind(issparse, _sparse_content, _build_sparse),
    "DataFrame": Kind(lambda v: hasattr(v, "iloc") and v.ndim == 2, _frame_content, _build_frame),
    "Polars": Kind(_is_polars_frame, _polars_content, _build_polars),
    "Series": Kind(lambda v: hasattr(v, "iloc"), _series_content, _build_series),
    "Index": Kind(lambda v: hasattr(v, "get_level_values"), _index_content, _build_index),
    "NA": Kind(_pandas_class("NAType"), str, lambda _: _pandas().NA),
    "Timestamp": Kind(_pandas_class("Timestamp", "NaTType"), str, lambda c: _pandas().Timestamp(c)),
    "Period": Kind(
        _pandas_class("Period"), lambda p: [str(p), p.freqstr], lambda c: _pandas().Period(*c)
    ),
    "Interval": Kind(
        _pandas_class("Interval"),
        lambda span: [span.left, span.right, span.closed],
        lambda c: _pandas().Interval(*c),
    ),
    "datetime": Kind(_instance_of(datetime), datetime.isoformat, datetime.fromisoformat),
    "date": Kind(_instance_of(date), date.isoformat, date.fromisoformat),
    "time": Kind(_instance_of(time), time.isoformat, time.fromisoformat),
    "timedelta": Kind(
        _instance_of(timedelta),
        lambda span: [span.days, span.seconds, span.microseconds],
        lambda c: timedelta(*c),
    ),
    "decimal": Kind(_instance_of(Decimal), str, Decimal),
    "Generator": Kind(
        _instance_of(np.random.Generator),
        lambda generator: generator.bit_generator.state,
        lambda state: np.random.Generator(_build_bit_generator(state)),
    ),
    "RandomState": Kind(
        _instance_of(np.random.RandomState),
        lambda generator: generator.get_state(legacy=False),
        lambda state: np.random.RandomState(_build_bit_generator(state)),
    ),
}


def encode(value: Any, add: Callable[[Array], str]) -> Any:
    """`add` stores an array, and gives the name by which to refer to it."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufUS":
        value = value.item()
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, list):
        return [encode(element, add) for element in value]
    if isinstance(value, dict) and KIND not in value and all(type(key) is str for key in value):
        return {key: encode(element, add) for key, element in value.items()}
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return {KIND: "array", CONTENT: add(value)}
    if isinstance(value, Iterator):
        return {KIND: "iterator", CONTENT: [encode(element, add) for element in value]}
    for name, kind in KINDS.items():
        if kind.includes(value):
            return {KIND: name, CONTENT: encode(kind.content(value), add)}
    if is_compiled(value) or isinstance(value, Pointer):
        raise ValueError(
            "a compiled metric is an address in this process, so no file can hold it; to keep the"
            " result, store labels_ or a neighbor_table"
        )
    what = "a function" if callable(value) else f"an object of type {type(value).__name__}"
    raise ValueError(
        f"save writes only arrays and JSON, so it cannot hold {what}; use pickle, and"
        " snn_fast.load(path, allow_pickle=True)"
    )


def decode(value: Any, read: Callable[[str], Array]) -> Any:
    if isinstance(value, list):
        return [decode(element, read) for element in value]
    if not isinstance(value, dict):
        return value
    if KIND not in value:
        return {key: decode(element, read) for key, element in value.items()}
    if value[KIND] == "array":
        return read(value[CONTENT])
    if value[KIND] == "iterator":
        return (decode(element, read) for element in value[CONTENT])
    return KINDS[value[KIND]].build(decode(value[CONTENT], read))
