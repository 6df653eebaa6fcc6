"""Checks of parameters, with errors that say what to change."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state


def whole_number(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be an integer of at least {least}, not {value!r}")
    return int(value)


def whole_number_or_auto(name: str, value: Any, least: int) -> int | None:
    """None stands for "auto"."""
    if isinstance(value, str):
        one_of(name, value, ["auto"])
        return None
    return whole_number(name, value, least)


def number(name: str, value: Any, most: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= most:
        span = "at least 0" if most == math.inf else f"between 0 and {most:g}"
        raise ValueError(f"{name} must be a number {span}, not {value!r}")
    return float(value)


def one_of(name: str, value: Any, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}")
    return value


def master_seed(random_state: Any) -> int:
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**32))
    if isinstance(random_state, int) and 0 <= random_state < 2**32:
        return random_state
    return int(check_random_state(random_state).randint(2**32, dtype=np.uint32))


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}")
    return bool(value)


def sample_weights(sample_weight: Any) -> NDArray[np.float64] | None:
    if sample_weight is None:
        return None
    weights = np.require(np.asarray(sample_weight), np.float64, ["C", "A"])
    if weights.ndim != 1 or not len(weights):
        raise ValueError(
            f"sample_weight must have one value for each row; got shape {weights.shape}"
        )
    if not 0 <= weights.min() <= weights.max() < np.inf:
        raise ValueError("sample_weight must be finite and not negative")
    if not weights.max():
        raise ValueError("sample_weight must have at least one weight that is not zero")
    return weights
