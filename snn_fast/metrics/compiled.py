"""Arrays of one shape, under a compiled function that the user supplies."""

import ctypes
import math
import re
from contextlib import suppress
from typing import Any, NoReturn, Self

import numpy as np
from scipy import LowLevelCallable
from scipy.sparse import issparse

from .. import _core
from ..runtime.arrays import Array
from .functions import UserMetric
from .items import Items
from .validation import check_size, refuse_rows

ACCEPTED = """\
    double (double *a, double *b)
    double (double *a, double *b, intptr_t size)
    double (double *a, double *b, intptr_t *shape, intptr_t ndim)
Each may end with `void *user_data`. The result, or both a and b, may be float, and size and ndim\
 may be any integer of 32 or 64 bits"""

DTYPES = {"double *": np.float64, "float *": np.float32}
WIDE = (
    r"(unsigned |u)?(long|long ?long|long int|int64_t|intptr_t)|(py_)?s?size_t|npy_u?intp|ptrdiff_t"
)
INTEGER = rf"{WIDE}|(unsigned |u)?int(32_t)?|unsigned"
# The arguments that may follow the two items, by the kernel's names for them.
ARGUMENTS = {"size": INTEGER, "shape": rf"({WIDE}) \*", "ndim": INTEGER, "user_data": r"void \*"}
FORMS = [
    (*extent, *last) for extent in ([], ["size"], ["shape", "ndim"]) for last in ([], ["user_data"])
]


def is_compiled(function: Any) -> bool:
    """Whether this is a LowLevelCallable, a ctypes function, or a Numba cfunc, which holds one."""
    kinds = (LowLevelCallable, ctypes._CFuncPtr)  # type: ignore[attr-defined]
    return isinstance(getattr(function, "ctypes", function), kinds)


def parse_signature(signature: str) -> tuple[bool, type, tuple[str, ...]]:
    """Whether the result is a float, the items' dtype, and the arguments that follow them."""
    plain = re.sub(r"\bconst\b", "", signature.lower()).replace("*", " *")
    result, *types = (" ".join(part.split()) for part in re.split(r"[(,]", plain.rstrip(" )")))
    if result in ("double", "float") and types[:2] in ([name, name] for name in DTYPES):
        for extras in FORMS:
            patterns = [ARGUMENTS[name] for name in extras]
            if len(patterns) == len(types[2:]) and all(map(re.fullmatch, patterns, types[2:])):
                return result == "float", DTYPES[types[0]], extras
    raise ValueError(
        f"the compiled metric's signature is {signature!r}, and must be one of\n{ACCEPTED}"
    )


class Pointer:
    """A function's address in this process, and how to call it."""

    def __init__(self, function: Any) -> None:
        if not isinstance(function, LowLevelCallable):
            held = getattr(function, "ctypes", function)
            if held.argtypes is None or held.restype is None:
                raise ValueError(f"a ctypes metric needs argtypes and a restype, for\n{ACCEPTED}")
            function = LowLevelCallable(held)
        self.returns_float, self.dtype, self.extras = parse_signature(function.signature)
        self.capsule = tuple.__getitem__(function, 0)  # where SciPy's own C code finds it

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a compiled metric is an address in this process, so it cannot be pickled or sent to"
            " Dask workers. Leave out `client`, as it runs on every thread here; to keep the"
            " result, store labels_ or a neighbor_table; or pass a Python function instead"
        )


class Compiled(UserMetric):
    """Items are flat rows, in the dtype to which the function takes pointers."""

    properties = UserMetric.properties._replace(needs_gil=False)
    shape: tuple[int, ...] | None = None  # of an item, fixed by the first rows

    def __init__(self, function: Any, keywords: dict[str, Any]) -> None:
        if keywords:
            raise ValueError(
                "a compiled metric takes no metric_params; give it settings as the user_data of a"
                " scipy.LowLevelCallable"
            )
        self.pointer = Pointer(function)
        self.function = function  # which keeps the code and its user data alive

    def encode(self, chunk: Any, first_row: int) -> Items:
        array = numeric_items(chunk, first_row)
        shape, size = array.shape[1:], math.prod(array.shape[1:])
        if not size:
            raise ValueError(f"the items have shape {shape}, and so hold no numbers")
        check_size(size)
        if self.shape is None:
            self.shape = shape
        if shape != self.shape:
            raise ValueError(
                f"the items from row {first_row} on have shape {shape}, but had shape"
                f" {self.shape} when first read"
            )
        self.check_columns(chunk, size, first_row)
        with np.errstate(over="ignore"):
            values = np.require(array, self.pointer.dtype, ["C", "A"]).reshape(len(array), size)
        if not _core.all_within(values, np.finfo(values.dtype).max):
            problem = f"has a value that is missing, infinite or too large for {values.dtype}"
            refuse_rows(~np.isfinite(values), first_row, problem)
        return Items(values)

    def measure_to(self, points: Array, paths: Array | None) -> _core.Measure:
        pointer = self.pointer
        shape = points.shape[1:] if self.shape is None else self.shape
        return _core.CompiledFunction(
            pointer.capsule,
            pointer.returns_float,
            pointer.extras,
            shape,
            points,
            paths,
            self.margin,
        )


def numeric_items(chunk: Any, first_row: int) -> Array:
    """An array of real numbers, with an item along its first axis. What is masked becomes NaN."""
    if issparse(chunk):
        raise ValueError("a compiled metric needs dense items; make them dense with .toarray()")
    with suppress(TypeError, ValueError):
        array = np.ma.asarray(chunk) if np.ma.isMaskedArray(chunk) else np.asarray(chunk)
        if array.dtype == object:
            array = np.array(array.tolist())
        if array.dtype.kind in "biuf":
            return (
                np.ma.filled(array.astype(float), np.nan) if np.ma.isMaskedArray(array) else array
            )
    raise ValueError(
        f"a compiled metric needs arrays of real numbers, all of one shape, and the items from row"
        f" {first_row} on are not. Pad them to one shape, or pass a Python function as the metric"
    )
