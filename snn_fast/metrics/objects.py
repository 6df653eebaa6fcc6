"""Any objects, under a Python function that the user supplies."""

import copy
import math
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import issparse

from .. import _core
from ..runtime.arrays import Array
from ..runtime.threads import Workers
from .functions import UserMetric
from .items import Items
from .validation import is_table


def identity(item: Any, position: int) -> Any:
    """What makes two items repeats: equal content for arrays, equality for what is hashable."""
    if isinstance(item, np.ndarray):
        item = (np.ndarray, item.shape, *item.ravel().tolist())
    try:
        hash(item)
    except TypeError:
        return (identity, position)
    return item


def deep_size(item: Any, depth: int = 2) -> int:
    """Roughly the memory that an object holds."""
    if isinstance(item, np.ndarray):
        return item.nbytes + 128
    parts = item.values() if isinstance(item, dict) else getattr(item, "__dict__", {}).values()
    if isinstance(item, list | tuple | set | frozenset):
        parts = item
    return sys.getsizeof(item) + sum(deep_size(part, depth - 1) for part in parts if depth)


def own_copy(item: Any) -> Any:
    """An object that cannot be copied, such as a handle to something else, stays as it is."""
    try:
        return copy.deepcopy(item)
    except (TypeError, copy.Error):
        return item


class Function(UserMetric):
    scatters_alike = False  # Python's own hashes differ between processes

    def __init__(self, function: Callable[..., float], keywords: dict[str, Any]) -> None:
        self.function = partial(function, **keywords) if keywords else function

    def detach(self, items: Items) -> Items:
        return Items(np.fromiter(map(own_copy, items.values), object, len(items)))

    def encode(self, chunk: Any, first_row: int) -> Items:
        if issparse(chunk):
            chunk = [chunk[row : row + 1] for row in range(chunk.shape[0])]
        elif is_table(chunk) or isinstance(chunk, np.ndarray):
            self.check_columns(chunk, math.prod(chunk.shape[1:]), first_row)
            chunk = np.array(chunk)  # a copy, which outlives a mapped file
        return Items(np.fromiter(chunk, object, len(chunk)))

    def bytes_of(self, items: Items) -> int:
        sample = items.values[:: -(-len(items) // 16)]
        return len(items) * (sum(map(deep_size, sample)) // len(sample) + 8)

    def scatter(self, items: Items, rows: Array | None, workers: Workers) -> Array:
        keys = map(identity, items.values, range(len(items)) if rows is None else rows.tolist())
        return np.fromiter(map(hash, keys), np.int64, len(items)).view(np.uint64) >> np.uint64(1)

    def identify(
        self, items: Items, rows: Array | None, workers: Workers
    ) -> tuple[Array, Array | None]:
        n = len(items)
        seen: dict[Any, int] = {}
        keys = map(identity, items.values, range(n))
        firsts = np.fromiter(map(seen.setdefault, keys, range(n)), np.int32, n)
        hashes = (firsts if rows is None else rows[firsts]).astype(np.uint64)
        return hashes, firsts if len(seen) < n else None

    def measure_to(self, points: Array, paths: Array | None) -> _core.Measure:
        return _core.PythonFunction(self.function, points, paths, self.margin)
