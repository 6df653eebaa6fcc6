"""Fixed 64-bit codes for the values of categories and the elements of sets.

A code depends on the value alone, so chunks that are encoded apart still agree.
"""

import math
from collections.abc import Callable, Set
from datetime import UTC, date, datetime, time, timedelta
from hashlib import blake2b
from numbers import Complex, Number
from typing import Any

import numpy as np

from ..runtime.arrays import Array


def is_missing(value: Any) -> bool:
    """None, NaN, NaT and pandas' NA, whose comparisons are not booleans."""
    same = value == value
    return value is None or not (same is True or same is np.True_)


def as_float(value: Any) -> float | None:
    """The float that equals this value, if there is one."""
    if isinstance(value, np.generic) and value.dtype.kind in "biuf":
        value = value.item()
    if not isinstance(value, Number) or isinstance(value, np.timedelta64):
        return None
    real: Any = value.real if isinstance(value, Complex) else value
    return float(real) if abs(real) < 2**1023 and float(real) == value else None


def as_microseconds(value: Any) -> float | None:
    """A span of time, or a moment's distance from 1970 in UTC. None for any other value."""
    if hasattr(type(value), "to_timestamp") and not is_missing(value):  # pandas' Period
        value = value.to_timestamp()
    if isinstance(value, datetime) and value.tzinfo is not None:
        value = value.astimezone(UTC).replace(tzinfo=None)
    if isinstance(value, date | timedelta) and not is_missing(value):
        exact = value.to_numpy() if hasattr(value, "to_numpy") else value  # with its nanoseconds
        value = np.datetime64(exact) if isinstance(value, date) else np.timedelta64(exact)
    is_time = isinstance(value, np.datetime64 | np.timedelta64)
    return float(microseconds(np.asarray(value))) if is_time else None


def since_midnight(value: time) -> float:
    """A time of day in microseconds, in UTC if it has a zone."""
    clock = datetime.combine(date.min, value.replace(tzinfo=None)) - datetime.min
    in_utc = (clock - (value.utcoffset() or timedelta())) % timedelta(days=1)
    return in_utc / timedelta(microseconds=1)


def microseconds(times: Array) -> Array:
    return (times - np.zeros((), times.dtype)) / np.timedelta64(1, "us")


def spell(value: Any) -> str:
    """Text that is the same for equal values."""
    if isinstance(value, str):
        return "s" + value
    if isinstance(value, tuple):
        return "t" + repr([spell(part) for part in value])
    if isinstance(value, Set):
        return "f" + repr(sorted(map(spell, value)))
    if isinstance(value, np.generic):
        value = value.item()
    number = as_float(value)
    return "r" + repr(value if number is None else number + 0.0)


def digest(value: Any) -> int:
    text = spell(value).encode("utf-8", "surrogatepass")
    return int.from_bytes(blake2b(text, digest_size=8).digest(), "little")


def element_code(value: Any) -> int:
    """A small natural number is its own code, as a sparse matrix's column would be."""
    number = None if isinstance(value, str) else as_float(value)
    if number is not None and number.is_integer() and 0 <= number < 2**53:
        return int(number)
    return digest(value) | 1 << 63


MISSING = -np.finfo(np.float64).max / 2  # finite, so that missing cells compare equal


def category_code(value: Any) -> float:
    """A number or a time is its own code. Other values get one of 2**60 floats below -2**700."""
    if not isinstance(value, str):
        if is_missing(value):
            return MISSING
        if (number := as_float(value)) is not None and abs(number) < 2.0**700:
            return number
        if (number := as_microseconds(value)) is not None:
            return number
    bits = digest(value)
    return -math.ldexp(2**52 + bits % 2**52, 700 + (bits >> 56))


def codes_of(values: list[Any], code_of: Callable[[Any], Any], dtype: type) -> Array:
    """Python runs once for each distinct value, and not for each row."""
    try:
        codes = {value: code_of(value) for value in dict.fromkeys(values)}
    except TypeError as error:
        raise ValueError(f"categories and set elements must be hashable: {error}") from None
    present = [found for found in codes.values() if found != MISSING]
    if len(set(present)) < len(present):
        raise ValueError("some unequal values have the same repr; convert them to strings first")
    return np.fromiter(map(codes.__getitem__, values), dtype, len(values))


def numbered(vocabulary: Array, codes: Array) -> Array:
    """Each code's place in a sorted vocabulary, counted from 1, or 0 if it is not there."""
    places = np.searchsorted(vocabulary, codes, "right")
    places *= vocabulary.take(places - 1) == codes
    return places
